package Test::Traffic::Background;

# Runs a subclass's `run` in a child process, and hands back the hash that it returns.

use strict;
use warnings;

use Carp qw(croak);
use File::Temp;
use POSIX qw(_exit);
use Storable qw(retrieve store);

sub start {
    my ($self) = @_;
    $self->{report} = File::Temp->new;
    $self->{parent} = $$;

    # Installed before the fork, so that an early `stop` cannot kill the child.
    local $SIG{USR1} = sub { $self->{is_stopping} = 1 };
    $self->{child} = fork // croak "fork: $!";
    return $self if $self->{child};

    store(eval { $self->run } // { error => $@ }, $self->{report}->filename);
    return _exit(0);
}

sub result {
    my ($self) = @_;
    waitpid delete $self->{child}, 0 if $self->{child};
    my $result = retrieve($self->{report}->filename);
    croak $result->{error} if $result->{error};
    return $result;
}

# Sets `is_stopping` in the child, and waits for its result.
sub stop {
    my ($self) = @_;
    kill 'USR1', $self->{child} if $self->{child};
    return $self->result;
}

sub DESTROY {
    my ($self) = @_;
    return if !$self->{child} || $self->{parent} != $$;
    local $? = 0;
    kill 'KILL', $self->{child};
    waitpid $self->{child}, 0;
    return;
}

1;

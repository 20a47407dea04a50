package Test::Store::Link;

# A network link to a server, which delays what it carries and can be cut. Test::Store::Relay is its process.

use strict;
use warnings;

use Carp       qw(croak);
use IPC::Open2 qw(open2);

use Test::Traffic::Util qw(reserve_port);

# `to` has an `address`, and `round_trip` is in seconds. The link closes when it goes out of scope.
sub new {
    my ( $class, %options ) = @_;
    my $self  = bless { port => reserve_port(), owner => $$ }, $class;
    my @relay = ( '-MTest::Store::Relay', '-e', 'Test::Store::Relay->new(@ARGV)->run' );

    # A plain fork would keep the test's own connections open.
    $self->{pid} = open2( $self->{replies}, $self->{commands}, $^X, ( map { "-I$_" } @INC ),
        @relay, $self->{port}, $options{to}->address );
    return $self->set_round_trip( $options{round_trip} // 0 )->mend;
}

sub port    { my ($self) = @_; return $self->{port} }
sub address { my ($self) = @_; return "127.0.0.1:$self->{port}" }
sub url     { my ($self) = @_; return 'redis://' . $self->address }

# Closes its connections, losing what is under way, and refuses new ones.
sub cut  { my ($self) = @_; return $self->_command('cut') }
sub mend { my ($self) = @_; return $self->_command('mend') }

# Until the next `cut`, a connection that carries this word to the server gets no more replies.
sub drop_replies_from { my ( $self, $word ) = @_; return $self->_command("drop_replies_from $word") }

sub set_round_trip { my ( $self, $seconds ) = @_; return $self->_command("set_round_trip $seconds") }

sub _command {
    my ( $self, $command ) = @_;
    print { $self->{commands} } "$command\n";
    readline $self->{replies} or croak "the link ended at \"$command\"";
    return $self;
}

sub DESTROY {
    my ($self) = @_;
    return if !$self->{pid} || $self->{owner} != $$;
    local $? = 0;
    kill 'KILL', $self->{pid};
    waitpid $self->{pid}, 0;
    return;
}

1;

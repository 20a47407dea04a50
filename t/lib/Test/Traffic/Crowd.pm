package Test::Traffic::Crowd;

# Clients that come in waves, half of them with a body. A quarter leave early, and the rest wait for their answer.

use strict;
use warnings;

use parent 'Test::Traffic::Background';

use POSIX qw(SIGUSR1 SIG_BLOCK SIG_UNBLOCK sigprocmask);
use Time::HiRes qw(sleep);

# Each wave has one request for each of `paths`, a list or a function that returns one. Over HTTP/2 they are streams of
# one connection.
sub new {
    my ($class, %options) = @_;
    return bless {%options}, $class;
}

# Returns { PATH => { STATUS => N } }, where a status is also `left`, or 0 if the worker died.
sub run {
    my ($self) = @_;
    srand $$;
    my $client = $self->{client};
    my %counts;
    until ($self->{is_stopping} || getppid != $self->{parent}) {

        # A signal would cut short a wait for nginx, which then looks like a time-out.
        my $stop = POSIX::SigSet->new(SIGUSR1);
        sigprocmask(SIG_BLOCK, $stop);
        my $paths = ref $self->{paths} eq 'CODE' ? $self->{paths}->() : $self->{paths};
        my @texts = map { rand() < 0.5 ? "GET $_" : "POST $_\n" . 'x' x (1 + rand 30_000) } @$paths;
        my @wave  = $client->{http2} ? $client->begin_streams(@texts) : map { $client->begin($_) } @texts;
        my @leaves = map { rand() < 0.25 } @wave;
        sleep rand 0.02;
        $wave[$_]->abort for grep { $leaves[$_] } 0 .. $#wave;
        $counts{ $paths->[$_] }{ $leaves[$_] ? 'left' : $wave[$_]->status }++ for 0 .. $#wave;
        sigprocmask(SIG_UNBLOCK, $stop);
    }
    return \%counts;
}

1;

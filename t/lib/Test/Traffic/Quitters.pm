package Test::Traffic::Quitters;

# Clients that send a request and leave a few milliseconds later, answered or not.

use strict;
use warnings;

use parent 'Test::Traffic::Background';

use Time::HiRes qw(sleep);

use Test::Traffic::Util qw(connect_to);

# `requests` is a list of [PATH, KEY], which is sent over and over.
sub new {
    my ($class, %options) = @_;
    return bless {%options}, $class;
}

sub run {
    my ($self) = @_;
    my $sent = 0;
    until ($self->{is_stopping} || getppid != $self->{parent}) {
        my @sockets;
        for my $request (@{ $self->{requests} }) {
            push @sockets, connect_to($self->{port});
            syswrite $sockets[-1], "GET $request->[0] HTTP/1.1\r\nHost: localhost\r\nX-Key: $request->[1]\r\n\r\n";
        }
        $sent += @sockets;
        sleep 0.005 + rand 0.03;
    }
    return { sent => $sent };
}

1;

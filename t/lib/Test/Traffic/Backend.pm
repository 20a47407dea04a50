package Test::Traffic::Backend;

# An upstream that holds each proxied request until the test releases it.
# It runs in the test's process: until `take`, requests wait in the backlog.

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IO::Socket::INET;

use Test::Traffic::Held;
use Test::Traffic::Util qw(patience);

sub new {
    my ($class) = @_;
    my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 512) or croak "cannot listen: $!";
    return bless { listener => $listener }, $class;
}

sub port { my ($self) = @_; return $self->{listener}->sockport }

sub has_request {
    my ($self, $timeout) = @_;
    return IO::Select->new($self->{listener})->can_read($timeout // 0) ? 1 : 0;
}

# Waits for the next request. The backend keeps it open, so a test may drop it.
sub take {
    my ($self) = @_;
    $self->has_request(patience()) or croak 'timed out waiting for a request at the backend';
    my $held = Test::Traffic::Held->new(scalar $self->{listener}->accept);
    push @{ $self->{held} }, $held;
    return $held;
}

1;

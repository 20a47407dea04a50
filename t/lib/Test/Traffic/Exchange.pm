package Test::Traffic::Exchange;

# A request in flight.
#
# `response` and `abort` return only when nginx has let go of the request, so
# its log lines are written and its slots free, whichever worker comes next.

use strict;
use warnings;

use Test::Traffic::Util qw(now);

sub new {
    my ($class, $connection, $request, %options) = @_;
    my $self = bless { connection => $connection, began => now(), %options }, $class;
    $self->{stream} = $connection->send_head($request);
    $self->{unsent} = $request->{length};
    return $self->send_body($request->{body});
}

sub send_body {
    my ($self, $data) = @_;
    return $self if !length $data;
    $self->{unsent} -= length $data;
    $self->{connection}->send_body($self->{stream}, $data, $self->{unsent} == 0);
    return $self;
}

# Status 0 means that nginx closed without answering.
sub response {
    my ($self) = @_;
    return $self->{response} //= do {
        my ($status, $fields, $body) = $self->{connection}->receive($self->{stream});
        my $elapsed = now() - $self->{began};
        $self->{connection}->hang_up if $self->{last};

        my %values;
        push @{ $values{ lc $_->[0] } }, $_->[1] for @$fields;
        my %headers = map { $_ => join ', ', @{ $values{$_} } } keys %values;
        +{ status => $status, headers => \%headers, body => $body, elapsed => $elapsed };
    };
}

sub status { my ($self) = @_; return $self->response->{status} }

# Only over HTTP/1.1.
sub stop_sending { my ($self) = @_; return $self->{connection}->stop_sending }

sub abort {
    my ($self) = @_;
    return $self->{last} ? $self->{connection}->hang_up : $self->{connection}->cancel($self->{stream});
}

1;

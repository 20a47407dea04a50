package Test::Traffic::Load;

# Pipelined HTTP/1.1 load that counts every status, per key.

use strict;
use warnings;

use parent 'Test::Traffic::Background';

use Carp qw(croak);
use IO::Select;
use List::Util qw(min);

use Test::Traffic::Env qw(time_scale);
use Test::Traffic::Util qw(connect_to now);

sub new {
    my ($class, %options) = @_;
    return bless {
        requests    => 1000,
        connections => 64,
        pipeline    => 32,
        path        => '/',
        key         => 'key',
        timeout     => 120 * time_scale(),
        %options,
    }, $class;
}

# Returns { total => { STATUS => N }, by_key => { KEY => { STATUS => N } } }.
sub run {
    my ($self) = @_;
    @$self{qw(sent by_key peers select)} = (0, {}, {}, IO::Select->new);
    my $deadline = now() + $self->{timeout};

    # Connect first, so that all connections start together.
    my @peers = map { $self->_connect } 1 .. $self->{connections};
    $self->_send_batch($_) for @peers;
    while ($self->{select}->count) {
        croak "the load timed out after $self->{sent} requests" if now() > $deadline;
        $self->_read($self->{peers}{ fileno $_ }) for $self->{select}->can_read(0.1);
    }

    my %total;
    for my $counts (values %{ $self->{by_key} }) {
        $total{$_} += $counts->{$_} for keys %$counts;
    }
    return { total => \%total, by_key => $self->{by_key} };
}

sub _connect {
    my ($self) = @_;
    my $socket = connect_to($self->{port});
    $self->{select}->add($socket);
    return $self->{peers}{ fileno $socket } = { socket => $socket, input => '', awaited => [] };
}

sub _close {
    my ($self, $peer) = @_;
    $self->{select}->remove($peer->{socket});
    close $peer->{socket};
    return;
}

# HEAD, so that every response ends at its blank line.
sub _send_batch {
    my ($self, $peer) = @_;
    my $size = min($self->{pipeline}, $self->{requests} - $self->{sent});
    return $self->_close($peer) if $size <= 0 || $self->{is_stopping};

    my $batch = '';
    for (1 .. $size) {
        my $number = $self->{sent}++;
        my $key    = ref $self->{key}  ? $self->{key}->($number)  : $self->{key};
        my $path   = ref $self->{path} ? $self->{path}->($number) : $self->{path};
        push @{ $peer->{awaited} }, $key;
        $batch .= "HEAD $path HTTP/1.1\r\nHost: localhost\r\nX-Key: $key\r\n\r\n";
    }
    print { $peer->{socket} } $batch;
    return;
}

sub _read {
    my ($self, $peer) = @_;
    return $self->_dropped($peer) if !sysread $peer->{socket}, $peer->{input}, 65_536, length $peer->{input};

    my $end = rindex $peer->{input}, "\r\n\r\n";
    return if $end < 0;
    my $heads = substr $peer->{input}, 0, $end + 4, '';
    $self->{by_key}{ shift @{ $peer->{awaited} } }{$_}++ for $heads =~ m{^HTTP/1\.1 (\d+)}mg;
    $self->_send_batch($peer) if !@{ $peer->{awaited} };
    return;
}

sub _dropped {
    my ($self, $peer) = @_;
    croak 'nginx dropped a connection; raise keepalive_requests or pass tolerate_drops' if !$self->{tolerate_drops};
    $self->{by_key}{$_}{dropped}++ for @{ $peer->{awaited} };
    $self->_close($peer);
    return $self->_send_batch($self->_connect);
}

1;

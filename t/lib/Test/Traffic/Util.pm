package Test::Traffic::Util;

# Files, bounded waits and loopback sockets.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';
use File::Basename qw(dirname);
use File::Path qw(make_path);
use IO::Select;
use IO::Socket::INET;
use Socket qw(IPPROTO_TCP SOL_SOCKET SO_REUSEADDR TCP_NODELAY);
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

use Test::Traffic::Env qw(time_scale);

our @EXPORT_OK = qw(now patience wait_until read_file write_file reserve_port connect_to read_more);

sub now { return clock_gettime(CLOCK_MONOTONIC) }

# Seconds that any one wait may take. Only a failing test waits this long.
sub patience { return 20 * time_scale() }

sub wait_until {
    my ($what, $condition) = @_;
    my $deadline = now() + patience();
    my $result;
    until ($result = $condition->()) {
        croak "timed out waiting for $what" if now() > $deadline;
        sleep 0.002;
    }
    return $result;
}

# A missing file reads as empty: logs and /proc entries come and go.
sub read_file {
    my ($path) = @_;
    open my $file, '<:raw', $path or return '';
    my $text = do { local $/ = undef; <$file> };
    close $file;
    return $text // '';
}

sub write_file {
    my ($path, $text) = @_;
    make_path(dirname($path));
    open my $file, '>:raw', $path or croak "$path: $!";
    print {$file} $text;
    close $file or croak "$path: $!";
    return;
}

# The socket stays bound but never listens. The kernel then gives its port to
# nobody else, yet a server that sets SO_REUSEADDR may listen there.
my @reserved;

sub reserve_port {
    my $socket = IO::Socket::INET->new(Proto => 'tcp', LocalAddr => '127.0.0.1')
        or croak "cannot reserve a port: $!";
    setsockopt $socket, SOL_SOCKET, SO_REUSEADDR, 1 or croak "SO_REUSEADDR: $!";
    push @reserved, $socket;
    return $socket->sockport;
}

sub connect_to {
    my ($port) = @_;
    my $socket = IO::Socket::INET->new(PeerAddr => '127.0.0.1', PeerPort => $port, Timeout => patience())
        or croak "cannot connect to port $port: $!";
    setsockopt $socket, IPPROTO_TCP, TCP_NODELAY, 1;
    return $socket;
}

# Appends to the buffer; false once the peer has closed.
sub read_more {
    my ($socket, $buffer) = @_;
    IO::Select->new($socket)->can_read(patience()) or croak 'timed out reading from nginx';
    return sysread $socket, $$buffer, 65_536, length $$buffer;
}

1;

# Addresses that share a wildcard socket each have a default server of their own.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Carp qw(croak);
use Fcntl qw(F_SETFD);
use IO::Socket::IP;
use Socket qw(SOL_SOCKET);
use Test::Traffic;
use Test::Traffic::Connection;

my $SO_BINDTODEVICE = 25;

# nginx inherits its wildcard sockets from the test, which ties them to loopback so that no other machine can connect.
sub wildcard_socket {
    my ($address) = @_;
    my $socket = IO::Socket::IP->new(
        LocalHost        => $address,
        Listen           => 64,
        Blocking         => 0,
        V6Only           => 1,
        GetAddrInfoFlags => 0,
        Sockopts         => [ [ SOL_SOCKET, $SO_BINDTODEVICE, 'lo' ] ],
    ) or croak "cannot listen: $!";
    unpack('Z*', getsockopt $socket, SOL_SOCKET, $SO_BINDTODEVICE) eq 'lo' or croak 'the socket is not tied to loopback';
    fcntl $socket, F_SETFD, 0 or croak "F_SETFD: $!";
    return $socket;
}

my @sockets = map { wildcard_socket($_) } qw(0.0.0.0 :: ::);
my ($port, $own_port, $other_port) = map { $_->sockport } @sockets;

# With inherited sockets nginx does not detach itself.
my @wrapper = ('setsid', '--fork', 'env', 'NGINX=' . join '', map { fileno($_) . ';' } @sockets);
my $nginx   = nginx(workers => 3, wrapper => \@wrapper, http_config => <<"END")->start;
    limit_traffic_count_zone \$server_addr:\$server_port zone=one:1m   limit=1 window=1h;
    limit_traffic_count_zone \$server_addr:\$server_port zone=two:1m   limit=2 window=1h;
    limit_traffic_count_zone \$server_addr:\$server_port zone=three:1m limit=3 window=1h;
    server {
        listen $port;
        listen [::]:$own_port;
        listen [::]:$other_port;
        limit_traffic_count zone=one phase=accept;
    }
    server {
        listen 127.0.0.2:$port;
        listen [::1]:$own_port;
        listen [::2]:$other_port;
        limit_traffic_count zone=two phase=accept;
    }
    server { listen 127.0.0.3:$port; }
    server { listen 127.0.0.4:$port proxy_protocol; limit_traffic_count zone=three phase=accept; }
END

sub served {
    my (%where) = @_;
    return scalar grep { Test::Traffic::Connection->new(port => $port, %where)->status } 1 .. 5;
}

is served(to => '127.0.0.1'), 1, 'the wildcard has its limit';
is served(to => '127.0.0.9'), 1, 'on any address that is not named';
is served(to => '127.0.0.2'), 2, 'a named address has its own';
is served(to => '127.0.0.3'), 5, 'or none';
is served(to => '127.0.0.4', prefix => "PROXY UNKNOWN\r\n"), 3, 'and it alone may have the PROXY protocol';

is served(from => '::1', to => '::1', port => $own_port),   2, 'IPv6: a named address';
is served(from => '::1', to => '::1', port => $other_port), 1, 'IPv6: the wildcard';

$nginx->finish;
done_testing;

package Test::Accept;

# What the tests of phase=accept share. The harness's own server has the API, so the limits go into other servers.

use strict;
use warnings;

use Exporter 'import';
use Socket qw(AF_INET AF_INET6 inet_pton);
use Test::More;

use Test::Api;
use Test::Store qw(eventually);
use Test::Store::Authority;
use Test::Traffic::Connection;

our @EXPORT = qw(with_api certificate dial knocks slots_are proxy_v1 proxy_v2);

sub with_api { return (workers => 3, config => 'location /limits/ { limit_traffic_api write=on; }') }

my $authority;

sub certificate {
    $authority //= Test::Store::Authority->new;
    return sprintf "ssl_certificate %s; ssl_certificate_key %s;\n", $authority->issue;
}

# A connection to the port of that name.
sub dial {
    my ($nginx, $port, $from, %options) = @_;
    return Test::Traffic::Connection->new(port => $nginx->port($port), from => $from, %options);
}

# The statuses of so many requests, each on a new connection: "200 200 0".
sub knocks {
    my ($count, @where) = @_;
    return join ' ', map { dial(@where)->status } 1 .. $count;
}

# Asserts that a key comes to hold so many slots. nginx closes a socket just before it frees the slot.
sub slots_are {
    my ($nginx, $key, $expected, $name, $zone) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $call = 'GET ' . ($zone // 'open') . '/keys?key=' . escaped($key);
    return eventually(sub { api($nginx, $call)->{limits}[0]{used} }, $expected, $name);
}

sub proxy_v1 {
    my ($client) = @_;
    return $client =~ /:/ ? "PROXY TCP6 $client 2001:db8::80 4321 443\r\n" : "PROXY TCP4 $client 198.51.100.80 4321 443\r\n";
}

# Without a client it is the LOCAL command of a health check. `$extra` follows the addresses.
sub proxy_v2 {
    my ($client, $extra) = @_;
    my $signature = "\r\n\r\n\0\r\nQUIT\n";
    return $signature . pack 'CCn', 0x20, 0, 0 if !defined $client;
    my ($family, $code, $server) = $client =~ /:/ ? (AF_INET6, 0x21, '2001:db8::80') : (AF_INET, 0x11, '198.51.100.80');
    my $addresses = inet_pton($family, $client) . inet_pton($family, $server) . pack 'nn', 4321, 443;
    return $signature . pack 'CCn/a*', 0x21, $code, $addresses . ($extra // '');
}

1;

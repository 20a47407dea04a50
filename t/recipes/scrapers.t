# nginx-conf/scrapers.conf

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/../$_" } qw(lib accept/lib api/lib store/lib);
use Test::Accept;
use Test::Api;
use Test::Store qw(scaled);
use Test::Traffic;

my %EDITS = (
    '192.0.2.0/24'            => '127.0.9.0/24',
    'listen 127.0.0.1:18080;' => 'listen 127.0.0.1:18080; listen 127.0.0.1:18443 ssl; ' . certificate(),
);
my $nginx = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/scrapers.conf", replace => \%EDITS)->start;
my $admin = $nginx->client(port => $nginx->port(18082));

# The statuses of so many requests on one connection, with the length of each run: "404x20 429x1".
sub visit {
    my ($client, $path, $count) = @_;
    my ($connection, @runs) = dial($nginx, 18080, $client);
    for my $status (map { $connection->status($path) } 1 .. $count) {
        push @runs, [ $status, 0 ] if !@runs || $runs[-1][0] != $status;
        $runs[-1][1]++;
    }
    return join ' ', map { join 'x', @$_ } @runs;
}

sub banned_for { my ($client) = @_; return api($admin, "GET misses/keys?key=$client")->{banned_for} }

sub served_at_once {
    my ($client) = @_;
    my @open = map { dial($nginx, 18080, $client) } 1 .. 60;
    return scalar grep { $_->status } @open;
}

is visit('127.0.0.2', '/',        30), '200x30',       'pages that exist are free';
is visit('127.0.0.2', '/missing', 22), '404x20 429x2', 'twenty missing ones use up the limit';
like banned_for('127.0.0.2'), qr/^(?:60|[45]\d)\b/, 'and the next request starts a ban of a minute';

my $tls = dial($nginx, 18443, '127.0.0.2');
is $tls->tls_status . $tls->received, '0', 'the client then gets no byte of a handshake';
is dial($nginx, 18443, '127.0.0.3')->tls_status, 200, 'while others are served';

is served_at_once('127.0.0.4'), 50, 'an address gets 50 connections';
is scalar $nginx->error_log->lines('refused by zone "open"'), 1, 'and ten refusals write one line';

is visit('127.0.9.1', '/missing', 30), '404x30', 'a trusted address is never banned';
is served_at_once('127.0.9.1'),        60,       'and has any number of connections';

api($admin, 'PUT misses/bans?key=127.0.5.0/24&for=1d');
is knocks(1, $nginx, 18080, '127.0.5.77'), 0, 'the API bans a network';

$nginx->stop->configure(replace => { %EDITS, 'ban=1m,' => 'ban=' . scaled(0.2) . ',' })->start;
is visit('127.0.0.2', '/missing', 21), '404x20 429x1', 'with a shorter first ban';
is wait_until('its end', sub { knocks(1, $nginx, 18080, '127.0.0.2') }), 429, 'the client comes back while over its limit';
like banned_for('127.0.0.2'), qr/^(?:600|5\d\d)\b/, 'and its second ban lasts ten minutes';

$nginx->finish;
done_testing;

# A conn limit at accept counts open connections, directly and behind the PROXY protocol, however they end.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(lib ../lib ../api/lib ../store/lib);
use Test::Accept;
use Test::Store qw(eventually scaled side_by_side);
use Test::Traffic;
use Test::Traffic::Env qw(nginx_version);
use Test::Traffic::HTTP2;

my $CERTIFICATE = certificate();
my ($CLIENT, $OTHER) = qw(127.0.0.2 127.0.0.3);
my $HALF = "GET / HTTP/1.1\r\nHost: localhost\r\n";

# What each process of this test runs against.
my ($nginx, $header_of);

sub configuration {
    my ($parameter, $max) = @_;
    my ($http2, $http2_on) = nginx_version() >= 1_025_001 ? ('', 'http2 on;') : ('http2', '');
    my $brief = scaled(0.2);
    return $CERTIFICATE . <<"END";
    limit_traffic_conn_zone \$limit_traffic_addr zone=open:1m;
    server {
        listen 127.0.0.1:\$TEST_NGINX_PORT_plain $parameter reuseport;
        listen 127.0.0.1:\$TEST_NGINX_PORT_tls   $parameter ssl $http2;
        listen 127.0.0.1:\$TEST_NGINX_PORT_h2    $parameter $http2;
        $http2_on
        limit_traffic_conn zone=open max=$max phase=accept;
        add_header X-Worker \$pid;
        location /drop { return 444; }
        location /app {
            proxy_http_version 1.1;
            proxy_set_header Upgrade \$http_upgrade;
            proxy_set_header Connection upgrade;
            proxy_pass http://127.0.0.1:\$TEST_NGINX_BACKEND_PORT;
        }
    }
    server {
        listen 127.0.0.1:\$TEST_NGINX_PORT_brief     $parameter;
        listen 127.0.0.1:\$TEST_NGINX_PORT_brief_tls $parameter ssl;
        limit_traffic_conn zone=open max=$max phase=accept;
        client_header_timeout $brief;
        keepalive_timeout     $brief;
    }
END
}

sub open_from {
    my ($client, $port) = @_;
    $port //= 'plain';
    return $header_of ? dial($nginx, $port, '127.0.0.1', prefix => $header_of->($client)) : dial($nginx, $port, $client);
}

sub holds {
    my ($count, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return slots_are($nginx, $CLIENT, $count, $name);
}

# Opens connections until one is refused, and returns those that were served.
sub fill {
    my @served;
    while (@served < 50) {
        my $connection = open_from($CLIENT);
        last if $connection->status != 200;
        push @served, $connection;
    }
    return @served;
}

sub release { my (@connections) = @_; $_->abort for @connections; return holds(0, 'all slots come back') }

sub ceiling {
    my @kept = map { open_from($CLIENT) } 1 .. 3;
    is $_->status, 200, 'a connection is served, and kept alive' for @kept;
    my @half   = map { open_from($CLIENT)->put($HALF) } 1 .. 3;
    my @silent = map { open_from($CLIENT, $_)->put } qw(plain plain tls h2);
    holds(10, 'kept, half-sent and silent connections all count');

    is open_from($CLIENT, $_)->put->rest, '', "$_: the eleventh is closed without a word" for qw(plain tls h2);
    is open_from($OTHER)->status,            200, 'another address is served';
    is open_from($OTHER, 'tls')->tls_status, 200, 'over TLS too';
    is $_->status, 200, 'further requests of an open connection need no slot' for @kept;
    is $half[0]->put("\r\n")->response->{status}, 200, 'a half-sent request can be finished';

    shift(@kept)->hang_up;
    holds(9, 'a connection that ends frees its slot');
    my @next = fill();
    is scalar @next, 1, 'for one other';
    return release(@kept, @half, @silent, @next);
}

sub crowd {
    my %workers;
    for my $round (1 .. 3) {
        my @crowd = map { open_from($CLIENT)->put($HALF) } 1 .. 60;
        eventually(sub { scalar grep { $_->is_closed } @crowd }, 50, 'of 60 connections at once, 50 are closed');
        my @workers = map { $_->put("\r\n")->response->{headers}{'x-worker'} // () } @crowd;
        is scalar @workers, 10, 'and ten are served';
        $workers{$_}++ for @workers;
        release(@crowd);
    }
    return cmp_ok scalar keys %workers, '>', 1, 'by several workers';
}

sub endings {
    for (
        [ 'a bad request',             plain => "?\r\n\r\n" ],
        [ 'Connection: close',         plain => "${HALF}Connection: close\r\n\r\n" ],
        [ 'return 444',                plain => "GET /drop HTTP/1.0\r\n\r\n" ],
        [ 'a failed handshake',        tls   => "\x16\x03\x01\x00\x08\x01\x00\x00\x04nope" ],
        [ 'plain HTTP at a TLS port',  tls   => "$HALF\r\n" ],
        [ 'a broken HTTP/2 preface',   h2    => "PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n" ],
        )
    {
        my ($name, $port, $bytes) = @$_;
        my $connection = open_from($CLIENT, $port)->put;
        holds(1, "$name: the connection has a slot");
        $connection->put($bytes)->hang_up;
        holds(0, "$name: it comes back");
    }
    is open_from($CLIENT, 'tls')->tls_status($_), 200, "TLS with $_" for qw(--http1.1 --http2);
    is open_from($CLIENT, 'tls')->tls_status(qw(--tls-max 1.2 --ciphers AES128-SHA)), 0, 'TLS without a shared cipher';
    return holds(0, 'these come back too');
}

sub timeouts {
    my @slow = (
        open_from($CLIENT, 'brief')->put,
        open_from($CLIENT, 'brief')->put($HALF),
        open_from($CLIENT, 'brief')->put("$HALF\r\n"),
        open_from($CLIENT, 'brief_tls')->put("\x16\x03\x01"),
    );
    my $log = $nginx->error_log;
    $_->rest for @slow;
    ok scalar $log->wait_for('client timed out', 3), 'a silent client, half a request and half a handshake time out';
    return holds(0, 'their slots come back, and so does that of an idle connection');
}

sub http2 {
    my $frame = sub { my ($type, $flags, $id, $data) = @_; pack 'NCNa*', length($data) << 8 | $type, $flags, $id, $data };
    my $get   = Test::Traffic::HTTP2::encode_headers(
        [ ':method', 'GET' ], [ ':scheme', 'http' ], [ ':path', '/app' ], [ ':authority', 'localhost' ]);
    my $connection = open_from($CLIENT, 'h2')->put(
        join '', "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", $frame->(4, 0, 0, ''), map { $frame->(1, 5, 2 * $_ + 1, $get) } 0 .. 11);
    my @held = map { $nginx->backend->take } 1 .. 12;
    holds(1, 'twelve streams hold one slot');
    $_->release for @held[ 0 .. 10 ];
    ok $connection->take(qr/(?:released.*?){11}/s), 'eleven are answered';
    holds(1, 'which frees nothing');
    return release($connection);
}

sub websocket {
    for my $leaver (qw(client server)) {
        my $connection = open_from($CLIENT)->put("GET /app HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n\r\n");
        my $server     = $nginx->backend->take->{socket};
        print {$server} "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n";
        is $connection->response->{status}, 101, 'the connection is upgraded';
        print {$server} "\x81\x02hi";
        ok $connection->take(qr/hi/), 'and carries frames';
        holds(1, 'it keeps its slot');
        $leaver eq 'client' ? $connection->abort : close $server;
        holds(0, "until the $leaver leaves");
    }
    return;
}

sub killed_worker {
    my @open    = fill();
    my @workers = map { $_->get->{headers}{'x-worker'} } @open;
    my $left    = grep { $_ != $workers[0] } @workers;
    $nginx->kill_workers($workers[0]);
    holds($left, 'only the slots of the killed worker come back');
    my @more = fill();
    is scalar @more, 10 - $left, 'and can be taken again';
    return release(@open, @more);
}

sub reload {
    my ($parameter) = @_;
    my @idle = map { open_from($CLIENT) } 1 .. 6;
    $_->get for @idle;
    my @busy = map { open_from($CLIENT)->put("GET /app HTTP/1.1\r\nHost: localhost\r\n\r\n") } 1 .. 4;
    my @held = map { $nginx->backend->take } @busy;
    holds(10, 'the address is at its limit');

    ok $nginx->reload(http_config => configuration($parameter, 12)), 'a reload raises it to 12';
    holds(4, 'the old workers close idle connections, and the others still count');
    my @new = fill();
    is scalar @new, 8, 'so the new workers admit eight';
    $_->release for @held;
    is $_->response->{status}, 200, 'an old worker finishes its request' for @busy;
    $_->hang_up for @busy;
    holds(8, 'and frees the slots');
    return release(@idle, @new);
}

sub suite {
    my ($parameter, $header) = @_;
    return sub {
        $header_of = $header;
        $nginx     = nginx(with_api(), http_config => configuration($parameter, 10))->start;
        subtest 'ten and no more'    => \&ceiling;
        subtest 'a crowd'            => \&crowd;
        subtest 'ways to end'        => \&endings;
        subtest 'time-outs'          => \&timeouts;
        subtest 'HTTP/2'             => \&http2;
        subtest 'a WebSocket'        => \&websocket;
        subtest 'a killed worker'    => \&killed_worker;
        subtest 'a reload'           => \&reload, $parameter;
        $nginx->finish;
    };
}

side_by_side(
    'direct'                => suite(''),
    'PROXY v1'              => suite('proxy_protocol',          \&proxy_v1),
    'PROXY v2 and deferred' => suite('proxy_protocol deferred', \&proxy_v2),
);

done_testing;

# What a rate, a quota and a conn limit make of WebSockets, CORS preflights and cache hits.
# gRPC streams are in clients/test_grpc.py.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;
use Test::Traffic::Connection;
use Test::Traffic::Util qw(read_more);

# The units that the rate and the quota have left. Each starts with 10.
sub left {
    my ($nginx) = @_;
    return join ' ', map { $nginx->get("/left/$_")->{headers}{'x-left'} } qw(rate quota);
}

# Returns the status of a request that the back end answers.
sub proxied {
    my ($nginx, $request) = @_;
    my $client = $nginx->begin($request);
    $nginx->backend->take->release;
    return $client->status;
}

# Returns the client's end and the back end's.
sub open_websocket {
    my ($nginx, $path) = @_;
    my $client = Test::Traffic::Connection->new(port => $nginx->port);
    $client->put("GET $path HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n");
    my $server = $nginx->backend->take->{socket};
    print {$server} "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n";
    is $client->response->{status}, 101, 'the connection is upgraded';
    return ($client, $server);
}

# Sends a frame each way, and returns whether both arrived.
sub exchange_frames {
    my ($client, $server) = @_;
    my $masked = "\x81\x82\0\0\0\0hi";
    $client->put($masked);
    read_more($server, \(my $received = ''));
    print {$server} "\x81\x02ho";
    return $received eq $masked && $client->take(qr/ho/);
}

run_tests(http_config => <<'HTTP', config => <<'SERVER');
    map $request_method $key_unless_preflight  { OPTIONS ""; default all; }
    map $request_method $cost_unless_preflight { OPTIONS 0;  default 1; }
    map $upstream_cache_status $cost_unless_hit { HIT 0; default 1; }

    limit_traffic_req_zone   all zone=rate:1m  rate=1r/d;
    limit_traffic_count_zone all zone=quota:1m limit=10 window=1h;
    limit_traffic_conn_zone  all zone=conn:1m;
    limit_traffic_req_zone   $key_unless_preflight zone=keyed_rate:1m  rate=1r/d;
    limit_traffic_count_zone $key_unless_preflight zone=keyed_quota:1m limit=1 window=1h;
    limit_traffic_conn_zone  $key_unless_preflight zone=keyed_conn:1m;

    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    proxy_http_version 1.1;
    proxy_set_header Upgrade    $http_upgrade;
    proxy_set_header Connection $http_connection;
    proxy_cache_path cache keys_zone=cache:1m;
    proxy_cache_key same;
    proxy_cache_valid 1h;
    add_header X-Left  $limit_traffic_remaining always;
    add_header X-Cache $upstream_cache_status;
HTTP
    location / {
        limit_traffic_req   zone=rate burst=9 nodelay;
        limit_traffic_count zone=quota;
        limit_traffic_conn  zone=conn max=1;

        location /page   { empty_gif; }
        location /app    { proxy_pass http://app; }
        location /cached { proxy_pass http://app; proxy_cache cache; }
        location /answered {
            if ($request_method = OPTIONS) { return 204; }
            proxy_pass http://app;
        }
    }
    location /keyed {
        limit_traffic_req   zone=keyed_rate;
        limit_traffic_count zone=keyed_quota;
        limit_traffic_conn  zone=keyed_conn max=1;
        proxy_pass http://app;
    }
    location /free {
        limit_traffic_req   zone=rate burst=9 nodelay cost=$cost_unless_preflight;
        limit_traffic_count zone=quota cost=$cost_unless_preflight;
        proxy_pass http://app;
    }
    location /refunded {
        limit_traffic_req   zone=rate burst=9 nodelay settle=$cost_unless_hit;
        limit_traffic_count zone=quota settle=$cost_unless_hit;
        proxy_pass http://app;
        proxy_cache cache;
    }
    location /queued {
        limit_traffic_conn zone=conn max=1 queue=1 queue_timeout=50ms;
        proxy_pass http://app;
    }
    location /left/rate  { limit_traffic_req   zone=rate burst=9 nodelay cost=0; empty_gif; }
    location /left/quota { limit_traffic_count zone=quota cost=0; empty_gif; }
SERVER

__DATA__

=== TEST 1: a WebSocket is one request, and holds its slot until it closes
--- scenario
my @ends = open_websocket($nginx, '/app');
is scalar(grep { exchange_frames(@ends) } 1 .. 20), 20, 'more messages pass than the limits allow requests';
is left($nginx), '9 9', 'only the handshake is counted';
is $nginx->statuses('/page'), 503, 'the slot is held';
$ends[0]->hang_up;
is $nginx->statuses('/page'), 200, 'until it closes';

=== TEST 2: it holds a slot from a queue just as long
--- scenario
my @ends = open_websocket($nginx, '/queued');
ok exchange_frames(@ends), 'messages pass';
is $nginx->statuses('/queued'), 503, 'a waiter times out';
$ends[0]->hang_up;
is proxied($nginx, 'GET /queued'), 200, 'the next gets the slot';

=== TEST 3: an open WebSocket outlasts its key's quota
--- scenario
my @ends = open_websocket($nginx, '/keyed');
is $nginx->statuses('/keyed'), 503, 'a new request is refused';
ok exchange_frames(@ends), 'messages still pass';

=== TEST 4: a preflight counts like any request
--- scenario
my $preflight = $nginx->begin('OPTIONS /app');
my $held      = $backend->take;
is $nginx->statuses('/page'), 503, 'it holds a slot';
$held->release;
is $preflight->status, 200;
is left($nginx), '9 9', 'and is charged';

=== TEST 5: a preflight that "return" answers meets no limit
--- scenario
is $nginx->admitted('/page'), 10;
is $nginx->request('OPTIONS /answered')->{status}, 204, 'it passes when the limits are used up';
is $nginx->statuses('/answered'), 503, 'the request itself does not';

=== TEST 6: nor does one with an empty key
--- scenario
is proxied($nginx, 'OPTIONS /keyed'), 200;
my $request = $nginx->begin('GET /keyed');
my $held    = $backend->take;
is proxied($nginx, 'OPTIONS /keyed'), 200, 'it passes while the slot is held, and the rate and the quota are used up';
$held->release;
is $request->status, 200, 'the first preflight used nothing';

=== TEST 7: a preflight of cost 0 is free, but is refused once the limit is used up
--- scenario
is proxied($nginx, 'OPTIONS /free'), 200;
is left($nginx), '10 10', 'it is not charged';
is $nginx->admitted('/page'), 10;
is $nginx->request('OPTIONS /free')->{status}, 503;

=== TEST 8: a cache hit counts like any request
--- scenario
is proxied($nginx, 'GET /cached'), 200;
is $nginx->get('/cached')->{headers}{'x-cache'}, 'HIT';
is left($nginx), '8 8', 'both are charged';
my $request = $nginx->begin('GET /app');
my $held    = $backend->take;
is $nginx->statuses('/cached'), 503, 'a hit needs a slot';
$held->release;
is $request->status, 200;

=== TEST 9: settle= refunds a hit, but a client that has used up its limit gets none
--- scenario
is proxied($nginx, 'GET /refunded'), 200;
is join(' ', map { $nginx->get('/refunded')->{headers}{'x-cache'} } 1 .. 12), join ' ', ('HIT') x 12;
is left($nginx), '9 9', 'only the miss stays charged';
is $nginx->admitted('/page'), 9;
is $nginx->statuses('/refunded'), 503, 'limits are decided before the cache is read';

# What a limit is keyed by.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests();

__DATA__

=== TEST 1: an empty key skips that limit only
--- http_config
    limit_traffic_req_zone   $arg_k zone=rate:1m rate=1r/h;
    limit_traffic_count_zone $arg_k zone=none:1m limit=0 window=1h;
    limit_traffic_count_zone all    zone=two:1m  limit=2 window=1h;
--- config
    limit_traffic_req   zone=rate;
    limit_traffic_count zone=none;
    limit_traffic_count zone=two;
--- request eval
[("GET /index.html") x 3]
--- error_code eval
[200, 200, 503]

=== TEST 2: an empty key takes no slot
--- http_config
    limit_traffic_conn_zone $arg_k zone=busy:1m;
--- config
    location / { limit_traffic_conn zone=busy max=1; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
--- scenario
my @exchanges = map { $nginx->begin('GET /') } 1 .. 3;
$_->release for map { $backend->take } @exchanges;
is $_->status, 200, 'served' for @exchanges;

=== TEST 3: keys beyond 64 KiB are limited, and told apart by their last byte
--- http_config eval
my $key = '$http_x_long' x 20 . '$arg_k';
"limit_traffic_req_zone   $key zone=rate:1m rate=1r/h;
 limit_traffic_count_zone $key zone=one:1m limit=1 window=1h;"
--- config
    location /rate  { limit_traffic_req zone=rate; empty_gif; }
    location /count { limit_traffic_count zone=one; empty_gif; }
--- more_headers eval
"X-Long: " . "x" x 4000
--- request eval
[map { ("GET /$_?k=a", "GET /$_?k=a", "GET /$_?k=b") } qw(rate count)]
--- error_code eval
[(200, 503, 200) x 2]

=== TEST 4: a key mixes text and variables
--- http_config
    limit_traffic_req_zone "user $arg_u at $arg_h" zone=rate:1m rate=1r/h;
--- config
    location / { limit_traffic_req zone=rate; empty_gif; }
--- request eval
["GET /?u=1&h=1", "GET /?u=1&h=2", "GET /?u=2&h=1", "GET /?h=1&u=1"]
--- error_code eval
[200, 200, 200, 503]

=== TEST 5: the address is the one realip found, even when set in the location
--- http_config
    limit_traffic_req_zone $binary_remote_addr zone=rate:1m rate=1r/h;
--- config
    location / {
        set_real_ip_from 127.0.0.1;
        limit_traffic_req zone=rate;
        empty_gif;
    }
    location /any {
        set_real_ip_from 127.0.0.1;
        satisfy any;
        limit_traffic_req zone=rate;
        empty_gif;
    }
--- request eval
[("GET /") x 3, ("GET /any") x 3]
--- more_headers eval
[map { "X-Real-IP: 192.0.2.$_" } 1, 2, 1, 3, 4, 3]
--- error_code eval
[(200, 200, 503) x 2]

=== TEST 6: zones with the same key are independent
--- http_config
    limit_traffic_req_zone all zone=a:1m rate=1r/h;
    limit_traffic_req_zone all zone=b:1m rate=1r/h;
--- config
    location /a { limit_traffic_req zone=a; empty_gif; }
    location /b { limit_traffic_req zone=b; empty_gif; }
--- request eval
["GET /a", "GET /b", "GET /a", "GET /b"]
--- error_code eval
[200, 200, 503, 503]

=== TEST 7: a full zone evicts old keys to admit new ones
--- http_config
    limit_traffic_req_zone $http_x_key zone=tiny:64k rate=1r/h;
--- config
    keepalive_requests 100000;
    location / { limit_traffic_req zone=tiny; empty_gif; }
--- scenario
my $result = $nginx->load(requests => 10_000, connections => 1, key => sub { shift })->run;
is_deeply $result->{total}, { 200 => 10_000 }, 'every new key passes';
is $nginx->get('/', 'X-Key' => 9_999)->{status}, 503, 'the newest is remembered';

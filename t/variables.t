# The status, zone, delay and state variables.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   $arg_k zone=slow:1m rate=1r/d;
    limit_traffic_conn_zone  $arg_k zone=busy:1m;
    limit_traffic_count_zone $arg_k zone=per-day.v1:1m limit=2 window=1d;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    log_format statuses '$limit_traffic_status $limit_traffic_req_status $limit_traffic_conn_status '
                        '$limit_traffic_count_status $limit_traffic_zone';
    access_log logs/access.log statuses;
END

__DATA__

=== TEST 1: unset if nothing applied
--- config
    location /free    { empty_gif; }
    location /limited { empty_gif; limit_traffic_req zone=slow; }
    add_header X-Rest $limit_traffic_delay$limit_traffic_state_slow$limit_traffic_state_busy;
--- request eval
["GET /free?k=a", "GET /limited"]
--- response_headers
!X-Rest
--- access_log
- - - - -
- - - - -

=== TEST 2: each kind has its own status, and only the one that refused reads REJECTED
--- config
    location /all {
        limit_traffic_req   zone=slow burst=9 nodelay;
        limit_traffic_conn  zone=busy max=1;
        limit_traffic_count zone=per-day.v1;
        empty_gif;
    }
    location /req { limit_traffic_req zone=slow; }
--- request eval
[("GET /all?k=a") x 3, "GET /req?k=a"]
--- error_code eval
[200, 200, 503, 503]
--- access_log
PASSED PASSED PASSED PASSED -
PASSED PASSED PASSED PASSED -
REJECTED PASSED PASSED REJECTED per-day.v1
REJECTED REJECTED - - slow

=== TEST 3: a delay names its zone and its length
--- config
    location /hold { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /wait {
        limit_traffic_req  zone=slow;
        limit_traffic_conn zone=busy max=1 burst=1 unit_delay=250ms;
        add_header X-Delay $limit_traffic_delay;
        add_header X-Busy  $limit_traffic_state_busy;
        empty_gif;
    }
--- scenario
my $holder = $nginx->begin('GET /hold?k=a');
$backend->take;
my $headers = $nginx->get('/wait?k=a')->{headers};
is $headers->{'x-delay'}, '0.250', 'delay';
is $headers->{'x-busy'},  2,       'in progress, this one included';
is $nginx->access_log->text, "DELAYED PASSED DELAYED - busy\n", 'statuses';

=== TEST 4: state is the excess of a rate and what remains of a quota
--- config
    location / {
        limit_traffic_req   zone=slow burst=5 nodelay;
        limit_traffic_count zone=per-day.v1;
        add_header X-State "$limit_traffic_state_slow $limit_traffic_state_per_day_v1";
        empty_gif;
    }
--- request eval
["GET /?k=a", "GET /?k=a"]
--- response_headers_like eval
['X-State: 0\.000 1', 'X-State: (1\.000|0\.999) 0']

=== TEST 5: reading a variable early does not freeze it, and it outlives a redirect
--- config
    location /from {
        set $early "[$limit_traffic_status]";
        limit_traffic_req zone=slow;
        try_files /absent /to;
    }
    location /to { add_header X-Status "$early $limit_traffic_status"; empty_gif; }
--- request
GET /from?k=a
--- response_headers
X-Status: [] PASSED

=== TEST 6: a delay under a millisecond is a pass
--- http_config
    limit_traffic_req_zone all zone=fast:1m rate=100000r/s;
    log_format statuses $limit_traffic_status;
    access_log logs/access.log statuses;
--- config
    location / { limit_traffic_req zone=fast burst=50; empty_gif; }
--- scenario
$nginx->load(requests => 30, connections => 1)->run;
is_deeply [ $nginx->access_log->wait_for(qr/./, 30) ], [ ('PASSED') x 30 ], 'statuses';

=== TEST 7: the figures of the headers are there with the headers off
--- config
    limit_traffic_headers off;
    location /quota { limit_traffic_count zone=per-day.v1; empty_gif; }
    location /free  { empty_gif; }
    add_header X-Figures "[$limit_traffic_limit $limit_traffic_remaining $limit_traffic_reset $limit_traffic_retry_after]" always;
--- request eval
[("GET /quota?k=a") x 3, "GET /free"]
--- error_code eval
[200, 200, 503, 200]
--- response_headers_like eval
my $day = '(86400|863\d\d)';
[map { "X-Figures: \\[$_\\]" } "2 1 $day ", "2 0 $day ", "2 0 $day $day", '   ']

=== TEST 8: an error page can show them, and the reset follows x_ratelimit_epoch
--- config
    location / {
        limit_traffic_req zone=slow;
        limit_traffic_headers retry_after x_ratelimit_epoch;
        error_page 503 @refused;
        empty_gif;
    }
    location @refused { return 429 "$limit_traffic_zone $limit_traffic_retry_after $limit_traffic_reset"; }
--- scenario
$nginx->get('/?k=a');
my ($zone, $retry_after, $reset) = split ' ', $nginx->get('/?k=a')->{body};
is $zone, 'slow', 'zone';
like $retry_after, qr/^(?:86400|863\d\d)$/, 'retry after';
cmp_ok abs($reset - time - 86_400), '<', 100, 'reset';

=== TEST 9: the waits of several phases add up, and a pass waits 0.000
--- config
    location /hold { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /wait {
        limit_traffic_conn zone=busy max=1 burst=9 unit_delay=10ms;
        limit_traffic_conn zone=busy max=1 burst=9 unit_delay=20ms phase=precontent;
        empty_gif;
    }
    location /pass { limit_traffic_req zone=slow; empty_gif; }
    add_header X-Delay $limit_traffic_delay;
--- scenario
my $holder = $nginx->begin('GET /hold?k=a');
$backend->take;
is $nginx->get('/wait?k=a')->{headers}{'x-delay'}, '0.050', 'one unit, then two';
is $nginx->get('/pass?k=a')->{headers}{'x-delay'}, '0.000', 'a pass';

=== TEST 10: many zones, and one with a long name, need no larger hash of variables
--- http_config eval
CORE::join "\n", map { "limit_traffic_req_zone \$arg_k zone=$_:32k rate=1r/s;" } 'z' x 60, map { "api_client_$_" } 1 .. 20
--- config
    location / { empty_gif; }
--- scenario
is $nginx->get('/')->{status}, 200, 'nginx serves';
--- no_error_log
variables_hash

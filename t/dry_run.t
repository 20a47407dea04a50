# A dry run keeps the books and logs, but neither refuses nor delays.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all zone=slow:1m rate=1r/h;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_count_zone all zone=two:1m  limit=2 window=1h;
    limit_traffic_count_zone all zone=none:1m limit=0 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    add_header X-Status $limit_traffic_status always;
END

__DATA__

=== TEST 1: a rate, whose bucket a real limit shares
--- config
    location /dry  { limit_traffic_req zone=slow burst=1; limit_traffic_req_dry_run on; empty_gif; }
    location /real { limit_traffic_req zone=slow burst=1; empty_gif; }
--- request eval
[("GET /dry") x 3, "GET /real"]
--- error_code eval
[200, 200, 200, 503]
--- response_headers eval
[map { "X-Status: $_" } qw(PASSED DELAYED_DRY_RUN REJECTED_DRY_RUN REJECTED)]

=== TEST 2: concurrency, where a would-be refusal frees no slot
--- config
    location /hold { limit_traffic_conn zone=busy max=1; limit_traffic_conn_dry_run on; proxy_pass http://app; }
    location /full { limit_traffic_conn zone=busy max=1; limit_traffic_conn_dry_run on; empty_gif; }
    location /wait { limit_traffic_conn zone=busy max=1 burst=1 unit_delay=1h; limit_traffic_dry_run on; empty_gif; }
    location /real { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold');
my $held   = $backend->take;
is_deeply [ map { "$_->{status} $_->{headers}{'x-status'}" } map { $nginx->get($_) } qw(/full /wait /real) ],
    [ '200 REJECTED_DRY_RUN', '200 DELAYED_DRY_RUN', '503 REJECTED' ], 'while one is in progress';
$held->release;
$holder->response;
is $nginx->statuses('/real'), 200, 'no slot leaked';

=== TEST 3: a quota
--- config
    location / { limit_traffic_count zone=two; limit_traffic_count_dry_run on; empty_gif; }
--- request eval
[("GET /") x 3]
--- response_headers eval
[map { "X-Status: $_" } qw(PASSED PASSED REJECTED_DRY_RUN)]

=== TEST 4: a would-be refusal neither spares nor hides a real limit
--- config
    location / {
        limit_traffic_req zone=slow;
        limit_traffic_req_dry_run on;
        limit_traffic_count zone=two;
        empty_gif;
    }
--- request eval
[("GET /") x 3]
--- error_code eval
[200, 200, 503]
--- response_headers eval
[map { "X-Status: $_" } qw(PASSED REJECTED_DRY_RUN REJECTED)]

=== TEST 5: the nearest setting wins, and at one level the kind's own
--- config
    limit_traffic_count zone=none;
    limit_traffic_count_dry_run on;
    location /inherited { empty_gif; }
    location /general   { empty_gif; limit_traffic_dry_run off; }
    location /both      { empty_gif; limit_traffic_count_dry_run off; limit_traffic_dry_run on; }
--- request eval
["GET /inherited", "GET /general", "GET /both"]
--- error_code eval
[200, 503, 503]

# Limits beside access control: they never grant access, and are never overruled.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone  all zone=slow:1m rate=1r/h;
    limit_traffic_conn_zone all zone=busy:1m;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END

__DATA__

=== TEST 1: under satisfy any, passing a limit does not unlock deny all
--- config
    location / { satisfy any; deny all; limit_traffic_req zone=slow; empty_gif; }
--- request eval
["GET /", "GET /"]
--- error_code eval
[403, 503]

=== TEST 2: nor auth_basic
--- config
    location / {
        satisfy any;
        auth_basic closed;
        auth_basic_user_file html/index.html;
        limit_traffic_req zone=slow;
        empty_gif;
    }
--- request eval
["GET /", "GET /"]
--- error_code eval
[401, 503]

=== TEST 3: under satisfy any, allow neither skips a limit nor overrules its 403
--- config
    location / { satisfy any; allow all; limit_traffic_req zone=slow; limit_traffic_status 403; empty_gif; }
--- request eval
["GET /", "GET /"]
--- error_code eval
[200, 403]

=== TEST 4: access control still runs after a wait
--- config
    location /hold { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /all  { deny all; limit_traffic_conn zone=busy max=1 burst=1 unit_delay=50ms; empty_gif; }
    location /any  { deny all; limit_traffic_conn zone=busy max=1 burst=1 unit_delay=50ms; empty_gif; satisfy any; }
--- scenario
my $holder = $nginx->begin('GET /hold');
$backend->take;
is $nginx->statuses('/all', '/any'), '403 403', 'denied';
is scalar $nginx->error_log->lines('delaying connection'), 2, 'after waiting';

=== TEST 5: limits come before authentication, so failed attempts count
--- config
    location /       { auth_request /auth; limit_traffic_req zone=slow; empty_gif; }
    location = /auth { return 401; }
--- request eval
["GET /", "GET /"]
--- error_code eval
[401, 503]

=== TEST 6: return runs before limits
--- config
    location / { limit_traffic_req zone=slow; return 204; }
--- request eval
["GET /", "GET /"]
--- error_code: 204

# The status and log level settings.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   $uri zone=slow:1m rate=1r/h;
    limit_traffic_conn_zone  all  zone=busy:1m;
    limit_traffic_count_zone all  zone=none:1m limit=0 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END

__DATA__

=== TEST 1: limit_traffic_status covers every kind
--- config
    limit_traffic_status 429;
    location /req   { limit_traffic_req zone=slow; empty_gif; }
    location /conn  { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /stock { limit_traffic_conn busy 1; }
    location /count { limit_traffic_count zone=none; }
--- scenario
my $holder = $nginx->begin('GET /conn');
$backend->take;
is $nginx->statuses(qw(/req /req /conn /stock /count)), '200 429 429 429 429', 'statuses';

=== TEST 2: the nearest status wins, and at one level the kind's own
--- config
    limit_traffic_count zone=none;
    limit_traffic_count_status 421;
    limit_traffic_status 422;
    location /inherited { }
    location /general   { limit_traffic_status 423; location /general/nested { } }
    location /both      { limit_traffic_status 423; limit_traffic_count_status 599; }
    location /unrelated { limit_traffic_req_status 425; }
--- request eval
[map { "GET /$_" } qw(inherited general general/nested both unrelated)]
--- error_code eval
[421, 423, 423, 599, 421]

=== TEST 3: the nearest log level wins, and at one level the kind's own
--- config
    limit_traffic_count zone=none;
    location /default { }
    location /kind {
        limit_traffic_count_log_level warn;
        limit_traffic_log_level info;
        location /kind/general { limit_traffic_log_level notice; }
    }
    location /info { limit_traffic_log_level info; limit_traffic_req_log_level warn; }
--- scenario
$nginx->statuses(qw(/default /kind /kind/general /info));
is join(' ', map { /\[(\w+)\]/ } $nginx->error_log->lines('limiting quota')), 'error warn notice info', 'levels';

=== TEST 4: a delay is logged one level milder than a refusal
--- config
    limit_traffic_req zone=slow burst=1;
    limit_traffic_dry_run on;
    location /error  { empty_gif; }
    location /warn   { empty_gif; limit_traffic_req_log_level warn; }
    location /notice { empty_gif; limit_traffic_log_level notice; }
--- scenario
$nginx->statuses(map { ($_) x 3 } qw(/error /warn /notice));
is join(' ', map { /\[(\w+)\]/ } $nginx->error_log->lines('by zone')), 'warn error notice warn info notice', 'levels';

# Limits hold through reloads and lost workers.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all zone=slow:1m rate=1r/h;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_count_zone all zone=three:1m limit=3 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END

__DATA__

=== TEST 1: a quota outlives a reload and killed workers, but not a restart
--- config
    limit_traffic_count zone=three;
--- request eval
[("GET /") x 5]
--- signal eval
[undef, "HUP", "KILL", "HUP", "TERM"]
--- error_code eval
[200, 200, 200, 503, 200]

=== TEST 2: so does a rate
--- config
    limit_traffic_req zone=slow;
--- request eval
[("GET /") x 4]
--- signal eval
[undef, "HUP", "KILL", "TERM"]
--- error_code eval
[200, 503, 503, 200]

=== TEST 3: changing a limit keeps what was used
--- config
    limit_traffic_count zone=three;
--- scenario
is $nginx->statuses('/', '/'), '200 200', 'two are used';
ok $nginx->reload(http_config => 'limit_traffic_count_zone all zone=three:1m limit=4 window=1h;'), 'reloaded';
is $nginx->statuses('/', '/', '/'), '200 200 503', 'two remain';

=== TEST 4: a draining worker keeps its slot, and frees it when done
--- config
    location /hold  { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /probe { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold');
my $held   = $backend->take;
ok $nginx->reload, 'reloaded';
is $nginx->statuses('/probe'), 503, 'held';
$held->release;
is $holder->status, 200, 'served';
is $nginx->statuses('/probe'), 200, 'freed';

=== TEST 5: a request that is waiting during a reload is still served
--- config
    location /hold { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /wait { limit_traffic_conn zone=busy max=1 burst=1; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold');
$backend->take;
my $waiter = $nginx->begin('GET /wait');
$nginx->error_log->wait_for('delaying connection');
ok $nginx->reload, 'reloaded';
is $waiter->status, 200, 'served';

=== TEST 6: a refused reload, and nginx -t, leave the counts alone
--- config
    limit_traffic_count zone=three;
--- scenario
is $nginx->statuses('/', '/'), '200 200', 'two are used';
my ($is_valid) = $nginx->check_config;
ok $is_valid, 'nginx -t';
ok !$nginx->reload(config => 'limit_traffic_count zone=absent;'), 'the reload is refused';
is $nginx->statuses('/', '/'), '200 503', 'one remains';
--- error_log
unknown zone "absent"

# All the limits on a request are one decision.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all zone=two:1m   rate=2r/h;
    limit_traffic_req_zone   all zone=three:1m rate=3r/h;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_count_zone all zone=ten:1m   limit=10 window=1h;
    limit_traffic_count_zone all zone=one:1m   limit=1  window=1h;
    limit_traffic_count_zone all zone=none:1m  limit=0  window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }

    add_header X-Zone $limit_traffic_zone       always;
    add_header X-Busy $limit_traffic_state_busy always;
    add_header X-Left $limit_traffic_state_ten  always;
    log_format waits '$status $limit_traffic_zone $limit_traffic_delay';
    access_log logs/access.log waits;
END

__DATA__

=== TEST 1: a refusal by the last limit charges none of the others
--- config
    location /refused {
        limit_traffic_req   zone=two;
        limit_traffic_conn  zone=busy max=1;
        limit_traffic_count zone=ten;
        limit_traffic_count zone=none;
    }
    location /probe {
        limit_traffic_req   zone=two;
        limit_traffic_conn  zone=busy max=1;
        limit_traffic_count zone=ten;
        empty_gif;
    }
--- request eval
[("GET /refused") x 3, "GET /probe"]
--- error_code eval
[503, 503, 503, 200]
--- response_headers eval
[("X-Zone: none") x 3, "X-Left: 9\nX-Busy: 1"]

=== TEST 2: a refusal by a rate or by concurrency spends no quota
--- config
    location /rate  { limit_traffic_count zone=ten; limit_traffic_req zone=two; empty_gif; }
    location /conn  { limit_traffic_count zone=ten; limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /probe { limit_traffic_count zone=ten; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /conn');
$backend->take;
is $nginx->statuses(qw(/rate /rate /rate /conn /conn)), '200 503 503 503 503', 'statuses';
is $nginx->get('/probe')->{headers}{'x-left'}, 7, 'three requests were admitted';

=== TEST 3: four limits wait for the longest delay, and their refusal charges nothing
--- config
    location / {
        limit_traffic_req   zone=three burst=2;
        limit_traffic_req   zone=two burst=3;
        limit_traffic_conn  zone=busy max=4 burst=1;
        limit_traffic_count zone=ten;
        proxy_pass http://app;
    }
    location /probe { limit_traffic_conn zone=busy max=9; limit_traffic_count zone=ten; empty_gif; }
--- scenario
my $first = $nginx->begin('GET /');
$backend->take;
my @waiting;
for my $count (1, 2) {
    push @waiting, $nginx->begin('GET /');
    $nginx->error_log->wait_for('delaying request', $count);
}
is $nginx->get('/')->{headers}{'x-zone'}, 'three', 'the fourth is refused';
is_deeply [ @{ $nginx->get('/probe')->{headers} }{qw(x-busy x-left)} ], [ 3 + 1, 7 - 1 ], 'what the probe finds';

$_->abort for @waiting;
my @waits = $nginx->access_log->lines(qr/^499/);
like $waits[0], qr/^499 two (17\d\d|1800)\./, 'one period of the slower rate';
like $waits[1], qr/^499 two (35\d\d|3600)\./, 'two periods';

=== TEST 4: a concurrency wait and a rate wait do not add up
--- config
    location / {
        limit_traffic_req  zone=two burst=1;
        limit_traffic_conn zone=busy max=1 burst=1 unit_delay=1h;
        proxy_pass http://app;
    }
--- scenario
my $first = $nginx->begin('GET /');
$backend->take;
my $waiter = $nginx->begin('GET /');
$nginx->error_log->wait_for('delaying');
$waiter->abort;
is $nginx->access_log->text, "499 busy 3600.000\n", 'the longer one';

=== TEST 5: of several refusals, req is reported before conn, and conn before count
--- config
    limit_traffic_req_status 441;
    limit_traffic_conn_status 442;
    limit_traffic_count_status 443;
    location /all {
        limit_traffic_count zone=one;
        limit_traffic_conn  zone=busy max=1;
        limit_traffic_req   zone=two;
        proxy_pass http://app;
    }
    location /rest { limit_traffic_count zone=one; limit_traffic_conn zone=busy max=1; }
--- scenario
my $holder = $nginx->begin('GET /all');
$backend->take;
is $nginx->statuses('/all', '/rest'), '441 442', 'statuses';
--- grep_error_log eval
qr/limiting \w+/
--- grep_error_log_out
limiting requests
limiting connections

=== TEST 6: within a kind, the first written is reported
--- config
    location /a { limit_traffic_req zone=two;   limit_traffic_req zone=three; empty_gif; }
    location /b { limit_traffic_req zone=three; limit_traffic_req zone=two;   empty_gif; }
--- request eval
["GET /a", "GET /a", "GET /b"]
--- error_code eval
[200, 503, 503]
--- response_headers eval
["!X-Zone", "X-Zone: two", "X-Zone: three"]

=== TEST 7: stock's conn spelling is a later decision, so its refusal leaves the quota spent
--- config
    location /hold  { limit_traffic_conn busy 1; limit_traffic_count zone=ten; proxy_pass http://app; }
    location /probe { limit_traffic_count zone=ten; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold');
$backend->take;
is $nginx->statuses('/hold'), 503, 'refused';
is $nginx->get('/probe')->{headers}{'x-left'}, 7, 'yet charged';

=== TEST 8: a request waiting on a rate holds a slot, except in stock's spelling
--- config
    location /ours  { limit_traffic_req zone=two burst=9; limit_traffic_conn zone=busy max=1; empty_gif; }
    location /stock { limit_traffic_req zone=two burst=9; limit_traffic_conn busy 1; empty_gif; }
    location /probe { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
is $nginx->statuses('/stock'), 200, 'the rate is used up';
my $stock = $nginx->begin('GET /stock');
$nginx->error_log->wait_for('delaying request', 1);
is $nginx->statuses('/probe'), 200, 'no slot yet';
my $ours = $nginx->begin('GET /ours');
$nginx->error_log->wait_for('delaying request', 2);
is $nginx->statuses('/probe'), 503, 'slot taken';

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests();

__DATA__

=== TEST 1: a worker survives its upkeep timer under a debug log
--- workers: 1
--- log_level: debug
--- http_config
    limit_traffic_req_zone $uri zone=z:1m rate=2r/s;
--- config
    limit_traffic_req zone=z burst=1;
--- request eval
["GET /index.html", "GET /index.html"]
--- error_code eval
[200, 200]

=== TEST 2: the timer of a wait that the client left does not run post_action again
--- workers: 1
--- http_config
    limit_traffic_req_zone all zone=z:1m rate=1r/s;
--- config
    location /first { limit_traffic_req zone=z; empty_gif; }
    location /wait  { limit_traffic_req zone=z burst=5; post_action /after; empty_gif; }
    location /later { limit_traffic_req zone=z burst=5; empty_gif; }
    location /after { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
--- scenario
is $nginx->statuses('/first'), 200, 'the first passes';
my $socket = IO::Socket::INET->new('127.0.0.1:' . $nginx->port);
print {$socket} "GET /wait HTTP/1.0\r\n\r\n";
$nginx->error_log->wait_for('delaying request');
close $socket;
my $action = $backend->take;
is $nginx->statuses('/later'), 200, 'the wait is over';
ok !$backend->has_request, 'post_action ran once';

=== TEST 3: a dry run with a bad value does not fail the request
--- http_config
    limit_traffic_req_zone $uri zone=z:1m rate=$arg_rate;
--- config
    limit_traffic_req zone=z dry_run;
--- request
GET /index.html

=== TEST 4: a lagging loop time does not double the burst
--- workers: 1
--- main_config
    timer_resolution 500ms;
--- http_config
    limit_traffic_req_zone $arg_k zone=z:1m rate=10r/s;
--- config
    location / { limit_traffic_req zone=z; empty_gif; }
--- scenario
my $doubled = 0;
for my $key (1 .. 20) {
    my $start    = Time::HiRes::time();
    my $statuses = $nginx->statuses(("/?k=$key") x 2);
    $doubled++ if $statuses eq '200 200' && Time::HiRes::time() - $start < 0.1;
    Time::HiRes::sleep(0.03);
}
is $doubled, 0, 'keys of 20 that had two requests admitted within 100 ms';

=== TEST 5: a limited auth subrequest leaves its parent's headers alone
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=100 window=1h;
    limit_traffic_req_zone all zone=auth:1m rate=100r/s;
--- config
    location / { limit_traffic_count zone=quota; limit_traffic_headers on; auth_request /auth; empty_gif; }
    location /auth { limit_traffic_req zone=auth burst=10; empty_gif; }
--- response_headers
X-RateLimit-Limit: 100

=== TEST 6: a refused mirror is not reported to the client
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=100 window=1h;
    limit_traffic_req_zone all zone=copy:1m rate=1r/h;
--- config
    limit_traffic_headers on;
    location / { limit_traffic_count zone=quota; mirror /copy; proxy_pass http://127.0.0.1:$TEST_NGINX_SERVER_PORT/gif; }
    location /copy { limit_traffic_req zone=copy; empty_gif; }
    location /gif { empty_gif; }
--- request eval
["GET /", "GET /"]
--- response_headers eval
["X-RateLimit-Remaining: 99", "X-RateLimit-Remaining: 98"]

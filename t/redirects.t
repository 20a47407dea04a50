# Each kind applies once per request, through redirects and subrequests.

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
END

__DATA__

=== TEST 1: index, try_files and error_page redirects are charged once
--- config
    limit_traffic_req   zone=slow burst=3 nodelay;
    limit_traffic_conn  zone=busy max=1;
    location /try     { try_files /absent /index.html; }
    location /named   { try_files /absent @named; }
    location /missing { error_page 404 = /index.html; }
    location @named   { empty_gif; }
--- request eval
["GET /", "GET /try", "GET /named", "GET /missing", "GET /"]
--- error_code eval
[200, 200, 200, 200, 503]

=== TEST 2: a kind that has applied skips the target's limits
--- config
    location /from { limit_traffic_count zone=two; try_files /absent /to; }
    location /to   { limit_traffic_count zone=none; empty_gif; }
--- request eval
["GET /from", "GET /to"]
--- error_code eval
[200, 503]

=== TEST 3: a kind that has not applied yet does so at the target
--- config
    location /from { limit_traffic_count zone=two; try_files /absent /to; }
    location /to   { limit_traffic_req zone=slow; empty_gif; }
--- request eval
["GET /from", "GET /from"]
--- error_code eval
[200, 503]

=== TEST 4: after a refusal no limit applies, so error_page works
--- config
    error_page 503 /sorry.html;
    location /api        { limit_traffic_req zone=slow; empty_gif; }
    location /sorry.html { limit_traffic_count zone=none; add_header X-Zone $limit_traffic_zone always; }
--- user_files
>>> sorry.html
Try later
--- request eval
["GET /api", "GET /api"]
--- error_code eval
[200, 503]
--- response_body_like eval
["^GIF", "^Try later"]
--- response_headers eval
["!X-Zone", "X-Zone: slow"]

=== TEST 5: a slot is held through a redirect to a location without limits, then freed
--- config
    location /from  { limit_traffic_conn zone=busy max=1; try_files /absent @app; }
    location @app   { proxy_pass http://app; }
    location /probe { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /from');
my $held   = $backend->take;
is $nginx->statuses('/probe'), 503, 'held';
$held->release;
is $holder->status, 200, 'served';
is $nginx->statuses('/probe'), 200, 'freed';

=== TEST 6: subrequests skip a kind that the main request has applied
--- config
    limit_traffic_count zone=two;
    location /page.html { ssi on; }
--- user_files
>>> page.html
<!--# include virtual="/part.txt" --><!--# include virtual="/part.txt" -->
>>> part.txt
part
--- request eval
[("GET /page.html") x 3]
--- error_code eval
[200, 200, 503]
--- response_body_like eval
[("^part\npart\n") x 2, "Unavailable"]

=== TEST 7: a subrequest's limit applies if the main request had none
--- config
    location /page.html { ssi on; }
    location /part.txt  { limit_traffic_req zone=slow; }
--- user_files
>>> page.html
<!--# include virtual="/part.txt" --><!--# include virtual="/part.txt" -->
>>> part.txt
part
--- request eval
["GET /page.html", "GET /page.html"]
--- response_body_like eval
["^part\npart\n", "503 Service"]

=== TEST 8: a subrequest can wait
--- config
    location /hold      { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /page.html { ssi on; }
    location /part.txt  { limit_traffic_conn zone=busy max=1 burst=1 unit_delay=100ms; }
--- user_files
>>> page.html
before <!--# include virtual="/part.txt" -->after
>>> part.txt
part
--- scenario
my $holder = $nginx->begin('GET /hold');
$backend->take;
is $nginx->get('/page.html')->{body}, "before part\nafter\n", "whole page $_" for 1, 2;
is scalar $nginx->error_log->lines('delaying connection'), 2, 'each waited, and freed its slot';

=== TEST 9: logging a subrequest does not free the main request's slot
--- config
    log_subrequest on;
    location /hold   { limit_traffic_conn zone=busy max=1; auth_request /auth; proxy_pass http://app; }
    location = /auth { return 204; }
    location /probe  { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold');
my $held   = $backend->take;
is scalar $nginx->access_log->wait_for('" 204 '), 1, 'the subrequest was logged';
is $nginx->statuses('/probe'), 503, 'still held';
$held->release;
is $holder->status, 200, 'served';
is $nginx->statuses('/probe'), 200, 'freed';

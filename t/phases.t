# phase=: when in a request a limit applies.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all    zone=quick:1m rate=5r/s;
    limit_traffic_conn_zone  all    zone=busy:1m;
    limit_traffic_count_zone all    zone=one:1m  limit=1 window=1h;
    limit_traffic_count_zone all    zone=five:1m limit=5 window=1h;
    limit_traffic_count_zone $remote_addr zone=address:1m limit=1 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    add_header X-Left $limit_traffic_state_five always;
END

__DATA__

=== TEST 1: precontent sees what auth_request found, and spends nothing on those it turns away
--- http_config
    limit_traffic_count_zone $user zone=user:1m limit=1 window=1h;
--- config
    location / {
        auth_request /auth;
        auth_request_set $user $upstream_http_x_user;
        limit_traffic_count zone=user phase=precontent;
        empty_gif;
    }
    location /auth { proxy_pass http://127.0.0.1:$TEST_NGINX_SERVER_PORT/service; }
    location /service {
        add_header X-User $http_x_name always;
        if ($http_x_wrong) { return 401; }
        return 204;
    }
--- request eval
[("GET /") x 4]
--- more_headers eval
["X-Name: a\nX-Wrong: 1", "X-Name: a", "X-Name: a", "X-Name: b"]
--- error_code eval
[401, 200, 503, 200]

=== TEST 2: precontent applies before try_files leaves the location, and once
--- config
    limit_traffic_count zone=five phase=precontent;
    location /from { limit_traffic_count zone=one phase=precontent; try_files /absent /index.html; }
--- request eval
["GET /from", "GET /from", "GET /"]
--- error_code eval
[200, 503, 200]
--- response_headers eval
["!X-Left", "!X-Left", "X-Left: 4"]

=== TEST 3: only rewrite limits a location that uses return
--- config
    location /rewrite    { limit_traffic_count zone=one phase=rewrite;    return 204; }
    location /access     { limit_traffic_count zone=one phase=access;     return 204; }
    location /precontent { limit_traffic_count zone=one phase=precontent; return 204; }
--- request eval
[map { "GET /$_" } qw(rewrite rewrite access precontent)]
--- error_code eval
[204, 503, 204, 204]

=== TEST 4: rewrite sees the server's set, but not the location's
--- http_config
    limit_traffic_count_zone $user zone=user:1m limit=1 window=1h;
--- config
    set $user $arg_server;
    location / { set $user $arg_location; limit_traffic_count zone=user phase=rewrite; empty_gif; }
--- request eval
["GET /?server=a&location=a", "GET /?server=a&location=b", "GET /?server=b&location=a"]
--- error_code eval
[200, 503, 200]

=== TEST 5: rewrite sees the server's realip, but not the location's
--- config
    set_real_ip_from 127.0.0.1;
    limit_traffic_count zone=address phase=rewrite;
    location /server   { empty_gif; }
    location /location { real_ip_header X-Client; empty_gif; }
--- request eval
["GET /server", "GET /server", "GET /location", "GET /location"]
--- more_headers eval
["X-Real-IP: 192.0.2.1", "X-Real-IP: 192.0.2.2", "X-Client: 192.0.2.3", "X-Client: 192.0.2.4"]
--- error_code eval
[200, 200, 200, 503]

=== TEST 6: a rewritten request is charged once
--- config
    limit_traffic_count zone=five phase=rewrite;
    location /from { rewrite ^ /index.html last; }
--- request
GET /from
--- response_headers
X-Left: 4

=== TEST 7: each phase is its own decision, so a later refusal leaves an earlier charge
--- config
    location / { limit_traffic_count zone=five; limit_traffic_count zone=one phase=precontent; empty_gif; }
--- request eval
["GET /", "GET /"]
--- error_code eval
[200, 503]
--- response_headers eval
["X-Left: 4", "X-Left: 3"]

=== TEST 8: a request can wait in every phase, with its body, and goes on from there
--- config eval
CORE::join '', map { <<"END" } qw(rewrite access precontent)
    location /$_ {
        limit_traffic_req   zone=quick burst=9 phase=$_;
        limit_traffic_count zone=five phase=$_;
        proxy_pass http://app;
    }
END
--- scenario
my $began = now();
for my $phase (qw(access rewrite access precontent)) {
    my $request = $nginx->begin("POST /$phase\nsent");
    my $held    = $backend->take;
    is $held->{body}, 'sent', "$phase: body";
    $held->release;
    is $request->status, 200, "$phase: status";
}
cmp_ok now() - $began, '>', 0.59, 'three waits';

=== TEST 9: a slot taken in any phase is freed, also after a later refusal
--- config
    location /rewrite    { limit_traffic_conn zone=busy max=1 phase=rewrite; return 204; }
    location /precontent { limit_traffic_conn zone=busy max=1 phase=precontent; empty_gif; }
    location /denied     { limit_traffic_conn zone=busy max=1 phase=rewrite; deny all; }
--- request eval
[map { "GET /$_" } qw(rewrite precontent denied rewrite)]
--- error_code eval
[204, 200, 403, 204]

=== TEST 10: subrequests evaluate only the default phase
--- config
    location /page { ssi on; }
    location /part {
        limit_traffic_count zone=one phase=rewrite;
        limit_traffic_count zone=one phase=precontent;
        alias $TEST_NGINX_HTML_DIR/index.html;
    }
--- user_files
>>> page.html
<!--# include virtual="/part" --><!--# include virtual="/part" -->
--- request eval
["GET /page.html", "GET /page.html"]
--- response_body eval
"It works\nIt works\n\n"

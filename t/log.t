# Log lines, which tools such as fail2ban parse.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all zone=slow:1m rate=1r/d;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_count_zone all zone=none:1m limit=0 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END

__DATA__

=== TEST 1: a rate
--- config
    location /real { limit_traffic_req zone=slow burst=1; empty_gif; }
--- scenario
$nginx->get('/real');
my $waiter = $nginx->begin('GET /real');
$nginx->error_log->wait_for('delaying');
$nginx->get('/real');
--- error_log eval
my $context = qr{, client: 127\.0\.0\.1, server: localhost, request: "GET /real HTTP/[\d.]+", host: "localhost"$};
[
    qr/\[warn\] \d+#\d+: \*\d+ delaying request, excess: (?:1\.000|0\.999), by zone "slow"$context/,
    qr/\[error\] \d+#\d+: \*\d+ limiting requests, excess: (?:2\.000|1\.999) by zone "slow"$context/,
]

=== TEST 2: a rate, in a dry run
--- config
    location / { limit_traffic_req zone=slow burst=1; limit_traffic_dry_run on; empty_gif; }
--- request eval
[("GET /") x 3]
--- error_log eval
[
    qr/\[warn\] .* delaying request, dry run, excess: (?:1\.000|0\.999), by zone "slow", client/,
    qr/\[error\] .* limiting requests, dry run, excess: (?:2\.000|1\.999) by zone "slow", client/,
]

=== TEST 3: concurrency
--- config
    location /full { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /wait { limit_traffic_conn zone=busy max=1 burst=1 unit_delay=10ms; empty_gif; }
    location /dry  { limit_traffic_conn zone=busy max=1; limit_traffic_dry_run on; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /full');
$backend->take;
$nginx->statuses(qw(/full /wait /dry));
--- error_log eval
[
    qr/\[error\] .* limiting connections by zone "busy", client/,
    qr/\[warn\] .* delaying connection by zone "busy", client/,
    qr/\[error\] .* limiting connections, dry run, by zone "busy", client/,
]

=== TEST 4: a quota, in words that a filter for rates does not match
--- config
    location /real { limit_traffic_count zone=none; }
    location /dry  { limit_traffic_count zone=none; limit_traffic_dry_run on; empty_gif; }
--- request eval
["GET /real", "GET /dry"]
--- error_code eval
[503, 200]
--- grep_error_log eval
qr/limiting .*?, client/
--- grep_error_log_out
limiting quota by zone "none", client
limiting quota, dry run, by zone "none", client

=== TEST 5: lines go to the location's own log, and a pass writes none
--- config
    location / { limit_traffic_req zone=slow; error_log logs/own.log info; empty_gif; }
--- scenario
is $nginx->statuses('/', '/'), '200 503', 'statuses';
is scalar $nginx->log_file('own.log')->lines('by zone'), 1, 'one line';
--- no_error_log
by zone

# ban= and ban_after=.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

# `?limit=` lifts the quota, so a refusal with it can only be a ban's.
sub zone_with { return "limit_traffic_count_zone \$arg_k zone=z:1m limit=\$arg_limit window=1m @_;" }

run_tests(config => <<'END');
    location /      { limit_traffic_count zone=z; empty_gif; }
    location /trial { limit_traffic_count zone=z dry_run; empty_gif; }
    location /dry   { limit_traffic_count zone=z; limit_traffic_dry_run on; empty_gif; }
    limit_traffic_headers on;
END

__DATA__

=== TEST 1: one refusal bans that key alone, with one line for the ban and none for later tries
--- http_config eval
::zone_with('ban=1h')
--- request eval
[map { "GET /?k=$_" } qw(a&limit=1 a&limit=1 a&limit=9 a&limit=9 b&limit=1)]
--- error_code eval
[200, 503, 503, 503, 200]
--- response_headers_like eval
my $hour = '3600|35\d\d';
["", ("Retry-After: $hour\nX-RateLimit-Reset: $hour\nX-RateLimit-Remaining: 0") x 3, "Retry-After: "]
--- grep_error_log eval
qr/\w+ing \w+ .*?zone "z"/
--- grep_error_log_out
limiting quota by zone "z"
banning key for 3600s by zone "z"

=== TEST 2: ban_after counts refusals, whatever passes between them
--- http_config eval
::zone_with('ban=1h ban_after=3')
--- request eval
[map { "GET /?k=a&limit=$_" } 1, 1, 1, 2, 2, 9]
--- error_code eval
[200, 503, 503, 200, 503, 503]

=== TEST 3: refusals further apart than its time do not add up
--- http_config eval
::zone_with('ban=1h ban_after=2/50ms')
--- scenario
for (1 .. 3) {
    is $nginx->statuses('/?k=a&limit=0'), 503, 'refused';
    my $refused = now();
    wait_until('the refusal to be forgotten', sub { now() > $refused + 0.07 });
}
is $nginx->statuses('/?k=a&limit=9'), 200, 'not banned';

=== TEST 4: a ban ends though the client keeps trying, and its tries spent nothing
--- http_config eval
::zone_with('ban=400ms')
--- scenario
my $began = now();
is $nginx->statuses('/?k=a&limit=0'), 503, 'refused';
my $response = wait_until('a pass', sub { my $r = $nginx->get('/?k=a&limit=9'); $r->{status} == 200 && $r });
cmp_ok now() - $began, '>', 0.39, 'not before its time';
is $response->{headers}{'x-ratelimit-remaining'}, 8, 'remaining';

=== TEST 5: Retry-After is the limit's if that outlasts the ban
--- http_config
    limit_traffic_count_zone all zone=z:1m limit=1 window=1h ban=1m;
--- request eval
[("GET /") x 3]
--- error_code eval
[200, 503, 503]
--- response_headers_like eval
["", ('Retry-After: 3600|35\d\d') x 2]

=== TEST 6: a dry run never bans
--- http_config eval
::zone_with('ban=1h')
--- request eval
["GET /trial?k=a&limit=0", "GET /dry?k=a&limit=0", "GET /?k=a&limit=9"]
--- no_error_log
banning

=== TEST 7: nor enforces a ban, and off skips it with its limit
--- http_config eval
::zone_with('ban=1h')
--- request eval
["GET /?k=a&limit=0", "GET /trial?k=a&limit=9", "GET /dry?k=a&limit=9", "GET /?k=a&limit=off"]
--- error_code eval
[503, 200, 200, 200]

=== TEST 8: a ban outlives a reload and killed workers
--- http_config eval
::zone_with('ban=1h')
--- request eval
["GET /?k=a&limit=0", ("GET /?k=a&limit=9") x 2]
--- signal eval
["", "HUP", "KILL"]
--- error_code: 503

=== TEST 9: simultaneous refusals across workers start one ban
--- workers: 4
--- http_config eval
::zone_with('ban=1h ban_after=5')
--- concurrent_requests eval
[("GET /?k=a&limit=3") x 40]
--- status_counts: 200=3 503=37
--- grep_error_log: banning key
--- grep_error_log_out
banning key

=== TEST 10: a banned key gets its limit's status and charges no other, and only its own refusals count
--- http_config
    limit_traffic_req_zone   all    zone=rate:1m  rate=1r/h ban=1h;
    limit_traffic_count_zone all    zone=quota:1m limit=9 window=1h ban=1h;
--- config
    location /both  { limit_traffic_req zone=rate burst=$arg_b nodelay status=429; limit_traffic_count zone=quota; empty_gif; }
    location /quota { limit_traffic_count zone=quota; empty_gif; }
    add_header X-Seen "$limit_traffic_status $limit_traffic_state_quota $limit_traffic_zone." always;
--- request eval
["GET /both", "GET /both", "GET /both?b=9", "GET /quota"]
--- error_code eval
[200, 429, 429, 200]
--- response_headers eval
[map { "X-Seen: $_." } 'PASSED 8 ', 'REJECTED 8 rate', 'REJECTED 8 rate', 'PASSED 7 ']

=== TEST 11: a concurrency ban outlasts the requests that caused it
--- http_config
    limit_traffic_conn_zone all zone=busy:1m ban=1h;
--- config
    location / { limit_traffic_conn zone=busy max=1; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
--- scenario
my $holder = $nginx->begin('GET /');
my $held   = $backend->take;
is $nginx->statuses('/'), 503, 'refused';
$held->release;
is $holder->status, 200, 'the request in progress finishes';
like $nginx->get('/')->{headers}{'retry-after'}, qr/^(?:3600|35\d\d)$/, 'still banned';

=== TEST 12: a delay is not a refusal
--- http_config
    limit_traffic_req_zone all zone=rate:1m rate=20r/s ban=1h;
--- config
    location / { limit_traffic_req zone=rate burst=9; empty_gif; }
--- concurrent_requests eval
[("GET /") x 4]
--- no_error_log
banning

# cost=: what a request is charged up front.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_req_zone   all zone=slow:1m rate=1r/d;
    limit_traffic_req_zone   all zone=fast:1m rate=1000r/s;
    limit_traffic_count_zone all zone=quota:1m limit=10 window=1h;
    limit_traffic_count_zone all zone=slide:1m limit=10 window=1h algorithm=sliding;
HTTP
    location /quota { limit_traffic_count zone=quota cost=$arg_c; empty_gif; }
    location /slide { limit_traffic_count zone=slide cost=$arg_c; empty_gif; }
    location /four  { limit_traffic_count zone=quota cost=4; empty_gif; }
    location /rate  { limit_traffic_req zone=slow burst=9 nodelay cost=$arg_c; empty_gif; }
    location /queue { limit_traffic_req zone=fast burst=unlimited cost=$arg_c; empty_gif; }
    add_header X-Left $limit_traffic_remaining always;
SERVER

__DATA__

=== TEST 1: a cost above what remains is refused, and a smaller one still passes
--- request eval
[("GET /four") x 3, "GET /quota?c=2"]
--- error_code eval
[200, 200, 503, 200]
--- response_headers eval
[map { "X-Left: $_" } 6, 2, 2, 0]

=== TEST 2: an empty cost is 1; 0 charges nothing, but is refused if one unit would be
--- request eval
[map { my $path = $_; map { "GET /$path?c=$_" } '', 0, 9, 0 } qw(quota slide rate)]
--- error_code eval
[(200, 200, 200, 503) x 3]
--- response_headers eval
[(map { "X-Left: $_" } 9, 9, 0, 0) x 3]

=== TEST 3: a rate refuses when excess + cost - 1 is above the burst
--- request eval
[map { "GET /rate?c=$_" } 4, 7, 6, 1]
--- error_code eval
[200, 503, 200, 503]

=== TEST 4: a cost above the bucket passes when nothing is owed, and leaves a debt
--- request eval
["GET /rate?c=30", "GET /rate?c=1"]
--- error_code eval
[200, 503]
--- response_headers_like eval
["X-Left: 0", 'Retry-After: 1814400|18143\d\d']

=== TEST 5: with burst=unlimited the next request waits for that debt
--- scenario
my $began = now();
is $nginx->statuses('/queue?c=300', '/queue?c=1'), '200 200', 'statuses';
cmp_ok now() - $began, '>', 0.29, '300 units take 300 ms';

=== TEST 6: a cost that is negative or not a number is a 500, and changes no count
--- scenario
for my $path (qw(quota slide rate)) {
    is $nginx->get("/$path?c=5")->{headers}{'x-left'}, 5, "$path: before";
    is $nginx->statuses("/$path?c=$_"), 500, "$path: $_" for qw(-1 -0 +1 1.5 1e3 0x10 many off);
    is $nginx->get("/$path?c=0")->{headers}{'x-left'}, 5, "$path: after";
}
--- error_log
invalid cost "-1" from "$arg_c" for zone "quota"

=== TEST 7: a huge cost does not wrap around to a small one
--- scenario
for my $path (qw(quota slide rate)) {
    $nginx->get("/$path?c=5");
    is $nginx->statuses("/$path?c=$_"), 503, "$path: $_"
        for qw(4294967297 68719476737 9223372036854775808 18446744073709551615 18446744073709551617), '9' x 200;
    is $nginx->get("/$path?c=0")->{headers}{'x-left'}, 5, "$path: nothing changed";
}

=== TEST 8: nor does the debt that it leaves
--- request eval
["GET /queue?c=18446744073709551617", "GET /queue?c=1", "GET /rate?c=18446744073709551617", "GET /rate?c=0"]
--- error_code eval
[200, 503, 200, 503]

=== TEST 9: simultaneous costs across workers add up exactly
--- workers: 4
--- concurrent_requests eval
[("GET /quota?c=3") x 20]
--- status_counts: 200=3 503=17
--- scenario
is $nginx->get('/quota?c=0')->{headers}{'x-left'}, 1, 'remaining';

# The fixed-window quota.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(config => <<'END');
    location / { limit_traffic_count zone=quota; empty_gif; }
    add_header X-Left $limit_traffic_state_quota always;
END

__DATA__

=== TEST 1: each key gets its limit
--- http_config
    limit_traffic_count_zone $arg_k zone=quota:1m limit=2 window=1h;
--- request eval
[("GET /?k=a") x 4, "GET /?k=b"]
--- error_code eval
[200, 200, 503, 503, 200]
--- response_headers eval
[map { "X-Left: $_" } 1, 0, 0, 0, 1]

=== TEST 2: simultaneous requests across workers get exactly the limit
--- workers: 4
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=7 window=1d algorithm=fixed;
--- concurrent_requests eval
[("GET /") x 40]
--- status_counts: 200=7 503=33

=== TEST 3: limit=0 refuses everything
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=0 window=1h;
--- error_code: 503

=== TEST 4: the largest limit and window count exactly
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=50000000000 window=1y;
--- request eval
["GET /", "GET /"]
--- response_headers eval
["X-Left: 49999999999", "X-Left: 49999999998"]

=== TEST 5: a new window brings the whole limit, and refusals do not put it off
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=3 window=500ms;
--- scenario
my $began = now();
wait_until('a refusal', sub { $nginx->statuses('/') == 503 });
my $response = wait_until('a pass', sub { my $r = $nginx->get('/'); $r->{status} == 200 && $r });
is $response->{headers}{'x-left'}, 2, 'a whole new limit';
cmp_ok now() - $began, '>', 0.45, 'not before the window ended';

=== TEST 6: locations that name one zone share its count
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=2 window=1h;
--- config
    location /a { limit_traffic_count zone=quota; empty_gif; }
    location /b { limit_traffic_count zone=quota; empty_gif; }
--- request eval
["GET /a", "GET /b", "GET /a", "GET /b"]
--- error_code eval
[200, 200, 503, 503]

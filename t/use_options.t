# status= and dry_run on a single limit.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all    zone=slow:1m rate=1r/h;
    limit_traffic_conn_zone  all    zone=busy:1m;
    limit_traffic_count_zone all    zone=one:1m  limit=1 window=1h;
    limit_traffic_count_zone all    zone=five:1m limit=5 window=1h;
    limit_traffic_count_zone $arg_k zone=none:1m limit=0 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END

__DATA__

=== TEST 1: status= wins over every setting, for its own limit only
--- config
    location / {
        limit_traffic_count_status 429;
        limit_traffic_count zone=none status=402;
        limit_traffic_count zone=one;
        empty_gif;
    }
--- request eval
["GET /?k=a", "GET /", "GET /", "GET /?k=a"]
--- error_code eval
[402, 200, 429, 402]

=== TEST 2: it works for a rate and for concurrency, and selects the error page
--- config
    location /rate { limit_traffic_req zone=slow status=420; error_page 420 /index.html; empty_gif; }
    location /busy { limit_traffic_conn zone=busy max=1 status=409; proxy_pass http://app; }
--- request eval
["GET /rate", "GET /rate"]
--- error_code eval
[200, 420]
--- response_body_like eval
["GIF", "It works"]
--- scenario
my $holder = $nginx->begin('GET /busy');
$backend->take;
is $nginx->statuses('/busy'), 409, 'concurrency';

=== TEST 3: a limit on trial logs, but neither refuses, delays nor spares the others
--- config
    location / {
        limit_traffic_req   zone=slow burst=1 dry_run;
        limit_traffic_count zone=five;
        add_header X-Seen "$limit_traffic_status $limit_traffic_zone $limit_traffic_state_five";
        empty_gif;
    }
--- request eval
[("GET /") x 3]
--- response_headers eval
["X-Seen: PASSED  4", "X-Seen: DELAYED_DRY_RUN slow 3", "X-Seen: REJECTED_DRY_RUN slow 2"]
--- error_log
delaying request, dry run, excess:
limiting requests, dry run, excess:

=== TEST 4: it keeps its books in the zone's own buckets, whatever another trial says
--- config
    location /trial { limit_traffic_count zone=none dry_run; limit_traffic_count zone=one dry_run; empty_gif; }
    location /real  { limit_traffic_count zone=one; empty_gif; }
--- request eval
["GET /trial?k=a", "GET /real"]
--- error_code eval
[200, 503]

=== TEST 5: a request that another limit refuses is not charged to it
--- config
    location / {
        limit_traffic_count zone=five dry_run;
        limit_traffic_count zone=none;
        add_header X-Left $limit_traffic_state_five always;
        empty_gif;
    }
--- request eval
["GET /?k=a", "GET /"]
--- error_code eval
[503, 200]
--- response_headers eval
["X-Left: 5", "X-Left: 4"]

=== TEST 6: it has no part in the status or the headers
--- config
    limit_traffic_headers retry_after x_ratelimit draft12;
    location /alone { limit_traffic_count zone=none dry_run; empty_gif; }
    location /with  { limit_traffic_count zone=none dry_run status=402; limit_traffic_count zone=one; empty_gif; }
--- request eval
["GET /alone?k=a", "GET /with?k=a", "GET /with?k=a"]
--- error_code eval
[200, 200, 503]
--- response_headers_like eval
[
    "X-RateLimit-Limit: \nRateLimit: \nRetry-After: ",
    qq{X-RateLimit-Limit: 1\nRateLimit-Policy: "one";q=1;w=3600},
    'Retry-After: 3600|35\d\d',
]

=== TEST 7: limit_traffic_dry_run off does not end a trial
--- config
    location / { limit_traffic_dry_run off; limit_traffic_count zone=none dry_run; empty_gif; }
--- request
GET /?k=a
--- error_log
limiting quota, dry run, by zone "none"

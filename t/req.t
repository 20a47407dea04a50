# The rate limiter. Rates are slow wherever a stalled machine must not refill a bucket.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone $arg_k zone=slow:1m rate=1r/h;
    limit_traffic_req_zone $arg_k zone=fast:1m rate=5r/s;
END

__DATA__

=== TEST 1: without a burst, each key gets one request
--- config
    limit_traffic_req zone=slow;
--- request eval
["GET /?k=a", "GET /?k=a", "GET /?k=b", "GET /?k=b", "GET /?k=a"]
--- error_code eval
[200, 503, 200, 503, 503]

=== TEST 2: an idle key admits burst + 1 at once, across workers
--- workers: 4
--- config
    limit_traffic_req zone=slow burst=9 nodelay;
--- concurrent_requests eval
[("GET /?k=a") x 40]
--- status_counts: 200=10 503=30
--- no_error_log
delaying

=== TEST 3: burst=0 and delay=0 are the defaults
--- config
    location /none { limit_traffic_req zone=slow burst=0; empty_gif; }
    location /wait { limit_traffic_req zone=slow burst=1 delay=0; empty_gif; }
--- scenario
is $nginx->statuses('/none?k=a', '/none?k=a'), '200 503', 'no burst';
my $waiter = $nginx->begin('GET /wait?k=a');
ok $nginx->error_log->wait_for('delaying request'), 'the first excess request waits';

=== TEST 4: delay=N passes N excess requests, delays the rest of the burst, then refuses
--- config
    limit_traffic_req zone=slow burst=3 delay=2;
--- scenario
is $nginx->statuses(('/?k=a') x 3), '200 200 200', 'at once';
is scalar $nginx->error_log->lines('delaying'), 0, 'none waited';
my $waiter = $nginx->begin('GET /?k=a');
$nginx->error_log->wait_for('delaying request');
is $nginx->statuses('/?k=a'), 503, 'past the burst';

=== TEST 5: delayed requests are served no faster than the rate
--- config
    limit_traffic_req zone=fast burst=3;
--- scenario
my $began     = now();
my @exchanges = map { $nginx->begin('GET /?k=a') } 1 .. 4;
is $_->status, 200, 'served' for @exchanges;
cmp_ok now() - $began, '>', 0.55, 'three gaps of 0.2 s';

=== TEST 6: the bucket drains, and refusals do not fill it
--- config
    limit_traffic_req zone=fast;
--- scenario
wait_until('a refusal', sub { $nginx->statuses('/?k=a') == 503 });
ok wait_until('a pass', sub { $nginx->statuses('/?k=a') == 200 }), 'passes again under constant retries';

=== TEST 7: burst=unlimited only delays
--- config
    limit_traffic_req zone=slow burst=unlimited;
--- scenario
my @exchanges = map { $nginx->begin('GET /?k=a') } 1 .. 50;
is scalar $nginx->error_log->wait_for('delaying request', 49), 49, 'all but the first wait';
--- no_error_log
limiting requests

=== TEST 8: the wait is one period of the rate, however that is written
--- http_config eval
my @rates = qw(1r/m 2r/h 1r/d 0.01r/s 10r/5m 0.005 1r/90000ms);
CORE::join("\n", map { "limit_traffic_req_zone all zone=z$_:1m rate=$rates[$_];" } 0 .. $#rates)
--- config eval
'limit_traffic_dry_run on; add_header X-Delay $limit_traffic_delay;'
    . CORE::join "\n", map { "location /$_ { limit_traffic_req zone=z$_ burst=1; empty_gif; }" } 0 .. 6
--- scenario
my @periods = (60, 1800, 86_400, 100, 30, 200, 90);
for my $zone (0 .. $#periods) {
    my $began = now();
    $nginx->get("/$zone");
    my $delay = $nginx->get("/$zone")->{headers}{'x-delay'};
    my $slack = now() - $began + 0.05;
    cmp_ok $delay, '<=', $periods[$zone] + 0.05,   "zone $zone: at most its period";
    cmp_ok $delay, '>=', $periods[$zone] - $slack, "zone $zone: less only by the time that passed";
}

=== TEST 9: a rate above 1000r/s is not capped by millisecond arithmetic
--- http_config
    limit_traffic_req_zone all zone=z:1m rate=1000000r/s;
--- config
    keepalive_requests 10000;
    location / { limit_traffic_req zone=z burst=10 nodelay; empty_gif; }
--- scenario
is_deeply $nginx->load(requests => 2000, connections => 1)->run->{total}, { 200 => 2000 }, 'all pass';

# What happens to a request while it waits.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all zone=slow:1m rate=1r/h;
    limit_traffic_req_zone   all zone=fast:1m rate=5r/s;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_count_zone all zone=ten:1m  limit=10 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END

__DATA__

=== TEST 1: waiting requests leave in arrival order
--- config
    location / { limit_traffic_req zone=fast burst=4; proxy_pass http://app; }
--- scenario
# Streams of one connection are the only way to fix the order of arrival.
my @streams = $nginx->client(http2 => 1)->begin_streams(map { "GET /$_" } 1 .. 5);
is join(' ', map { $backend->take->{path} } @streams), '/1 /2 /3 /4 /5', 'order at the backend';

=== TEST 2: a wait does not block the worker
--- workers: 1
--- config
    location /wait { limit_traffic_req zone=slow burst=1; empty_gif; }
--- scenario
$nginx->get('/wait');
my $waiter = $nginx->begin('GET /wait');
$nginx->error_log->wait_for('delaying request');
is $nginx->statuses('/'), 200, 'others are served';

=== TEST 3: a client that leaves ends as 499, frees its slot and gets no refund
--- config
    location /wait {
        limit_traffic_req   zone=slow burst=1;
        limit_traffic_conn  zone=busy max=1;
        limit_traffic_count zone=ten;
        empty_gif;
    }
    location /probe {
        limit_traffic_conn  zone=busy max=1;
        limit_traffic_count zone=ten;
        add_header X-Left $limit_traffic_state_ten;
        empty_gif;
    }
--- scenario
$nginx->get('/wait');
my $waiter = $nginx->begin('GET /wait');
$nginx->error_log->wait_for('delaying request');
is $nginx->statuses('/probe'), 503, 'it holds the slot';
$waiter->abort;
is scalar $nginx->access_log->lines('" 499 '), 1, 'logged as 499';
is $nginx->get('/probe')->{headers}{'x-left'}, 7, 'the slot is free, the quota spent';
is $nginx->statuses('/wait'), 503, 'and the rate still owed';

=== TEST 4: a client that leaves halfway through its body frees its slot
--- config
    location /wait  { limit_traffic_req zone=slow burst=1; limit_traffic_conn zone=busy max=1; empty_gif; }
    location /probe { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
$nginx->get('/wait');
my $waiter = $nginx->begin('POST /wait', body => 'half', content_length => 8);
$nginx->error_log->wait_for('delaying request');
$waiter->abort;
is $nginx->statuses('/probe'), 200, 'freed';

=== TEST 5: a body sent before, during or beyond the wait arrives whole
--- config
    location /hold { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /wait { limit_traffic_conn zone=busy max=1 burst=1 unit_delay=400ms; proxy_pass http://app; }
--- scenario
my $holder = $nginx->begin('GET /hold');
$backend->take;
my $large = join ',', 1 .. 60_000;
for my $case ([ before => 'whole', '' ], [ during => '', 'late' ], [ split => 'one,', 'two' ], [ large => '', $large ]) {
    my ($name, $early, $late) = @$case;
    my $log      = $nginx->error_log->from_now;
    my $exchange = $nginx->begin('POST /wait', body => $early, content_length => length "$early$late");
    $log->wait_for('delaying connection');
    $exchange->send_body($late);
    my $held = $backend->take;
    ok $held->{body} eq "$early$late", "$name: body";
    $held->release;
    is $exchange->status, 200, "$name: status";
}

=== TEST 6: incoming data does not cut a wait short
--- workers: 1
--- config
    location /wait { limit_traffic_req zone=slow burst=1; proxy_pass http://app; }
    location /use  { limit_traffic_req zone=slow; empty_gif; }
--- scenario
$nginx->get('/use');
my $waiter = $nginx->begin('POST /wait', content_length => 4);
$nginx->error_log->wait_for('delaying request');
$waiter->send_body('data');
is $nginx->statuses('/', '/'), '200 200', 'the worker has had its turn';
ok !$backend->has_request, 'still waiting';

=== TEST 7: pipelined requests survive the waits before them
--- config
    location / { limit_traffic_req zone=fast burst=3; empty_gif; }
--- scenario
is_deeply $nginx->load(requests => 3, connections => 1)->run->{total}, { 200 => 3 }, 'all served';

=== TEST 8: a request with a body is refused cleanly
--- config
    location / { limit_traffic_req zone=slow; empty_gif; }
--- request eval
["GET /", "POST /\n" . "x" x 30_000]
--- error_code eval
[200, 503]

# A queue beside variables, other limits, dry runs and bans.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue;

run_tests(http_config => <<'END');
    limit_traffic_conn_zone  all zone=gpu:1m;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_req_zone   all zone=rate:1m  rate=1r/h;
    limit_traffic_count_zone all zone=quota:1m limit=1 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    add_header X-Outcome '$limit_traffic_status $limit_traffic_conn_status $limit_traffic_zone $limit_traffic_max' always;
    add_header X-Delay $limit_traffic_delay always;
END

__DATA__

=== TEST 1: max and queue may be variables
--- config
    location /limits/ { limit_traffic_api; }
    location /        { limit_traffic_conn zone=gpu max=$arg_max queue=$arg_queue priority=$arg_p; proxy_pass http://app; }
--- scenario
is $nginx->statuses('/?max=0&queue=5'), 503, 'a max of 0 refuses at once';
my $held = occupy($nginx, '/?max=1');
is $nginx->statuses('/?max=1', '/?max=1&queue=0'), '503 503', 'an empty queue is 0';
my $waiter = enqueue($nginx, '/waiter?max=1&queue=1');
is $nginx->statuses('/?max=1&queue=1'), 503, 'a queue of 1 is full';
my $longer = enqueue($nginx, '/longer?max=1&queue=2');
occupy($nginx, '/?max=off&queue=1')->release;
is $nginx->statuses("/?max=1&$_"), 500, "$_ is an error"
    for qw(queue=x queue=-1 queue=100001 queue=9&p=high queue=9&p=1.5 queue=9&p=99999999999999999999);
$held->release;
is serve($nginx, 2), 'waiter longer', 'none of which disturbed the waiters';
queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';
--- error_log
invalid queue "x" from "$arg_queue" for zone "gpu"
invalid priority "high" from "$arg_p" for zone "gpu"

=== TEST 2: each request waits under the max that it came with
--- config
    location /limits/ { limit_traffic_api; }
    location /        { limit_traffic_conn zone=gpu max=$arg_max queue=5; proxy_pass http://app; }
--- scenario
my @held = map { occupy($nginx, '/?max=2') } 1, 2;
my ($wide, $narrow) = enqueue($nginx, '/wide?max=2', '/narrow?max=1');
$held[0]->release;
is serve($nginx, 1), 'wide', 'one in progress leaves room under 2';
is $wide->response->{headers}{'x-outcome'}, 'DELAYED DELAYED gpu 2', 'which is its max';
queue_is $nginx, { waiting => 1, in_progress => 1 }, 'but not under 1';
$held[1]->release;
is serve($nginx, 1), 'narrow', 'none does';
is $narrow->response->{headers}{'x-outcome'}, 'DELAYED DELAYED gpu 1', 'and that is its max';

=== TEST 3: a limit without a queue shares the count, and does not wait in line
--- config
    location /limits/ { limit_traffic_api; }
    location /queued  { limit_traffic_conn zone=gpu max=1 queue=5; proxy_pass http://app; }
    location /plain   { limit_traffic_conn zone=gpu max=$arg_max; proxy_pass http://app; }
    location /stock   { limit_traffic_conn gpu 1; proxy_pass http://app; }
--- scenario
for my $path ('/plain?max=1', '/stock') {
    my $held   = occupy($nginx, $path);
    my $waiter = enqueue($nginx, '/queued');
    occupy($nginx, '/plain?max=2')->release;
    $held->release;
    my $next = $backend->take;
    is $next->{path}, '/queued', "$path hands its slot to a waiter";
    is $nginx->statuses($path), 503, 'and is refused while that has it';
    $next->release;
    is $waiter->status, 200, 'which is served';
}

=== TEST 4: other limits decide first, and another conn limit's slot is held during the wait
--- config
    location /limits/ { limit_traffic_api; }
    location /hold    { limit_traffic_conn zone=gpu max=1 queue=5; proxy_pass http://app; }
    location /both    { limit_traffic_conn zone=gpu max=1 queue=5; limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /brief   { limit_traffic_conn zone=gpu max=1 queue=5 queue_timeout=1ms; limit_traffic_conn zone=busy max=1; }
--- scenario
my $held = occupy($nginx, '/hold');
is $nginx->get('/brief')->{headers}{'x-outcome'}, 'REJECTED REJECTED gpu 1', 'one times out';
enqueue($nginx, '/both')->abort;
my $waiter = enqueue($nginx, '/both');
like $nginx->get('/both')->{headers}{'x-outcome'}, qr/^REJECTED REJECTED busy/, 'only a request that still waits holds it';
is figures($nginx)->{waiting}, 1, 'and the one that it refused never queued';

=== TEST 5: a rate's wait comes before the queue, and $limit_traffic_delay has both
--- config
    location /limits/ { limit_traffic_api; }
    location /hold    { limit_traffic_conn zone=gpu max=1 queue=5; proxy_pass http://app; }
    location /slow    { limit_traffic_conn zone=gpu max=1 queue=5; limit_traffic_req zone=rate burst=1; empty_gif; }
    location /both {
        limit_traffic_conn zone=gpu max=1 queue=5;
        limit_traffic_conn zone=busy max=1 burst=1 unit_delay=100ms;
        proxy_pass http://app;
    }
--- scenario
is $nginx->statuses('/slow'), 200, 'the rate is spent';
my $delayed = $nginx->begin('GET /slow');
$nginx->error_log->wait_for('delaying request');
is_deeply [ @{ figures($nginx) }{qw(waiting in_progress)} ], [ 0, 0 ], 'a delayed request has neither slot nor place';

my $held   = occupy($nginx, '/both');
my $waiter = enqueue($nginx, '/both');
my $began  = now();
wait_until('some time in the queue', sub { now() > $began + 0.1 });
$held->release;
serve($nginx, 1);
my $response = $waiter->response;
cmp_ok $response->{headers}{'x-delay'}, '>=', 0.19,                        'both waits are reported';
cmp_ok $response->{headers}{'x-delay'}, '<=', $response->{elapsed} + 0.01, 'and no more';

=== TEST 6: a dry run never waits
--- config
    location /limits/   { limit_traffic_api; }
    location /option    { limit_traffic_conn zone=gpu max=1 queue=2 dry_run; proxy_pass http://app; }
    location /directive { limit_traffic_conn zone=gpu max=1 queue=2; limit_traffic_dry_run on; proxy_pass http://app; }
--- scenario
for my $path (qw(/option /directive)) {
    my @held = map { occupy($nginx, $path) } 1 .. 5;
    is figures($nginx)->{waiting}, 0, "$path: all are at the backend";
    $_->release for @held;
    is join(' ', map { $_->{client}->response->{headers}{'x-outcome'} =~ /^(\S+)/ } @held),
        'PASSED DELAYED_DRY_RUN DELAYED_DRY_RUN REJECTED_DRY_RUN REJECTED_DRY_RUN', "$path: with what would have happened";
    queue_is $nginx, { waiting => 0, in_progress => 0 }, "$path: nothing is left";
}

=== TEST 7: a full queue and a time-out are strikes toward a ban
--- http_config
    limit_traffic_conn_zone all zone=gpu:1m ban=1h ban_after=2/1h;
--- config
    location /limits/ { limit_traffic_api; }
    location / {
        limit_traffic_conn zone=gpu max=1 queue=$arg_queue queue_timeout=1ms;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
    }
--- scenario
my $held = occupy($nginx, '/');
is $nginx->statuses('/?queue=0'), 503, 'full';
is scalar $nginx->error_log->lines('banning key'), 0, 'one strike is no ban';
is $nginx->statuses('/?queue=1'), 503, 'timed out';
$held->release;
is $held->{client}->status,       200, 'the slot is free';
is $nginx->statuses('/?queue=1'), 503, 'but the key is banned';
--- error_log
banning key for 3600s by zone "gpu"

=== TEST 8: a request may queue in each phase, and an empty key skips the queue
--- http_config
    limit_traffic_conn_zone $arg_k zone=gpu:1m;
    limit_traffic_conn_zone $arg_j zone=cpu:1m;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
--- config
    location /limits/    { limit_traffic_api; }
    location /rewrite    { limit_traffic_conn zone=gpu max=1 queue=5 phase=rewrite; proxy_pass http://app; }
    location /precontent { limit_traffic_conn zone=gpu max=1 queue=5 phase=precontent; proxy_pass http://app; }
    location /both {
        limit_traffic_conn zone=gpu max=1 queue=5;
        limit_traffic_conn zone=cpu max=1 queue=5 phase=precontent;
        proxy_pass http://app;
    }
--- scenario
my ($gpu, $cpu) = map { occupy($nginx, "/both?$_=a") } qw(k j);
my @waiters = enqueue($nginx, qw(/rewrite?k=a /precontent?k=a /both?k=a&j=a));
$gpu->release;
is serve($nginx, 2), 'rewrite precontent', 'the phases share a queue';
queue_is $nginx, { waiting => 1, in_progress => 1 }, 'the last waits again', 'cpu';
$cpu->release;
is serve($nginx, 1),      'both',        'and then has both slots';
is statuses_of(@waiters), '200 200 200', 'all are served';
queue_is $nginx, { waiting => 0, in_progress => 0 }, "nothing is left in $_", $_ for qw(gpu cpu);

=== TEST 9: pipelined requests wait one after another
--- workers: 4
--- config
    location /limits/ { limit_traffic_api; }
    location /        { limit_traffic_conn zone=gpu max=1 queue=16; proxy_pass http://127.0.0.1:$TEST_NGINX_SERVER_PORT/app; }
    location /app     { empty_gif; }
--- scenario
is_deeply $nginx->load(requests => 320, connections => 16, pipeline => 5)->run->{total}, { 200 => 320 }, 'all are served';
queue_is $nginx, { waiting => 0, in_progress => 0, timeouts => 0 }, 'nothing is left';

# The concurrency limiter, in both spellings.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_conn_zone $arg_k zone=busy:1m;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    log_format waits '$status $limit_traffic_delay';
    access_log logs/access.log waits;
END

__DATA__

=== TEST 1: max requests are in progress per key, and a finished one frees its slot
--- config
    location /ours  { limit_traffic_conn zone=busy max=2; proxy_pass http://app; }
    location /stock { limit_traffic_conn busy 2;          proxy_pass http://app; }
--- scenario
for my $path ('/ours', '/stock') {
    my $first = $nginx->begin("GET $path?k=$path");
    my $held  = $backend->take;
    my $other = $nginx->begin("GET $path?k=$path");
    $backend->take;
    is $nginx->statuses(("$path?k=$path") x 3), '503 503 503', "$path: full, and refusals free nothing";

    my $stranger = $nginx->begin("GET $path?k=other");
    $backend->take->release;
    is $stranger->status, 200, "$path: another key has its own slots";

    $held->release;
    is $first->status, 200, "$path: the first ends";
    my $next = $nginx->begin("GET $path?k=$path");
    $backend->take;
    is $nginx->statuses("$path?k=$path"), 503, "$path: exactly one slot came back";
}

=== TEST 2: simultaneous requests across workers get exactly max slots
--- workers: 4
--- config
    location / { limit_traffic_conn zone=busy max=5; proxy_pass http://app; }
--- scenario
my @exchanges = map { $nginx->begin('GET /?k=a') } 1 .. 40;
$nginx->error_log->wait_for('limiting connections', 35);
$backend->take->release for 1 .. 5;
is scalar(grep { $_->status == 200 } @exchanges), 5, 'admitted';

=== TEST 3: the burst band waits one unit per max requests ahead, then refuses
--- config
    location / { limit_traffic_conn zone=busy max=2 burst=8 unit_delay=100s; proxy_pass http://app; }
--- scenario
my @running = map { $nginx->begin('GET /?k=a') } 1 .. 2;
$backend->take for @running;
my @waiting;
for my $count (1 .. 8) {
    push @waiting, $nginx->begin('GET /?k=a');
    $nginx->error_log->wait_for('delaying connection by zone "busy"', $count);
}
is $nginx->statuses('/?k=a'), 503, 'waiting requests hold their slots';
ok !$backend->has_request, 'none has gone on';
$_->abort for @waiting;
is_deeply [ $nginx->access_log->lines(qr/^499/) ], [ map { ("499 ${_}00.000") x 2 } 1 .. 4 ], 'waits';

=== TEST 4: the unit is 500ms by default, and the request goes on after it
--- config
    location /hold { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /wait { limit_traffic_conn zone=busy max=1 burst=1; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold?k=a');
$backend->take;
cmp_ok $nginx->get('/wait?k=a')->{elapsed}, '>', 0.45, 'waited';
is $nginx->access_log->text, "200 0.500\n", 'and was served';

=== TEST 5: a finished request moves the unit of its own use halfway to its latency
--- workers: 1
--- config
    location /hold  { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /used  { limit_traffic_conn zone=busy max=1 burst=1 unit_delay=1000s; empty_gif; }
    location /fresh { limit_traffic_conn zone=busy max=1 burst=1 unit_delay=1000s; empty_gif; }
--- scenario
is $nginx->statuses(('/used?k=a') x 2), '200 200', 'two quick requests';
my $holder = $nginx->begin('GET /hold?k=a');
$backend->take;
for my $path ('/used', '/fresh') {
    my $log    = $nginx->error_log->from_now;
    my $waiter = $nginx->begin("GET $path?k=a");
    $log->wait_for('delaying connection');
    $waiter->abort;
}
my ($used, $fresh) = $nginx->access_log->lines(qr/^499/);
like $used, qr/^499 25\d\.\d{3}$/, 'halved twice';
is $fresh, '499 1000.000', 'another use is unmoved';

=== TEST 6: a request's own wait is not latency
--- workers: 1
--- config
    location /hold { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /wait { limit_traffic_conn zone=busy max=1 burst=1 unit_delay=400ms; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold?k=a');
$backend->take;
my ($first) = map { $nginx->get('/wait?k=a') } 1 .. 2;
my (undef, $unit) = $nginx->access_log->text =~ /^200 (\S+)/mg;
cmp_ok $unit, '>=', 0.19, 'moved no more than halfway';
cmp_ok $unit, '<=', (0.4 + ($first->{elapsed} - 0.4)) / 2 + 0.05, 'towards the time spent after the wait';

=== TEST 7: a client that leaves, or an upstream that fails, frees the slot
--- config
    location /hold  { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /down  { limit_traffic_conn zone=busy max=1; proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_closed; }
    location /probe { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /hold?k=a');
$backend->take;
is $nginx->statuses('/probe?k=a'), 503, 'held';
$holder->abort;
is $nginx->statuses('/probe?k=a', '/down?k=a', '/probe?k=a'), '200 502 200', 'freed both times';

=== TEST 8: an idle keep-alive connection holds no slot
--- config
    location / { limit_traffic_conn zone=busy max=1; empty_gif; }
--- scenario
is_deeply $nginx->load(path => '/?k=a', requests => 200, connections => 1)->run->{total}, { 200 => 200 }, 'all pass';

=== TEST 9: each HTTP/2 stream takes a slot, and a reset frees it
--- config
    location /hold  { limit_traffic_conn zone=busy max=2; proxy_pass http://app; }
    location /probe { limit_traffic_conn zone=busy max=2; empty_gif; }
--- scenario
my @streams = $nginx->client(http2 => 1)->begin_streams(('GET /hold?k=a') x 3);
$backend->take for 1 .. 2;
is $streams[2]->status, 503, 'the third stream is refused';
$streams[0]->abort;
$nginx->access_log->wait_for(qr/^(?!503)/);
ok wait_until('the slot', sub { $nginx->statuses('/probe?k=a') == 200 }), 'the reset stream gave its slot back';

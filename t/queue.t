# A conn limit's queue as its clients meet it: waiting, being refused, and leaving.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;
use Test::Traffic::Queue;

run_tests(workers => 4, http_config => <<'END');
    limit_traffic_conn_zone  k$arg_k zone=gpu:1m;
    limit_traffic_req_zone   all zone=rate:1m  rate=1r/h;
    limit_traffic_count_zone all zone=quota:1m limit=2 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    map $uri $is_logged { ~^/limits/ 0; default 1; }
    log_format waits '$uri $status $limit_traffic_status $limit_traffic_max $limit_traffic_delay';
    access_log logs/access.log waits if=$is_logged;
END

__DATA__

=== TEST 1: max=1 serves four calls one at a time, in order of arrival
--- config
    location /limits/ { limit_traffic_api; }
    location /        { limit_traffic_conn zone=gpu max=1 queue=3; proxy_pass http://app; }
--- scenario
my $held    = occupy($nginx, '/a');
my @clients = ($held->{client}, enqueue($nginx, qw(/b /c /d)));
for my $next (qw(/b /c /d)) {
    is figures($nginx)->{in_progress}, 1, 'one is in progress';
    ok !$backend->has_request, "$next is not at the backend";
    $held->release;
    $held = $backend->take;
    is $held->{path}, $next, 'until its turn';
}
$held->release;
is statuses_of(@clients), '200 200 200 200', 'all are served';
queue_is $nginx, { waiting => 0, in_progress => 0, waits => 3, timeouts => 0 }, 'and nothing is left';

like join("\n", $nginx->access_log->lines("/$_ ")), qr/^\S+ 200 DELAYED 1 \d+\.\d{3}$/, "$_ was delayed" for qw(b c d);
like join("\n", $nginx->access_log->lines('/a ')), qr/^\S+ 200 PASSED 1 /, 'the first was not';
is scalar $nginx->error_log->lines(qr/\[warn\] .* queued for \d+\.\d{3}s by zone "gpu", client/), 3, 'each wait is logged';

=== TEST 2: each key has max slots and a queue of its own, beyond which it is refused
--- config
    location /limits/ { limit_traffic_api; }
    location /        { limit_traffic_conn zone=gpu max=2 queue=2 status=429; proxy_pass http://app; }
--- scenario
my %held    = map { $_ => [ occupy($nginx, "/?k=$_"), occupy($nginx, "/?k=$_") ] } qw(a b);
my @waiters = enqueue($nginx, qw(/a1?k=a /a2?k=a /b1?k=b /b2?k=b));
is $nginx->statuses(qw(/full?k=a /full?k=b /full?k=a)), '429 429 429', 'both are full, and refusals free nothing';
$held{b}[0]->release;
is serve($nginx, 2), 'b1 b2', "a slot goes to its own key's waiters";
queue_is $nginx, { waiting => 2, in_progress => 3 }, 'and to no others';
$held{a}[1]->release;
is serve($nginx, 2), 'a1 a2', 'which have theirs to come';
is statuses_of(@waiters), '200 200 200 200', 'all are served';
is scalar $nginx->access_log->lines('/full 429 REJECTED 2 '), 3, 'the refusals are logged';
is scalar $nginx->error_log->lines(qr/\[error\] .* the queue is full, refused by zone "gpu", client/), 3, 'with their cause';

=== TEST 3: a request that times out is refused, and charged to no other limit
--- config
    location /limits/ { limit_traffic_api; }
    location /hold    { limit_traffic_conn zone=gpu max=1 queue=1; proxy_pass http://app; }
    location /brief {
        limit_traffic_req   zone=rate;
        limit_traffic_count zone=quota;
        limit_traffic_conn  zone=gpu max=1 queue=1 queue_timeout=100ms;
        error_page 503 /index.html;
        empty_gif;
    }
    location /rate  { limit_traffic_req zone=rate; empty_gif; }
    location /quota { limit_traffic_count zone=quota; empty_gif; }
--- scenario
my $held     = occupy($nginx, '/hold');
my $response = $nginx->get('/brief');
is "$response->{status} $response->{body}", "503 It works\n", 'refused, with its error page';
cmp_ok $response->{elapsed}, '>', 0.09, 'after queue_timeout';
queue_is $nginx, { waiting => 0, in_progress => 1, timeouts => 1 }, 'its place is free';
is $nginx->admitted('/rate'),  1, 'the rate is whole';
is $nginx->admitted('/quota'), 2, 'so is the quota';
$held->release;
queue_is $nginx, { waiting => 0, in_progress => 0 }, 'and the slot does not go to it';
--- error_log eval
qr/\[error\] .* the wait timed out, refused by zone "gpu", client/

=== TEST 4: a client that leaves drops out at once, and gets its quota back but not its rate
--- config
    location /limits/ { limit_traffic_api; }
    location /hold    { limit_traffic_conn zone=gpu max=1 queue=3; proxy_pass http://app; }
    location /paid {
        limit_traffic_req   zone=rate burst=2 nodelay;
        limit_traffic_count zone=quota;
        limit_traffic_conn  zone=gpu max=1 queue=3;
        proxy_pass http://app;
    }
    location /rate  { limit_traffic_req zone=rate burst=2 nodelay; empty_gif; }
    location /quota { limit_traffic_count zone=quota; empty_gif; }
--- scenario
my $held = occupy($nginx, '/hold');
my ($plain, $with_body, $stayer) = enqueue($nginx, '/paid', "POST /paid\n" . 'x' x 20_000, '/hold/stayer');
is $nginx->statuses('/quota'), 503, 'waiters are charged';
$_->abort for $plain, $with_body;
is figures($nginx)->{waiting}, 1, 'both are gone';
is $nginx->admitted('/quota'), 2, 'with the quota refunded';
is $nginx->admitted('/rate'),  1, 'and the rate spent';
$held->{client}->abort;
is serve($nginx, 1), 'stayer', 'a client that leaves its slot hands it on too';
is $stayer->status,  200,      'to one that stayed';

=== TEST 5: a body arrives whole, whether it is sent before, during or after the wait
--- config
    location /limits/  { limit_traffic_api; }
    limit_traffic_conn zone=gpu max=1 queue=3;
    location /buffered { proxy_pass http://app; }
    location /streamed { proxy_pass http://app; proxy_request_buffering off; }
--- scenario
my $body = join ' ', 1 .. 10_000;
for my $path (qw(/buffered /streamed)) {
    my $held    = occupy($nginx, $path);
    my @waiters = enqueue($nginx, "POST $path\n$body");
    for my $waiting (2, 3) {
        push @waiters, $nginx->begin("POST $path", content_length => length $body);
        queue_is $nginx, { waiting => $waiting }, 'a request waits before its body is read';
    }
    $waiters[1]->send_body($body);
    $held->release;
    for my $number (0 .. 2) {
        if ($number == 2) {
            queue_is $nginx, { waiting => 0, in_progress => 1 }, 'an upload takes place in the slot';
            $waiters[2]->send_body($body);
        }
        my $next = $backend->take;
        ok $next->{body} eq $body, "$path: body $number";
        $next->release;
    }
    is statuses_of(@waiters), '200 200 200', "$path: all are served";
}

=== TEST 6: streams of one connection wait singly, and all leave with it
--- config
    location /limits/ { limit_traffic_api; }
    location /        { limit_traffic_conn zone=gpu max=1 queue=9; proxy_pass http://app; }
--- scenario
my @streams = $nginx->client(http2 => 1)->begin_streams(map { "GET /$_" } qw(a b c d e f));
queue_is $nginx, { waiting => 5, in_progress => 1 }, 'five wait';
$streams[1]->abort;
is serve($nginx, 2),             'a c',     'a stream that was reset loses its turn';
is statuses_of(@streams[ 0, 2 ]), '200 200', 'and the others are answered';
$backend->take;
my $other = enqueue($nginx, '/other');
$streams[0]{connection}->hang_up;
is serve($nginx, 1), 'other', 'a closed connection gives up its slot and its places';
is $other->status,   200,     'to another client';
queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';

=== TEST 7: a subrequest can wait, time out, or be left by its client
--- config
    location /limits/ { limit_traffic_api; }
    location /page    { ssi on; }
    location /part    { limit_traffic_conn zone=gpu max=1 queue=1; proxy_pass http://app; }
    location /guarded { auth_request /brief; empty_gif; }
    location /brief   { limit_traffic_conn zone=gpu max=1 queue=1 queue_timeout=20ms status=403; empty_gif; }
--- user_files
>>> page.html
before <!--# include virtual="/part" -->after
--- scenario
my $held = occupy($nginx, '/part');
is $nginx->statuses('/guarded'), 403, 'a time-out is its refusal';
enqueue($nginx, '/page.html')->abort;
queue_is $nginx, { waiting => 0 }, 'it leaves with its client';
my $page = enqueue($nginx, '/page.html');
$held->release;
serve($nginx, 1);
is $page->response->{body}, "before released\nafter\n", 'or gets its turn';
queue_is $nginx, { waiting => 0, in_progress => 0 }, 'and frees the slot';

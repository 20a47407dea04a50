# Two machines queue for the slots of one store.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use Test::Traffic::Crowd;
use Test::Traffic::Gauge;
use Test::Traffic::Queue;

my $MAX   = 3;
my $gauge = Test::Traffic::Gauge->new(hold => 0.01)->start;
my $redis = redis();

my %SECTIONS = (log_level => 'notice', http_config => <<'HTTP', config => <<"SERVER");
    limit_traffic_conn_zone  k$arg_k zone=gpu:1m store=s;
    limit_traffic_count_zone all zone=quota:1m limit=1 window=1h store=s;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    log_format outcome '$uri $status $limit_traffic_status';
    access_log logs/access.log outcome;
HTTP
    proxy_set_header X-Key \$arg_k;
    location /limits/ { limit_traffic_api; access_log off; }
    location /        { limit_traffic_conn zone=gpu max=1 queue=4 priority=\$arg_p fair=\$arg_f; proxy_pass http://app; }
    location /paid    { limit_traffic_conn zone=gpu max=1 queue=4; limit_traffic_count zone=quota; empty_gif; }
    location /brief   { limit_traffic_conn zone=gpu max=1 queue=4 queue_timeout=50ms; limit_traffic_count zone=quota; }
    location /patient {
        limit_traffic_conn zone=gpu max=$MAX queue=100 queue_timeout=1h fair=\$arg_f;
        proxy_pass http://127.0.0.1:@{[ $gauge->port ]};
    }
    location /hasty {
        limit_traffic_conn zone=gpu max=$MAX queue=100 queue_timeout=10ms;
        proxy_pass http://127.0.0.1:@{[ $gauge->port ]};
    }
SERVER
my ($here, $there) = map { machine($redis->url, %SECTIONS) } 1, 2;

sub case {
    my ($name, $test) = @_;
    return subtest $name => sub {
        $test->();
        queue_is $_, { waiting => 0, in_progress => 0 }, 'nothing is left on a machine' for $here, $there;
    };
}

case 'a slot that is freed elsewhere' => sub {
    my $held    = occupy($there, '/?k=order');
    my @waiters = enqueue($here, map { "/$_&k=order" } qw(a1?f=a a2?f=a b1?f=b low?p=-1));
    is $here->statuses('/?k=order&p=-1'), 503, 'the queue is full';
    my $high = $here->begin('GET /high?p=1&k=order');
    is $waiters[-1]->status, 503, 'the lowest priority gives way';
    ok !$here->backend->has_request, "the other machine's request has the only slot";
    $held->release;
    is serve($here, 4), 'high a1 b1 a2', "it is taken, in this machine's order";
    is statuses_of($high, @waiters), '200 200 200 200 503', 'and they are served';
};

case 'waiters that give up' => sub {
    my $held = occupy($there, '/?k=paid');
    is $here->statuses('/brief?k=paid'), 503, 'one times out';
    eventually sub { $redis->count('quota', 'all') // 0 }, 0, 'and is refunded in the store';
    my ($leaver, $next) = enqueue($here, '/paid?k=paid', '/next?k=paid');
    $leaver->abort;
    eventually sub { $redis->count('quota', 'all') // 0 }, 0, 'so is one that leaves';
    $held->release;
    is serve($here, 1), 'next', 'the one behind it asks in its place';
};

case "the first waiter's worker dies" => sub {
    my $held   = occupy($there, '/?k=kill');
    my $doomed = enqueue($here, '/doomed?k=kill');
    my @old    = $here->workers;
    ok $here->reload, 'a reload';
    my $next = enqueue($here, '/next?k=kill');
    $here->kill_workers(wait_until('the idle old worker to exit', sub { my @left = grep { kill 0, $_ } @old; @left == 1 && $left[0] }));
    $held->release;
    is serve($here, 1), 'next', 'the one behind it asks in its place';
};

case 'load on both' => sub {
    my @paths  = map { ("/patient?k=load&f=$_", "/hasty?k=load") } 1 .. 4;
    my @crowds = map {
        my $nginx = $_;
        map { Test::Traffic::Crowd->new(client => $nginx->client(http2 => $_), paths => \@paths)->start } 0, 1
    } $here, $there;
    for my $nginx ($here, $there) {
        $_->access_log->from_now->wait_for('/patient 200 DELAYED', 10) for $here, $there;
        ok $nginx->reload, 'a reload';
    }
    $here->access_log->from_now->wait_for('/patient 200 DELAYED', 10);
    my @results = map { $_->stop } @crowds;
    is_deeply $gauge->stop, { load => $MAX }, 'the upstream saw max at once, and no more';
    is scalar(grep { $_->{503} } map { @$_{ grep { /patient/ } @paths } } @results), 0, 'no patient request was refused';
    eventually sub { $redis->entries('gpu', 'kload') }, 0, 'the store has no slot left';
};

is_deeply [ $_->error_log->lines('store "s"') ], [], 'the store never failed' for $here, $there;

for my $policy (qw(local allow reject)) {
    subtest "the store fails during a wait, with on_error=$policy" => sub {
        my $store  = redis();
        my $nginx  = machine($store->url, %SECTIONS, store => "on_error=$policy");
        my $held   = occupy($nginx, '/');
        my $waiter = enqueue($nginx, '/waiter');
        $store->stop;
        $held->release;
        serve($nginx, 1) if $policy ne 'reject';
        is $waiter->status, $policy eq 'reject' ? 503 : 200, 'the waiter is not stranded';
        if ($policy eq 'local') {
            my ($first, $second) = (occupy($nginx, '/'), enqueue($nginx, '/second'));
            $first->release;
            is serve($nginx, 1), 'second', 'and the machine keeps a queue of its own';
        }
        queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';
        $nginx->finish;
    };
}

$_->finish for $here, $there;
done_testing;

# Which waiter is next, and which gives way in a full queue.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue;

use Time::HiRes qw(sleep);

my $nginx = nginx(workers => 4, http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_conn_zone  k$arg_k zone=gpu:1m;
    limit_traffic_req_zone   all zone=rate:1m  rate=1r/h;
    limit_traffic_count_zone all zone=quota:1m limit=1 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    map $uri $who { ~/([a-z]*)\d*$ $1; }
HTTP
    location /limits/ { limit_traffic_api; }
    location /one/    { limit_traffic_conn zone=gpu max=1 queue=20 priority=$arg_p fair=$who; proxy_pass http://app; }
    location /three/  { limit_traffic_conn zone=gpu max=3 queue=20 fair=$who; proxy_pass http://app; }
    location /short/  { limit_traffic_conn zone=gpu max=1 queue=4 priority=$arg_p fair=$who; proxy_pass http://app; }
    location /fifo/   { limit_traffic_conn zone=gpu max=1 queue=20 order=fifo; proxy_pass http://app; }
    location /first/  { limit_traffic_conn zone=gpu max=1 queue=20 priority=1; proxy_pass http://app; }
    location /last/   { limit_traffic_conn zone=gpu max=1 queue=20 priority=-1; proxy_pass http://app; }
    location /adaptive/ {
        limit_traffic_conn zone=gpu max=1 queue=20 priority=$arg_p order=adaptive;
        proxy_pass http://app;
    }
    location /paid/ {
        limit_traffic_req   zone=rate;
        limit_traffic_count zone=quota;
        limit_traffic_conn  zone=gpu max=1 queue=1;
        proxy_pass http://app;
    }
    location /urgent/ { limit_traffic_conn zone=gpu max=1 queue=1 priority=1; proxy_pass http://app; }
SERVER

# Each case has a key of its own, so that it inherits no history. A name's letters are its `fair` value.
my $key = 0;

sub paths {
    my ($location, @names) = @_;
    return map { "/$location/" . s/(?::(.*))?\z/"?k=$key&p=" . ($1 \/\/ '')/er } @names;
}

sub case {
    my ($name, $test) = @_;
    $key++;
    return subtest $name => sub {
        $test->();
        queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';
    };
}

# The order in which these are served, if the first has the slot and the rest then come one by one.
sub order_of {
    my ($first, @rest) = @_;
    my $held    = occupy($nginx, $first);
    my @waiters = enqueue($nginx, @rest);
    $held->release;
    return serve($nginx, scalar @waiters);
}

case 'priority' => sub {
    is order_of(paths(one => qw(0 1:-1 2 3:5 4:0 5:10 6:5 7:-20 8:1000000))), '8 5 3 6 2 4 1 7',
        'the highest is first, the oldest among equals, and an empty one is 0';
};

case 'priority by location' => sub {
    is order_of(paths(fifo => 0), paths(last => 1), paths(fifo => 2), paths(first => 3)), '3 2 1', 'they share the queue';
};

case 'priority and fair' => sub {
    is order_of(paths(one => qw(a0 b1 a1:1 a2:1 c1:1 b2))), 'c1 a1 a2 b1 b2', 'turns are taken within a priority';
};

case 'turns' => sub {
    is order_of(paths(one => qw(a0 a1 a2 a3 a4 b1 b2 b3 c1 c2))), 'b1 c1 a1 b2 c2 a2 b3 a3 a4',
        'on a tie the value that was served longest ago is next';
};

case 'an empty fair' => sub {
    is order_of(paths(one => qw(0 1 2 a1 a2))), 'a1 1 a2 2', 'it takes turns like any other';
};

case 'fewest in progress' => sub {
    my @held    = map { occupy($nginx, $_) } paths(three => qw(a1 a2 b1));
    my @waiters = enqueue($nginx, paths(three => qw(a3 b2 b3)));
    $held[2]->release;
    is serve($nginx, 3), 'b2 b3 a3', 'a value with long requests in two slots does not get the third';
    $_->release for @held[ 0, 1 ];
};

case 'a flood' => sub {
    my $held  = occupy($nginx, paths(short => 'a0'));
    my @flood = enqueue($nginx, paths(short => qw(a1 a2 a3 a4)));
    is $nginx->statuses(paths(short => 'a5')), 503, 'the flooder has filled the queue';
    my $other = $nginx->begin('GET ' . join '', paths(short => 'b1'));
    is $flood[-1]->status, 503, 'its newest request gives way to another client';
    is $nginx->statuses(paths(short => qw(a6 a7))), '503 503', 'and it cannot take the place back';
    $held->release;
    is serve($nginx, 4), 'b1 a1 a2 a3', 'the other waits for one turn only';
    is statuses_of($other, @flood), '200 200 200 200 503', 'and the rest are served';
};

case 'displacement by fair' => sub {
    my $held    = occupy($nginx, paths(short => 'x0'));
    my @waiters = enqueue($nginx, paths(short => qw(a1 a2 b1 c1)));
    is $nginx->statuses(paths(short => 'b2')), 503, 'a line that would be as long as the longest takes no place';
    my $newcomer = $nginx->begin('GET ' . join '', paths(short => 'd1'));
    is $waiters[1]->status, 503, 'a shorter one takes that of the newest in the longest';
    is $nginx->statuses(paths(short => 'e1')), 503, "and nobody's only request gives way";
    $held->release;
    is serve($nginx, 4), 'a1 b1 c1 d1', 'the newcomer is last';
};

case 'displacement by priority' => sub {
    my $log     = $nginx->error_log->from_now;
    my $held    = occupy($nginx, paths(short => 0));
    my @waiters = enqueue($nginx, paths(short => qw(1:1 2:1 3:2 4:2)));
    is $nginx->statuses(paths(short => qw(5:1 a1:0))), '503 503', 'no higher than the lowest is refused, fair or not';
    for my $displaced (1, 0) {
        push @waiters, $nginx->begin('GET ' . join '', paths(short => 7 - $displaced . ':3'));
        is $waiters[$displaced]->status, 503, 'the newest of the lowest priority gives way';
    }
    queue_is $nginx, { waiting => 4, timeouts => 0 }, 'the queue is as long as it was';
    $held->release;
    is serve($nginx, 4), '6 7 3 4', 'the rest keep their order';
    is scalar $log->lines('the queue is full, refused by zone "gpu"'), 4, 'both kinds of refusal are logged';
};

case 'refunds' => sub {
    my $held      = occupy($nginx, paths(urgent => 0));
    my $displaced = enqueue($nginx, paths(paid => 1));
    my $urgent    = $nginx->begin('GET ' . join '', paths(urgent => 2));
    is $displaced->status, 503, 'one is displaced';
    is $nginx->statuses(paths(paid => 3)), 503, 'one finds the queue full';
    $held->release;
    is serve($nginx, 1), 2, 'neither is served';
    occupy($nginx, paths(paid => 4))->release;
    is $nginx->statuses(paths(paid => 5)), 503, 'and the rate and the quota had room for exactly one more';
};

case 'order=adaptive in a standing queue' => sub {
    like order_of(paths(adaptive => 0, '9:-1', 1 .. 8)), qr/^(?:1 (?:2 (?:3 (?:4 )?)?)?)?8 7 6 5 (?:[1-4] )*9$/,
        'the newest of the highest priority is next';
};

case 'order=adaptive in a passing queue' => sub {

    # This is about time itself: requests take far longer than the queue has stood.
    my $began = now();
    is order_of(paths(fifo => 0 .. 2)), '1 2', 'a measure of this machine';
    my $long = 0.2 + 10 * (now() - $began);
    $key++;
    my $held = occupy($nginx, paths(adaptive => 0));
    sleep $long;
    my @waiters = enqueue($nginx, paths(adaptive => 1, 2));
    $held->release;
    is serve($nginx, 2), '1 2', 'the oldest is next';
};

$nginx->finish;
done_testing;

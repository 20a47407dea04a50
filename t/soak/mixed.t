# Mixed load on four workers, through a worker kill and a reload in each round. The store is 20 ms away.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../store/lib";
use Test::Store;
use Test::Traffic;

use List::Util qw(max min sum0);

use Test::Traffic::Gauge;
use Test::Traffic::Process qw(children_of private_kilobytes);
use Test::Traffic::Quitters;

my $ROUNDS = $ENV{TEST_NGINX_SOAK_ROUNDS} // 10;
die "the number of rounds must be from 5 to 300\n" if $ROUNDS !~ /^\d+$/ || $ROUNDS < 5 || $ROUNDS > 300;

my $LIMIT     = 10;
my @COUNTED   = qw(rate fixed sliding log all);
my @CONN_KEYS = map { "conn$_" } 0 .. 3;
my ($CONN_MAX, $CONN_BURST)    = (2, 2);
my ($PACED_RATE, $PACED_BURST) = (200, 10);
my %BOUNDED = (tolerate_drops => 1, requests => 400_000 * $ROUNDS, timeout => 60 * $ROUNDS);

srand 1;
my $gauge = Test::Traffic::Gauge->new(hold => 0.02)->start;
my $redis = redis();
my $link  = slow_link($redis, 0.02);

# A resize may lose what is charged in that moment, so only `churn` changes size, and only a key
# that was used up beforehand is checked there.
sub zones {
    my ($round) = @_;
    my $churn_size = $round % 2 ? '64k' : '128k';
    return (http_config => <<"END");
    limit_traffic_req_zone   \$http_x_key zone=rate:32m    rate=1r/d;
    limit_traffic_req_zone   \$http_x_key zone=paced:1m    rate=${PACED_RATE}r/s;
    limit_traffic_conn_zone  \$http_x_key zone=busy:1m;
    limit_traffic_count_zone \$http_x_key zone=fixed:32m   limit=$LIMIT window=1d state_file=fixed.state;
    limit_traffic_count_zone \$http_x_key zone=sliding:32m limit=$LIMIT window=1d algorithm=sliding;
    limit_traffic_count_zone \$http_x_key zone=log:128m    limit=$LIMIT window=1d algorithm=log;
    limit_traffic_count_zone \$http_x_key zone=churn:$churn_size limit=1 window=1d state_file=churn.state;
    limit_traffic_store s @{[ $link->url ]} timeout=10s on_error=reject;
    limit_traffic_count_zone \$http_x_key zone=stored:8m   limit=$LIMIT window=1d store=s;
    limit_traffic_count_zone \$http_x_key zone=leased:8m   limit=$LIMIT window=1d store=s lease=4;
    limit_traffic_conn_zone  \$http_x_key zone=shared:1m   store=s;
    upstream gauge { server 127.0.0.1:@{[ $gauge->port ]} max_fails=0; }
    log_format outcome '\$uri \$status \$limit_traffic_status';
    access_log off;
END
}

my $rate_limit = 'limit_traffic_req zone=rate nodelay burst=' . ($LIMIT - 1);
my $nginx      = nginx(workers => 4, log_level => 'notice', zones(0), config => <<"END")->start;
    keepalive_requests 100000000;
    limit_traffic_log_level info;
    location /rate    { empty_gif; $rate_limit; }
    location /fixed   { empty_gif; limit_traffic_count zone=fixed; }
    location /sliding { empty_gif; limit_traffic_count zone=sliding; }
    location /log     { empty_gif; limit_traffic_count zone=log; }
    location /all     { empty_gif; $rate_limit; limit_traffic_count zone=fixed; limit_traffic_conn zone=busy max=100; }
    location /churn   { empty_gif; limit_traffic_count zone=churn; }
    location /paced {
        limit_traffic_req  zone=paced burst=$PACED_BURST;
        limit_traffic_conn zone=busy max=100;
        access_log logs/access.log outcome;
        empty_gif;
    }
    location /conn {
        limit_traffic_conn zone=busy max=$CONN_MAX burst=$CONN_BURST unit_delay=5ms;
        access_log logs/access.log outcome if=\$upstream_addr;
        proxy_pass http://gauge;
    }
    location /stored  { empty_gif; limit_traffic_count zone=stored; }
    location /leased  { empty_gif; limit_traffic_count zone=leased; }
    location /shared  { limit_traffic_conn zone=shared max=$CONN_MAX; proxy_pass http://gauge; }
    location /idle { empty_gif; limit_traffic_conn zone=busy max=1; }
END

# New keys keep coming, so some are half spent at every kill. Every fourth request goes back to an
# old key, which would be admitted again if its count had been lost.
sub counted_path { my ($number) = @_; return $COUNTED[ $number % @COUNTED ] }

sub counted_key {
    my ($number) = @_;
    my $newest = int $number / (@COUNTED * $LIMIT * 8);
    return counted_path($number) . '-' . ($number % 4 ? $newest : int rand $newest);
}

sub stored_path { my ($number) = @_; return (qw(/stored /leased /shared))[ $number % 3 ] }

# One request at a time for each key, with nothing else going on.
sub send_each {
    my ($path_of, @keys) = @_;
    my %requests = (requests => scalar @keys, connections => 1);
    return $nginx->load(%requests, key => sub { $keys[shift] }, path => sub { $path_of->($keys[shift]) })->run->{total};
}

is $nginx->admitted('/churn', 'X-Key' => 'spent'), 1, 'a key is used up before the churn';
my $began = now();
my %loads = (
    counted => $nginx->load(
        %BOUNDED,
        connections => 16,
        pipeline    => 4,
        key         => \&counted_key,
        path        => sub { '/' . counted_path(shift) }
    ),
    churn => $nginx->load(
        %BOUNDED,
        connections => 2,
        pipeline    => 4,
        path        => '/churn',
        key         => sub { $_[0] % 10 ? $_[0] % 50_000 : 'spent' }
    ),
    paced => $nginx->load(%BOUNDED, connections => 8, pipeline => 1, path => '/paced', key => 'paced'),
    conn  => $nginx->load(
        %BOUNDED,
        connections => 16,
        pipeline    => 1,
        path        => '/conn',
        key         => sub { $CONN_KEYS[ shift() % @CONN_KEYS ] }
    ),
    stored => $nginx->load(
        %BOUNDED,
        connections => 16,
        pipeline    => 1,
        path        => sub { stored_path(shift) },
        key         => sub { stored_path($_[0]) . int $_[0] / (3 * 2 * $LIMIT) }
    ),
    quitters => Test::Traffic::Quitters->new(
        port     => $nginx->port,
        requests => [ ([ '/paced', 'paced' ]) x 2, map { [ '/conn', $_ ] } @CONN_KEYS ],
    ),
);
$_->start for values %loads;

sub let_load_run {
    my ($delays) = @_;
    return $nginx->access_log->from_now->wait_for('/paced 200 DELAYED', $delays);
}

sub worker_kilobytes {
    return max map { private_kilobytes($_) } $nginx->workers;
}

my (@worker_memory, @master_memory);
for my $round (1 .. $ROUNDS) {
    let_load_run(30);
    $nginx->kill_workers(($nginx->workers)[ rand 4 ]);
    let_load_run(30);
    push @worker_memory, worker_kilobytes();
    push @master_memory, private_kilobytes($nginx->pid);
    $nginx->reload(zones($round)) or die "reload $round failed\n";
}

# Workers have so far lived too briefly for a leak in each request to show.
let_load_run(200);
my $settled = worker_kilobytes();
let_load_run(40) for 1 .. $ROUNDS;
my $aged = worker_kilobytes();

my %results = map { $_ => $loads{$_}->stop } keys %loads;
my $elapsed = now() - $began;
my $peaks   = $gauge->stop;
wait_until('the old workers to exit', sub { children_of($nginx->pid) == 4 });

my $counted = $results{counted}{by_key};
my @over    = grep { ($counted->{$_}{200} // 0) > $LIMIT } keys %$counted;
my @refused = grep { $counted->{$_}{503} } keys %$counted;
my @shorted = grep {
    sum0(map { $_ // 0 } @{ $counted->{$_} }{qw(200 dropped)}) < $LIMIT
} @refused;
my $released = sum0 $nginx->error_log->text =~ /released (\d+) slots of a dead worker/g;
my $aborts   = $nginx->access_log->lines(' 499 ');
my $delays   = $nginx->access_log->lines(' DELAYED');
my %total;
for my $counts (map { $_->{total} // () } values %results) {
    $total{$_} += $counts->{$_} for keys %$counts;
}

subtest 'the load met every case' => sub {
    is scalar $nginx->error_log->lines('exited on signal 9'), $ROUNDS, 'kills';
    cmp_ok $released,       '>', 0,       'workers died holding slots';
    cmp_ok $aborts,         '>', $ROUNDS, 'clients left';
    cmp_ok scalar @refused, '>', $ROUNDS, 'keys reached their limit';
    is join(' ', grep { $_ ne 'dropped' } sort keys %total), '200 503', 'with no other answer';
};

subtest 'no limit was exceeded' => sub {
    is "@over",    '', 'no key got more than its rate or quota';
    is "@shorted", '', 'nor less, but for requests that died unanswered';
    is_deeply send_each(sub { '/' . shift =~ s/-.*//r }, @refused), { 503 => scalar @refused },
        'none has been forgotten';
    is $results{churn}{by_key}{ spent }
    { 200 }, undef, 'nor the refused key in a full zone that kept changing size';
    cmp_ok $results{paced}{total}{ 200 }, '<=', $PACED_RATE * $elapsed + $PACED_BURST + 1,
        'delayed requests kept the pace';
    is max(values %$peaks), $CONN_MAX + $CONN_BURST, 'the upstream saw max and burst at once, and no more';
};

subtest 'nor any limit in the store' => sub {
    my $stored = $results{stored}{by_key};
    my @quotas = grep { !/shared/ } keys %$stored;
    is join(' ', grep { ($stored->{$_}{200} // 0) > $LIMIT } @quotas), '', 'no key got more than its quota';
    my @full = grep { /stored/ && $stored->{$_}{503} } @quotas;
    cmp_ok scalar @full, '>', $ROUNDS, 'keys reached it';
    is join(' ', grep { sum0(map { $_ // 0 } @{ $stored->{$_} }{qw(200 dropped)}) < $LIMIT } @full), '',
        'and none was refused early';
    is max(map { $peaks->{$_} } grep { /shared/ } keys %$peaks), $CONN_MAX, 'the upstream saw max at once, and no more';
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'the store was never down';
};

subtest 'no slot is held' => sub {
    my @keys = ('paced', @CONN_KEYS, grep { /^all/ } keys %$counted);

    # The last clients to leave may not have been noticed yet.
    my $is_idle = eval {
        wait_until(
            'idle keys',
            sub {
                !send_each(sub { '/idle' }, @keys)->{503};
            }
        );
    };
    ok $is_idle, 'every key is idle';
};

# malloc takes a few rounds to reach its working size. There is no `map` above, because reading one
# takes 2 MB that malloc hands back after some reloads and not after others.
my $warm = 3;
subtest 'memory is flat' => sub {
    cmp_ok $aged - $settled, '<', 512, 'in a worker as it ages';
    cmp_ok min(@worker_memory[ -2, -1 ]) - max(@worker_memory[ 0 .. $warm ]), '<', 512,
        'from the first workers to the last';
    cmp_ok $master_memory[-1] - $master_memory[$warm], '<', 256, 'in the master';
};

$nginx->stop('QUIT')->finish;

diag sprintf "\n%d kills and %d reloads in %.0f s: %d passed, %d refused, %d unanswered, %d delayed, %d aborted",
    $ROUNDS, $ROUNDS, $elapsed, @total{qw(200 503 dropped)}, $delays, $aborts;
diag sprintf '%d keys reached their limit; %d slots of dead workers were released', scalar @refused, $released;
diag sprintf 'private memory in kB: workers %d to %d across reloads, %d to %d with age; master %d to %d',
    @worker_memory[ $warm, -1 ], $settled, $aged, @master_memory[ $warm, -1 ];
done_testing;

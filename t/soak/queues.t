# Queues on four workers, through a worker kill and a reload in each round. Every other reload resizes the zones.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../store/lib";
use Test::Store;
use Test::Traffic;

use List::Util qw(max sum0);

use Test::Traffic::Crowd;
use Test::Traffic::Gauge;
use Test::Traffic::Process qw(children_of private_kilobytes);
use Test::Traffic::Queue;

my $ROUNDS = $ENV{TEST_NGINX_SOAK_ROUNDS} // 10;
die "the number of rounds must be from 5 to 300\n" if $ROUNDS !~ /^\d+$/ || $ROUNDS < 5 || $ROUNDS > 300;

my ($MAX, $CEILING) = (3, 6);
my @ZONES = qw(local auto stored);

srand 1;
my $gauge = Test::Traffic::Gauge->new(hold => 0.01)->start;
my $redis = redis();
my $link  = slow_link($redis, 0.002);

sub zones {
    my ($round) = @_;
    my $size = $round % 4 < 2 ? '64k' : '128k';
    return (http_config => <<"END");
    limit_traffic_store s @{[ $link->url ]} timeout=10s on_error=reject;
    limit_traffic_conn_zone \$arg_k zone=local:$size;
    limit_traffic_conn_zone \$arg_k zone=auto:$size;
    limit_traffic_conn_zone \$arg_k zone=stored:$size store=s;
    upstream gauge { server 127.0.0.1:@{[ $gauge->port ]} max_fails=0; }
    log_format outcome '\$uri \$status \$limit_traffic_status';
    access_log logs/access.log outcome;
END
}

# A patient request never times out, so its crowd fails if it is stranded.
my $ORDER = 'priority=$arg_p fair=$arg_f';
my $nginx = nginx(workers => 4, log_level => 'notice', zones(0), config => <<"END")->start;
    limit_traffic_log_level info;
    proxy_set_header X-Key \$arg_k;
    location /limits/ { limit_traffic_api; access_log off; }
    location /patient { limit_traffic_conn zone=local max=$MAX queue=500 queue_timeout=1h $ORDER; proxy_pass http://gauge; }
    location /hasty   { limit_traffic_conn zone=local max=$MAX queue=500 queue_timeout=15ms $ORDER; proxy_pass http://gauge; }
    location /short   { limit_traffic_conn zone=local max=$MAX queue=4 order=adaptive $ORDER; proxy_pass http://gauge; }
    location /auto    { limit_traffic_conn zone=auto max=auto ceiling=$CEILING queue=500 queue_timeout=1h; proxy_pass http://gauge; }
    location /stored  { limit_traffic_conn zone=stored max=$MAX queue=500 queue_timeout=500ms $ORDER; proxy_pass http://gauge; }
END

sub mixed {
    my ($path) = @_;
    return map { ("$path&f=$_", "$path&f=$_&p=1") } 1 .. 3;
}

# A dead worker's slots stay in the store for 9 s, so the load there moves to a new key each second.
my @crowds = map {
    my $paths = $_;
    map { Test::Traffic::Crowd->new(client => $nginx->client(http2 => $_), paths => $paths)->start } 0, 1
} (
    [ map { mixed($_) } qw(/patient?k=local /hasty?k=local /short?k=short) ],
    [ ('/auto?k=auto') x 12 ],
    sub { [ mixed('/stored?k=stored' . int now()) ] },
);

sub let_load_run {
    my ($waits) = @_;
    return $nginx->access_log->from_now->wait_for('/patient 200 DELAYED', $waits);
}

sub worker_kilobytes {
    return max map { private_kilobytes($_) } $nginx->workers;
}

my ($began, @master_memory) = (now());
for my $round (1 .. $ROUNDS) {
    let_load_run(20);
    $nginx->kill_workers(($nginx->workers)[ rand 4 ]);
    let_load_run(20);
    push @master_memory, private_kilobytes($nginx->pid);
    $nginx->reload(zones($round)) or die "reload $round failed\n";
}
let_load_run(300);
my $settled = worker_kilobytes();
let_load_run(20) for 1 .. $ROUNDS;
my $aged = worker_kilobytes();

my %total;
for my $result (map { $_->stop } @crowds) {
    for my $path (keys %$result) {
        $total{ $path =~ s{^/|\?.*}{}gr }{$_} += $result->{$path}{$_} for keys %{ $result->{$path} };
    }
}
my $elapsed = now() - $began;
my $peaks   = $gauge->stop;
ok wait_until('the old workers to exit', sub { children_of($nginx->pid) == 4 }), 'no old worker is kept waiting';

sub total_with {
    my ($status) = @_;
    return sum0 map { $_->{$status} // 0 } values %total;
}

subtest 'the load met every case' => sub {
    is scalar $nginx->error_log->lines('exited on signal 9'), $ROUNDS, 'kills';
    cmp_ok total_with(0),      '>', 0,       'workers died with requests';
    cmp_ok total_with('left'), '>', $ROUNDS, 'clients left';
    cmp_ok $total{hasty}{503}, '>', $ROUNDS, 'waits timed out';
    cmp_ok $total{short}{503}, '>', $ROUNDS, 'a queue was full';
    cmp_ok scalar $nginx->access_log->lines("/$_ 200 DELAYED"), '>', $ROUNDS, "requests to /$_ waited"
        for qw(patient short auto stored);
    is_deeply [ grep { !/^(?:0|200|503|left)$/ } map { keys %$_ } values %total ], [], 'with no other answer';
};

subtest 'the upstream saw max at once, and no more' => sub {
    is $peaks->{$_}, $MAX, $_ for qw(local short);
    is max(@$peaks{ grep { /^stored/ } keys %$peaks }), $MAX, 'in the store';
    cmp_ok $peaks->{auto}, '<=', $CEILING, 'with max=auto';
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'the store was never down';
};

subtest 'nothing is left waiting or in progress' => sub {
    is $total{$_}{503}, undef, "no request to /$_ was refused" for qw(patient auto);
    queue_is $nginx, { waiting => 0, in_progress => 0 }, $_, $_ for @ZONES;
    eventually sub { scalar $redis->names('*:stored') }, 0, 'nor in the store';
};

subtest 'memory is flat' => sub {
    cmp_ok $aged - $settled,                       '<', 1024, 'in a worker as it ages';
    cmp_ok $master_memory[-1] - $master_memory[3], '<', 256,  'in the master';
};

$nginx->stop('QUIT')->finish;

diag sprintf "\n%d kills and %d reloads in %.0f s: %d served, %d refused, %d unanswered, %d left",
    $ROUNDS, $ROUNDS, $elapsed, map { total_with($_) } qw(200 503 0 left);
done_testing;

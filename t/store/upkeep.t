# Refunds and renewals keep pace on a slow link, and a burst is no outage.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use List::Util         qw(min);
use Test::Traffic::Env qw(use_valgrind);

# valgrind lets no process change its hard limit on files.
my %QUIET = ( workers => 1, log_level => 'warn', main_config => use_valgrind() ? '' : 'worker_rlimit_nofile 4096;' );

# One round trip for each 128 refunds would take over a minute.
sub refunds_keep_pace {
    my $redis = redis();
    my $link  = slow_link( $redis, 0.1 );
    my $zones = join '', map { "limit_traffic_count_zone \$http_x_key zone=z$_:1m limit=100 window=1h store=s lease=20;" } 1 .. 40;
    my $nginx = machine(
        $link->url, %QUIET,
        http_config => "$zones access_log off;",
        config      => join( '', map { "limit_traffic_count zone=z$_;" } 1 .. 40 ) . 'location = / { empty_gif; }',
    );
    my $load = $nginx->load( requests => 500, connections => 100, pipeline => 1, key => sub { $_[0] } )->run;
    is total_of( 200, $load ), 500, '20,000 leases are taken';
    is $nginx->get( '/', 'X-Key' => 'last' )->{status}, 200, 'and those of one more key';
    $link->set_round_trip(0.5);
    eventually( sub { $redis->count( z40 => 'last' ) }, 1, 'which go back although the link gets slower still' );
    return $nginx->finish;
}

# One round trip for each 128 renewals would take 12 s, and a slot lasts 9.
sub renewals_keep_pace {
    my $redis = redis();
    my $link  = slow_link( $redis, 0.1 );
    my $zones = join '', map { "limit_traffic_conn_zone \$arg_k zone=z$_:64k store=s;" } 1 .. 100;
    my $uses  = join '', map { "limit_traffic_conn zone=z$_ max=1;" } 1 .. 100;
    my $nginx = machine(
        $link->url, %QUIET,
        http_config => "$zones limit_traffic_req_zone all zone=hold:64k rate=1r/h;",
        config      => "$uses limit_traffic_req zone=hold burst=1000 phase=precontent; location = / { empty_gif; }",
    );
    is $nginx->statuses('/?k=first'), 200, 'all after the first wait for hours';
    my @held = map { $nginx->begin("GET /?k=$_") } 1 .. 150;
    wait_until( '15,000 slots', sub { $redis->names('*:z100') == 150 } );
    my ( $began, $fewest ) = ( now(), 150 );
    for my $second ( 1 .. 14 ) {
        sleep_until( $began + $second );
        $fewest = min( $fewest, scalar $redis->names('*:z100'), scalar $redis->names('*:z1') );
    }
    is $fewest, 150, 'none lapses in 14 s';
    return $nginx->finish;
}

# 40,000 ops in one turn of the loop, which the store takes longer than the timeout to run.
sub a_burst_lifts_no_limit {
    my $redis = redis();
    my $zones = join '', map { "limit_traffic_count_zone \$http_x_key zone=z$_:64k limit=10 window=1h store=s;" } 1 .. 100;
    my $nginx = machine(
        $redis->url, %QUIET,
        store       => 'on_error=allow timeout=' . scaled(0.2),
        http_config => "$zones access_log off; limit_traffic_log_level info;",
        config      => join( '', map { "limit_traffic_count zone=z$_;" } 1 .. 100 ) . 'location = / { empty_gif; }',
    );
    wait_until( 'the store', sub { $nginx->get( '/', 'X-Key' => 'warm' ) && $redis->count( z1 => 'warm' ) } );
    my ($worker) = $nginx->workers;
    kill 'STOP', $worker;
    my @burst = map { $nginx->begin( 'GET /', headers => [ 'X-Key' => 'burst' ] ) } 1 .. 400;
    kill 'CONT', $worker;
    is scalar( grep { $_->status == 200 } @burst ), 10, 'the limit holds';
    return $nginx->finish;
}

sub a_late_call_lifts_no_limit {
    my $redis = redis();
    my $nginx = machine(
        $redis->url, %QUIET,
        store       => 'on_error=allow timeout=' . scaled(2),
        http_config => 'limit_traffic_count_zone all zone=z:64k limit=2 window=1h store=s;',
        config      => 'limit_traffic_count zone=z; location = / { empty_gif; }',
    );
    is $nginx->statuses('/'), 200, 'one of two is used';
    $redis->stall;
    my @late = map { $nginx->begin('GET /') } 1 .. 5;
    is scalar( grep { $_->status == 200 } @late ), 1, 'until the store is known to be down, the machine limits';
    return $nginx->finish;
}

sub some_workers_are_cut_off {
    my $redis = redis();
    my $nginx = machine(
        $redis->url,
        workers     => 4,
        http_config => 'limit_traffic_count_zone all zone=z:64k limit=2 window=1h store=s;',
        config      => 'location /api/ { limit_traffic_api; }',
    );
    my $clients = sub { $redis->info('clients')->{connected_clients} };
    my $is_up   = sub { $nginx->get('/api/metrics')->{body} =~ /^limit_traffic_store_up\S* (\d)/m && $1 };
    wait_until( 'all workers', sub { $clients->() == 5 } );
    $redis->command(@$_) for [qw(CONFIG SET maxclients 1)], [qw(CLIENT KILL TYPE normal)];
    $nginx->error_log->wait_for('store "s" is down');
    my $refused = $redis->info('stats')->{rejected_connections};
    wait_until( 'all breakers', sub { $redis->info('stats')->{rejected_connections} > $refused + 8 } );
    $redis->command(qw(CONFIG SET maxclients 3));
    my $probes = $redis->calls('set');
    wait_until( 'two workers', sub { $clients->() == 3 && $redis->calls('set') > $probes + 3 } );
    is $is_up->(), 0, 'the store is down while two workers are cut off';
    is scalar $nginx->error_log->lines('up again'), 0, 'in the log too';
    $redis->command(qw(CONFIG SET maxclients 100));
    $nginx->error_log->wait_for('store "s" is up again');
    is $is_up->(), 1, 'and up once all are back';
    return $nginx->finish;
}

sub idle_zones_share_one_poll {
    my $redis = redis();
    my $zones = join '', map { "limit_traffic_count_zone all zone=z$_:32k limit=1 window=1h store=s;" } 1 .. 200;
    my $nginx = machine( $redis->url, %QUIET, http_config => $zones, config => '' );
    my $probes = sub { my $seen = $redis->calls('set'); wait_until( 'probes', sub { $redis->calls('set') > $seen + 2 } ) };
    $probes->();
    my ( $began, $calls ) = ( now(), $redis->calls('evalsha') );
    $probes->();
    cmp_ok $redis->calls('evalsha') - $calls, '<=', 3 * ( now() - $began + 1 ), 'three calls a second at most';
    return $nginx->finish;
}

side_by_side(
    'renewals keep pace'         => \&renewals_keep_pace,
    'a late call lifts no limit' => \&a_late_call_lifts_no_limit,
    'some workers are cut off'   => \&some_workers_are_cut_off,
    'idle zones share one poll'  => \&idle_zones_share_one_poll,
);
subtest 'refunds keep pace'      => \&refunds_keep_pace;
subtest 'a burst lifts no limit' => \&a_burst_lifts_no_limit;
done_testing;

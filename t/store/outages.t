# While a store fails `on_error` applies, and afterwards all is as before, with no reload.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use Test::Store::Outage;
use Test::Store::Sentinel;

sub restart {
    my $redis = redis();
    return survives(
        store   => $redis,
        break   => sub { $redis->stop },
        mend    => sub { $redis->start },
        reason  => '',
        forgets => 1
    );
}

sub stall {
    my $redis = redis();
    return survives(
        store   => $redis,
        timeout => 1,
        break   => sub { $redis->stall },
        mend    => sub { $redis->resume },
        reason  => 'timed out'
    );
}

sub wrong_password {
    my $redis = redis( password => 'first-secret' );
    my $nginx = survives(
        store  => $redis,
        url    => 'redis://:first-secret@' . $redis->address,
        break  => sub { $redis->command(@$_) for [qw(CONFIG SET requirepass other)], [qw(CLIENT KILL TYPE normal)] },
        mend   => sub { $redis->command(qw(CONFIG SET requirepass first-secret)) },
        reason => qr/WRONGPASS|password/i,
    );
    return unlike $nginx->error_log->text, qr/first-secret/, 'the password is in no line';
}

sub out_of_memory {
    my $redis = redis();
    return survives(
        store  => $redis,
        break  => sub { $redis->command(qw(CONFIG SET maxmemory 1)) },
        mend   => sub { $redis->command(qw(CONFIG SET maxmemory 0)) },
        reason => 'maxmemory',
    );
}

sub lost_master {
    my $group = Test::Store::Sentinel->new( master => 'master-secret', sentinel => 'sentinel-secret' );
    my $nginx = survives(
        store  => $group,
        url    => $group->url . ' sentinel=main password_file=password',
        nginx  => { files => { password => "master-secret\n" } },
        break  => sub { $group->replicate->master->stop },
        mend   => sub { $group->fail_over },
        reason => '',
    );
    return unlike $nginx->error_log->text, qr/-secret/, 'neither password is in any line';
}

my %COUNTING = (
    http_config => 'limit_traffic_count_zone $http_x_key zone=z:1m limit=1000000000 window=1h store=s; access_log off;',
    config      => 'limit_traffic_count zone=z; location = / { empty_gif; }',
);

# Does `$disturb` ten times under load. Returns how many requests were refused.
sub disturbed {
    my ($disturb) = @_;
    my $redis     = redis();
    my $nginx     = machine( $redis->url, %COUNTING );
    my $load      = $nginx->load( requests => 1e9, connections => 16, pipeline => 4 )->start;
    for ( 1 .. 10 ) {
        my $before = $redis->count( z => 'key' );
        wait_until( 'more traffic', sub { $redis->count( z => 'key' ) > $before + 100 } );
        $disturb->($redis);
    }
    my $result = $load->stop;
    eventually( sub { $redis->count( z => 'key' ) }, total_of( 200, $result ), 'what passed is counted, once' );
    $nginx->finish;
    return total_of( 503, $result );
}

sub flushed_scripts {
    return is disturbed( sub { shift->command(qw(SCRIPT FLUSH)) } ), 0, 'no request notices';
}

sub dropped_connections {
    return cmp_ok disturbed( sub { shift->command(qw(CLIENT KILL TYPE normal)) } ), '>', 0, 'calls under way fail';
}

# A worker that finds its connection gone only after the store is back has no outage to report.
sub idle_connection_closed {
    my $redis = redis();
    my $nginx = machine( $redis->url, %COUNTING, workers => 1 );
    is $nginx->get( '/', 'X-Key' => 'k' )->{status}, 200, 'connected';
    my $connections = $redis->info('stats')->{total_connections_received};
    $redis->command(qw(CLIENT KILL TYPE normal));
    wait_until( 'a new connection', sub { $redis->info('stats')->{total_connections_received} > $connections } );
    is $nginx->get( '/', 'X-Key' => 'k' )->{status}, 200, 'and again';
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'with no outage';
    return $nginx->finish;
}

sub short_pause {
    my $redis = redis();
    my $nginx = machine( $redis->url, %COUNTING, workers => 1, store => 'timeout=' . scaled(2) );
    is $nginx->get( '/', 'X-Key' => 'k' )->{status}, 200, 'connected';
    $redis->stall;

    # A request with no key shows that the worker has taken a turn, so each of the others has its own call.
    my @late = map { $nginx->get('/') && $nginx->begin( 'GET /', headers => [ 'X-Key' => 'k' ] ) } 1 .. 5;
    is join( ' ', map { $_->status } @late ), '503 503 503 503 503', 'the calls under way are late';
    $redis->resume;
    is $nginx->get( '/', 'X-Key' => 'k' )->{status}, 200, 'the next is answered';
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'with no outage';
    return $nginx->finish;
}

sub planned_failover {
    my $group = Test::Store::Sentinel->new( master => 'master-secret', sentinel => 'sentinel-secret' );
    my $gone  = Test::Store::Redis->new->url;
    my $nginx = machine( "$gone @{[ $group->url ]} sentinel=main password_file=password",
        %COUNTING, files => { password => 'master-secret' } );
    is $nginx->get( '/', 'X-Key' => 'before' )->{status}, 200, 'a sentinel that is down is passed over';
    my $load = $nginx->load( requests => 1e9, connections => 4, pipeline => 1 )->start;
    $group->replicate->fail_over;
    my $is_counted = sub {
        my $key = rand;
        $nginx->load( key => $key, requests => 24, connections => 24, pipeline => 1 )->run;
        return 24 == ( eval { $group->count( z => $key ) } // 0 ) && $group->master->info('replication')->{role};
    };
    is wait_until( 'the new master to count', $is_counted ), 'master', 'the workers leave a master that still runs';
    is $group->count( z => 'before' ),                       1,        'and counts carry over';
    $load->stop;
    return $nginx->finish;
}

side_by_side(
    'a restart'                             => \&restart,
    'a stall'                               => \&stall,
    'a wrong password'                      => \&wrong_password,
    'a store out of memory'                 => \&out_of_memory,
    'a lost master and a Sentinel failover' => \&lost_master,
);
side_by_side(
    'a failover while the master runs'  => \&planned_failover,
    'a pause of one timeout'            => \&short_pause,
    'flushed scripts'                   => \&flushed_scripts,
    'connections dropped under load'    => \&dropped_connections,
    'an idle connection that is closed' => \&idle_connection_closed,
);
done_testing;

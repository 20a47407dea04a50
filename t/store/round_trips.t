# `timeout=` allows for one round trip. A healthy store that needs more of them causes no refusal.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use List::Util qw(all);

use Test::Store::Sentinel;
use Test::Traffic::Env qw(time_scale);

# Two round trips are too many, and one leaves a busy machine 0.7 s.
my $ROUND_TRIP = time_scale();
my $TIMEOUT    = 'timeout=' . scaled(1.7);
my %SITE       = (
    http_config => 'limit_traffic_count_zone $arg_k zone=z:1m limit=100 window=1h store=s;',
    config      => 'limit_traffic_count zone=z; location = / { empty_gif; }',
    workers     => 1,
    store       => $TIMEOUT,
);

sub is_counted {
    my ( $nginx, $store, $key, $count, $name ) = @_;
    return is $nginx->statuses("/?k=$key") . ' ' . $store->count( z => $key ), "200 $count", $name;
}

sub was_never_down {
    my ($nginx) = @_;
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'the store was never down';
    return $nginx->finish;
}

sub flushed_scripts {
    my $redis = redis();
    my $link  = slow_link( $redis, 0 );
    my $nginx = machine( $link->url, %SITE );
    is_counted( $nginx, $redis, a => 1, 'connected' );
    $link->set_round_trip($ROUND_TRIP);
    for my $count ( 2, 3 ) {
        $redis->command(qw(SCRIPT FLUSH));
        is_counted( $nginx, $redis, a => $count, 'a request after a flush counts once' );
    }
    return was_never_down($nginx);
}

sub first_connection {
    my $redis = redis( password => 'secret' );
    my $link  = slow_link( $redis, $ROUND_TRIP );
    my $nginx = machine( 'redis://:secret@' . $link->address, %SITE );
    is_counted( $nginx, $redis, a => 1, "a worker's first request waits for it" );
    return was_never_down($nginx);
}

sub first_discovery {
    my $group = Test::Store::Sentinel->new( master => 'master', sentinel => 'sentinel' );
    my $link  = slow_link( $group->sentinel, $ROUND_TRIP );
    my $nginx = machine( 'redis://:sentinel@' . $link->address . ' sentinel=main password_file=password',
        %SITE, files => { password => 'master' } );
    is_counted( $nginx, $group, a => 1, "a worker's first request waits for it" );
    return was_never_down($nginx);
}

sub redirection {
    my $cluster = cluster();
    my @links   = map { slow_link( $cluster->node($_), 0 ) } 0, 1;
    $cluster->node($_)->command( qw(CONFIG SET cluster-announce-port), $links[$_]->port ) for 0, 1;

    # Each is asked about the other, since Redis 5 goes on listing itself under the port that it started with.
    my $is_announced = sub {
        return all { index( $cluster->node( 1 - $_ )->command(qw(CLUSTER NODES)), $links[$_]->address . '@' ) >= 0 } 0, 1;
    };
    wait_until( 'the links to be announced', $is_announced );
    my $nginx = machine( $cluster->url, %SITE );
    is_counted( $nginx, $cluster, $cluster->key_on($_), 1, "connected to node $_" ) for 0, 1;
    $_->set_round_trip($ROUND_TRIP) for @links;
    my ( $key, @seen ) = $cluster->key_on( 0, 'moving' );
    $cluster->migrate( $key, 0, 1, sub { push @seen, $nginx->statuses("/?k=$key") } );
    is "@seen",                               '200 200', 'requests follow it';
    is $cluster->node(1)->count( z => $key ), 2,         'and count once';
    return was_never_down($nginx);
}

sub passes_over_frozen_seeds {
    my ( $store, $url, %options ) = @_;
    my @frozen = map { redis()->stall } 1, 2;
    my $nginx  = machine( join( ' ', ( map { $_->url } @frozen ), $url ), %SITE, log_level => 'notice', %options );
    is_counted( $nginx, $store, a => 1, 'at the start' );
    $nginx->reload;
    is_counted( $nginx, $store, a => 2, 'and after a reload' );
    return was_never_down($nginx);
}

sub frozen_sentinels {
    my $group = Test::Store::Sentinel->new( master => 'master', sentinel => 'sentinel' );
    my $url   = $group->url . ' sentinel=main password_file=password';
    return passes_over_frozen_seeds( $group, $url, files => { password => 'master' } );
}

sub frozen_cluster_seeds {
    my $cluster = cluster();
    return passes_over_frozen_seeds( $cluster, $cluster->url );
}

sub no_seed_answers {
    my ( $frozen, $gone ) = ( redis()->stall, redis()->stop );
    my $nginx = machine( "@{[ $frozen->url, $gone->url ]} cluster", %SITE, store => 'timeout=100ms' );
    is $nginx->statuses('/?k=a'), 503, 'on_error applies';
    my ($line) = $nginx->error_log->wait_for('store "s" is down');
    like $line, qr/\Q@{[ $frozen->address ]}\E: timed out/,        'the log has the reason of one';
    like $line, qr/\Q@{[ $gone->address ]}\E: Connection refused/, 'and of the other';
    return $nginx->finish;
}

side_by_side(
    'flushed scripts'                 => \&flushed_scripts,
    'a slow connection'               => \&first_connection,
    'a slow sentinel'                 => \&first_discovery,
    'a slot that moves'               => \&redirection,
    'frozen sentinels are passed by'  => \&frozen_sentinels,
    'frozen seeds of a cluster too'   => \&frozen_cluster_seeds,
    'a store whose seeds are all out' => \&no_seed_answers,
);
done_testing;

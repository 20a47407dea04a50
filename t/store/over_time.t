# What takes many seconds to show, side by side: renewals of conn slots, bans, and a long stall.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use List::Util qw(max);

use Test::Traffic::Env     qw(use_valgrind);
use Test::Traffic::Process qw(private_kilobytes);

my %CONN = (
    http_config => 'limit_traffic_conn_zone all zone=z:1m store=s;',
    config      => <<'END',
    limit_traffic_conn zone=z max=2;
    location /     { empty_gif; }
    location /hold { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END
);

# Takes a slot, and returns the request and the backend's side of it.
sub hold {
    my ($nginx) = @_;
    return [ $nginx->begin('GET /hold'), $nginx->backend->take ];
}

sub killed_machine {
    my $redis = redis();
    my ( $killed, $other ) = map { machine( $redis->url, %CONN ) } 1, 2;
    my @held = map { hold($_) } $killed, $other;
    is $other->statuses('/'), 503, 'both slots are taken';
    $killed->stop('KILL');
    sleep_until( now() + 10 );
    is $other->statuses('/'), 200, 'one is back within 10 s';
    eventually( sub { $redis->entries( z => 'all' ) }, 1, 'and released' );
    push @held, hold($other);
    is $other->statuses('/'), 503, 'and only one';
    return $other->finish;
}

sub long_request {
    my $redis = redis();
    my ( $busy, $other ) = map { machine( $redis->url, %CONN ) } 1, 2;
    my ( $began, @held ) = ( now(), hold($busy) );
    ok $busy->reload, 'the first is left to an exiting worker';
    push @held, hold($busy);
    my %statuses;
    for my $second ( 1 .. 30 ) {
        sleep_until( $began + $second );
        $statuses{ $other->statuses('/') }++;
    }
    is_deeply \%statuses, { 503 => 30 }, 'both are kept for 30 s';
    $_->[1]->release for @held;
    is $_->[0]->status, 200, 'the request ends' for @held;
    my $ended = now();
    eventually( sub { $redis->entries( z => 'all' ) }, 0, 'and its slot is free' );
    cmp_ok now() - $ended, '<', 6, 'before it could lapse';
    return map { $_->finish } $busy, $other;
}

sub slots_through_a_restart {
    my $redis = redis();
    my $nginx = machine( $redis->url, %CONN, store => 'on_error=local', workers => 1 );
    my @held  = hold($nginx);
    $redis->stop;
    $nginx->error_log->wait_for('store "s" is down');
    push @held, hold($nginx);
    is $nginx->statuses('/'), 503, 'on_error=local counts the slots from before the outage';
    $held[1][1]->release;
    is $held[1][0]->status . ' ' . $nginx->statuses('/'), '200 200', 'and releases its own';
    $redis->start;
    eventually( sub { $redis->entries( z => 'all' ) }, 1, 'a renewal tells the empty store of the first' );
    return $nginx->finish;
}

sub long_stall {
    my $redis = redis();
    my $nginx = machine(
        $redis->url,
        store       => 'on_error=allow timeout=' . scaled(1),
        workers     => 1,
        http_config => <<'END',
    limit_traffic_count_zone $http_x_key zone=z:1m limit=1000000000 window=1h store=s;
    limit_traffic_conn_zone  all         zone=c:1m store=s;
    map $request_time $waited { ~^0\.[0-8] 0; default 1; }
    access_log logs/access.log combined if=$waited;
END
        config => 'limit_traffic_count zone=z; limit_traffic_conn zone=c max=100; location = / { empty_gif; }',
    );
    my %load = ( requests => 1e9, connections => 16, pipeline => 1 );
    my ($worker) = $nginx->workers;
    $nginx->load( %load, requests => 2000, key => 'warm' )->run;
    my ( $memory, $slow ) = ( private_kilobytes($worker), $nginx->access_log->from_now );

    $redis->stall;
    my ( $began, $load, $peak ) = ( now(), $nginx->load(%load)->start, 0 );
    for my $second ( 1 .. 10 ) {
        sleep_until( $began + $second * ( use_valgrind() ? 5 : 1 ) );
        $peak = max( $peak, private_kilobytes($worker) );
    }
    my $result = $load->stop;
    note sprintf '%d requests, of which %d waited; %d kB became %d', total_of( 200, $result ), scalar $slow->lines,
      $memory, $peak;
    is_deeply [ keys %{ $result->{total} } ], [200], 'all are served';
    cmp_ok total_of( 200, $result ), '>', 1000, 'and many';
    if ( !use_valgrind() ) {
        cmp_ok scalar $slow->lines, '<=', 3 * 16, 'only the first few wait for the timeout';
        cmp_ok $peak - $memory,     '<',  1024,   'memory stays flat';
    }
    $redis->resume;
    $nginx->error_log->wait_for('store "s" is up again');
    is $redis->count( z => 'key' ),                  0, 'nothing is charged afterwards';
    is $redis->entries( c => 'all' ),                0, 'and no slot is taken';
    is scalar $nginx->error_log->lines('store "s"'), 2, 'two lines tell of it';
    return $nginx->finish;
}

sub ban_machine {
    my ( $redis, $ban, %options ) = @_;
    return machine(
        $redis->url,
        http_config => "limit_traffic_count_zone \$arg_k zone=z:1m limit=100 window=1h store=s $ban;",
        config      => 'limit_traffic_count zone=z cost=$arg_c; location = / { empty_gif; }',
        %options,
    );
}

sub bans_spread {
    my $redis = redis();
    my ( $one, $other ) = map { ban_machine( $redis, 'ban=1h' ) } 1, 2;
    is $other->statuses('/?k=a') . ' ' . $one->statuses('/?k=a&c=999'), '200 503', 'a key is banned on one machine';
    sleep_until( now() + 2 );
    my $calls = $redis->calls('get');
    like $other->get('/?k=a')->{headers}{'retry-after'}, qr/^35\d\d$/, 'and on another within 2 s';
    is $redis->calls('get'),      $calls, 'without a call to the store';
    is $other->statuses('/?k=b'), 200,    'other keys pass';
    my $late = ban_machine( $redis, 'ban=1h' );
    sleep_until( now() + 2 * ( use_valgrind() ? 10 : 1 ) );
    is $late->statuses('/?k=a'), 503, 'a machine that starts later learns of it too';
    is join( ' ', map { scalar $_->error_log->lines('banning key') } $one, $other, $late ), '1 0 0', 'one logs it';
    $redis->stop;
    ok $other->reload, 'reloaded';
    like $other->get('/?k=a')->{headers}{'retry-after'}, qr/^3\d\d\d$/, 'the ban outlives the store';
    return map { $_->finish } $one, $other, $late;
}

sub strikes_add_up {
    my $redis    = redis();
    my @machines = map { ban_machine( $redis, 'ban=3s ban_after=4/1h', workers => 1 ) } 1, 2;
    my $strike   = sub { $machines[$_]->statuses( '/?k=a&c=999', '/?k=other' ) for @_ };
    my $statuses = sub {
        join ' ', map { $_->statuses('/?k=a&c=0') } @machines;
    };
    for my $round ( 1, 2 ) {
        $strike->( 0, 0, 1 );
        is $statuses->(), '200 200', "round $round: three refusals on two machines start no ban";
        $strike->(1);
        eventually( $statuses, '503 503', 'the fourth bans the key on both' );
        eventually( $statuses, '200 200', 'until the ban ends' );
    }
    return map { $_->finish } @machines;
}

side_by_side(
    "a killed machine's slots come back"    => \&killed_machine,
    'a long request keeps its slot'         => \&long_request,
    'slots through a restart of the store'  => \&slots_through_a_restart,
    'a stall of 10 s'                       => \&long_stall,
    'a ban reaches every machine'           => \&bans_spread,
    'refusals on all machines earn one ban' => \&strikes_add_up,
);
done_testing;

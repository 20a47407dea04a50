# lease=N, and refusals that a machine remembers: both keep requests off the store.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use IO::Socket::UNIX;

sub start {
    my ( $redis, $zone, $use, %options ) = @_;
    my $kind = $zone =~ /rate=/ ? 'req' : 'count';
    return machine(
        $redis->url,
        http_config =>
          "limit_traffic_${kind}_zone all zone=z:1m store=s $zone; limit_traffic_headers on; access_log off;"
          . 'limit_traffic_count_zone $arg_gate zone=gate:1m limit=0 window=1h store=s;',
        config => "limit_traffic_$kind zone=z $use; limit_traffic_count zone=gate; location = / { empty_gif; }",
        %options,
    );
}

sub remaining { my ($nginx) = @_; return $nginx->get('/')->{headers}{'x-ratelimit-remaining'} }

# A top-up brings 75 units. Two workers may each fetch one and hand the excess back, as often as they happen to coincide.
sub one_call_serves_many_requests {
    my ( $workers, $fewest ) = @_;
    my $redis = redis();
    my $nginx = start( $redis, 'limit=1000000 window=1h lease=100', '', workers => $workers );
    is total_of( 200, $nginx->load( requests => 20_000, connections => 32 )->run ), 20_000, 'all pass';
    note $redis->calls('get'), ' calls';
    cmp_ok $redis->calls('get'), '<=', 20_000 / $fewest, "with one call for $fewest requests at most";
    eventually( sub { $redis->count( z => 'all' ) }, 20_000, 'and the store ends with the exact count' );
    return $nginx->finish;
}

sub unused_units_go_back {
    my $redis = redis();
    my ( $one, $other ) = map { start( $redis, 'limit=100 window=1h lease=100', '', workers => 1) } 1, 2;
    is remaining($one), 99, 'the headers count only what is spent';
    my $leased = now();
    eventually( sub { $redis->count( z => 'all' ) }, 1, 'the rest goes back' );
    cmp_ok now() - $leased, '<', 2.5, 'after about a second';
    my $left = 100 - $redis->count( z => 'all' );
    wait_until( 'the other machine', sub { $other->statuses('/') == 200 } );
    is $other->admitted('/'), $left - 1, 'for the other to spend';
    return map { $_->finish } $one, $other;
}

# A machine whose link is cut cannot hand its lease back, however slow the test is.
sub a_lease_refuses_others_early {
    my $redis = redis();
    my $link  = slow_link( $redis, 0 );
    my ( $one, $other ) = map { start( $_, 'limit=100 window=1h lease=100', '', workers => 1) } $link, $redis;
    my $attempt = sub {
        my $status = $one->statuses('/');
        $link->cut;
        return 1 if $status == 200 && $redis->count( z => 'all' ) == 100;
        $link->mend;
        return 0;
    };
    wait_until( 'a lease that is not handed back', $attempt );
    is $other->statuses('/'), 503, 'another machine is refused';
    return map { $_->finish } $one, $other;
}

# The store's own record of its counts shows each step, whenever the test looks.
sub a_lease_is_topped_up {
    my $redis = redis();
    my $nginx = start( $redis, 'limit=1000 window=1h lease=40', '', workers => 1, store => 'timeout=1m' );
    my $monitor = IO::Socket::UNIX->new( Peer => $redis->socket_path ) or die "cannot connect: $!\n";
    print {$monitor} "MONITOR\r\n";
    readline $monitor;
    is total_of( 200, $nginx->load( requests => 35, connections => 1, pipeline => 35 )->run ), 35, 'all pass';
    eventually( sub { $redis->count( z => 'all' ) }, 35, 'the rest of both fetches goes back' );
    my @counts;
    while ( !@counts || $counts[-1] != 35 ) {
        my ($value) = readline($monitor) =~ /"SET" "[^"]*:z" "(.*)" "PX"/ or next;
        push @counts, ( unpack 'd<3', unescape($value) )[1];
    }
    is "@counts", '40 70 35', 'with ten units left it was filled again';
    return $nginx->finish;
}

sub unescape {
    my ($text) = @_;
    my %byte = ( n => "\n", r => "\r", t => "\t", a => "\a", b => "\b" );
    return $text =~ s{\\(?:x(..)|(.))}{ defined $1 ? chr hex $1 : $byte{$2} // $2 }ger;
}

sub refused_requests_top_nothing_up {
    my $redis = redis();
    my $nginx = start( $redis, 'limit=100 window=1h lease=100', '', workers => 1 );
    is total_of( 200, $nginx->load( requests => 74, connections => 1 )->run ), 74, 'one more would ask for a top-up';
    my ( $calls, $began ) = ( $redis->calls('get'), now() );
    my $flood = $nginx->load( path => '/?gate=shut', requests => 500, connections => 1, pipeline => 1 )->run;
    is total_of( 503, $flood ), 500, 'another limit refuses';
    cmp_ok $redis->calls('get') - $calls, '<=', 6 + 4 * ( now() - $began ), 'and the store is left alone';
    return $nginx->finish;
}

sub a_rate_hands_back {
    my $redis = redis();
    my ( $one, $other ) = map { start( $redis, 'rate=1r/d lease=50', 'burst=49 nodelay', workers => 1) } 1, 2;
    is remaining($one), 49, 'one is spent';
    wait_until( 'the other machine', sub { $other->statuses('/') == 200 } );
    is $other->admitted('/'), 48, 'and another machine gets the rest';
    return map { $_->finish } $one, $other;
}

sub a_resize_copies_no_lease {
    my $redis = redis();
    my $nginx = start( $redis, 'limit=100 window=1h lease=50', '', workers => 1 );
    is remaining($nginx), 99, 'one is spent';
    ok $nginx->reload( http_config => $nginx->{options}{http_config} =~ s/zone=z:1m/zone=z:2m/r ), 'resized';
    eventually( sub { $redis->count( z => 'all' ) }, 1, 'the old worker hands the rest back' );
    is $nginx->admitted('/'), 99, 'and the new one has no more than that';
    return $nginx->finish;
}

sub exiting_workers_hand_back {
    my $redis = redis();
    my $nginx = start( $redis, 'limit=100 window=1h lease=50', '' );
    is $nginx->statuses('/'), 200, 'one is spent';
    $nginx->stop('QUIT');
    is $redis->count( z => 'all' ), 1, 'and no more is charged';
    return $nginx->finish;
}

# Units that outlived their window would let requests pass which the next one knows nothing of.
sub a_lease_ends_with_its_window {
    my $redis = redis();
    my $nginx = start( $redis, 'limit=100 window=300ms lease=100', '' );
    for my $round ( 1 .. 3 ) {
        my $calls = $redis->calls('get');
        is remaining($nginx), 99, "window $round starts afresh";
        cmp_ok $redis->calls('get'), '>', $calls, 'with a call to the store';
        sleep_until( now() + 0.301 );
    }
    return $nginx->finish;
}

sub costs_and_refusals {
    my $redis = redis();
    my $nginx = start( $redis, 'limit=100 window=1h lease=10', 'cost=$arg_c', workers => 1 );
    is $nginx->statuses( map { "/?$_" } qw(c=4 c=3&gate=1 c=4 c=4 c=30 c=59 c=0) ), '200 503 200 200 200 503 200',
      'a cost may exceed the lease';
    eventually( sub { $redis->count( z => 'all' ) }, 42, 'and only admitted requests stay charged' );
    return $nginx->finish;
}

sub a_flood_stays_off_the_store {
    my $redis = redis();
    for my $limit ( [ 'rate=1r/h', 'get' ],
        map { [ "limit=1 window=1y algorithm=$_", /log/ ? 'zcount' : 'get' ] } qw(fixed sliding log) )
    {
        my ( $zone, $command ) = @$limit;
        my $nginx = start( $redis, $zone, '', log_level => 'crit' );
        is $nginx->statuses( '/', '/' ), '200 503', "$zone: refused";
        my ( $calls, $began ) = ( $redis->calls($command), now() );
        is total_of( 503, $nginx->load( requests => 10_000, connections => 8 )->run ), 10_000, 'and so is a flood';
        cmp_ok $redis->calls($command) - $calls, '<=', 16 * ( 1 + now() - $began ), 'which asks the store each second';
        $nginx->finish;
    }
    return;
}

sub a_refusal_is_kept_for_a_second_at_most {
    my $redis = redis();
    my $nginx = start( $redis, 'limit=1 window=1h', '' );
    is $nginx->statuses( '/', '/' ), '200 503', 'refused for an hour';
    my $refused = now();
    $redis->command('FLUSHALL');
    sleep_until( $refused + 1 );
    is $nginx->statuses('/'), 200, 'until the store says otherwise';
    return $nginx->finish;
}

sub a_refusal_is_kept_only_for_what_the_store_would_refuse {
    my $nginx = start( redis(), 'limit=10 window=1h', 'cost=$arg_c' );
    is $nginx->statuses( map { "/?c=$_" } 7, 5, 2, 11, 1, 1 ), '200 503 200 503 200 503', 'smaller costs pass';
    return $nginx->finish;
}

side_by_side(
    'unused units go back'                     => \&unused_units_go_back,
    'until then they refuse others early'      => \&a_lease_refuses_others_early,
    'a lease is topped up before it runs out'  => \&a_lease_is_topped_up,
    'but not by requests that are refused'     => \&refused_requests_top_nothing_up,
    'those of a rate too'                      => \&a_rate_hands_back,
    'and those of a worker that exits'         => \&exiting_workers_hand_back,
    'a resize copies no lease'                 => \&a_resize_copies_no_lease,
    'a lease ends with its window'             => \&a_lease_ends_with_its_window,
    'costs and refusals'                       => \&costs_and_refusals,
    'a refusal is kept for a second at most'   => \&a_refusal_is_kept_for_a_second_at_most,
    'and only for what the store would refuse' => \&a_refusal_is_kept_only_for_what_the_store_would_refuse,
);
side_by_side(
    'one call serves many requests'                => sub { one_call_serves_many_requests( 1, 50 ) },
    'also when workers race to fetch'              => sub { one_call_serves_many_requests( 2, 25 ) },
    'a flood of a refused key stays off the store' => \&a_flood_stays_off_the_store,
);
done_testing;

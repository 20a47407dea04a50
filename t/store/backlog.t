# What quotas charge while their store is away reaches it once, so that its counts equal the access logs.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use List::Util qw(sum0);
use Test::Store::Sentinel;
use Test::Traffic::Env  qw(time_scale);
use Test::Traffic::Util qw(now);

sub zone {
    my (%zone) = ( size => '1m', terms => 'window=1h', @_ );
    return <<"END";
    limit_traffic_count_zone \$http_x_key zone=z:$zone{size} limit=1000000000 $zone{terms} store=s;
    log_format costs '\$http_x_key \$limit_traffic_cost_z \$limit_traffic_fallback';
END
}

my $SITE = <<'END';
    access_log $TEST_NGINX_SERVER_ROOT/logs/costs.log costs;
    location /        { limit_traffic_count zone=z cost=2 settle=$arg_cost; empty_gif; }
    location /limits/ { limit_traffic_api; access_log off; }
    location /held {
        limit_traffic_count zone=z cost=2 settle=$arg_cost;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
    }
END

sub billing_machine {
    my ( $url, %options ) = @_;
    my $timeout = scaled( delete $options{timeout} // 1 );
    my $store   = join ' ', "on_error=local timeout=$timeout", delete $options{store} // ();
    return machine( $url, store => $store, http_config => zone(), config => $SITE, log_level => 'notice', %options );
}

sub costs { my ($nginx) = @_; return $nginx->log_file('costs.log') }

sub logged {
    my ( $key, @machines ) = @_;
    return sum0 map { (split)[1] } map { costs($_)->lines(qr/^$key \d/) } @machines;
}

# The counts are read only at the end of the 5 s, so that a charge that arrives twice shows too.
sub agrees_in_time {
    my ( $store, $keys, @machines ) = @_;
    sleep_until( now() + 5 * time_scale() );
    is $store->count( z => $_ ), logged( $_, @machines ), "$_: the store has what the logs say" for @$keys;
    $_->finish for @machines;
    return;
}

sub hold {
    my ( $nginx, $key, $cost ) = @_;
    my $backend = $nginx->backend;
    my $request = $nginx->begin( "GET /held?cost=$cost", headers => [ 'X-Key' => $key ] );
    my $held    = $backend->take;
    return sub { $held->release; $request->response };
}

# Its true costs are below, at and above the estimate.
sub traffic {
    my ( $nginx, $keys, $requests ) = @_;
    my %requests = ( path => sub { '/?cost=' . $_[0] % 5 }, key => sub { $keys->[ $_[0] % @$keys ] } );
    return $nginx->load( %requests, requests => $requests, connections => 4, pipeline => 1 );
}

# A request whose worker is killed is never logged, so this waits for the log.
sub serve {
    my ( $nginx, $keys ) = @_;
    my $log = costs($nginx)->from_now;
    traffic( $nginx, $keys, 60 )->run;
    return $log->wait_for( qr/^/, 60 );
}

# `break` and `mend` are code. The outage begins under traffic, unless that is to be `replicated` first.
sub outage {
    my (%outage) = @_;
    my ( $store, $keys ) = ( $outage{store}, $outage{keys} // [qw(a b c)] );
    my $files = sub { files => { 'zone.conf' => zone(@_), password => 'master-secret' } };
    my %nginx = ( $files->(), http_config => 'include zone.conf;', store => $outage{parameters} );
    my @machines = map { billing_machine( $outage{url} // $store->url, %nginx ) } 1 .. 3;
    serve( $_, $keys ) for @machines;
    my @held    = map { hold( $machines[0], $keys->[0], $_ ) } 5000, 0;
    my @traffic = map { traffic( $_, $keys, 1e9 )->start } $outage{replicated} ? () : @machines;
    my $before  = logged( $keys->[0], @machines ) + 2 * @held;
    wait_until( 'the charges', sub { $store->count( z => $keys->[0] ) >= $before + 20 * @traffic } );
    for my $key ( $outage{replicated} ? @$keys : () ) {
        my $charged = $key eq $keys->[0] ? $before : logged( $key, @machines );
        eventually( sub { $store->count( z => $key ) }, $charged, "$key is settled" );
    }
    my @logs = map { $_->error_log->from_now } @machines;
    $outage{break}->();
    $_->wait_for('store "s" is down') for @logs;
    $_->stop for @traffic;
    $_->()   for @held;

    serve( $_, $keys ) for @machines;
    ok $machines[$_]->reload( $files->( size => $_ + 1 . 'm' ) ), 'a reload, of which two resize' for 0 .. 2;
    serve( $_, $keys ) for @machines;
    $_->kill_workers for @machines;
    serve( $_, $keys ) for @machines;
    cmp_ok scalar costs($_)->lines(qr/ local$/), '>=', 60, 'the machine has decided alone' for @machines;
    $outage{mend}->();
    return agrees_in_time( $store, $keys, @machines );
}

sub stopped {
    my $redis = redis();
    my $save  = sub {
        like eval { $redis->command(qw(SHUTDOWN SAVE)) } // $@, qr/has gone/, 'the server saves and ends';
        $redis->stop;
    };
    return outage( store => $redis, break => $save, mend => sub { $redis->start } );
}

sub frozen {
    my $redis = redis();
    return outage( store => $redis, break => sub { $redis->stall }, mend => sub { $redis->resume } );
}

sub failed_over {
    my $group = Test::Store::Sentinel->new( master => 'master-secret', sentinel => 'sentinel-secret' );
    return outage(
        store      => $group,
        parameters => 'sentinel=main password_file=password',
        replicated => 1,
        break      => sub { $group->replicate->master->stop },
        mend       => sub { $group->fail_over },
    );
}

sub cut_off {
    my $redis = redis();
    my $link  = slow_link( $redis, 0 );
    my $cut   = sub {
        $link->drop_replies_from(':receipt:');
        my $writes = $redis->calls('pttl');
        wait_until( 'writes without a reply', sub { $redis->calls('pttl') >= $writes + 3 } );
        $link->cut;
    };
    return outage( store => $redis, url => $link->url, break => $cut, mend => sub { $link->mend } );
}

sub cluster_node_frozen {
    my $cluster = cluster();
    my $node    = $cluster->node(1);
    my @keys    = map { $cluster->key_on($_) } 1, 0, 2;
    return outage( store => $cluster, keys => \@keys, break => sub { $node->stall }, mend => sub { $node->resume } );
}

# The node is out of memory, and so counts as down, until the migration has begun.
sub slot_migrates {
    my $cluster = cluster();
    my ( $key, $node ) = ( $cluster->key_on(0), $cluster->node(0) );
    my $nginx = billing_machine( $cluster->url, workers => 1 );
    $nginx->get( '/', 'X-Key' => $key );
    $node->command(qw(CONFIG SET maxmemory 1));
    $nginx->error_log->wait_for('store "s" is down');
    $nginx->get( '/?cost=7', 'X-Key' => $key );
    my $steps   = 0;
    my $between = sub {
        return if $steps++;
        $node->command(qw(CONFIG SET maxmemory 0));
        $nginx->error_log->wait_for('store "s" is up again');
        my $reads = $node->calls('get');
        wait_until( 'a write-back', sub { $node->calls('get') > $reads } );
        is $cluster->count( z => $key ), 2, 'the backlog waits';
    };
    $cluster->migrate( $key, 0, 1, $between );
    return agrees_in_time( $cluster, [$key], $nginx );
}

# One worker, whose key `k` has 2 in the store.
sub linked_machine {
    my (%options) = @_;
    my $redis     = redis();
    my $link      = slow_link( $redis, 0 );
    my $nginx     = billing_machine( $link->url, workers => 1, %options );
    $nginx->get( '/', 'X-Key' => 'k' );
    eventually( sub { $redis->count( z => 'k' ) }, 2, 'the store is connected' );
    return ( $redis, $link, $nginx );
}

sub lost_commit_reply {
    my ( $redis, $link, $nginx ) = linked_machine( timeout => 6 );
    $link->drop_replies_from( $redis->digest('k') );
    my $request = $nginx->begin( 'GET /?cost=7', headers => [ 'X-Key' => 'k' ] );
    eventually( sub { $redis->count( z => 'k' ) }, 4, 'the store has charged the request' );
    $link->cut;
    $request->response;
    is( ( costs($nginx)->lines )[-1], 'k 7 local', 'and so has the machine' );
    $link->mend;
    return agrees_in_time( $redis, ['k'], $nginx );
}

sub lost_settlement_reply {
    my ( $cost, $kills ) = @_;
    my ( $redis, $link, $nginx ) = linked_machine( timeout => 6 );
    my $finish = hold( $nginx, 'k', $cost );
    $link->drop_replies_from( $redis->digest('k') );
    $finish->();
    eventually( sub { $redis->count( z => 'k' ) }, 2 + $cost, 'the store has the true cost' );
    $nginx->kill_workers if $kills;
    $link->cut->mend;
    return agrees_in_time( $redis, ['k'], $nginx );
}

sub killed_before_its_settlement_arrives {
    my ( $redis, $link, $nginx ) = linked_machine( timeout => 6 );
    my $finish = hold( $nginx, 'k', 50 );
    $link->set_round_trip(600);
    $finish->();
    $nginx->kill_workers;
    is $redis->count( z => 'k' ), 4, 'the store has only the estimate';
    $link->cut->set_round_trip(0)->mend;
    return agrees_in_time( $redis, ['k'], $nginx );
}

sub lost_write_back_reply {
    my ( $redis, $link, $nginx ) = linked_machine();
    $link->cut;
    $nginx->error_log->wait_for('store "s" is down');
    $nginx->get( '/?cost=7', 'X-Key' => 'k' );
    $link->drop_replies_from( $redis->digest('k') )->mend;
    eventually( sub { $redis->count( z => 'k' ) }, 9, 'the store has the backlog' );
    $link->cut->mend;
    return agrees_in_time( $redis, ['k'], $nginx );
}

sub ended_window {
    my ( $redis, $link, $nginx ) = linked_machine( http_config => zone( terms => 'window=' . scaled(6) ) );
    $link->cut;
    $nginx->get( '/?cost=70', 'X-Key' => $_ ) for qw(gone back);
    sleep_until( now() + 6 * time_scale() );
    $nginx->get( '/?cost=3', 'X-Key' => 'back' );
    $link->mend;
    wait_until( 'the backlog', sub { $redis->count( z => 'back' ) } );
    is $redis->count( z => 'back' ), 3, 'a new window gets only its own';
    is_deeply [ $redis->names_of( z => 'gone' ) ], [], 'and none is opened for the old';
    return $nginx->finish;
}

sub every_kind_of_quota {
    my %terms = (
        month    => 'window=1M algorithm=aligned time_zone=Asia/Singapore',
        sliding  => 'window=1h algorithm=sliding',
        log      => 'window=1h algorithm=log',
        distinct => 'window=1h distinct=$arg_value',
        leased   => 'window=1h lease=4',
    );
    my $zones = join '', map { "limit_traffic_count_zone k zone=$_:1m limit=99 $terms{$_} store=s;\n" } keys %terms;
    $zones .= 'limit_traffic_rules_zone zone=rules:1m file=rules.json store=s { plan $arg_plan; }';
    my $uses  = join '', map { "limit_traffic_count zone=$_;\n" } keys %terms;
    my $rule  = '"when": {"plan": "%s"}, "limits": [{"limit": 99, "window": "1h", "counter": "calls"}]';
    my $rules = join ',', map { sprintf qq({"name": "$_", $rule}), $_ } qw(free paid);
    my ( $redis, $link, $nginx ) = linked_machine(
        files       => { 'rules.json' => qq({"rules": [$rules]}) },
        http_config => zone() . $zones,
        config      => "$SITE location /all { $uses limit_traffic_rules zone=rules; empty_gif; }",
    );
    $nginx->get('/all?plan=free&value=0');
    $link->cut;
    $nginx->get( "/all?plan=$_->[0]&value=$_->[1]" ) for map { ( [ free => $_ ], [ paid => $_ ] ) } 0 .. 3;
    $link->mend;
    sleep_until( now() + 5 * time_scale() );
    is $redis->count( $_ => 'k' ), 9, $_ for qw(month sliding leased);
    is $redis->entries( log      => 'k' ), 9, 'log';
    is $redis->entries( distinct => 'k' ), 4, 'distinct';
    my $record = sub { unpack 'd<2', $redis->command( GET => @_ ) };
    is_deeply [ map { ( $record->($_) )[1] } $redis->names('*:rules') ], [9], 'two rules with one counter';
    return $nginx->finish;
}

sub overflow {
    my ( $redis, $link, $nginx ) = linked_machine( http_config => zone( size => '32k' ) );
    $link->cut;
    $nginx->error_log->wait_for('store "s" is down');
    $nginx->load( key => sub { "key$_[0]" }, requests => 1300, connections => 2 )->run;
    my $charged = costs($nginx)->lines(qr/^key\d+ 2 local/);
    my ($lost) = $nginx->get('/limits/metrics')->{body} =~ /^limit_traffic_backlog_overflows_total\{zone="z"\} (\d+)/m;
    cmp_ok $lost,            '>',  0,    'the metric counts what does not fit';
    cmp_ok $charged - $lost, '<=', 1024, 'the rest is within a place for each 32 bytes';
    my @lines = $nginx->error_log->wait_for(qr/\[error\].* backlog of zone "z" is full: store "s" will never get \d+ /);
    is scalar @lines, 1, 'one line says so';
    $link->mend;
    eventually( sub { scalar( () = $redis->names('*:z') ) - 1 }, $charged - $lost, 'all others arrive' );
    return $nginx->finish;
}

sub policies {
    my %expected = ( local => 'k 7 local', allow => 'k 0 allow', reject => 'k 0 reject' );
    my $redis    = redis();
    my $link     = slow_link( $redis, 0 );
    my %machines = map { $_ => billing_machine( $link->url, workers => 1, store => "on_error=$_" ) } keys %expected;
    $_->get( '/?cost=2', 'X-Key' => 'k' ) for values %machines;
    $link->cut;
    for my $policy ( sort keys %machines ) {
        $machines{$policy}->error_log->wait_for('store "s" is down');
        $machines{$policy}->get( '/?cost=7', 'X-Key' => 'k' );
        is_deeply [ costs( $machines{$policy} )->lines ], [ 'k 2 -', $expected{$policy} ], "the log under $policy";
    }
    $link->mend;
    return agrees_in_time( $redis, ['k'], values %machines );
}

sub healthy_store {
    my $redis = redis();
    my $nginx = billing_machine( $redis->url, workers => 1, timeout => 6 );
    my $last  = sub { $nginx->get( '/', 'X-Key' => 'last' ); scalar( () = $redis->names('*:receipt:*') ) };
    traffic( $nginx, [qw(a b c)], 1500 )->run;
    eventually( $last, 1, 'only the last call has left a receipt' );
    return agrees_in_time( $redis, [qw(a b c)], $nginx );
}

side_by_side(
    'stopped'                => \&stopped,
    'frozen'                 => \&frozen,
    'failed over'            => \&failed_over,
    'cut off after a write'  => \&cut_off,
    'a cluster node, frozen' => \&cluster_node_frozen,
);
side_by_side(
    'the reply to a commit is lost'             => \&lost_commit_reply,
    'the reply to a higher cost is lost'        => sub { lost_settlement_reply(50) },
    'the reply to a lower cost is lost'         => sub { lost_settlement_reply(1) },
    'the reply to a write-back is lost'         => \&lost_write_back_reply,
    'a worker is killed before that reply'      => sub { lost_settlement_reply( 50, 'kills' ) },
    'a worker is killed before its call is run' => \&killed_before_its_settlement_arrives,
    'a slot migrates'                           => \&slot_migrates,
    'a window ends'                             => \&ended_window,
    'every kind of quota'                       => \&every_kind_of_quota,
    'the backlog is full'                       => \&overflow,
    'each policy'                               => \&policies,
    'a healthy store'                           => \&healthy_store,
);

done_testing;

# Redis Cluster: limits in different slots, slots that move, and nodes that fail.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

my %SITE = (
    http_config => <<'END',
    access_log off;
    limit_traffic_count_zone $arg_a zone=a:1m limit=$arg_limit window=1h store=s;
    limit_traffic_count_zone $arg_b zone=b:1m limit=100 window=1h store=s;
    limit_traffic_conn_zone  $arg_c zone=c:1m store=s;
END
    config => <<'END',
    limit_traffic_log_level info;
    limit_traffic_count zone=a;
    limit_traffic_count zone=b;
    limit_traffic_conn  zone=c max=100;
    location = / { empty_gif; }
END
    log_level => 'notice',
);

sub all_or_nothing {
    my $cluster  = cluster();
    my @machines = map { machine( $cluster->url, %SITE ) } 1, 2;
    my @keys     = map { $cluster->key_on($_) } 0 .. 2;
    my $path     = "/?limit=1000000&a=$keys[0]&b=$keys[1]&c=$keys[2]";
    my @results =
      map { $_->result } map { $_->load( path => $path, requests => 2000, connections => 32 )->start } @machines;
    is total_of( 200, @results ),                 100, 'the smaller limit holds';
    is $cluster->node(1)->count( b => $keys[1] ), 100, 'on its node';
    eventually( sub { $cluster->node(0)->count( a => $keys[0] ) },   100, 'refused requests spend nothing on another' );
    eventually( sub { $cluster->node(2)->entries( c => $keys[2] ) }, 0,   'and keep no slot on the third' );
    cmp_ok $cluster->node(2)->calls('zadd'), '>', 100, 'though some were charged at first';
    return map { $_->finish } @machines;
}

sub migration {
    my $cluster = cluster();
    my $nginx   = machine( $cluster->url, %SITE );
    my $key     = $cluster->key_on(0);
    my $load =
      $nginx->load( path => "/?limit=1000000000&a=$key", requests => 1e9, connections => 8, pipeline => 2 )->start;
    my $more = sub {
        my $before = $cluster->calls('set');
        wait_until( 'more traffic', sub { $cluster->calls('set') > $before + 50 } );
    };
    $more->();
    $cluster->migrate( $key, @$_, $more ) for [ 0, 1 ], [ 1, 2 ];
    my $result = $load->stop;
    is total_of( 503, $result ),              0,                        'no request notices';
    is $cluster->node(2)->count( a => $key ), total_of( 200, $result ), 'and each is counted once, on the new node';
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'the store was never down';
    return $nginx->finish;
}

sub split_migration {
    my $cluster = cluster();
    my $nginx   = machine( $cluster->url, %SITE, workers => 1 );
    my ( $key, $other ) = map { $cluster->key_on( 0, $_ ) } qw(key other);
    my $path = "/?limit=100&a=$key&b=$key";
    my @seen = $nginx->statuses($path);
    $cluster->migrate( $key, 0, 1, sub { push @seen, $nginx->statuses( $path, "/?b=$other" ) } );
    is join( ', ', @seen ), '200, 200 200, 503 200, 200 200, 200 200',
      'on_error applies while its keys are on two nodes';
    is_deeply [ map { $cluster->count( $_ => $key ) } qw(a b) ], [ 4, 4 ], 'and charges neither';
    return $nginx->finish;
}

# A node takes a call with several records only if it has them all, and a new key has none.
sub new_key_during_migration {
    my $cluster = cluster();
    my $nginx   = machine( $cluster->url, %SITE, workers => 1 );
    my ( $one, $two, $three ) = map { $cluster->key_on( 0, $_ ) } qw(one two three);
    my @seen;
    $cluster->migrate( $one, 0, 1, sub { push @seen, $nginx->statuses("/?b=$one") } );
    is join( ' ', splice @seen ), '200 200', 'a new key passes under one limit';
    $cluster->migrate( $two, 0, 1, sub { push @seen, $nginx->statuses("/?limit=9&a=$two&b=$two") } );
    is join( ' ', splice @seen ), '503 200', 'under two, on_error applies until the slot has moved';
    $nginx->statuses("/?b=$three");
    $cluster->migrate( $three, 0, 1, sub { push @seen, $nginx->statuses("/?b=$three&c=$three") } );
    is "@seen", '503 503 200', 'as it does to a known key with a conn limit and no request running';
    is_deeply [ map { $cluster->count( b => $_ ) } $one, $two, $three ], [ 2, 1, 2 ], 'failed calls charge nothing';
    is_deeply [ $nginx->error_log->lines('store "s"') ],                 [],          'the store was never down';
    return $nginx->finish;
}

# A zone's bans are in the slot of the zone's name, and so is a key of that name.
sub api_during_migration {
    my $cluster = cluster();
    my $nginx   = machine(
        $cluster->url,
        http_config => 'limit_traffic_count_zone $arg_k zone=z:1m limit=9 window=1h ban=1h store=s;',
        config      =>
          'location = / { limit_traffic_count zone=z; empty_gif; } location /api/ { limit_traffic_api write=on; }',
    );
    $nginx->statuses('/?k=z');
    my ($from) = grep { $cluster->node($_)->count( z => 'z' ) } 0 .. 2;
    my @seen;
    my $change = sub {
        $nginx->request('PUT /api/v1/zones/z/bans?key=other&for=1h');
        my $ban = ( () = $cluster->names('*ban-details*') ) ? 'stored' : 'missing';
        push @seen, "$ban " . $nginx->request('DELETE /api/v1/zones/z/keys?key=z')->{status};
    };
    $cluster->migrate( 'z', $from, ( $from + 1 ) % 3, $change );
    is "$seen[0], $seen[-1]", 'missing 503, stored 200', 'a first ban and a reset fail until the slot has moved';
    return $nginx->finish;
}

# The release of a key's last slot removes the key from under the script.
sub slot_released_during_migration {
    my $cluster = cluster();
    my $hold    = 'location /hold { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }';
    my $nginx   = machine( $cluster->url, %SITE, config => $SITE{config} . $hold, workers => 1 );
    my ( $key, $other ) = map { $cluster->key_on( 0, $_ ) } qw(key other);
    my $request = $nginx->begin("GET /hold?c=$key");
    my @held    = $nginx->backend->take;
    my $release = sub {
        $_->release for splice @held;
        is $request->status . ' ' . $nginx->statuses( "/?b=$other", "/?c=$key" ), '200 200 200', 'requests pass';
    };
    $cluster->migrate( $key, 0, 1, $release );
    eventually( sub { $cluster->entries( c => $key ) }, 0, 'the slot is free' );
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'the store was never down';
    return $nginx->finish;
}

sub lost_node {
    my $cluster = cluster();
    my $nginx   = machine( $cluster->url, %SITE, workers => 1 );
    my @paths   = map { '/?b=' . $cluster->key_on($_) } 0 .. 2;
    my ( $lost, $kept ) = map { $cluster->key_on( $_, 'both' ) } 0, 1;
    is $nginx->statuses(@paths), '200 200 200', 'one URL leads to every node';
    $cluster->node(0)->stop;
    $nginx->error_log->wait_for( 'store "s" is down (' . $cluster->node(0)->address );
    is $nginx->statuses(@paths),                      '503 200 200', 'on_error applies to the keys of the lost one';
    is $nginx->statuses("/?limit=9&a=$lost&b=$kept"), 503,           'and to a request with keys on two';
    eventually( sub { $cluster->node(1)->count( b => $kept ) }, 0, 'which spends nothing' );
    $cluster->node(0)->start;
    $nginx->error_log->wait_for('store "s" is up again');
    is $nginx->statuses(@paths), '200 200 200',                                              'until the node is back';
    is join( ' ', map { /is (down|up)/ } $nginx->error_log->lines('store "s"') ), 'down up', 'one line for each change';
    return $nginx->finish;
}

# The other nodes declare the lost one failed after `cluster-node-timeout`.
sub node_declared_failed {
    my ( $needs_full_coverage, $statuses ) = @_;
    my $cluster = cluster( config => "cluster-require-full-coverage $needs_full_coverage\n" );
    my $nginx   = machine( $cluster->url, %SITE, workers => 1 );
    my @paths   = map { '/?b=' . $cluster->key_on($_) } 0 .. 2;
    my @others  = map { $cluster->node($_) } 1, 2;
    $cluster->node(0)->stop;
    $_->command(qw(CONFIG SET cluster-node-timeout 2000)) for @others;
    for my $node (@others) {
        wait_until( 'the verdict', sub { $node->command(qw(CLUSTER INFO)) =~ /cluster_slots_fail:[1-9]/ } );
    }
    eventually( sub { $nginx->statuses(@paths) }, $statuses, 'on_error applies where the cluster refuses' );
    return $nginx->finish;
}

# Like a proxy before several shards, it refuses keys in different slots and hides the CLUSTER command.
sub endpoint_without_slots {
    my $redis = redis(
        port   => Test::Store::Cluster::reserve_node_port(),
        config => "cluster-enabled yes\nrename-command CLUSTER HIDDEN\n"
    );
    $redis->command( qw(HIDDEN ADDSLOTS), 0 .. 16_383 );
    wait_until( 'the slots', sub { $redis->command(qw(HIDDEN INFO)) =~ /cluster_state:ok/ } );
    my $nginx = machine( $redis->url . ' cluster', %SITE );
    is $nginx->statuses( ('/?limit=2&a=one&b=two&c=three') x 3 ), '200 200 503', 'limits in three slots hold';
    eventually( sub { $redis->count( b => 'two' ) }, 2, 'and a refusal spends nothing' );
    is_deeply [ $nginx->error_log->lines('store "s"') ], [], 'the store was never down';
    $nginx->finish;

    my $apart = machine( join( ' ', $redis->url, redis()->url, 'cluster' ), %SITE );
    like join( '', $apart->error_log->wait_for('store "s" is down') ), qr/must be the store's only URL/,
      'two such servers are not taken for one store';
    return $apart->finish;
}

sub cluster_not_declared {
    my $cluster = cluster();
    my $nginx   = machine( $cluster->node(0)->url, %SITE );
    $nginx->statuses( '/?b=' . $cluster->key_on(1) );
    like join( '', $nginx->error_log->wait_for('store "s" is down') ), qr/needs "cluster"/,
      'the log says what is missing';
    return $nginx->finish;
}

side_by_side(
    'a refusal spends nothing in another slot'     => \&all_or_nothing,
    'a slot moves under load'                      => \&migration,
    'a slot moves with two limits on one key'      => \&split_migration,
    'a request ends while its conn slot is moving' => \&slot_released_during_migration,
    'a node is lost'                               => \&lost_node,
    'a node is named without "cluster"'            => \&cluster_not_declared,
);
side_by_side(
    'a slot moves while its keys are new'      => \&new_key_during_migration,
    'a slot moves under the API'               => \&api_during_migration,
    'a node fails, and all slots are required' => sub { node_declared_failed( yes => '503 503 503' ) },
    'a node fails, and they are not'           => sub { node_declared_failed( no  => '503 200 200' ) },
    'an endpoint has no CLUSTER SLOTS'         => \&endpoint_without_slots,
);
done_testing;

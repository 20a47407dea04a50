# Format v1, as docs/formats.md gives it. Machines of different releases share a store, so this must stay.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

# The first half of the SHA-256 of "alice", and of the zone name "ban".
my ( $ALICE, $BAN_ZONE ) = qw(2bd806c97f0e00af1a1fc3328fa763a9 b2a96c3d3fc2b6accdb4816e22467a74);
my %NAME = (
    rate    => "lt:v1:{$ALICE}:f539e26d5664:rate",
    conn    => "lt:v1:{$ALICE}:c842dcdb2169:conn",
    fixed   => "lt:v1:{$ALICE}:82a53a6e0c89:fixed",
    month   => "lt:v1:{$ALICE}:bbe8fc961b45:month",
    sliding => "lt:v1:{$ALICE}:fc11bed01c4e:sliding",
    log     => "lt:v1:{$ALICE}:1b0693b4d1f4:log",
    strikes => "lt:v1:{$ALICE}:8e3c451a6982:ban",
    changes => "lt:v1:{$BAN_ZONE}:ban-changes:ban",
    details => "lt:v1:{$BAN_ZONE}:ban-details:ban",
);
my ( $SECOND, $HOUR ) = ( 1e6, 3600e6 );

my %SITE = ( workers => 1, http_config => <<'END_HTTP', config => <<'END_SERVER');
    limit_traffic_req_zone   alice zone=rate:1m    rate=1r/h store=s;
    limit_traffic_conn_zone  alice zone=conn:1m    store=s;
    limit_traffic_count_zone alice zone=fixed:1m   limit=100 window=1h store=s;
    limit_traffic_count_zone alice zone=month:1m   limit=100 window=1M algorithm=aligned store=s;
    limit_traffic_count_zone alice zone=sliding:1m limit=100 window=1h algorithm=sliding store=s;
    limit_traffic_count_zone alice zone=log:1m     limit=100 window=1h algorithm=log store=s;
    limit_traffic_count_zone alice zone=ban:1m     limit=0   window=1h ban=2h ban_after=2/1h store=s;
END_HTTP
    location /all {
        limit_traffic_req   zone=rate    cost=3 burst=99 nodelay;
        limit_traffic_conn  zone=conn    max=100;
        limit_traffic_count zone=fixed   cost=3;
        limit_traffic_count zone=month   cost=3;
        limit_traffic_count zone=sliding cost=3;
        limit_traffic_count zone=log;
        limit_traffic_headers draft12;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
        location /all/gif { empty_gif; }
    }
    location /ban { limit_traffic_count zone=ban; empty_gif; }
END_SERVER

my $redis = redis();
my $nginx = machine( $redis->url, %SITE );

sub store_time { my ( $seconds, $micros ) = @{ $redis->command('TIME') }; return $seconds * $SECOND + $micros }
sub record     { my ($name) = @_; return [ unpack 'd<*', $redis->command( GET => $NAME{$name} ) ] }
sub scores     { my ($name) = @_; return @{ $redis->command( ZRANGE => $NAME{$name}, 0, -1, 'WITHSCORES' ) } }

my $began = store_time() - 1000;

sub is_ahead {
    my ( $moment, $span, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return ok $began + $span <= $moment && $moment <= store_time() + $span, $name;
}

# A key outlasts its meaning by a second.
sub expires_at {
    my ( $name, $moment ) = @_;
    my ( $before, $left, $after ) = ( store_time(), 1000 * $redis->command( PTTL => $NAME{$name} ), store_time() );
    return ok $after + $left >= $moment && $before + $left <= $moment + 2 * $SECOND, "$name: expires after that";
}

subtest 'what is written' => sub {
    my $request = $nginx->begin('GET /all');
    my $held    = $nginx->backend->take;
    my ( $slot, $lapses ) = scores('conn');
    like $slot, qr/^\d+$/, 'conn: a slot is a number';
    is_ahead( $lapses, 9 * $SECOND, 'conn: scored with when it lapses' );
    cmp_ok abs( $redis->command( PTTL => $NAME{conn} ) - 5000 ), '<=', 5000, 'conn: and expires';

    $nginx->get('/ban');
    wait_until( 'the strike', sub { $redis->command( EXISTS => $NAME{strikes} ) } );
    is_deeply [ sort grep { !/:probe$|:receipt:/ } $redis->names ],
      [ sort @NAME{qw(rate conn fixed month sliding log strikes)} ], 'the names';
    my @receipts = $redis->names('*:receipt:*');
    like "@receipts", qr/^lt:v1:\{0\}:receipt:[0-9a-f]{16}$/, 'and that of the last receipt';
    $held->release;
    $request->response;

    my ( $moment, @debt ) = @{ record('rate') };
    is_ahead( $moment, 0, 'rate: a moment' );
    is "@debt", 3 * 3600e9 . ' 0', 'rate: and the debt then, in nanoseconds';
    expires_at( rate => $moment + 3 * $HOUR );

    for my $window ( [ fixed => 3, 0 ], [ sliding => 3, $HOUR ], [ strikes => 1, 0 ] ) {
        my ( $name, $count, $overlap ) = @$window;
        my ( $end, @counts ) = @{ record($name) };
        is_ahead( $end, $HOUR, "$name: the end of the window" );
        is "@counts", "$count 0", "$name: its count, and that of the one before";
        expires_at( $name => $end + $overlap );
    }
    my ( $month_ends, @counts ) = @{ record('month') };
    is join( ' ', ( gmtime $month_ends / $SECOND )[ 0 .. 3 ], @counts ), '0 0 0 1 3 0',
      'month: ends on the first, at midnight';
    expires_at( month => $month_ends );

    my ( undef, $leaves ) = scores('log');
    is_ahead( $leaves, $HOUR, 'log: scored with when a request leaves' );
    expires_at( log => $leaves );

    $nginx->get('/ban');
    wait_until( 'the ban', sub { $redis->command( EXISTS => $NAME{details} ) } );
    my ( $digest, $changed ) = scores('changes');
    is unpack( 'H*', $digest ), $ALICE, 'ban: the digest';
    is_ahead( $changed, 0, 'ban: scored with its last change' );
    is_deeply [ map { $_ - $changed } unpack 'd<*', $redis->command( HGET => $NAME{details}, $digest ) ],
      [ 2 * $HOUR, 2 * $HOUR, 2 * $HOUR + 60 * $SECOND ],
      'ban: its end, when the key could pass, and how long it is kept';
    expires_at( $_ => $changed + 2 * $HOUR + 60 * $SECOND ) for qw(changes details);

    eventually( sub { join ' ', $redis->names('*:probe') }, 'lt:v1:{0}:probe', 'health checks have a key' );
    is_deeply [ grep { $redis->command( PTTL => $_ ) == -1 } $redis->names ], [], 'no key is without an expiry';
};

subtest 'what is read' => sub {
    $redis->command('FLUSHALL');
    my $now     = store_time();
    my %records = (
        rate    => [ $now - $HOUR,     11 * 3600e9, 0 ],
        fixed   => [ $now + $HOUR,     20,          0 ],
        month   => [ $now + $HOUR,     30,          0 ],
        sliding => [ $now + $HOUR / 2, 40,          10 ],
    );
    $redis->command( SET => $NAME{$_}, pack 'd<3', @{ $records{$_} } ) for keys %records;
    $redis->command( ZADD => $NAME{$_}, $now + $HOUR, 1, $now + $HOUR, 2, $now, 3 ) for qw(conn log);
    my %left = $nginx->get('/all/gif')->{headers}{ratelimit} =~ /"(\w+)";a=(\d+)/g;
    is_deeply \%left, { rate => 87, conn => 97, fixed => 77, month => 67, sliding => 52, log => 97 }, 'what is left';

    $redis->command( HSET => $NAME{details}, pack( 'H*', $ALICE ), pack 'd<3', map { $now + $_ * $HOUR } 5, 6, 7 );
    $redis->command( ZADD => $NAME{changes}, store_time(), pack 'H*', $ALICE );
    eventually( sub { int( ( $nginx->get('/ban')->{headers}{'retry-after'} + 60 ) / 3600 ) }, 6, 'a ban' );
};

$nginx->finish;

subtest 'what a backlog writes' => sub {
    $redis->command('FLUSHALL');
    my $alone = machine( $redis->url, %SITE, store => 'on_error=local' );
    $began = store_time() - 2000;
    $redis->stop;
    is $alone->statuses('/all/gif'), 200, 'a request passes without the store';
    $redis->start;
    my @names = sort @NAME{qw(fixed month sliding log)};
    eventually( sub { join ' ', sort grep { /$ALICE/ } $redis->names }, "@names", 'the names' );

    for my $window ( [ fixed => 0 ], [ sliding => $HOUR ], [ month => 0 ] ) {
        my ( $name, $overlap ) = @$window;
        my ( $end,  @counts )  = @{ record($name) };
        is "@counts", '3 0', "$name: its count, and that of the window before";
        if ( $name eq 'month' ) { is $end % ( 24 * $HOUR ), 0, 'month: ends at midnight' }
        else                    { is_ahead( $end, $HOUR, "$name: the end of the window" ) }
        expires_at( $name => $end + $overlap );
    }
    my ( $request, $leaves ) = scores('log');
    like $request, qr/^\d+$/, 'log: a request is a number';
    is_ahead( $leaves, $HOUR, 'log: scored with when it leaves' );
    is_deeply [ grep { $redis->command( PTTL => $_ ) == -1 } $redis->names ], [], 'no key is without an expiry';
    $alone->finish;
};

done_testing;

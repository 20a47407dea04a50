# Three machines under load share one limit, with their clocks 10 s apart.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use List::Util qw(sum0);
use Time::Piece;

my $LIMIT = 500;
my $ZONES = <<"END";
access_log off;
limit_traffic_log_level info;
limit_traffic_headers on;
limit_traffic_req_zone   \$http_x_key zone=rate:1m    rate=1r/h store=s;
limit_traffic_req_zone   \$http_x_key zone=quick:1m   rate=50r/s store=s;
limit_traffic_req_zone   \$http_x_key zone=leased_rate:1m rate=1r/h store=s lease=20;
limit_traffic_conn_zone  \$http_x_key zone=conn:1m    store=s;
limit_traffic_count_zone \$http_x_key zone=fixed:1m   limit=$LIMIT window=1h store=s;
limit_traffic_count_zone \$http_x_key zone=aligned:1m limit=$LIMIT window=1y algorithm=aligned store=s;
limit_traffic_count_zone \$http_x_key zone=sliding:1m limit=$LIMIT window=1h algorithm=sliding store=s;
limit_traffic_count_zone \$http_x_key zone=log:1m     limit=$LIMIT window=1h algorithm=log store=s;
limit_traffic_count_zone \$http_x_key zone=leased:1m  limit=$LIMIT window=1h store=s lease=20;
limit_traffic_count_zone \$http_x_key zone=minute:1m  limit=1 window=1m algorithm=aligned store=s;
END
my $LOCATIONS = join "\n",
  ( map { "location /$_ { limit_traffic_count zone=$_; empty_gif; }" } qw(fixed aligned sliding log leased minute) ),
  ( map { "location /$_ { limit_traffic_req zone=$_ burst=@{[ $LIMIT - 1 ]} nodelay; empty_gif; }" }
      qw(rate leased_rate) ),
  'location /quick { limit_traffic_req zone=quick burst=9 nodelay; empty_gif; }',
  'location /conn { limit_traffic_conn zone=conn max=7; access_log logs/conn.log;',
  'proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }';

sub machine_ahead {
    my ( $store, $seconds ) = @_;
    my %env =
      ( LD_PRELOAD => library('faketime/libfaketime.so.1'), FAKETIME => $seconds, FAKETIME_DONT_FAKE_MONOTONIC => 1 );
    my $nginx =
      machine( $store->url, http_config => $ZONES, config => $LOCATIONS, env => \%env, log_level => 'notice' );
    my ( $before, $date, $after ) = ( time, $nginx->get('/')->{headers}{date}, time );
    my $moment = Time::Piece->strptime( $date, '%a, %d %b %Y %T GMT' )->epoch - $seconds;
    ok $before - 1 <= $moment && $moment <= $after + 1, "a machine's clock is off by $seconds s";
    return $nginx;
}

# Returns how many requests of each of two keys all machines have admitted.
sub admitted_under_load {
    my ( $path, @machines ) = @_;
    my %load =
      ( path => $path, requests => 4 * $LIMIT, connections => 16, pipeline => 4, key => sub { 'key' . $_[0] % 2 } );
    my @results = map { $_->result } map { $_->load(%load)->start } @machines;
    is total_of( 200, @results ) + total_of( 503, @results ), 12 * $LIMIT, "$path: all are answered";
    return map {
        my $key = $_;
        sum0 map { $_->{by_key}{$key}{200} // 0 } @results
    } qw(key0 key1);
}

sub shares_limits {
    my ($store) = @_;
    my @machines = map { machine_ahead( $store, $_ ) } qw(-10 +0 +10);

    is_deeply [ admitted_under_load( "/$_", @machines ) ], [ $LIMIT, $LIMIT ], "$_: exactly the limit"
      for qw(rate fixed aligned sliding log);

    my $began = now();
    for my $admitted ( admitted_under_load( '/quick', @machines ) ) {
        cmp_ok $admitted, '<=', 10 + 50 * ( now() - $began ), 'a skewed clock refills no bucket';
    }
    for my $path (qw(/leased /leased_rate)) {
        for my $admitted ( admitted_under_load( $path, @machines ) ) {
            cmp_ok $admitted, '<=', $LIMIT,          "$path: never more than the limit";
            cmp_ok $admitted, '>=', $LIMIT - 3 * 20, "$path: and early by one lease a machine at most";
        }
    }

    for my $number ( 0 .. 2 ) {
        my ( $before, $headers ) = ( time, $machines[$number]->get( '/minute', 'X-Key' => $number )->{headers} );
        my ( $after,  $reset )   = ( time, $headers->{'x-ratelimit-reset'} );
        ok scalar( grep { ( $_ + $reset + 1 ) % 60 <= 2 } $before .. $after ), "a minute ends by the store's clock";
    }

    my @requests = map {
        my $nginx = $_;
        map { $nginx->begin( 'GET /conn', headers => [ 'X-Key' => 'k' ] ) } 1 .. 5
    } @machines;
    wait_until(
        'the refusals',
        sub {
            sum0( map { scalar $_->log_file('conn.log')->lines } @machines ) >= 8;
        }
    );
    my ( @held, %statuses );
    my $take = sub {
        push @held, map { $_->take } grep { $_->has_request } map { $_->backend } @machines;
    };
    wait_until( 'the admitted requests', sub { $take->() >= 7 } );
    $_->release for @held;
    $statuses{ $_->status }++ for @requests;
    is_deeply \%statuses, { 200 => 7, 503 => 8 }, 'conn: exactly the limit';

    is_deeply [ $_->error_log->lines('store "s"') ], [], 'the store never failed' for @machines;
    $_->finish for @machines;
    return;
}

side_by_side( 'one server' => sub { shares_limits( redis() ) }, 'a cluster' => sub { shares_limits( cluster() ) } );
done_testing;

package Test::Store::Outage;

# What must hold through any outage, for each `on_error`, under traffic.

use strict;
use warnings;

use Exporter 'import';
use Test::More;

use Test::Store;
use Test::Traffic::Server;
use Test::Traffic::Util qw(wait_until);

our @EXPORT = qw(survives);

my @POLICIES = qw(local allow reject);

# One store, zone and location for each policy, all on the same server.
sub _start {
    my (%outage) = @_;
    my ( $http, $config ) = ( 'keepalive_requests 100000000; access_log off; limit_traffic_log_level info;', '' );
    $http .= 'add_header X-Fallback $limit_traffic_fallback;';
    for my $policy (@POLICIES) {
        $http .=
          "limit_traffic_store $policy $outage{url} timeout=@{[ scaled($outage{timeout} // 6) ]} on_error=$policy;\n";
        $http   .= "limit_traffic_count_zone \$http_x_key zone=$policy:1m limit=\$arg_limit window=1h store=$policy;\n";
        $config .= "location /$policy { limit_traffic_count zone=$policy; empty_gif; }\n";
    }
    return Test::Traffic::Server->new(
        http_config => $http,
        config      => $config,
        log_level   => 'notice',
        %{ $outage{nginx} // {} }
    )->start;
}

# Each worker has connections of its own.
sub _wait_for_all_workers {
    my ( $nginx, $store ) = @_;
    for my $policy (@POLICIES) {
        my $is_counted = sub {
            my $key = 'ready' . rand;
            $nginx->load( path => "/$policy?limit=99", key => $key, requests => 24, connections => 24, pipeline => 1 )
              ->run;
            return 24 == ( eval { $store->count( $policy => $key ) } // 0 );
        };
        wait_until( "every worker to use the store $policy", $is_counted );
    }
    return;
}

sub _responses {
    my ( $nginx, $policy, $count ) = @_;
    return map { $nginx->get( "/$policy?limit=5", 'X-Key' => 'k' ) } 1 .. $count;
}

sub _statuses {
    my (@responses) = @_;
    return join ' ', map { $_->{status} } @responses;
}

# `break` and `mend` are code, and `reason` is in the log line. With `forgets` the store comes back empty.
sub survives {
    my (%outage) = @_;
    my $store    = $outage{store};
    my $nginx    = _start( url => $store->url, %outage );
    my @workers  = sort $nginx->workers;
    _wait_for_all_workers( $nginx, $store );
    is _statuses( _responses( $nginx, $_, 2 ) ), '200 200', "$_: two of five are used" for @POLICIES;

    my %traffic = ( path => '/local?limit=1000000000', requests => 1e9, connections => 6, pipeline => 1 );
    my $traffic = $nginx->load(%traffic)->start;
    wait_until( 'the traffic', sub { $store->count( local => 'key' ) > 50 } );
    $outage{break}->();
    $nginx->error_log->wait_for(qr/store "$_" is down \(.*$outage{reason}.*\), so on_error=$_ applies/) for @POLICIES;
    my %during = map { $_ => [ _responses( $nginx, $_, 5 ) ] } @POLICIES;
    is _statuses( @{ $during{local} } ), '200 200 200 503 503', 'local goes on from the last state';
    is _statuses( @{ $during{allow} } ), '200 200 200 200 200', 'allow admits all';
    is _statuses( @{ $during{reject} } ), '503 503 503 503 503', 'reject refuses all';

    $outage{mend}->();
    _wait_for_all_workers( $nginx, $store );
    is_deeply [ keys %{ $traffic->stop->{total} } ], [200], 'the traffic saw no error';
    for my $policy (@POLICIES) {

        # A worker whose breaker is not yet open takes `allow` for `local`.
        my $used = grep { ( $_->{headers}{'x-fallback'} // '' ) eq 'local' } @{ $during{$policy} };
        $used += 2 if !$outage{forgets};
        eventually( sub { $store->count( $policy => 'k' ) }, $used, "$policy: the store gets what was charged" );
        is $nginx->admitted( "/$policy?limit=5", 'X-Key' => 'k' ), 5 - $used, "$policy: and admits the rest";
        my @lines = map { /\[(\w+)\].* is (down|up again)/ } $nginx->error_log->lines("store \"$policy\"");
        is "@lines", 'error down warn up again', "$policy: one line for each change";
    }
    is_deeply [ sort $nginx->workers ], \@workers, 'the workers are the same';
    $nginx->finish;
    return $nginx;
}

1;

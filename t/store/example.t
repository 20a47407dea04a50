# nginx-conf/cluster.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

my $redis   = redis();
my %replace = ( 'redis://127.0.0.1:6379' => $redis->url, 'timeout=50ms' => 'timeout=' . scaled(6) );
my @machines =
  map { nginx( conf_file => "$FindBin::Bin/../../nginx-conf/cluster.conf", replace => \%replace )->start } 1, 2;
my @sites = map { $_->client( port => $_->port(18080) ) } @machines;

sub call { my ( $number, $key ) = @_; return $sites[ $number % 2 ]->get( '/', 'X-Api-Key' => $key ) }

is_deeply [ map { call( $_, 'a' )->{headers}{'x-ratelimit-remaining'} } 1 .. 100 ], [ reverse 0 .. 99 ],
  'two machines count down one quota';
is join( ' ', map { call( $_, 'a' )->{status} } 1, 2 ), '429 429', 'and both refuse';
is call( 1, 'b' )->{status},                            200,       'but not another caller';
eventually( sub { $redis->count( daily => 'site' ) }, 101, "the site's leases come down to what was admitted" );

call( $_, 'a' ) for 3 .. 20;
eventually( sub { call( $_, 'a' )->{headers}{'retry-after'} > 3600 }, 1, 'twenty refusals ban the caller' ) for 1, 2;

$redis->stop;
is call( 1, 'b' )->{headers}{'x-ratelimit-remaining'}, 98, 'without the store a machine counts on alone';

$_->finish for @machines;
done_testing;

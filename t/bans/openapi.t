# docs/openapi.json describes the replies about networks and growing bans.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::OpenApi;
use Test::Traffic;

my $openapi = strict_openapi();
my $nginx   = site(
    http_config => 'limit_traffic_req_zone $remote_addr zone=z:1m rate=1r/s ban=1m,1h;',
    config      => 'location /read-only/ { limit_traffic_api; }',
);

for my $case (
    [ 'PUT bans?key=192.0.2.0/24&for=1h', '' ],
    [ 'GET bans',                         '' ],
    [ 'GET keys?key=192.0.2.1',           'banned_network earned_bans' ],
    [ 'DELETE bans?key=192.0.2.1',        'banned_network earned_bans' ],
    [ 'DELETE bans?key=192.0.2.0/24',     '' ],
    [ 'GET keys?key=192.0.2.1',           'earned_bans' ],
    )
{
    my ($call,   $fields) = @$case;
    my ($method, $route)  = $call =~ /^(\w+) (\w+)/;
    my $reply  = api($nginx, $call =~ s{ }{ z/}r);
    my $body   = sub { { exists => 1, content_type => 'application/json', value => $reply } };
    my @faults = $openapi->validate_response([ lc $method, "/v1/zones/{zone}/$route", 200 ], { body => $body });
    is join(' ', @faults, grep { exists $reply->{$_} } qw(banned_network earned_bans)), $fields, $call;
}
is join(' ', map { $nginx->get("/$_/v1/zones")->{body} =~ /"write":(\w+)/ } qw(limits read-only)), 'true false', 'write is that of the location';

$nginx->finish;
done_testing;

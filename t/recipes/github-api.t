# nginx-conf/github-api.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $nginx = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/github-api.conf")->start;
my $api   = $nginx->client(port => $nginx->port(18080));

sub answer {
    my (@token) = @_;
    my $response = $api->get('/user', map { (Authorization => "Bearer $_") } @token);
    return join ' ', $response->{status}, @{ $response->{headers} }{qw(x-ratelimit-limit x-ratelimit-remaining)};
}

is $api->get('/user', Authorization => 'Bearer wrong')->{status}, 401, 'a bad token is turned away';

is_deeply [ map { answer() } 1 .. 61 ], [ (map { "200 60 $_" } reverse 0 .. 59), '429 60 0' ],
    'an anonymous caller gets 60';
my $headers = $api->get('/user', 'X-Token-Id' => 1)->{headers};
like $headers->{'retry-after'}, qr/^(?:3600|35\d\d)$/, 'and cannot name a token itself';
cmp_ok abs($headers->{'x-ratelimit-reset'} - time - 3600), '<', 100, 'the reset is Unix time';

is_deeply [ map { answer($_) } qw(one one two) ], [ map { "200 5000 $_" } 4999, 4998, 4999 ],
    'each token from that address gets 5000 of its own';

$nginx->reload(replace => { 'rate=100r/s' => 'rate=1r/h' });
my %statuses;
$statuses{ $api->get('/user', Authorization => 'Bearer wrong')->{status} }++ for 1 .. 205;
is_deeply \%statuses, { 401 => 201, 429 => 4 }, 'a flood of bad tokens stops before authentication';

$nginx->finish;
done_testing;

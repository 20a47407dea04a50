# nginx-conf/llm-gateway.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

# Long windows, so that neither turns during the test.
my %WINDOWS = ('window=1m' => 'window=1M', 'window=1d' => 'window=1y');

my $nginx   = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/llm-gateway.conf")->start;
my $gateway = $nginx->client(port => $nginx->port(18080));

sub call {
    my ($key, $query) = @_;
    return $gateway->get("/v1/chat?$query", Authorization => "Bearer $key");
}

# The status, and the tokens left in the minute and the day once this call's are reserved.
sub answer {
    my (@call) = @_;
    my $response = call(@call);
    return join ' ', $response->{status}, $response->{headers}{ratelimit} =~ /;a=(\d+)/g;
}

is call('key-0', '')->{status}, 401, 'an unknown key is turned away';
is call('key-1', 'tokens=0')->{headers}{'ratelimit-policy'}, '"minute";q=10000;w=60, "day";q=50000;w=86400', 'free';
is call('key-2', 'tokens=0')->{headers}{'ratelimit-policy'}, '"minute";q=200000;w=60, "day";q=5000000;w=86400', 'pro';

$nginx->reload(replace => \%WINDOWS);
is answer('key-1', 'tokens=500'),  '200 6000 46000', '4000 are reserved';
is answer('key-1', 'crash=1'),     '502 5500 45500', 'and settled at what the call used';
is answer('key-1', 'tokens='),     '200 5500 45500', 'a call that the model never answered is free';
is answer('key-1', 'tokens=4500'), '200 1500 41500', 'one with no count keeps its reservation';
is answer('key-1', 'tokens=1'),    '429 1000 41000', 'a call is refused when its reservation does not fit';
ok call('key-1', '')->{headers}{'retry-after'}, 'with a time to retry';
is answer('key-2', 'tokens=1'), '200 196000 4996000', 'the pro account goes on';

$nginx->reload(replace => { %WINDOWS, '~^free: 10000' => '~^free: 900000' });
is answer('key-1', 'tokens=60000'), '200 887000 37000', 'a call may use more than the day has left';
is answer('key-1', 'tokens=1'),     '429 831000 0',     'and then the day refuses';

$nginx->finish;
done_testing;

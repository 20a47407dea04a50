# nginx-conf/minimum-gap.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $nginx = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/minimum-gap.conf")->start;
my $site  = $nginx->client(port => $nginx->port(18080));

sub after_the_gap {
    my $last = now();
    wait_until('the gap', sub { now() > $last + 0.1 });
    return $site->get('/');
}

is after_the_gap()->{status}, 200, 'a client that keeps the gap passes' for 1 .. 3;

my $refusal = wait_until('a refusal', sub { my $response = $site->get('/'); $response->{status} != 200 && $response });
is "$refusal->{status} $refusal->{headers}{'retry-after'}", '429 1', 'one that comes too soon is refused';
is after_the_gap()->{status}, 200, 'and is not banned for it';

my $began  = now();
my $totals = $nginx->load(port => $nginx->port(18080), requests => 500, connections => 8)->run->{total};
cmp_ok $totals->{200} // 0, '<=', 1 + (now() - $began) / 0.1, 'a flood gets one request a gap at most';
like after_the_gap()->{headers}{'retry-after'}, qr/^(?:600|5\d\d)$/, 'and a ban';
is scalar $nginx->error_log->lines('banning key for 600s by zone "gap"'), 1, 'which is logged once';

$nginx->finish;
done_testing;

# nginx-conf/login.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $nginx = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/login.conf")->start;
my $site  = $nginx->client(port => $nginx->port(18080));

sub begin_attempt { my ($password) = @_; return $site->begin('POST /login', headers => [ 'X-Password' => $password ]) }
sub attempts      { my (@passwords) = @_; return join ' ', map { begin_attempt($_)->status } @passwords }
sub retry_after   { return begin_attempt('right')->response->{headers}{'retry-after'} }

is attempts(('right') x 7), '200 200 200 200 200 200 200', 'successes are free';
is attempts(qw(wrong wrong right wrong wrong right wrong)), '401 401 200 401 401 200 401', 'and clear no failure';
like retry_after(), qr/^(?:900|8\d\d)$/, 'after five failures even the right password waits for the window';

attempts(('wrong') x 8);
is scalar $nginx->error_log->lines('banning key'), 0, 'nine refusals start no ban';
like retry_after(), qr/^(?:3600|35\d\d)$/, 'the tenth does';
is $site->statuses('/login'), 200, 'the form stays open';

$nginx->stop->start;
my %statuses;
$statuses{ $_->status }++ for map { begin_attempt('wrong') } 1 .. 30;
is_deeply \%statuses, { 401 => 5, 429 => 25 }, 'simultaneous guesses get no more than five';

$nginx->finish;
done_testing;

# A zone that stays full warns again after a minute, and not before.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use Time::HiRes qw(sleep);

my $nginx = nginx(workers => 4, log_level => 'notice', http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_req_zone $http_x_key zone=z:32k rate=1r/h on_full=allow;
HTTP
    limit_traffic_req zone=z;
    keepalive_requests 1000000;
SERVER

my $began = now();
$nginx->load(requests => 4000, key => sub { shift })->run;
my ($keys, @warnings) = 0;
while (@warnings < 2 && now() < $began + 90) {
    $nginx->get('/', 'X-Key' => 'late' . $keys++);
    @warnings = $nginx->error_log->lines('zone "z" is full');

    # Nothing marks the passing of the minute but the warning itself.
    sleep 0.1;
}
is scalar @warnings, 2, 'a second warning';
cmp_ok now() - $began, '>=', 60, 'a minute after the first';
$nginx->finish;

done_testing;

# nginx-conf/combined.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Log;

my $nginx = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/combined.conf")->start;
my $site  = $nginx->client(port => $nginx->port(18080));
is $site->get('/', Host => 'shop.example')->{body}, "Done\n", 'the file runs as it is';

# Rates that do not refill during the test, a trial within its reach, and clients that it can name.
my %CHANGES = (
    'r/s'         => 'r/d',
    'limit=1000'  => 'limit=30',
    'log_format ' => 'set_real_ip_from 127.0.0.1; log_format ',
);
$nginx->reload(replace => \%CHANGES);

sub begin_visit {
    my ($client, $host) = @_;
    return $site->begin('GET /', headers => [ Host => "$host.example", 'X-Real-IP' => "192.0.2.$client" ]);
}

# Counts the status, $limit_traffic_status and $limit_traffic_zone of that many visits.
sub visits {
    my ($count, @visit) = @_;
    my $log = Test::Traffic::Log->new($nginx->path('limits.log'))->from_now;
    begin_visit(@visit)->response for 1 .. $count;
    my %counts;
    $counts{ s/^\S+ \S+ //r }++ for $log->lines;
    return \%counts;
}

is_deeply visits(70, 1, 'shop'), { '200 PASSED -' => 30, '200 REJECTED_DRY_RUN trial' => 10, '429 REJECTED client' => 30 },
    'a client gets its burst, and the trial only reports';
is_deeply visits(30, $_, 'shop'), { '200 PASSED -' => 30 }, 'its refusals took nothing from the host' for 2, 3;
is_deeply visits(50, 4, 'shop'), { '503 REJECTED host' => 50 }, 'the host is now full';
is_deeply visits(30, 4, 'blog'), { '200 PASSED -' => 30 }, 'which took nothing from that client, its trial or another host';

$nginx->reload(replace => { %CHANGES, 'server 127.0.0.1:18081' => 'server 127.0.0.1:$TEST_NGINX_BACKEND_PORT' });
my @visits = map { begin_visit(5, 'blog') } 1 .. 10;
my @held   = map { $nginx->backend->take } @visits;
is_deeply visits(40, 5, 'blog'), { '429 REJECTED busy' => 40 }, 'ten in progress are the most';
$_->release  for @held;
$_->response for @visits;

$nginx->reload(replace => \%CHANGES);
is_deeply visits(20, 5, 'blog'), { '200 PASSED -' => 20 }, 'and those refusals spent no rate';

$nginx->finish;
done_testing;

# nginx-conf/fair-queue.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $FILE  = "$FindBin::Bin/../../nginx-conf/fair-queue.conf";
my $nginx = nginx(conf_file => $FILE)->start;
my $api   = $nginx->client(port => $nginx->port(18080));

my $began = now();
my @calls = map { $api->begin("GET $_") } '/report', ('/lookup') x 50;
is_deeply [ map { $_->status } @calls ], [ (200) x 51 ], 'a crowd is served whole';
cmp_ok now() - $began, '>', 0.29, 'no faster than the rate';

# One worker, since on a busy machine the kernel may run two in either order.
$nginx->stop->configure(
    replace => {
        'worker_processes 2'     => 'worker_processes 1',
        'server 127.0.0.1:18081' => 'server 127.0.0.1:$TEST_NGINX_BACKEND_PORT',
    }
)->start;

my @paths = qw(/export /report /lookup?1 /export?2 /lookup?2);
my (@arrived, @times);
my $take = sub {
    my $held = $nginx->backend->take;
    push @arrived, $held->{path};
    push @times,   now() - $began;
    $held->release;
};

($began, @calls) = (now());
for my $path (@paths) {
    push @calls, $api->begin("GET $path");
    wait_until(
        "$path to be queued or served",
        sub {
            $take->() while $nginx->backend->has_request;
            return $nginx->error_log->lines(qr/delaying .*"GET \Q$path\E /) || @arrived == @calls;
        }
    );
}
$take->() while @arrived < @paths;

is_deeply [ map { $_->status } @calls ], [ (200) x 5 ], 'none is refused, even at five times the bucket';
is_deeply \@arrived, \@paths, 'cheap calls do not overtake dear ones';
cmp_ok $times[-1], '>', 2.1, 'the last waits for the 231 units ahead of it, less the 20 that need not';

$nginx->finish;
done_testing;

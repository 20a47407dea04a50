# nginx-conf/fair-queue.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue;

my $FILE  = "$FindBin::Bin/../../nginx-conf/fair-queue.conf";
my $nginx = nginx(conf_file => $FILE)->start;
my $site  = $nginx->client(port => $nginx->port(18080));
is statuses_of(map { $site->begin("GET $_") } '/export', ('/') x 7), join(' ', (200) x 8), 'a crowd is served whole';

# Each request names its client's address, and the API shows the queue.
$nginx->stop->configure(
    replace => {
        'zone=app'                => 'zone=gpu',
        'server 127.0.0.1:18081'  => 'server 127.0.0.1:$TEST_NGINX_BACKEND_PORT',
        'listen 127.0.0.1:18080;' => <<'END',
        listen 127.0.0.1:$TEST_NGINX_SERVER_PORT;
        set_real_ip_from 127.0.0.1;
        real_ip_header   X-Real-IP;
        location /limits/ { limit_traffic_api; }
END
    }
)->start;

sub from { my ($host, $path) = @_; return $nginx->begin("GET $path", headers => [ 'X-Real-IP' => "192.0.2.$host" ]) }

my @flood = map { from(1, '/flood') } 1 .. 103;
my @held  = map { $nginx->backend->take } 1 .. 4;
queue_is $nginx, { in_progress => 4, waiting => 99 }, 'one client may have all four slots';
my $export = from(2, '/export');
queue_is $nginx, { waiting => 100 }, 'an export takes the last place';
my $newest = from(1, '/flood');
is $export->status,             503, 'and is the first to lose it';
is from(1, '/flood')->status, 503, 'the flooder has filled the queue';

my $other = from(3, '/other');
is $newest->status, 503, 'its newest request makes room for another client';
ok !$nginx->backend->has_request, 'the back end has no more than four';
$held[0]->release;
is serve($nginx, 1), 'other', 'the other client gets the next slot';
is $other->status,   200,     'and its answer';

$nginx->backend->take->release;
queue_is $nginx, { in_progress => 4, waiting => 97 }, 'the flood goes on';
$export = from(2, '/export');
queue_is $nginx, { waiting => 98 }, 'another export waits';
like serve($nginx, 99), qr/^(?:flood ){98}export$/, 'until nothing else does';
$_->release for @held[ 1 .. 3 ];
is statuses_of($export, @flood), join(' ', (200) x 104), 'all the rest are served';

$nginx->finish;
done_testing;

# A subrequest that waits for the store does not keep its request from settling.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

my $redis = redis();
my $nginx = machine($redis->url, workers => 1, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone all zone=local:1m limit=100 window=1h;
    limit_traffic_req_zone   all zone=stored:1m rate=1000r/s store=s;
HTTP
    location /stored { limit_traffic_req zone=stored burst=9 nodelay; empty_gif; }
    location /left   { limit_traffic_count zone=local cost=0; limit_traffic_headers on; empty_gif; }
    location /mirrored {
        limit_traffic_count zone=local cost=10 settle=30;
        mirror /stored;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
    }
SERVER

is $nginx->statuses('/stored'), 200, 'the store is connected';
$redis->stall;
my $backend = $nginx->backend;
my $request = $nginx->begin('GET /mirrored');
my $held    = $backend->take;
$request->abort;
is $nginx->get('/left')->{headers}{'x-ratelimit-remaining'}, 70, 'the true cost is charged';
$redis->resume;

$nginx->finish;
done_testing;

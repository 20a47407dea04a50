# max=auto in nginx: what feeds the estimate, and what keeps it. The controller is simulated in the core's tests.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue;

use Test::Traffic::Gauge;

my $gauge = Test::Traffic::Gauge->new(hold => 0.05)->start;

sub zone { my ($size) = @_; return (http_config => <<"END") }
    limit_traffic_conn_zone \$http_x_key zone=gpu:$size;
    keepalive_requests 100000000;
    limit_traffic_log_level info;
    access_log off;
    proxy_cache_path cache keys_zone=cache:1m;
    upstream app { server 127.0.0.1:\$TEST_NGINX_PORT_app max_fails=0; }
    server {
        listen 127.0.0.1:\$TEST_NGINX_PORT_app;
        @{[ map { "location /$_ { return $_; }" } 200, 429, 500, 502, 503, 504 ]}
    }
END

my $nginx = nginx(workers => 4, log_level => 'notice', zone('1m'), config => <<"END")->start;
    limit_traffic_conn zone=gpu max=auto floor=2 ceiling=12 queue=100;
    add_header X-Max \$limit_traffic_max always;
    location /limits/ { limit_traffic_api; }
    location /        { proxy_pass http://app; }
    location /down    { proxy_pass http://127.0.0.1:\$TEST_NGINX_PORT_closed; }
    location /late    { proxy_read_timeout 5ms; proxy_pass http://127.0.0.1:@{[ $gauge->port ]}; }
    location /steady  { proxy_pass http://127.0.0.1:@{[ $gauge->port ]}; }
    location /cached  { proxy_cache cache; proxy_cache_valid any 1h; proxy_pass http://app/503; }
    location /local   { try_files /absent =503; }
    location /max     { empty_gif; }
    location /unqueued {
        limit_traffic_conn zone=gpu max=auto floor=2 ceiling=12;
        limit_traffic_log_level error;
        proxy_pass http://127.0.0.1:\$TEST_NGINX_BACKEND_PORT;
    }
    location /dry { limit_traffic_conn zone=gpu max=auto floor=2 ceiling=12 dry_run; proxy_pass http://app/503; }
END

sub max_of { my ($key) = @_; return $nginx->get('/max', 'X-Key' => $key)->{headers}{'x-max'} }

sub load {
    my ($path, $key, $connections) = @_;
    my %bounds = (requests => 1_000_000, pipeline => 1);
    return $nginx->load(%bounds, path => $path, key => $key, connections => $connections)->start;
}

# Each key is the path that it asks for. One request to each in turn keeps the load light.
my @OVERLOADED = qw(/429 /502 /503 /504 /down /late /dry);
my @NEUTRAL    = qw(/cached /local /500);
my %start      = map { $_ => max_of($_) } @NEUTRAL;
my @falling    = @OVERLOADED;
wait_until(
    'overloaded keys to reach the floor',
    sub {
        my @paths = (@falling, @NEUTRAL);
        my $path  = sub { $paths[ shift() % @paths ] };
        $nginx->load(requests => 30 * @paths, connections => 4, pipeline => 1, path => $path, key => $path)->run;
        return !(@falling = grep { max_of($_) > 2 } @falling);
    }
);
is max_of($_), 2, "$_ drives max down to the floor, and no further" for @OVERLOADED;
cmp_ok $start{$_}, '>', 2, "$_ began above the floor" for @NEUTRAL;
cmp_ok max_of($_), '>=', $start{$_}, "and is no sign of overload" for @NEUTRAL;

my @workers = map { max_of('/503') } 1 .. 20;
is "@workers", join(' ', (2) x 20), 'every worker has the same estimate';
for my $size (qw(1m 2m)) {
    ok $nginx->reload(zone($size)), "a reload with a zone of $size";
    is max_of('/503'), 2, 'keeps it';
}
$nginx->kill_workers;
is max_of('/503'), 2, 'so does the death of all workers';

my @clients = map { $nginx->begin('GET /unqueued', headers => [ 'X-Key' => '/503' ]) } 1, 2;
my @held    = map { $nginx->backend->take } @clients;
is $nginx->get('/unqueued', 'X-Key' => '/503')->{status}, 503, 'without a queue, a request beyond it is refused';
is scalar $nginx->error_log->lines('limiting connections by zone "gpu"'), 1, 'as by any conn limit';
$_->release for @held;

my $load = load('/steady', '/503', 30);
ok wait_until('max to rise', sub { figures($nginx)->{max} == 12 }), 'a back end that keeps its pace raises max';
is join(' ', keys %{ $load->stop->{total} }), 200, 'with every request served';
cmp_ok $gauge->stop->{'/503'}, '<=', 12, 'and no more than the ceiling at once';
queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';

$nginx->finish;
done_testing;

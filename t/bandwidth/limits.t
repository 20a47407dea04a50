# The parameters of a bandwidth limit, its company with other limits, and what the API shows of it.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use Test::Api;
use Test::Traffic;
use Test::Traffic::Downloads qw(are_paced are_whole noise took_at_least);

my $FILE = noise(100_000);
my $TEXT = 'x' x 300;
my $MB   = 2**20;

my $nginx = nginx(
    workers     => 4,
    files       => { 'html/file' => $FILE, 'html/text' => $TEXT },
    http_config => <<'HTTP', config => <<"SERVER")->start;
    limit_traffic_bandwidth_zone $http_x_key zone=slow:1m    rate=1k;
    limit_traffic_bandwidth_zone $http_x_key zone=medium:1m  rate=2m;
    limit_traffic_bandwidth_zone $http_x_key zone=fast:1m    rate=100g;
    limit_traffic_bandwidth_zone $http_x_key zone=plan:1m    rate=$arg_rate;
    limit_traffic_bandwidth_zone $http_x_key zone=told:1m    rate=$upstream_http_x_rate;
    limit_traffic_bandwidth_zone $http_x_key zone=trial:1m   rate=1k;
    limit_traffic_bandwidth_zone $http_x_key zone=watched:1m rate=2m top=10;
    upstream origin { server 127.0.0.1:$TEST_NGINX_PORT_origin; }
    server { listen 127.0.0.1:$TEST_NGINX_PORT_origin; add_header X-Rate 2m; }
HTTP
    limit_traffic_bandwidth zone=slow;
    location /slow/     { alias html/; }
    location /sendfile/ { alias html/; sendfile on; }
    location /off/      { alias html/; limit_traffic_bandwidth off; }
    location /two/      { alias html/; limit_traffic_bandwidth zone=medium; limit_traffic_bandwidth zone=fast; }
    location /owt/      { alias html/; limit_traffic_bandwidth zone=fast; limit_traffic_bandwidth zone=medium; }
    location /stock/    { alias html/; limit_traffic_bandwidth zone=medium; limit_rate 80k; }
    location /burst/    { alias html/; limit_traffic_bandwidth zone=slow burst=200k; }
    location /plan/     { alias html/; limit_traffic_bandwidth zone=plan burst=\$arg_burst; }
    location /trial/    { alias html/; limit_traffic_bandwidth zone=trial dry_run; }
    location /watched/  { alias html/; limit_traffic_bandwidth zone=watched; }
    location /told/     { proxy_pass http://origin/; limit_traffic_bandwidth zone=told; }
    location /return    { return 200 $TEXT; }
    location /to_off    { error_page 404 = /off/file; return 404; }
    location /limits/   { limit_traffic_api write=on; }
SERVER

sub paced {
    my ($name, $path, %options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return are_paced($nginx, $name, path => $path, body => $FILE, rate => 2 * $MB, %options);
}

# At 1k a second the file would take 98 s, which is beyond the harness's patience.
sub is_not_paced {
    my ($name, $path, $key) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $log      = $nginx->access_log->from_now;
    my $download = $nginx->begin("GET $path", headers => [ 'X-Key' => $key // $name ]);
    $log->wait_for("GET $path ");
    return are_whole([ $download->response ], $FILE, $name);
}

paced('the stricter limit first', '/two/file');
paced('the stricter limit last',  '/owt/file');
paced('a variable rate',          '/plan/file?rate=2m');
paced("the upstream's rate",      '/told/file');

# Stock `limit_rate` lets a second's worth go at once.
my $began = now();
are_whole([ $nginx->get('/stock/file', 'X-Key' => 'stock') ], $FILE, 'a stricter limit_rate');
took_at_least($began, (100_000 - 81_920) / 81_920, 'a stricter limit_rate');

my %slowly = (body => $TEXT, rate => 1024, count => 1);
paced('return',                      '/return',              %slowly);
paced('sendfile at the lowest rate', '/sendfile/text',       %slowly);
paced('a bad rate',                  '/plan/text?rate=fast', %slowly);
is scalar $nginx->error_log->lines('invalid rate "fast" from "$arg_rate" for zone "plan"'), 1, 'the bad rate is logged';

is_not_paced('off',                             '/off/file');
is_not_paced('a rate of off',                   '/plan/file?rate=off');
is_not_paced('an empty key',                    '/slow/file', '');
is_not_paced('a dry run',                       '/trial/file');
is_not_paced('a redirect to a free location',   '/to_off');
is_not_paced("download $_ within a burst",      '/burst/file', 'burst') for 1, 2;
is_not_paced('a download in a variable burst',  '/plan/file?rate=1k&burst=100k');

$began = now();
are_whole([ $nginx->get('/plan/file?rate=200k&burst=50k', 'X-Key' => 'beyond') ], $FILE, 'beyond a burst');
took_at_least($began, (100_000 - 51_200) / 204_800, 'beyond a burst');

subtest 'the API' => sub {
    paced('heavy', '/watched/file');
    $nginx->get('/watched/text', 'X-Key' => 'light');

    # Bytes are counted with the responses' headers.
    my $metrics = metrics($nginx);
    my $bytes   = $metrics->{'bytes_total{zone="watched"}'};
    ok $bytes > 300_300 && $bytes < 302_000, "the metric has the bytes: $bytes";
    is api($nginx, 'GET watched')->{bytes}, $bytes, 'and so has the zone';
    cmp_ok $metrics->{'bytes_total{zone="trial"}'}, '>=', 100_000, 'a dry run counts them too';
    is $metrics->{'requests_total{zone="trial",result="delayed"}'}, 0, 'and delays nothing';
    is $metrics->{'requests_total{zone="watched",result="delayed"}'} + $metrics->{'requests_total{zone="watched",result="passed"}'},
        4, 'each response is counted once';

    my @top = @{ api($nginx, 'GET watched/top')->{top} };
    is join(' ', map { "$_->{key}=$_->{requests}" } @top), 'heavy=3 light=1', 'the heaviest keys';
    is $top[0]{cost} + $top[1]{cost},                      $bytes,            'cost their bytes';

    my $limit = api($nginx, 'GET slow/keys?key=burst')->{limits}[0];
    is "$limit->{kind} $limit->{limit}", 'bandwidth 1024', "a key's limit";
    cmp_ok $limit->{used}, '>', 100, 'and the seconds that its burst has spent';
    api($nginx, 'DELETE slow/keys?key=burst');
    is api($nginx, 'GET slow/keys?key=burst')->{limits}[0]{used}, 0, 'a reset forgets them';
    is_not_paced('a new burst', '/burst/file', 'burst');
};

$nginx->finish;
done_testing;

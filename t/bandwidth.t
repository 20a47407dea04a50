# Every kind of response arrives whole under a bandwidth limit, and a key's downloads share its rate.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use IO::Uncompress::Gunzip qw(gunzip);
use Test::Traffic;
use Test::Traffic::Downloads qw(are_paced are_whole noise took_at_least);

my $RATE = 2 * 2**20;
my $FILE = noise(100_000);

my $nginx = nginx(
    workers => 4,
    files   => {
        'html/file'      => $FILE,
        'html/page.html' => 'a<!--# include virtual="/static/file" -->b<!--# include virtual="/buffered/file" -->c',
    },
    http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_bandwidth_zone $http_x_key zone=z:1m   rate=2m;
    limit_traffic_bandwidth_zone $http_x_key zone=low:1m rate=1k;
    proxy_cache_path cache keys_zone=cache:1m;
    upstream origin { server 127.0.0.1:$TEST_NGINX_PORT_origin; }
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_origin;
        location = /accel { add_header X-Accel-Redirect /static/file; return 200; }
    }
HTTP
    limit_traffic_bandwidth zone=z;
    location /static/     { alias html/; }
    location /sendfile/   { alias html/; sendfile on; }
    location /gzip/       { alias html/; gzip on; gzip_types *; }
    location /ssi/        { alias html/; ssi on; }
    location /buffered/   { proxy_pass http://origin/; }
    location /no_file/    { proxy_pass http://origin/; proxy_max_temp_file_size 0; }
    location /unbuffered/ { proxy_pass http://origin/; proxy_buffering off; }
    location /cached/     { proxy_pass http://origin/; proxy_cache cache; proxy_cache_valid 1h; sendfile on; }
    location /stock/      { alias html/; limit_rate 100m; }
    location /low/        { alias html/; limit_traffic_bandwidth zone=low; }
    location = /error     { limit_traffic_bandwidth off; error_page 404 /static/file; return 404; }
    location = /accel     { limit_traffic_bandwidth off; proxy_pass http://origin; }
SERVER

sub paced {
    my ($name, $path, %options) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return are_paced($nginx, $name, path => $path, body => $FILE, rate => $RATE, %options);
}

sub unzipped {
    my ($zipped) = @_;
    gunzip(\$zipped, \my $plain, Transparent => 0) or return '';
    return $plain;
}

paced($_, "/$_/file") for qw(static sendfile buffered no_file unbuffered cached);
paced('from the cache',      '/cached/file');
paced('a looser limit_rate', '/stock/file');
paced('gzip',             '/gzip/file',     headers => [ 'Accept-Encoding' => 'gzip' ], decode => \&unzipped);
paced('a range',          '/sendfile/file', headers => [ Range => 'bytes=1234-91233' ], body => substr $FILE, 1234, 90_000);
paced('subrequests',      '/ssi/page.html', body    => "a${FILE}b${FILE}c", count => 2);
paced('an error page',    '/error');
paced('X-Accel-Redirect', '/accel');

subtest 'responses without a body are not charged for one' => sub {
    my $head = $nginx->request('HEAD /low/file', headers => [ 'X-Key' => 'head' ]);
    is "$head->{status} $head->{headers}{'content-length'} $head->{body}", '200 100000 ', 'HEAD';
    is $nginx->get('/low/file', 'X-Key' => 'etag', 'If-None-Match' => $head->{headers}{etag})->{status}, 304, 'not modified';
};

subtest 'streams of one connection' => sub {
    $nginx->reload(http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_bandwidth_zone $arg_key zone=streams:1m rate=2m;
    limit_traffic_bandwidth_zone $arg_low zone=crawl:1m   rate=1k;
HTTP
    limit_traffic_bandwidth zone=streams;
    limit_traffic_bandwidth zone=crawl;
SERVER
    my $began = now();
    my ($crawling, @streams) = $nginx->client(http2 => 1)->begin_streams('GET /file?low=a', ('GET /file?key=a') x 3, 'GET /file');
    are_whole([ map { $_->response } @streams ], $FILE, 'beside a stream that would take minutes');
    took_at_least($began, 3 * length($FILE) / $RATE, 'three of a key');

    my $log = $nginx->access_log;
    $crawling->abort;
    is scalar $log->wait_for('low=a'), 1, 'a stream that is reset while it waits ends';
};

$nginx->finish;
done_testing;

# Ways of sending that not every nginx is built with: TLS, and reading files in threads.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Downloads qw(are_paced are_whole noise took_at_least);
use Test::Traffic::Env qw(nginx_binary);
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(read_file);

my $RATE = 2 * 2**20;
my $FILE = noise(100_000);

my $nginx = nginx(workers => 4, files => { 'html/file' => $FILE });
my ($status, $output) = run(
    {}, qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost),
    '-keyout', $nginx->path('key.pem'), '-out', $nginx->path('cert.pem'),
);
die "openssl failed: $output\n" if $status;

my $has_threads = (run({}, nginx_binary(), '-V'))[1] =~ /--with-threads/;
my $aio         = $has_threads ? 'aio threads;' : '';

$nginx->configure(http_config => <<'HTTP', config => <<"SERVER")->start;
    limit_traffic_bandwidth_zone $http_x_key zone=z:1m rate=2m;
    upstream origin { server 127.0.0.1:$TEST_NGINX_PORT_origin; }
    server { listen 127.0.0.1:$TEST_NGINX_PORT_origin; }
HTTP
    listen 127.0.0.1:\$TEST_NGINX_PORT_tls ssl http2 reuseport;
    ssl_certificate     cert.pem;
    ssl_certificate_key key.pem;
    limit_traffic_bandwidth zone=z;
    location /static/       { alias html/; }
    location /unbuffered/   { proxy_pass http://origin/; proxy_buffering off; }
    location /aio/          { alias html/; $aio }
    location /aio_sendfile/ { alias html/; $aio sendfile on; }
    location /aio_proxy/    { proxy_pass http://origin/; $aio aio_write on; sendfile on; }
SERVER

for my $protocol (qw(http1.1 http2)) {
    for my $kind (qw(static unbuffered)) {
        my $name  = "$kind over TLS and $protocol";
        my @files = map { $nginx->path("$kind-$protocol-$_") } 1 .. 3;
        my $url   = 'https://127.0.0.1:' . $nginx->port('tls') . "/$kind/file";
        my $began = now();
        run({}, qw(curl -q --silent --insecure --noproxy * --parallel --max-time 200),
            "--$protocol", '--header', "X-Key: $name", map { ('--output', $_, $url) } @files);
        took_at_least($began, 3 * length($FILE) / $RATE, $name);
        are_whole([ map { +{ status => 'a file', body => read_file($_) } } @files ], $FILE, $name);
    }

    my $client = $nginx->client(http2 => $protocol eq 'http2');
    are_paced($client, "$_ over $protocol", path => "/$_/file", body => $FILE, rate => $RATE)
        for $has_threads ? qw(aio aio_sendfile aio_proxy) : ();
}

$nginx->finish;
done_testing;

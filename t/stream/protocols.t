# Keys from the PROXY protocol, and sessions whose TLS nginx ends.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Stream;

use Test::Traffic::Process qw(run);

my $BODY   = pack 'N*', 1 .. 65_536;
my $REALIP = 'set_real_ip_from 127.0.0.1;';
my $SAY    = 'return "<$limit_traffic_addr>";';
my $WEB    = 'proxy_pass 127.0.0.1:$TEST_NGINX_SERVER_PORT;';
my $HTTP   = <<'END';
limit_traffic_count_zone $limit_traffic_addr  zone=web:1m        limit=1 window=1h;
limit_traffic_count_zone $proxy_protocol_addr zone=web_header:1m limit=1 window=1h;
END
my $ZONES = <<'END';
log_format address $proxy_protocol_addr;
ssl_certificate     cert.pem;
ssl_certificate_key key.pem;
limit_traffic_count_zone     $limit_traffic_addr  zone=own:1m    limit=1 window=1h;
limit_traffic_count_zone     $proxy_protocol_addr zone=header:1m limit=1 window=1h;
limit_traffic_count_zone     $ssl_server_name     zone=names:1m  limit=1 window=1h;
limit_traffic_req_zone       $server_port         zone=paced:1m  rate=3r/s;
limit_traffic_req_zone       $server_port         zone=slower:1m rate=1r/s;
limit_traffic_bandwidth_zone all                  zone=link:1m   rate=512k;
END

my $nginx = nginx(
    files         => { 'html/file' => $BODY },
    http_config   => $HTTP,
    stream_config => $ZONES . servers(
        (map { ("$_ proxy_protocol" => "limit_traffic_count zone=$_; $REALIP $SAY") } qw(own web)),
        (map { ("$_ proxy_protocol" => "limit_traffic_count zone=$_;") } qw(header web_header)),
        'paced proxy_protocol' => "limit_traffic_req zone=paced burst=5; $WEB",
        hello                  => 'limit_traffic_req zone=paced burst=5; ssl_preread on; return $ssl_preread_server_name;',
        'relay proxy_protocol' => "limit_traffic_req zone=slower burst=5; $TO_BACKEND access_log logs/relay.log address;",
        'late_relay proxy_protocol' =>
            "limit_traffic_req zone=slower burst=5 phase=preread; $TO_BACKEND access_log logs/late_relay.log address;",
        'names ssl'            => "limit_traffic_count zone=names phase=preread; $WEB",
        'early ssl'            => "limit_traffic_req zone=paced burst=5; $WEB",
        'late ssl'             => "limit_traffic_req zone=paced burst=5 phase=preread; $WEB",
        'link ssl'             => "limit_traffic_bandwidth zone=link; $WEB",
    ),
);
my ($failed, $output) = run(
    {}, qw(openssl req -x509 -nodes -subj /CN=localhost -newkey ec -pkeyopt ec_paramgen_curve:P-256),
    -keyout => $nginx->path('key.pem'), -out => $nginx->path('cert.pem'),
);
die "openssl failed: $output\n" if $failed;

# This is nginx 1.22's own line when it closes a connection whose client has already spoken.
$nginx->allow_log('application data after close notify')->start;

sub header_of {
    my ($address) = @_;
    return prefix => $address =~ /:/ ? "PROXY TCP6 $address ::1 1 2\r\n" : "PROXY TCP4 $address 127.0.0.1 1 2\r\n";
}

sub visits_by {
    my ($server, @addresses) = @_;
    return join ' ', map { visit($nginx, $server, header_of($_)) } @addresses;
}

for my $server (qw(own web)) {
    is visits_by($server, qw(192.0.2.1 192.0.2.1 192.0.2.2)), '<192.0.2.1> - <192.0.2.2>',
        "$server: the address after realip";
    is visits_by($server, qw(2001:db8::1 2001:db8::2)), '<2001:db8::/64> -', "$server: an IPv6 network is one client";
}
is visits_by($_, qw(192.0.2.1 192.0.2.1 192.0.2.2)), 'hello - hello', "$_: the header's address" for qw(header web_header);
is join(' ', map { dial($nginx, 'paced', header_of('192.0.2.1'))->status } 1, 2), '200 200',
    'what follows the header is kept through a delay';

for my $server (qw(relay late_relay)) {
    subtest "$server: bytes that come during a delay are not read as a header" => sub {
        my $first  = hold($nginx, $server, header_of('192.0.2.1'));
        my $log    = $nginx->error_log->from_now;
        my $client = dial($nginx, $server, header_of('192.0.2.1'))->put;
        $log->wait_for('delaying request');
        $client->put("PROXY TCP4 192.0.2.99 127.0.0.1 1 2\r\nGET / HTTP/1.0\r\n\r\n");
        my $held = $nginx->backend->take;
        is $held->{method}, 'PROXY', 'they reach the upstream';
        $held->release;
        $client->rest;
        is $nginx->log_file("$server.log")->text, "192.0.2.1\n", 'and the address stays';
        release($first);
    };
}

is visits(2, $nginx, 'hello', prefix => client_hello('a.test')), 'a.test a.test',
    'what ssl_preread needs is kept through a delay';

# The body, or "-" if nginx closes the connection.
sub fetch {
    my ($server, $name, $path) = @_;
    my $port = $nginx->port($server);
    my ($status, $body) = run(
        {}, qw(curl -q --silent --insecure --noproxy * --max-time 100),
        '--resolve' => "$name:$port:127.0.0.1", "https://$name:$port$path",
    );
    return $status ? '-' : $body;
}

is join('', map { fetch(names => $_, '/') } qw(a.test a.test b.test)), "It works\n-It works\n", 'a key from $ssl_server_name';

for my $server (qw(early late)) {
    my $start = now();
    is join('', map { fetch($server => 'a.test', '/') } 1, 2), "It works\n" x 2, "$server: TLS goes on after a delay";
    cmp_ok now() - $start, '>', 0.31, "$server: which is kept";
}

my $start = now();
ok fetch(link => 'a.test', '/file') eq $BODY, 'a paced body arrives whole over TLS';
cmp_ok now() - $start, '>', 0.35, 'no faster than the rate';

$nginx->finish;
done_testing;

# $limit_traffic_addr and limit_traffic_addr_prefix.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'HTTP', config => <<'SERVER');
    set_real_ip_from 127.0.0.1;
    limit_traffic_count_zone $limit_traffic_addr zone=one:1m limit=1 window=1h;
    add_header X-Address $limit_traffic_addr always;
HTTP
    location /default { empty_gif; }
    location /whole   { limit_traffic_addr_prefix 32 128; empty_gif; }
    location /none    { limit_traffic_addr_prefix 0 0; empty_gif; }
    location /wide    { limit_traffic_addr_prefix 20 44; location /wide/nested { empty_gif; } }
    location /limited { limit_traffic_count zone=one; empty_gif; }
    location /early   { set $early $limit_traffic_addr; real_ip_header X-Client; empty_gif; }
SERVER

__DATA__

=== TEST 1: the address is masked by the nearest prefix, and a mapped one is IPv4
--- scenario
my @paths = qw(/default /whole /wide/nested /none);
for my $case (
    [qw(192.0.2.77 192.0.2.77 192.0.2.77 192.0.0.0/20 0.0.0.0/0)],
    [qw(::ffff:192.0.2.77 192.0.2.77 192.0.2.77 192.0.0.0/20 0.0.0.0/0)],
    [qw(2001:DB8:ff:2:3:4:5:6 2001:db8:ff:2::/64 2001:db8:ff:2:3:4:5:6 2001:db8:f0::/44 ::/0)],
    [qw(::1 ::/64 ::1 ::/44 ::/0)],
    )
{
    my ($client, @expected) = @$case;
    is_deeply [ map { $nginx->get($_, 'X-Real-IP' => $client)->{headers}{'x-address'} } @paths ], \@expected, $client;
}

=== TEST 2: an IPv6 network is one key, and so are both forms of an IPv4 address
--- request eval
[("GET /limited") x 6]
--- more_headers eval
[map { "X-Real-IP: $_" } qw(2001:db8::1 2001:db8::ffff:2 2001:db8:0:1::1 192.0.2.1 ::ffff:192.0.2.1 ::ffff:192.0.2.2)]
--- error_code eval
[200, 503, 200, 200, 503, 200]

=== TEST 3: it is the peer's without realip, and reading it early does not freeze it
--- request eval
["GET /default", "GET /early"]
--- more_headers
X-Client: 192.0.2.9
--- response_headers eval
["X-Address: 127.0.0.1", "X-Address: 192.0.2.9"]

=== TEST 4: clients of a unix socket share one key
--- http_config
    server {
        listen unix:$TEST_NGINX_SERVER_ROOT/socket;
        limit_traffic_addr_prefix 8 8;
        return 200 $limit_traffic_addr;
    }
--- config
    location / { proxy_pass http://unix:$TEST_NGINX_SERVER_ROOT/socket; }
--- response_body_like: ^unix:$

# Bans of networks.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Socket qw(AF_INET AF_INET6 inet_ntop inet_pton);
use Test::Api;
use Test::Bans;
use Test::Traffic;
use Test::Traffic::Util qw(connect_to);

sub start {
    my ($key, @options) = @_;
    return site(
        http_config => "limit_traffic_count_zone $key zone=z:1m limit=9999 window=1h KEPT;",
        config      => 'location / { limit_traffic_count zone=z; empty_gif; } location /ban { limit_traffic_ban zone=z; empty_gif; }',
        @options,
    );
}

sub each_variable {
    my (@backend) = @_;
    my @variables = qw(binary_remote_addr remote_addr realip_remote_addr proxy_protocol_addr limit_traffic_addr limit_traffic_addr_16_32);
    my $nginx     = site(
        @backend,
        http_config => join('', map { "limit_traffic_req_zone \$$_ zone=$_:1m rate=1r/s KEPT;\n" } @variables),
        config      => 'listen 127.0.0.1:$TEST_NGINX_PORT_proxied proxy_protocol; real_ip_header proxy_protocol;'
            . join('', map { "location = /$_ { limit_traffic_req zone=$_ burst=99 nodelay; empty_gif; }\n" } @variables),
    );
    my $status_of = sub {
        my ($zone, $address) = @_;
        my $socket = connect_to($nginx->port('proxied'));
        print {$socket} $address =~ /:/ ? "PROXY TCP6 $address ::1" : "PROXY TCP4 $address 127.0.0.1", " 1 1\r\nGET /$zone HTTP/1.0\r\n\r\n";
        return (split ' ', <$socket>)[1];
    };
    my @inside  = qw(203.0.113.0 203.0.113.255 ::ffff:203.0.113.9 2001:db8:5:: 2001:db8:5:ffff:ffff:ffff:ffff:ffff);
    my @outside = qw(203.0.112.255 203.0.114.0 ::ffff:203.0.114.9 2001:db8:4:ffff::1 2001:db8:6:: cb00:7100::1);
    for my $zone (grep { $_ ne 'realip_remote_addr' } @variables) {
        api($nginx, "PUT $zone/bans?key=$_&for=1h") for qw(203.0.113.0/24 2001:db8:5::/48);
        is_deeply [ grep { $status_of->($zone, $_) != 200 } @inside, @outside ], \@inside, "$zone refuses just those inside";
    }

    # This one is the address of the proxy.
    api($nginx, 'PUT realip_remote_addr/bans?key=203.0.113.0/24&for=1h');
    is $status_of->(realip_remote_addr => '203.0.113.9'), 200, "realip_remote_addr ignores the client's network";
    api($nginx, 'PUT realip_remote_addr/bans?key=127.0.0.0/8&for=1h');
    is $status_of->(realip_remote_addr => '203.0.113.9'), 503, "and heeds the proxy's";
    return $nginx->finish;
}

# The network of this length around the address, its first and last addresses, and a neighbour unless it is a /0.
sub network_around {
    my ($address, $length) = @_;
    my $family = $address =~ /:/ ? AF_INET6 : AF_INET;
    my $bits   = unpack 'B*', inet_pton($family, $address);
    my ($prefix, $rest) = (substr($bits, 0, $length), length($bits) - $length);
    my @bits = ($prefix . '0' x $rest, $prefix . '1' x $rest, $length ? $prefix =~ s/(.)\z/1 - $1/er . substr $bits, $length : ());

    # nginx takes 255.255.255.255 for a mistake in a header.
    my @addresses = map { inet_ntop($family, pack 'B*', $_) =~ s/^(?:255\.){3}\K255/254/r } @bits;
    return "$addresses[0]/$length", @addresses;
}

# An IPv6 zone counts by /64, so the lengths lie on both sides of its own.
sub every_length {
    my (%backend) = @_;
    my $nginx = start('$limit_traffic_addr', %backend);
    for my $family ([ '203.0.113.77', 32 ], [ '2001:db8:a5a5:5a5a:1234:5678:9abc:def1', $backend{url} ? 127 : 128 ]) {
        my ($address, $longest, @wrong) = @$family;
        for my $length (0 .. $longest) {
            my ($network, @clients) = network_around($address, $length);
            my $shown = api($nginx, "PUT z/bans?key=$address/$length&for=1h")->{key};
            my $seen  = "$shown " . statuses_from($nginx, '/ban', @clients);
            api($nginx, "DELETE z/bans?key=$network");
            my $expected = ($network =~ s{^[\d.]+\K/32}{}r) . ' 503 503' . ($length ? ' 200' : '');
            push @wrong, $seen if $seen ne $expected;
        }
        is_deeply \@wrong, [], "/0 to /$longest cover exactly their addresses";
    }
    like fault($nginx, 'PUT z/bans?key=2001:db8::1/128&for=1h'), qr{^400 .* up to /127}, 'a store cannot hold a /128' if $backend{url};
    is listed($nginx, 'z'), '', 'all were lifted';

    api($nginx, 'PUT z/bans?key=0.0.0.0/0&for=1h');
    is statuses_from($nginx, '/', qw(192.0.2.1 ::ffff:192.0.2.1 2001:db8::1)), '503 503 200', '0.0.0.0/0 is only IPv4';
    api($nginx, $_) for 'DELETE z/bans?key=0.0.0.0/0', 'PUT z/bans?key=::/0&for=1h';
    is statuses_from($nginx, '/', qw(192.0.2.1 ::ffff:192.0.2.1 2001:db8::1)), '200 200 503', 'and ::/0 only IPv6';
    return $nginx->finish;
}

sub in_the_api {
    my (@backend) = @_;
    my $nginx = start('$binary_remote_addr', @backend);
    my @given = qw(::ffff:203.0.113.9/120 2001:0DB8:0:0:0:0:0:FF/121 198.51.100.130/25);
    api($nginx, "PUT z/bans?key=$_&for=1h") for @given, $given[0];
    is listed($nginx, 'z'), '198.51.100.128/25 2001:db8::80/121 203.0.113.0/24', 'each is listed once, in its usual spelling';
    is_deeply [ @{ api($nginx, 'GET z') }{qw(banned_keys bans)} ], [ 3, 3 ], 'and counted once';

    my %ban = map { $_->{key} => $_ } @{ api($nginx, 'GET z/bans')->{bans} };
    api($nginx, "DELETE z/bans?$_") for $ban{'198.51.100.128/25'}{query}, "id=$ban{'2001:db8::80/121'}{id}";
    is statuses_from($nginx, '/', qw(198.51.100.130 2001:db8::ff 203.0.113.1)), '200 200 503', 'lifted by query and by id';
    is listed($nginx, 'z'), '203.0.113.0/24', 'and no longer listed';
    is api($nginx, "PUT z/bans?id=$ban{'203.0.113.0/24'}{id}&for=2h")->{key}, '203.0.113.0/24', 'an id also renews a ban';

    my $look_up = sub {
        my $state = api($nginx, "GET z/keys?key=$_[0]");
        return sprintf '%s %.0fh', $state->{banned_network} // 'none', ($state->{banned_for} // 0) / 3600;
    };
    api($nginx, "PUT z/bans?key=$_") for '203.0.0.0/16&for=1h', '203.0.113.64/26&for=3h', '203.0.113.1&for=4h';
    is_deeply [ map { $look_up->("203.$_") } qw(0.113.2 0.113.65 0.5.5 0.113.1 1.0.0) ],
        [ '203.0.113.0/24 2h', '203.0.113.64/26 3h', '203.0.0.0/16 1h', 'none 4h', 'none 0h' ], 'an address shows the ban that ends last';
    is sprintf('%.0f', $nginx->get('/', 'X-Real-IP' => '203.0.113.65')->{headers}{'retry-after'} / 3600), 3, 'as does Retry-After';
    is api($nginx, 'GET z/keys?key=203.0.113.65')->{limits}[0]{used},      0,                'a refused request is not charged';
    is api($nginx, 'DELETE z/bans?key=203.0.113.1')->{banned_network}, '203.0.113.0/24', "lifting an address leaves its network's ban";
    api($nginx, 'DELETE z/bans?key=203.0.113.0/24');
    is_deeply [ map { $look_up->("203.0.113.$_") } 1, 65 ], [ '203.0.0.0/16 1h', '203.0.113.64/26 3h' ], 'and lifting a network leaves the others';

    for my $query (qw(192.0.2.0/33 192.0.2.0/ 192.0.2.0/-1 192.0.2/24 2001:db8::/129 /24 192.0.2.0/24&typo=1 192.0.2.0/24&id=1)) {
        like fault($nginx, "$_ z/bans?key=$query" . ($_ eq 'PUT' ? '&for=1h' : '')), qr/^400 /, "$_ $query" for qw(PUT DELETE);
    }
    is statuses_from($nginx, '/', '192.0.2.1'), 200, 'which banned nothing';
    return $nginx->finish;
}

sub time_and_reloads {
    my (@backend) = @_;
    my $nginx = start('$limit_traffic_addr', @backend);
    api($nginx, "PUT z/bans?key=$_&for=1h") for qw(203.0.113.0/24 198.51.100.0/24 2001:db8::8/125);
    api($nginx, 'PUT z/bans?key=198.51.100.0/24&for=50ms');
    wait_until('the shortened ban to end', sub { statuses_from($nginx, '/', '198.51.100.1') == 200 });
    for my $size (qw(1m 2m 64k)) {
        ok $nginx->reload(http_config => $nginx->{options}{http_config} =~ s/z:\w+/z:$size/r), "reloaded with $size";
        is statuses_from($nginx, '/', qw(203.0.113.1 2001:db8::9 198.51.100.1 2001:db8::1)), '503 503 200 200', 'the others hold';
        is listed($nginx, 'z'), '2001:db8::8/125 203.0.113.0/24', 'and are listed';
    }
    return $nginx->finish;
}

sub full_zone {
    my $nginx = start('', http_config => <<'HTTP', config => 'location / { limit_traffic_count zone=z; empty_gif; }');
    limit_traffic_count_zone $limit_traffic_addr zone=z:32k limit=9 window=1d;
    real_ip_header X-Key;
    keepalive_requests 100000;
    access_log off;
HTTP
    my $refused = sub { $nginx->get('/', 'X-Key' => "10.$_[0].1")->{status} == 503 };
    my @numbers = map { int($_ / 256) . '.' . $_ % 256 } 0 .. 2000;
    my @banned  = splice @numbers, 0, int(32 * 1024 / 100);
    is_deeply [ grep { fault($nginx, "PUT z/bans?key=10.$_.0/24&for=1h") ne '200' } @banned ], [], '100 bytes hold an IPv4 network';
    $nginx->load(requests => 20_000, connections => 4, key => sub { sprintf '2001:db8:%x::1', $_[0] })->run;
    is_deeply [ grep { !$refused->($_) } @banned ], [], 'a flood of new keys evicts none';

    $nginx->reload(http_config => $nginx->{options}{http_config} =~ s/window=1d/$& on_full=reject/r);
    my ($answer, $last) = (200);
    $answer = fault($nginx, 'PUT z/bans?key=10.' . ($last = shift @numbers) . '.0/24&for=1h') while $answer eq '200';
    like $answer,                 qr/^507 /,         'without room the API says so';
    unlike listed($nginx, 'z'), qr/\b10\.\Q$last\E\.0/, 'and does not list that network';
    return $nginx->finish;
}

sub other_keys {
    my $nginx = site(files => { 'rules.json' => rules_text({ name => 'each', per => ['ip'] }) }, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_conn_zone $arg_k zone=text:1m;
    limit_traffic_rules_zone zone=rules:1m file=rules.json { ip $remote_addr; }
HTTP
    location / { limit_traffic_ban zone=text; empty_gif; }
SERVER
    api($nginx, 'PUT text/bans?key=203.0.113.0/24&for=1h');
    is $nginx->statuses('/?k=203.0.113.0/24', '/?k=203.0.113.1'), '503 200', 'where the key is text, a network is only text';
    like fault($nginx, "PUT rules/bans?$_&for=1h"), qr/^400 /, "a rules zone refuses $_"
        for 'key=203.0.113.0/24', 'rule=each&ip=203.0.113.0/24', 'rule=each&ip=203.0.113.1&key=203.0.113.0/24';
    return $nginx->finish;
}

local_and_stored(
    'each address variable' => \&each_variable,
    'every length'          => \&every_length,
    'in the API'            => \&in_the_api,
    'time and reloads'      => \&time_and_reloads,
);
subtest 'a full zone' => \&full_zone;
subtest 'other keys'  => \&other_keys;
done_testing;

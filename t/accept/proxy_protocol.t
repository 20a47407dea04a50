# On a proxy_protocol listener, a limit at accept waits for the header and uses its address.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(lib ../lib ../api/lib ../store/lib);
use Test::Accept;
use Test::Api;
use Test::Store qw(scaled);
use Test::Traffic;

local $ENV{TEST_NGINX_BRIEF} = scaled(0.2);

my $nginx = nginx(with_api(), http_config => certificate() . <<'END')->start;
    geo $region { default far; 203.0.113.0/24 near; }
    limit_traffic_conn_zone  $limit_traffic_addr zone=open:1m;
    limit_traffic_count_zone $limit_traffic_addr zone=all:1m limit=1000 window=1h;
    limit_traffic_count_zone $remote_addr,$remote_port,$proxy_protocol_addr,$region zone=seen:1m limit=9 window=1h top=9;
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_plain        proxy_protocol reuseport;
        listen 127.0.0.1:$TEST_NGINX_PORT_tls          proxy_protocol ssl;
        listen 127.0.0.1:$TEST_NGINX_PORT_deferred     proxy_protocol deferred;
        listen 127.0.0.1:$TEST_NGINX_PORT_deferred_tls proxy_protocol deferred ssl;
        limit_traffic_conn  zone=open max=1 phase=accept;
        limit_traffic_count zone=all phase=accept;
        return 200 "$remote_addr $proxy_protocol_addr";
    }
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_seen proxy_protocol;
        limit_traffic_count zone=seen phase=accept;
        return 200 "$remote_addr $region";
    }
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_realip proxy_protocol;
        set_real_ip_from 127.0.0.1;
        real_ip_header   proxy_protocol;
        limit_traffic_conn zone=open max=1 phase=accept;
        return 200 "$remote_addr $realip_remote_addr";
    }
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_brief proxy_protocol;
        client_header_timeout $TEST_NGINX_BRIEF;
        limit_traffic_count zone=all phase=accept;
    }
END

my @PORTS    = qw(plain tls deferred deferred_tls);
my %VERSIONS = (v1 => \&proxy_v1, v2 => \&proxy_v2);
my $GET      = "GET / HTTP/1.0\r\n\r\n";

my $clients = 0;
sub new_client { return '192.0.2.' . ++$clients }
sub behind     { my ($port, $header, $from) = @_; return dial($nginx, $port, $from, prefix => $header) }
sub status_at  { my ($port, $connection) = @_; return $port =~ /tls/ ? $connection->tls_status : $connection->status }
sub screened   { return api($nginx, 'GET all')->{requests}{passed} }

for my $port (@PORTS) {
    for my $version (sort keys %VERSIONS) {
        subtest "$port, $version" => sub {
            my ($client, $header_of) = (new_client(), $VERSIONS{$version});
            my $late = behind($port, $header_of->($client));
            is status_at($port, behind($port, $header_of->(new_client()))), 200, 'a header arrives with the first bytes';

            $late->put;
            slots_are($nginx, $client, 1, 'one that comes late and alone takes a slot');
            my $second = behind($port, $header_of->($client));
            is status_at($port, $second), 0,  'so the same client is refused';
            is $second->received,         '', 'without a byte';
            is status_at($port, $late), 200, 'the first is served';
        };
    }
}

subtest 'the variables' => sub {
    is behind(seen => proxy_v1('203.0.113.5'))->get->{body}, '127.0.0.1 far', 'a request has its own values, as without the limit';
    behind(seen => proxy_v2('2001:db8::5'))->get;
    is_deeply [ sort map { $_->{key} } @{ api($nginx, 'GET seen/top')->{top} } ],
        [ '2001:db8::5,4321,2001:db8::5,far', '203.0.113.5,4321,203.0.113.5,near' ], 'the key has those of the header';

    my $client = new_client();
    is behind(plain => proxy_v2($client))->get->{body}, "127.0.0.1 $client", 'nginx still reads the header';
    $client = new_client();
    is behind(realip => proxy_v1($client))->get->{body}, "$client 127.0.0.1", 'and realip still works';
};

subtest 'IPv6' => sub {
    my $first = behind(plain => proxy_v1('2001:db8:1::1'));
    is $first->status, 200, 'a client is served';
    is behind(plain => proxy_v2('2001:db8:1::2'))->status, 0,   'its /64 is one key';
    is behind(plain => proxy_v2('2001:db8:2::1'))->status, 200, 'and the next is another';
    ok scalar $nginx->error_log->lines('new connection, refused by zone "open", client: 2001:db8:1::2,'),
        'the log names the client, not the balancer';

    my $client = new_client();
    my $mapped = behind(plain => proxy_v2("::ffff:$client"))->put;
    slots_are($nginx, $client, 1, 'a mapped address is the IPv4 one');
};

subtest 'a header with extensions' => sub {
    my $client     = new_client();
    my $connection = behind(plain => proxy_v2($client, pack 'Cn/a*', 4, "\0" x 500));
    is $connection->status, 200, 'is served';
    slots_are($nginx, $client, 1, 'and counted');
};

subtest 'a header that names no client' => sub {
    for ([ UNKNOWN => "PROXY UNKNOWN\r\n", '127.0.0.4' ], [ LOCAL => proxy_v2(), '127.0.0.5' ]) {
        my ($name, $header, $balancer) = @$_;
        my $check = behind(plain => $header, $balancer);
        is $check->status, 200, "$name is served";
        slots_are($nginx, $balancer, 1, 'under the address of the balancer');
        is behind(plain => $header,                $balancer)->status, 0,   'which is limited';
        is behind(plain => proxy_v1(new_client()), $balancer)->status, 200, 'apart from its clients';
    }
};

subtest 'a broken header' => sub {
    my %BROKEN = (
        'none'                 => $GET,
        'an unknown protocol'  => "PROXY TCP5 192.0.2.1 192.0.2.2 1 2\r\n$GET",
        'a bad port'           => "PROXY TCP4 192.0.2.1 192.0.2.2 99999 2\r\n$GET",
        'version 3'            => proxy_v2('192.0.2.1') =~ s/QUIT\n\x21/QUIT\n\x31/r . $GET,
        'half of v1'           => substr(proxy_v1('192.0.2.1'), 0, 20),
        'half of v2'           => substr(proxy_v2('192.0.2.1'), 0, 20),
        'more than any header' => 'PROXY TCP4 ' . '1' x 5000,
    );
    my $before = screened();
    for my $name (sort keys %BROKEN) {
        is join('', map { behind($_, $BROKEN{$name})->put->rest } @PORTS), '', "$name: closed without a word";
    }
    is screened(), $before, 'nothing was counted';

    my $first = behind(plain => "PROXY TCP4 1.2.3 192.0.2.2 1 2\r\n", '127.0.0.6');
    is $first->status, 200, 'nginx accepts an address that is none';
    slots_are($nginx, '127.0.0.6', 1, 'which counts as the balancer');
};

subtest 'a split header never gets past the limit' => sub {
    my $client = new_client();
    my $holder = behind(plain => proxy_v1($client));
    $holder->get;
    for my $version (sort keys %VERSIONS) {
        my $header = $VERSIONS{$version}->($client);
        my @cuts   = grep { length behind(plain => substr $header, 0, $_)->put->put(substr($header, $_) . $GET)->rest }
            1 .. length $header;
        is "@cuts", '', "$version: wherever it is cut";
    }
};

subtest 'no header' => sub {
    my ($before, $log) = (screened(), $nginx->error_log->from_now);
    is dial($nginx, $_)->hang_up, '', "$_: a client that leaves is closed" for @PORTS;
    is dial($nginx, 'brief')->rest, '', 'and so is one that stays silent';
    ok scalar $log->lines('client timed out'), 'by client_header_timeout';
    is screened(), $before, 'nothing was counted';
};

subtest 'a reload while a connection waits for its header' => sub {
    my $client  = new_client();
    my $waiting = behind(plain => proxy_v1($client));
    ok $nginx->reload, 'succeeds';
    $waiting->put;
    slots_are($nginx, $client, 1, 'the header still takes a slot');
    is behind(plain => proxy_v1($client))->status, 0,   'which the new workers respect';
    is $waiting->status,                           200, 'and the request is served';
};

$nginx->finish;
done_testing;

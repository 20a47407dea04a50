# limit_traffic_ban at accept: a banned client gets no handshake, wherever its ban came from.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(lib ../lib ../api/lib ../store/lib);
use Test::Accept;
use Test::Api;
use Test::Store;
use Test::Traffic;

my $CERTIFICATE = certificate();

sub site {
    my ($options) = @_;
    return with_api(), http_config => $CERTIFICATE . <<"END" . <<'SERVERS';
    limit_traffic_count_zone \$limit_traffic_addr zone=login:1m limit=1 window=1h ban=1h $options;
END
    limit_traffic_req_zone $limit_traffic_addr zone=door:1m rate=1r/h ban=1h ban_after=2;
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_plain reuseport;
        listen 127.0.0.1:$TEST_NGINX_PORT_tls   ssl;
        listen 127.0.0.1:$TEST_NGINX_PORT_proxy ssl proxy_protocol;
        limit_traffic_ban zone=login phase=accept;
        location /login { limit_traffic_count zone=login; empty_gif; }
    }
    server { listen 127.0.0.1:$TEST_NGINX_PORT_dry;  limit_traffic_ban zone=login phase=accept dry_run; }
    server { listen 127.0.0.1:$TEST_NGINX_PORT_door; limit_traffic_req zone=door phase=accept; }
SERVERS
}

sub earn_ban {
    my ($nginx, $client) = @_;
    my $connection = dial($nginx, plain => $client);
    return join ' ', map { $connection->status('/login') } 1, 2;
}

sub statuses_from {
    my ($nginx, @clients) = @_;
    return join ' ', map { knocks(1, $nginx, plain => $_) } @clients;
}

sub proxied {
    my ($nginx, @clients) = @_;
    return join ' ', map { dial($nginx, proxy => '127.0.0.1', prefix => proxy_v2($_))->tls_status } @clients;
}

my $nginx = nginx(site('state_file=login.state'))->start;

subtest 'a ban that a request has earned' => sub {
    my $earlier = dial($nginx, plain => '127.0.0.2');
    is $earlier->status, 200, 'a client is served';
    is dial($nginx, tls => '127.0.0.2')->tls_status, 200, 'over TLS too';
    is earn_ban($nginx, '127.0.0.2'), '200 503', 'its connections have used up nothing of the zone';

    my ($log, $before) = ($nginx->error_log->from_now, api($nginx, 'GET login')->{requests}{rejected});
    is knocks(10, $nginx, plain => '127.0.0.2'), join(' ', (0) x 10), 'now every worker closes them';
    my $tls = dial($nginx, tls => '127.0.0.2');
    is $tls->tls_status, 0,  'TLS fails';
    is $tls->received,   '', 'before any byte of a handshake';
    is dial($nginx, tls => '127.0.0.2')->rest, '', 'nginx does not even wait for the client to begin one';
    is api($nginx, 'GET login')->{requests}{rejected} - $before, 12, 'each is counted';
    is scalar $log->lines('zone "login"'), 0, 'and none is logged';

    is dial($nginx, tls => '127.0.0.3')->tls_status, 200, 'others are served';
    is $earlier->status,                             200, 'a connection that was open stays open';
    is knocks(1, $nginx, dry => '127.0.0.2'),        200, 'a dry run closes nothing';

    api($nginx, 'DELETE login/bans?key=127.0.0.2');
    is dial($nginx, tls => '127.0.0.2')->tls_status, 200, 'lifting the ban lets the client in';
};

subtest 'a ban that connections have earned' => sub {
    is knocks(5, $nginx, door => '127.0.0.2'), '200 0 0 0 0', 'a rate refuses them';
    is_deeply [ map { $_->{key} } @{ api($nginx, 'GET door/bans')->{bans} } ], ['127.0.0.2'], 'and bans the address';
    is scalar $nginx->error_log->lines(qr/banning key.*"door".*client: 127\.0\.0\.2/), 1, 'which is logged once';
};

subtest 'a ban ends' => sub {
    api($nginx, 'PUT login/bans?key=127.0.0.4&for=' . scaled(1));
    is statuses_from($nginx, '127.0.0.4'), 0, 'the API imposes one';
    eventually(sub { statuses_from($nginx, '127.0.0.4') }, 200, 'for its time');
};

subtest 'a network' => sub {
    api($nginx, "PUT login/bans?key=$_&for=1h") for qw(127.0.1.16/28 203.0.113.0/24 2001:db8:100::/40);
    is statuses_from($nginx, map { "127.0.1.$_" } 15, 16, 31, 32), '200 0 0 200', 'is closed from its first address to its last';
    is proxied($nginx, qw(203.0.113.9 203.0.114.9 2001:db8:1ff::1 2001:db8:200::1)), '0 200 0 200', 'behind a balancer too';
    api($nginx, 'DELETE login/bans?key=203.0.113.0/24');
    is proxied($nginx, '203.0.113.9'), 200, 'until its ban is lifted';
};

subtest 'a state file' => sub {
    earn_ban($nginx, '127.0.0.5');
    my @clients = qw(127.0.0.5 127.0.1.20 127.0.0.6);
    $nginx->reload;
    is statuses_from($nginx, @clients), '0 0 200', 'the bans of an address and of a network outlive a reload';
    $nginx->stop('KILL')->start;
    is statuses_from($nginx, @clients), '0 0 200', 'and a crash';
};

$nginx->finish;

subtest 'two machines with a store' => sub {
    my $redis = redis();
    my ($here, $there) = map { machine($redis->url, site('store=s')) } 1, 2;
    my @clients = qw(127.0.0.2 127.0.1.20 127.0.0.3);
    is statuses_from($there, @clients), '200 200 200', 'nobody is banned';

    is earn_ban($here, '127.0.0.2'), '200 503', 'a client earns a ban on one';
    api($here, 'PUT login/bans?key=127.0.1.0/24&for=1h');
    eventually(sub { statuses_from($_, @clients) }, '0 0 200', 'a machine closes it, and a banned network') for $here, $there;

    $there->stop->start;
    eventually(sub { statuses_from($there, @clients) }, '0 0 200', 'one that starts learns the bans, without a request to the zone');

    api($there, 'DELETE login/bans?key=127.0.1.0/24');
    eventually(sub { statuses_from($here, @clients) }, '0 200 200', 'a ban is lifted on both');

    # These machines refuse what the store does not answer.
    $redis->stall;
    is statuses_from($_, @clients), '0 200 200', 'no connection waits for the store' for $here, $there;
    $_->finish for $here, $there;
};

done_testing;

# Which limits a new connection meets: by its kind of socket, its default server and inheritance.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(lib ../lib ../api/lib ../store/lib);
use Test::Accept;
use Test::Api;
use Test::Traffic;
use Test::Traffic::Connection;

my %API = (with_api(), config => <<'END');
    limit_traffic_count off;
    limit_traffic_ban   off;
    location /limits/ { limit_traffic_api write=on; }
END

subtest 'kinds of socket' => sub {
    my $nginx = nginx(%API, http_config => <<'END')->start;
    limit_traffic_conn_zone $limit_traffic_addr zone=open:1m;
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_shared;
        listen 127.0.0.1:$TEST_NGINX_PORT_reuseport reuseport;
        listen 127.0.0.1:$TEST_NGINX_PORT_deferred  deferred;
        listen [::1]:$TEST_NGINX_PORT_ipv6;
        listen unix:$TEST_NGINX_SERVER_ROOT/socket;
        listen unix:$TEST_NGINX_SERVER_ROOT/proxied proxy_protocol;
        limit_traffic_conn zone=open max=2 phase=accept;
    }
END
    for (
        (map { [ $_, '127.0.0.2', port => $nginx->port($_), from => '127.0.0.2' ] } qw(shared reuseport deferred)),
        [ 'IPv6',                   '::1',       port => $nginx->port('ipv6'),    from   => '::1', to => '::1' ],
        [ 'unix',                   'unix:',     path => $nginx->path('socket') ],
        [ 'unix behind a balancer', '192.0.2.1', path => $nginx->path('proxied'), prefix => proxy_v1('192.0.2.1') ],
        )
    {
        my ($name, $key, %where) = @$_;
        my @open = map { Test::Traffic::Connection->new(%where) } 1 .. 8;
        is scalar(grep { $_->status } @open), 2, "$name: two of eight are served";
        slots_are($nginx, $key, 2, "under the key $key");
        $_->hang_up for @open;
        slots_are($nginx, $key, 0, 'and their slots come back');
    }
    $nginx->finish;
};

subtest 'inheritance' => sub {
    my %SERVERS = (
        inherits     => '',
        replaces     => 'limit_traffic_count zone=three phase=accept;',
        merges       => 'limit_traffic_count zone=three phase=accept; limit_traffic_inherit merge;',
        requests     => 'limit_traffic_count zone=three;',
        other_kind   => 'limit_traffic_conn zone=open max=100 phase=accept;',
        off          => 'limit_traffic_count off;',
        location_off => 'location / { limit_traffic_count off; }',
        ban_off      => 'limit_traffic_ban off;',
    );
    my $servers = join '', map { "server { listen 127.0.0.1:\$TEST_NGINX_PORT_$_; $SERVERS{$_} }\n" } sort keys %SERVERS;
    my $nginx   = nginx(%API, http_config => <<'END' . $servers)->start;
    limit_traffic_count_zone $remote_addr:$server_port zone=two:1m   limit=2 window=1h;
    limit_traffic_count_zone $remote_addr:$server_port zone=three:1m limit=3 window=1h;
    limit_traffic_count_zone $remote_addr:$server_port zone=pages:1m limit=5 window=1h;
    limit_traffic_conn_zone  $limit_traffic_addr       zone=open:1m;
    limit_traffic_count zone=two  phase=accept;
    limit_traffic_ban   zone=open phase=accept;
    limit_traffic_count zone=pages;

    server { listen 127.0.0.1:$TEST_NGINX_PORT_named; server_name other; limit_traffic_count off; }
    server { listen 127.0.0.1:$TEST_NGINX_PORT_named default_server; }
END
    is knocks(3, $nginx, 'inherits'),     '200 200 0',     'a server inherits from http';
    is knocks(4, $nginx, 'replaces'),     '200 200 200 0', 'its own limit replaces that';
    is knocks(3, $nginx, 'merges'),       '200 200 0',     'unless it asks for both';
    is knocks(3, $nginx, 'requests'),     '200 200 0',     'a limit on requests does not';
    is knocks(3, $nginx, 'other_kind'),   '200 200 0',     'nor one of another kind';
    is knocks(3, $nginx, 'location_off'), '200 200 0',     'nor "off" in a location';
    is knocks(6, $nginx, 'off'), join(' ', (200) x 6), '"off" in a server ends the limits on connections and on requests';

    my $kept = dial($nginx, replaces => '127.0.0.2');
    is join(' ', map { $kept->status } 1 .. 6), '200 200 200 200 200 503', 'a limit on connections replaces none on requests';

    is join(' ', map { dial($nginx, 'named')->status('/', Host => 'other') } 1 .. 3), '200 200 0', 'only the default server has a say';

    api($nginx, 'PUT open/bans?key=127.0.0.3&for=1h');
    is knocks(1, $nginx, off     => '127.0.0.3'), 0,           'bans are inherited on their own';
    is knocks(3, $nginx, ban_off => '127.0.0.3'), '200 200 0', 'and ended on their own';
    $nginx->finish;
};

subtest 'a reload adds a limit to a socket, and removes it' => sub {
    my $with = sub {
        return http_config => 'limit_traffic_count_zone all zone=one:1m limit=1 window=1h;'
            . "server { listen 127.0.0.1:\$TEST_NGINX_PORT_site; @_ }";
    };
    my $nginx = nginx($with->())->start;
    is knocks(2, $nginx, 'site'), '200 200', 'before';
    $nginx->reload($with->('limit_traffic_count zone=one phase=accept;'));
    is knocks(2, $nginx, 'site'), '200 0', 'with it';
    $nginx->reload($with->());
    is knocks(2, $nginx, 'site'), '200 200', 'after';
    $nginx->finish;
};

done_testing;

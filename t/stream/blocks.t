# The orders in which modules are loaded and blocks are written, and what the two blocks share.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use Test::Api;
use Test::Traffic;
use Test::Traffic::Queue qw(enqueue queue_is serve);
use Test::Traffic::Stream;

my $QUOTA = 'limit_traffic_count_zone $limit_traffic_addr zone=%s:1m limit=3 window=1h;';
my %BOTH  = (
    http_config => sprintf($QUOTA, 'of_http') . 'limit_traffic_req_zone $binary_remote_addr zone=bans:1m rate=1r/s;',
    config      => <<'END',
limit_traffic_ban zone=bans;
location /of_http   { limit_traffic_count zone=of_http;   empty_gif; }
location /of_stream { limit_traffic_count zone=of_stream; empty_gif; }
location /limits/   { limit_traffic_api write=on; }
END
    stream_config => sprintf($QUOTA, 'of_stream') . <<'END' . servers(
limit_traffic_count_zone $ssl_preread_server_name zone=names:1m limit=1 window=1h top=10;
limit_traffic_count_zone $chosen zone=chosen:1m limit=1 window=1h;
limit_traffic_ban zone=bans;
END
        of_http   => 'limit_traffic_count zone=of_http;',
        of_stream => 'limit_traffic_count zone=of_stream;',
        names     => 'limit_traffic_count zone=names phase=preread; ssl_preread on;',
        chosen    => 'set $chosen key; limit_traffic_count zone=chosen;',
        plain     => '',
        'udp udp' => '',
    ),
);

sub web { my ($nginx, $path, @from) = @_; return dial($nginx, 'http1', @from)->status($path) }

for my $place (qw(before after)) {
    for my $blocks ([qw(http stream)], [qw(stream http)]) {
        subtest "the stream module $place ours, with @$blocks" => sub {
            my $nginx = nginx(%BOTH, stream_module => $place, blocks => $blocks)->start;
            for my $zone (qw(of_http of_stream)) {
                is join(' ', map { (web($nginx, "/$zone"), visit($nginx, $zone)) } 1, 2), '200 hello 200 -',
                    "$zone is one budget";
                is web($nginx, "/$zone"), 503, 'for the web too';
                is visit($nginx, $zone, from => '127.0.0.2'), 'hello', 'and for each address';
            }
            is visits(2, $nginx, 'names', prefix => client_hello('a.test')), 'hello -', 'a key from SNI';
            is api($nginx, 'GET names/top')->{top}[0]{key}, 'a.test', 'shows in the API';
            is visits(2, $nginx, 'chosen'), 'hello -', 'a key from `set`, as for stock limit_conn';

            my $try = sub { return join ' ', web($nginx, '/', @_), visit($nginx, 'plain', @_), exchange($nginx, 'udp', @_) };
            api($nginx, 'PUT bans/bans?key=127.0.0.9&for=1h');
            is $try->(from => '127.0.0.9'), '503 - -',         'a ban from the API closes the web, TCP and UDP';
            is $try->(from => '127.0.0.8'), '200 hello hello', 'to nobody else';
            ok $nginx->reload, 'a reload';
            is $try->(from => '127.0.0.9'), '503 - -', 'keeps it';
            api($nginx, 'DELETE bans/bans?key=127.0.0.9');
            is $try->(from => '127.0.0.9'), '200 hello hello', 'lifting it opens all';
            api($nginx, 'PUT bans/bans?key=127.0.1.0/24&for=1h');
            is $try->(from => '127.0.1.7'), '503 - -', 'the ban of a network';
            $nginx->finish;
        };
    }

    subtest "the stream module $place ours, with no http block" => sub {
        my $config = sprintf($QUOTA, 'z') . servers(quota => 'limit_traffic_count zone=z;');
        my $nginx  = nginx(stream_module => $place, blocks => ['stream'], stream_config => $config)->start;
        is visits(2, $nginx, 'quota'), 'hello hello', 'a quota';
        ok $nginx->reload, 'a reload';
        is visits(2, $nginx, 'quota'), 'hello -', 'keeps its count';
        $nginx->finish;
    };
}

subtest 'one queue for both blocks' => sub {
    my $limit = 'limit_traffic_conn zone=gpu max=1 queue=2;';
    my $nginx = nginx(
        stream_config => 'limit_traffic_conn_zone $remote_addr zone=gpu:1m;' . servers(queue => "$limit $TO_BACKEND"),
        config        => "$limit location /limits/ { limit_traffic_api; }"
            . 'location / { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }',
    )->start;
    my $held = hold($nginx, 'queue');
    my $web  = enqueue($nginx, '/web');
    my $tcp  = ask($nginx, 'queue', get => '/tcp');
    queue_is($nginx, { waiting => 2 }, 'a request and a session wait');
    release($held);
    is serve($nginx, 2), 'web tcp', 'each hands its slot to the other';
    is join(' ', $web->status, $tcp->response->{status}), '200 200', 'and both are answered';
    $nginx->finish;
};

subtest 'with no http block, what outlives a process' => sub {
    my $zones = 'limit_traffic_count_zone all zone=kept:1m limit=4 window=1h state_file=$TEST_NGINX_SERVER_ROOT/kept;'
        . 'limit_traffic_conn_zone all zone=open:1m;';
    my $nginx = nginx(
        blocks        => ['stream'],
        stream_config => $zones . servers(
            kept  => 'limit_traffic_count zone=kept; return $limit_traffic_remaining;',
            open  => "limit_traffic_conn open 1; $TO_BACKEND",
            probe => 'limit_traffic_conn open 1;',
        ),
    )->start;
    is visit($nginx, 'kept'),              3, 'a count in a state file';
    is visit($nginx->stop->start, 'kept'), 2, 'outlives a restart';
    is visit($nginx->upgrade, 'kept'),     1, 'and a binary upgrade';

    my $held = hold($nginx, 'open');
    is visit($nginx, 'probe'), '-', 'a slot';
    $nginx->kill_workers;
    ok eval { wait_until('the slot', sub { visit($nginx, 'probe') eq 'hello' }) }, 'does not outlive its worker';
    $nginx->finish;
};

for my $place (qw(before after absent)) {
    subtest "the stream module $place, with no stream block" => sub {
        my %web   = (http_config => sprintf($QUOTA, 'z'), config => 'limit_traffic_count zone=z;');
        my $nginx = nginx(%web, stream_module => $place)->start;
        is $nginx->admitted('/index.html'), 3, 'the web is limited';
        $nginx->finish;
    };
}

subtest 'a stream block without limits' => sub {
    my $nginx = nginx(stream_config => servers(plain => ''))->start;
    is visit($nginx, 'plain'), 'hello', 'is served';
    is $nginx->log_file('plain.log')->text, "200 - -\n", 'and the variables are unset';
    $nginx->finish;
};

subtest 'neither block' => sub {
    my $nginx = nginx(blocks => [], stream_module => 'after')->start;
    ok $nginx->reload, 'nginx starts and reloads';
    $nginx->finish;
};

done_testing;

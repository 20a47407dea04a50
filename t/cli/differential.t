# Replaying nginx's own log gives nginx's own verdicts.

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin, "$FindBin::Bin/../lib";
use Cli;
use JSON::PP qw(decode_json encode_json);
use List::Util qw(uniq);
use Test::Traffic;
use Test::Traffic::Connection;

my $RULES = encode_json({ rules => [
    { name => 'free', group => 'plan', when => { plan => 'free' }, per => ['user'], limits => [ { limit => 40, window => '1h' } ] },
    { name => 'paid', group => 'plan', per => ['user'], limits => [ { rate => '30r/m', burst => 50, nodelay => JSON::PP::true } ] },
] });

my $nginx = nginx(workers => 4, log_level => 'crit', files => { 'rules.json' => $RULES, 'agents.map' => '~*bot/(\d) bot$1;' }, http_config => <<'HTTP');
    log_format verdicts '$limit_traffic_status $remote_addr $msec $request_time $host "$request" "$http_user_agent" '
                        '"$http_cookie" $status';
    access_log logs/access.log verdicts;
    keepalive_requests 100000;

    geo $is_office { default 0; 127.0.1.0/29 1; 127.0.1.4 0; }
    map $is_office $client { 0 $binary_remote_addr; 1 ""; }
    map $http_user_agent $robot { include agents.map; }
    map $request_method $price { default 1; HEAD 0; DELETE 5; }
    split_clients $remote_addr $is_trial { 50% on; * off; }

    limit_traffic_req_zone   $client             zone=site:1m    rate=1r/s;
    limit_traffic_req_zone   $binary_remote_addr zone=login:1m   rate=6r/m ban=2s ban_after=10/1m;
    limit_traffic_req_zone   $remote_addr$robot  zone=search:1m  rate=5r/s;
    limit_traffic_count_zone $client             zone=files:1m   limit=60 window=1h ban=1h ban_after=20/1h;
    limit_traffic_count_zone $remote_addr$item   zone=items:1m   limit=20 window=1d algorithm=sliding;
    limit_traffic_count_zone $cookie_user        zone=reports:1m limit=25 window=1h algorithm=log;
    limit_traffic_rules_zone zone=plans:1m file=rules.json { user $cookie_user; plan $arg_plan; }

    limit_traffic_req zone=site burst=100 nodelay;

    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_site reuseport default_server;
        location /             { empty_gif; }
        location = /login      { limit_traffic_req zone=login burst=20 nodelay; empty_gif; }
        location /search       { limit_traffic_req zone=search burst=1; empty_gif; }
        location /health       { return 204; }
        location /old/         { rewrite ^/old/(.*) /static/$1 last; }
        location ^~ /static/   { limit_traffic_req off; empty_gif; }
        location ~* \.(js|png)$ { limit_traffic_count zone=files; empty_gif; }
    }
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_site;
        server_name *.api.test;
        limit_traffic_req off;
        limit_traffic_rules zone=plans;
        if ($robot = bot1) { return 403; }
        location / { empty_gif; }
    }
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_site;
        server_name ~^quota\d\.test$;
        limit_traffic_req off;
        set $item none;
        limit_traffic_count zone=files;
        location / { empty_gif; }
        location /shop/ {
            limit_traffic_count zone=reports dry_run=$is_trial;
            empty_gif;
            location ~ ^/shop/item/(\d+) { set $item $1; limit_traffic_count zone=items cost=$price; empty_gif; }
            location /shop/cart/         { empty_gif; }
        }
    }
HTTP
$nginx->start;

my @TARGETS = (
    (map { [ 'www.test', $_ ] } qw(/ /about /login /login/ /%6cogin //login /health /old/a.js /static/a.js /a.JS /b/../c.png?d)),
    (map { [ $_, '/v1?plan=free' ], [ $_, '/v1?x=1&plan=pro' ] } qw(eu.api.test US.api.test.:80)),
    (map { [ 'quota1.test', $_ ] } qw(/ /shop/ /shop/cart/1 /shop/item/1 /shop/item/2 /shop/item/x)),
);
my @AGENTS = ('Mozilla/5.0', 'Bot/1', 'a "quoted" bot/2');
my @clients = map { Test::Traffic::Connection->new(from => "127.0.1.$_", port => $nginx->port('site')) } 1 .. 30;

srand 1;
sub any_of { my (@choices) = @_; return $choices[ rand @choices ] }

# All clients have a request under way at once. Now and then two searches in a row make the second wait.
my $sent = 0;
for my $round (1 .. 800) {
    my $is_search = $round % 100 < 2;
    my @active    = grep { $is_search || rand() < 1 - $_ / 40 } 0 .. $#clients;
    for my $number (@active) {
        my ($host, $path) = $is_search ? ('www.test', '/search') : @{ any_of(@TARGETS) };
        my ($method, $agent) = (any_of(qw(GET GET GET HEAD DELETE)), any_of(@AGENTS));
        $clients[$number]->put("$method $path HTTP/1.1\r\nHost: $host\r\nUser-Agent: $agent\r\nCookie: a=1; user=u$number\r\n\r\n");
        $clients[$number]{has_body} = $method ne 'HEAD';
    }
    $_->{has_body} ? $_->response : $_->take(qr/\r\n\r\n/) for @clients[@active];
    $sent += @active;
}
$nginx->access_log->wait_for(qr/ HTTP/, $sent);

my @replay   = ('replay', '-c', $nginx->path('nginx.conf'), $nginx->path('logs/access.log'));
my @lines    = $nginx->access_log->lines(qr/./);
my @theirs   = map { /^(\S+)/ } @lines;
my @ours     = split /\n/, limit_traffic(@replay, '--verdicts');
my @disputed = grep { $ours[$_] ne $theirs[$_] } 0 .. $#lines;
note scalar(@disputed) . " of $sent verdicts differ";

is scalar @ours, $sent, 'every request has a verdict';
is join(' ', sort { $a cmp $b } uniq @theirs), '- DELAYED PASSED REJECTED REJECTED_DRY_RUN', 'nginx gave verdicts of each kind';
cmp_ok scalar @disputed, '<=', $sent / 1000, '99.9% are the same' or diag map { "$ours[$_]: $lines[$_]\n" } @disputed[ 0 .. 9 ];
is_deeply [ grep { / quota1\.test / } @lines[@disputed] ], [], 'and all that only quotas decide';

my $report = decode_json(limit_traffic(@replay, '--json'));
is_deeply [ @$report{qw(requests skipped not_replayed)} ], [ $sent, 0, [] ], 'nothing is left out';
ok $report->{zones}{$_}{rejected}, "zone $_ refused some" for qw(site login files items reports plans);
ok $report->{zones}{$_}{banned},   "zone $_ banned some"  for qw(login files);

$nginx->finish;
done_testing;

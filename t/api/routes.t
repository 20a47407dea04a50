# What each route answers in local zones.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Api;
use Test::Traffic;

my @RULES = (
    {
        name   => 'users',
        per    => ['user'],
        limits => [ { limit => 100, window => '1h' }, { limit => 5, window => '1d', cost => 1 }, { max => 3 } ]
    },
    { name => 'watched', when => { user => 'eve' } },
);
my $nginx = nginx(files => { 'rules.json' => rules_text(@RULES) }, http_config => <<'HTTP', config => <<'SERVER')->start;
    set_real_ip_from 127.0.0.1;
    real_ip_header   X-Client;
    limit_traffic_req_zone   $arg_key zone=rate:1m rate=1r/h top=5;
    limit_traffic_req_zone   $arg_key zone=varied:1m rate=$arg_rate;
    limit_traffic_conn_zone  $arg_key zone=conn:1m;
    limit_traffic_count_zone $arg_key zone=quota:1m limit=10 window=1h top=2;
    limit_traffic_count_zone $arg_key zone=plan:1m limit=$arg_limit window=1h;
    limit_traffic_count_zone $arg_key zone=sliding:1m limit=3 window=1y algorithm=sliding top=5;
    limit_traffic_count_zone $arg_key zone=log:1m limit=3 window=1h algorithm=log;
    limit_traffic_count_zone $arg_key zone=strict:4m limit=1 window=1h ban=1h;
    limit_traffic_count_zone $arg_key zone=a/top:1m limit=1 window=1h;
    limit_traffic_count_zone $binary_remote_addr zone=binary:1m limit=1 window=1h;
    limit_traffic_count_zone $limit_traffic_addr zone=network:1m limit=1 window=1h;
    limit_traffic_rules_zone zone=rules:1m file=rules.json top=5 { user $arg_key; }
HTTP
    location /limits/ { limit_traffic_api write=on; }
    location /gzip/   { limit_traffic_api; gzip on; gzip_types text/plain application/json; charset koi8-r; }
    location /dry     { limit_traffic_count zone=sliding dry_run; empty_gif; }
    location /bare    { limit_traffic_api; }
    location /rate    { limit_traffic_req zone=rate burst=2 nodelay; empty_gif; }
    location /varied  { limit_traffic_req zone=varied; empty_gif; }
    location /conn    { limit_traffic_conn zone=conn max=1; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    location /quota   { limit_traffic_count zone=quota cost=$arg_cost; empty_gif; }
    location /plan    { limit_traffic_count zone=plan; empty_gif; }
    location /sliding { limit_traffic_count zone=sliding; empty_gif; }
    location /log     { limit_traffic_count zone=log; empty_gif; }
    location /strict  { limit_traffic_count zone=strict; empty_gif; }
    location /binary  { limit_traffic_count zone=binary; empty_gif; }
    location /network { limit_traffic_count zone=network; empty_gif; }
    location /rules   { limit_traffic_rules zone=rules cost=$arg_cost; empty_gif; }
SERVER

sub books {
    my ($call) = @_;
    return join ', ', map { join ' ', map { $_ // '-' } @$_{qw(kind used limit remaining)} } @{ api($nginx, $call)->{limits} };
}

sub status_for { my ($path, $address) = @_; return $nginx->get($path, 'X-Client' => $address)->{status} }

subtest 'the page' => sub {
    my $page = call($nginx, 'GET ');
    is "$page->{status} $page->{headers}{'content-type'}", '200 text/html; charset=utf-8', 'is HTML';
    like $page->{headers}{'content-security-policy'}, qr/^default-src 'none'/, 'that loads nothing from elsewhere';
    like $nginx->get($_)->{headers}{location}, qr{$_/$}, "$_ leads to it" for qw(/limits /bare);
    is $nginx->statuses(qw(/bare/ /bare/metrics /baremetrics)), '200 200 404', 'a prefix may lack its slash';
};

subtest 'filters know each content type' => sub {
    my %type_of = ('' => 'text/html; charset=utf-8', metrics => 'text/plain; version=0.0.4; charset=utf-8', 'v1/zones' => 'application/json');
    for my $route (sort keys %type_of) {
        my $headers = $nginx->get("/gzip/$route", 'Accept-Encoding' => 'gzip')->{headers};
        is_deeply [ @$headers{qw(content-encoding content-type)} ], [ 'gzip', $type_of{$route} ], "/$route is compressed";
    }
};

subtest 'top' => sub {
    $nginx->statuses(('/dry?key=dry') x 5, '/sliding?key=dry');
    is "@{ api($nginx, 'GET sliding/top')->{top}[0] }{qw(requests refusals dry_run_refusals)}", '6 1 2', 'counts dry runs apart';
};

subtest 'zones' => sub {
    $nginx->statuses(map { "/quota?key=$_" } 'a&cost=4', 'a&cost=4', 'a&cost=4', 'b', 'b', 'c');
    my $zone = api($nginx, 'GET quota');
    is_deeply +{ %$zone{qw(name kind key size settings keys store)} },
        {
        name     => 'quota',
        kind     => 'count',
        key      => '$arg_key',
        size     => 1 << 20,
        settings => { limit => 10, window => '1h', top => 2 },
        keys     => 3,
        store    => undef,
        },
        'one is described';
    is "@{ $zone->{requests} }{qw(passed rejected delayed)}", '5 1 0', 'with its requests';
    my $all = call($nginx, 'GET v1/zones')->{json};
    is_deeply [ scalar @{ $all->{zones} }, $all->{zones}[3], $all->{stores} ], [ 12, $zone, [] ], 'all are listed alike';
    is_deeply [ map { "@$_{qw(key requests cost refusals)}" } @{ api($nginx, 'GET quota/top')->{top} } ],
        [ 'a 3 8 1', 'b 2 2 0' ], 'top has the heaviest keys, as many as it was told';
    is $zone->{sampled}, 1, 'the keys of a small zone are counted';
    cmp_ok abs(api($nginx, 'GET strict')->{sampled} - 0.25), '<', 0.01, 'and those of a larger one sampled';
    is api($nginx, 'GET a/top')->{name}, 'a/top', 'a name may have a slash';
    is_deeply api($nginx, 'GET a/top/top'), { size => 0, top => [] }, 'keys that may be secrets are not kept';
    is join('|', @{ call($nginx, 'HEAD v1/zones') }{qw(status body)}), '200|', 'HEAD is GET without the body';
};

subtest 'a quota' => sub {
    is books('GET quota/keys?key=a'),   'count 8 10 2',  'is shown';
    is books('GET quota/keys?key=new'), 'count 0 10 10', 'also for a key that has not come';
    cmp_ok api($nginx, 'GET quota/keys?key=a')->{limits}[0]{reset}, '>', 3000, 'with its reset';
    is books('POST quota/keys?key=a&cost=5'), 'count 13 10 0', 'is charged past its limit';
    is $nginx->admitted('/quota?key=a'),      0,               'which refuses';
    is books('DELETE quota/keys?key=a'),      'count 0 10 10', 'is reset';
    is $nginx->admitted('/quota?key=a'),      10,              'which admits';
    api($nginx, 'POST quota/keys?key=b&cost=9223372036854775807') for 1 .. 3;
    is $nginx->admitted('/quota?key=b'), 0, 'huge charges do not wrap around';

    $nginx->get('/plan?key=a&limit=7');
    is books('GET plan/keys?key=a'), 'count 1 - -', 'a variable limit is unknown';
    for my $zone (qw(sliding log)) {
        $nginx->admitted("/$zone?key=a");
        is books("GET $zone/keys?key=a"), 'count 3 3 0', "$zone is shown";
        api($nginx, "DELETE $zone/keys?key=a");
        is $nginx->admitted("/$zone?key=a"), 3, 'and reset';
    }
};

subtest 'a rate' => sub {
    is $nginx->admitted('/rate?key=a'), 3, 'is used up';
    like books('GET rate/keys?key=a'), qr/^req (?:3\.?0?|2\.9\d+) - -$/, 'is shown';
    api($nginx, $_) for 'DELETE rate/keys?key=a', 'POST rate/keys?key=a&cost=1';
    is $nginx->admitted('/rate?key=a'), 2, 'is reset and charged';

    is $nginx->admitted('/varied?key=a&rate=1r/h'), 1, 'a variable one';
    like fault($nginx, 'DELETE varied/keys?key=a'), qr/^400 .*"rate"/, 'must be named';
    api($nginx, 'DELETE varied/keys?key=a&rate=1r/h');
    is $nginx->admitted('/varied?key=a&rate=1r/h'), 1, 'and is then reset';
};

subtest 'concurrency' => sub {
    my ($request, $held) = ($nginx->begin('GET /conn?key=a'), $nginx->backend->take);
    is books('DELETE conn/keys?key=a'), 'conn 1 - -', 'a reset leaves the slots of running requests';
    $held->release;
    $request->response;
    is books('GET conn/keys?key=a'), 'conn 0 - -', 'which come back';
};

subtest 'bans' => sub {
    api($nginx, "PUT $_/bans?key=x&for=1h") for qw(rate conn quota);
    is $nginx->statuses(map { "/$_?key=x" } qw(rate conn quota log)), '503 503 503 200', 'hold in any zone, and there only';
    api($nginx, 'PUT quota/bans?key=y&for=1d');
    cmp_ok api($nginx, 'PUT quota/bans?key=x&for=10m')->{banned_for}, '<=', 600, 'a new one replaces the old';
    my $list = api($nginx, 'GET quota/bans');
    is_deeply [ $list->{total}, map { $_->{key} } @{ $list->{bans} } ], [ 2, 'y', 'x' ], 'the longest is listed first';
    is "@{ api($nginx, 'GET quota') }{qw(bans banned_keys)}", '2 2', 'each is counted once';
    is api($nginx, 'DELETE quota/bans?key=x')->{banned_for}, undef, 'one is lifted';
    is api($nginx, 'DELETE quota/keys?key=y')->{banned_for}, undef, 'also by a reset';
    is $nginx->statuses('/quota?key=x', '/quota?key=y'), '200 200', 'and the keys pass';

    $nginx->statuses(('/strict?key=secret') x 2);
    my ($ban) = @{ api($nginx, 'GET strict/bans')->{bans} };
    is_deeply [ @$ban{qw(key query)} ], [ undef, "id=$ban->{id}" ], 'without top, an earned ban has only an id';
    is books("DELETE strict/keys?$ban->{query}"), 'count 0 1 1', 'which names the key';
    is $nginx->statuses('/strict?key=secret'),    200,           'that then passes';
};

subtest 'addresses' => sub {
    for my $case ([qw(binary 192.0.2.1)], [qw(binary 2001:db8::1)], [qw(network 192.0.2.1)], [qw(network 2001:db8::1 2001:db8::/64)]) {
        my ($zone, $address, $shown) = @$case;
        status_for("/$zone", $address);
        my ($entry) = grep { $_->{key} eq ($shown // $address) } @{ api($nginx, "GET $zone/top")->{top} };
        is books("GET $zone/keys?$entry->{query}"), 'count 1 1 0', "$zone shows $address as text";
        api($nginx, "DELETE $zone/keys?key=$address");
        is status_for("/$zone", $address), 200, 'and takes it as text';
    }
    api($nginx, 'PUT network/bans?key=2001:DB8:0:7:0::5/64&for=1h');
    is status_for('/network', '2001:db8:0:7::9'), 503, 'a network may be written in any way';
};

subtest 'rules' => sub {
    $nginx->statuses('/rules?key=eve&cost=30', '/rules?key=eve&cost=30', '/rules?key=eve&cost=50', '/rules?key=bob');
    my $in_force = api($nginx, 'GET rules/rules');
    is_deeply [ @$in_force{qw(file error)} ], [ $nginx->path('rules.json'), undef ], 'the file is named';
    cmp_ok abs($in_force->{loaded_at} - $^T), '<', 600, 'with when it was read';
    is_deeply [ map { $_->{rule} } @{ $in_force->{rules} } ], \@RULES, 'the rules are as written';
    is_deeply [ map { "$_->{name} @{ $_->{requests} }{qw(passed rejected)} $_->{cost}" } @{ $in_force->{rules} } ],
        [ 'users 3 1 61', 'watched 3 0 60' ], 'each has its requests, and the cost of those admitted';

    my $key = 'rules/keys?rule=users&user=eve';
    is books("GET $key"),         'count 60 100 40, count 2 5 3, conn 0 3 3', 'a key has each of its limits';
    is books("POST $key&cost=7"), 'count 67 100 33, count 2 5 3, conn 0 3 3', 'a charge spares those with their own cost';
    is books("DELETE $key"),      'count 0 100 100, count 0 5 5, conn 0 3 3', 'a reset takes all';
    api($nginx, 'PUT rules/bans?rule=watched&for=1h');
    is $nginx->statuses('/rules?key=eve', '/rules?key=bob'), '503 200', 'a rule without limits can be banned';
    is api($nginx, 'GET rules/bans')->{bans}[0]{query}, 'rule=watched', 'and is listed';
};

subtest 'faults' => sub {
    my @cases = (
        [ 'GET nope/keys?key=a',               '404 unknown zone "nope"' ],
        [ 'GET quota/nope',                    '404 no such route' ],
        [ 'GET quota/rules',                   '404 zone "quota" is not a rules zone' ],
        [ 'GET rules/keys?rule=nope',          '404 unknown rule "nope"' ],
        [ 'GET rules/keys?rule=users',         '400 rule "users" counts per "user", which is missing' ],
        [ 'GET rules/keys?key=a',              '400 name the key by "rule"' ],
        [ 'GET rules/keys?id=0123456789ab',    '400 "rule" is needed beside "id"' ],
        [ 'GET quota/keys',                    '400 name the key by either "key" or "id"' ],
        [ 'GET quota/keys?key=',               '400 "key" is empty' ],
        [ 'GET quota/keys?id=12',              '400 "id" is not one' ],
        [ 'GET quota/keys?key=a&key=b',        '400 parameter "key" is given twice' ],
        [ 'GET quota/keys?key=100%',           '400 parameter "key" has a "%"' ],
        [ 'GET binary/keys?key=a',             '400 "key" must be an IP address' ],
        [ 'PUT quota/bans?key=z',              '400 "for" must be a time' ],
        [ 'PUT quota/bans?key=z&for=1h&typo=', '400 unknown parameter "typo"' ],
        [ 'POST quota/keys?key=z&cost=1.5',    '400 "cost" must be a number' ],
        [ 'POST conn/keys?key=z&cost=1',       "400 none of the key's limits takes a cost" ],
    );
    like fault($nginx, $_->[0]), qr/^\Q$_->[1]/, $_->[0] for @cases;
    is $nginx->admitted('/quota?key=z'), 10, 'none of them changed anything';
};

subtest 'the directive' => sub {
    my %message_for = (
        'location = /a { limit_traffic_api; }'                  => qr/must be a prefix/,
        'location ~ /a { limit_traffic_api; }'                  => qr/regular expression/,
        'location @a { limit_traffic_api; }'                    => qr/named location/,
        'location /a { limit_traffic_api write=yes; }'          => qr/"on" or "off"/,
        'location /a { limit_traffic_api; limit_traffic_api; }' => qr/duplicate/,
    );
    like +(nginx(config => $_)->check_config)[1], $message_for{$_}, $_ for sort keys %message_for;
};

$nginx->finish;
done_testing;

# normalize.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Traffic;

my @KIM = qw(kim@example.org Kim@example.org KIM@example.org kim%40example.org);

sub start {
    my (@backend) = @_;
    my $rules = rules_text(
        { name => 'each',  when => { area => 'login' }, per => ['user'], limits => [ { limit => 2, window => '1h' } ] },
        { name => 'upper', when => { area => 'SHOP' },  per => ['area'], limits => [ { limit => 0, window => '1h' } ] },
    );
    return site(@backend, files => { 'rules.json' => $rules }, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $arg_k zone=count:1m limit=2 window=1h normalize top=50 KEPT;
    limit_traffic_count_zone $arg_k zone=exact:1m limit=2 window=1h KEPT;
    limit_traffic_req_zone   $arg_k zone=req:1m   rate=1r/h normalize KEPT;
    limit_traffic_conn_zone  $arg_k zone=conn:1m  normalize KEPT;
    limit_traffic_count_zone all    zone=names:1m limit=1 window=1h distinct=$arg_k normalize KEPT;
    limit_traffic_rules_zone zone=rules:1m file=rules.json normalize top=50 KEPT { user $arg_k; area $arg_area; }
HTTP
    location /count { limit_traffic_count zone=count; empty_gif; }
    location /exact { limit_traffic_count zone=exact; empty_gif; }
    location /both  { limit_traffic_count zone=exact status=429; limit_traffic_count zone=count; empty_gif; }
    location /req   { limit_traffic_req zone=req burst=1 nodelay; empty_gif; }
    location /conn  { limit_traffic_conn zone=conn max=1; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    location /names { limit_traffic_count zone=names; empty_gif; }
    location /rules { limit_traffic_rules zone=rules; empty_gif; }
    location /ban   { limit_traffic_ban zone=count; empty_gif; }
SERVER
}

sub send_keys { my ($nginx, $zone, @keys) = @_; return $nginx->statuses(map { "/$zone?area=login&k=$_" } @keys) }

sub every_kind {
    my $nginx = start(@_);
    is send_keys($nginx, exact => @KIM), '200 200 200 200', 'without it, four spellings are four keys';
    is send_keys($nginx, $_ => @KIM), '200 200 503 503', "$_: with it they are one" for qw(count req rules);
    is send_keys($nginx, names => @KIM, 'lee', '%20'), '200 200 200 200 503 200', 'and one distinct value';

    my ($holder, $held) = ($nginx->begin("GET /conn?k=$KIM[1]"), $nginx->backend->take);
    is send_keys($nginx, conn => $KIM[3]), 503, 'and share their slots';
    $held->release;
    $holder->response;

    is send_keys($nginx, both => qw(Ann ANN aNN)),             '200 200 503', 'beside a zone with the same key and without it';
    is api($nginx, 'GET exact/keys?key=Ann')->{limits}[0]{used}, 1,             'each keeps its own spelling';
    is $nginx->statuses('/rules?area=SHOP', '/rules?area=shop'), '503 200',     'patterns see a value as it was sent';
    return $nginx->finish;
}

sub spellings {
    my $nginx = start();
    for my $case (
        [ 'white space at the ends', 'a',            '%20%09a%0D%0A', '%C2%A0a%E3%80%80' ],
        [ 'accents',                 '%C3%A9ve',     '%C3%89VE',      "\xc3\x89ve" ],
        [ 'Cyrillic',                '%D1%8F',       '%D0%AF',        "\xd0%af" ],
        [ 'both small sigmas',       'o%CF%82',      'O%CE%A3',       'o%CF%83' ],
        [ 'a letter that grows',     'i%CC%87' x 99, '%C4%B0' x 99,   "\xc4\xb0" x 99 ],
        [ 'the Kelvin sign',         'k',            '%E2%84%AA',     'K' ],
        [ 'invalid UTF-8',           'b%FFc%C3',     'B%ffC%c3',      "%20B\xffC\xc3%20" ],
        [ 'a broken escape',         'c%zz%4',       'C%ZZ%4',        'c%25zz%254' ],
        )
    {
        my ($name, @keys) = @$case;
        is send_keys($nginx, count => @keys), '200 200 503', "one key: $name";
    }
    for my $case (
        [ 'a plus and a space',  'd+e',   'd%20e' ],
        [ 'inner white space',   'f%20g', 'fg' ],
        [ 'escaped twice',       'h%40',  'h%2540' ],
        [ 'other invalid bytes', 'j%FE',  'j%FF' ],
        )
    {
        my ($name, $one, $other) = @$case;
        is send_keys($nginx, count => $one, $one, $other), '200 200 200', "two keys: $name";
    }
    is send_keys($nginx, count => ('%20%09') x 3), '200 200 200', 'white space alone is an empty key';
    is send_keys($nginx, rules => ('%20%09') x 3), '200 200 200', 'and an empty attribute';
    return $nginx->finish;
}

sub in_the_api {
    my $nginx = start(@_);
    for my $case ([ count => 'key' ], [ rules => 'rule=each&user' ]) {
        my ($zone, $name) = @$case;
        send_keys($nginx, $zone => $KIM[1], 'a%2541', 'B%FF');
        is api($nginx, "GET $zone/keys?$name=$_")->{limits}[0]{used}, 1, "$zone finds $_" for '+KIM@example.org', 'kim%2540example.org';
        is_deeply [ map { api($nginx, "GET $zone/keys?$_->{query}")->{limits}[0]{used} } @{ api($nginx, "GET $zone/top")->{top} } ],
            [ 1, 1, 1 ], "$zone finds each key that it lists, even one that was escaped twice";
        api($nginx, "PUT $zone/bans?$name=LEE&for=1h");
        is send_keys($nginx, $zone => 'Lee'), 503, "$zone bans every spelling";
        api($nginx, "DELETE $zone/bans?$name=lEE");
        is send_keys($nginx, $zone => 'Lee'), 200, 'and lifts it by any';
    }
    is api($nginx, 'PUT count/bans?key=KIM@Example.org&for=1h')->{key}, $KIM[0], 'a reply has the one spelling';
    is send_keys($nginx, ban => @KIM), '503 503 503 503', 'limit_traffic_ban uses it too';
    like fault($nginx, 'PUT count/bans?key=+&for=1h'), qr/^400 "key" is empty/, 'white space is no key';
    return $nginx->finish;
}

local_and_stored('every kind of zone' => \&every_kind, 'in the API' => \&in_the_api);
subtest spellings => \&spellings;
done_testing;

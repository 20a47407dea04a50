# limit_traffic_ban.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Traffic;

my $ZONE = 'limit_traffic_count_zone $arg_k zone=z:1m limit=9 window=1h ban=1h KEPT;';

sub every_kind {
    my (@backend) = @_;
    my $rules = rules_text(
        { name => 'login', when => { area => 'login' }, per => ['user'], limits => [ { limit => 0, window => '1h' } ] },
        { name => 'each', when => { area => 'shop' }, per => ['user'], limits => [ { limit => 1, window => '1h' } ] },
    );
    my $nginx = site(@backend, files => { 'rules.json' => $rules }, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_req_zone   $arg_k zone=req:1m   rate=1r/h ban=1h KEPT;
    limit_traffic_conn_zone  $arg_k zone=conn:1m  ban=1h KEPT;
    limit_traffic_count_zone $arg_k zone=count:1m limit=1 window=1h ban=1h KEPT;
    limit_traffic_rules_zone zone=rules:1m file=rules.json ban=1h KEPT { user $arg_k; area $arg_area; }
    limit_traffic_req_status   420;
    limit_traffic_conn_status  421;
    limit_traffic_count_status 422;
    limit_traffic_rules_status 423;
HTTP
    location /earn/req   { limit_traffic_req zone=req; empty_gif; }
    location /earn/conn  { limit_traffic_conn zone=conn max=$arg_max; empty_gif; }
    location /earn/count { limit_traffic_count zone=count; empty_gif; }
    location /earn/rules { limit_traffic_rules zone=rules; empty_gif; }
    location /req        { limit_traffic_ban zone=req; empty_gif; }
    location /conn       { limit_traffic_ban zone=conn; empty_gif; }
    location /count      { limit_traffic_ban zone=count; empty_gif; }
    location /rules      { limit_traffic_ban zone=rules; empty_gif; }
    location /own        { limit_traffic_ban zone=req status=403; empty_gif; }
SERVER
    my %status = (req => 420, conn => 421, count => 422, rules => 423);
    for my $zone (sort keys %status) {
        my ($path, $status) = ("/$zone?area=shop&max=0&k", $status{$zone});
        is $nginx->statuses(("$path=a") x 3), '200 200 200', "$zone: its limit does not apply";
        is $nginx->statuses(("/earn$path=a") x 2), ($zone eq 'conn' ? $status : 200) . " $status", "$zone: and nothing was counted";
        is $nginx->statuses("$path=a", "$path=b", "$path="), "$status 200 200", "$zone: only the banned key is refused";
        like $nginx->get("$path=a")->{headers}{'retry-after'}, qr/^(?:3600|35\d\d)$/, "$zone: until its ban ends";
    }
    is $nginx->statuses('/own?k=a'), 403, "status= overrides the zone's kind";
    is $nginx->statuses('/rules?k=a&area=login', '/rules?k=a'), '200 200', "a rule's ban holds only where that rule matches";

    api($nginx, "DELETE $_") for (map { "$_/bans?key=a" } qw(req conn count)), 'rules/bans?rule=each&user=a';
    is $nginx->statuses(map { "/$_?area=shop&k=a" } keys %status), '200 200 200 200', 'a lift ends each';
    return $nginx->finish;
}

sub counts_nothing {
    my (@backend) = @_;
    my $nginx = site(@backend, http_config => $ZONE . <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone all zone=other:1m limit=100 window=1h KEPT;
HTTP
    limit_traffic_headers on;
    add_header X-Seen "$limit_traffic_status $limit_traffic_zone." always;
    location /alone { limit_traffic_ban zone=z; empty_gif; }
    location /other { limit_traffic_count zone=other; limit_traffic_ban zone=z; empty_gif; }
    location /both  { limit_traffic_count zone=z; limit_traffic_ban zone=z; empty_gif; }
SERVER
    api($nginx, 'PUT z/bans?key=bad&for=1h');
    my $log = $nginx->error_log->from_now;
    my ($good, $bad) = map { $nginx->get("/alone?k=$_")->{headers} } qw(good bad);
    is_deeply [ grep { /ratelimit/ } keys %$good, keys %$bad ], [], 'a ban has no figures for the headers';
    is $bad->{'x-seen'}, 'REJECTED z.', 'the variables name the zone';

    is $nginx->statuses('/other?k=bad', '/other?k=good', '/both?k=bad', '/both?k=good'), '503 200 503 200', 'beside limits';
    is api($nginx, 'GET other/keys?key=all')->{limits}[0]{used}, 1, 'a banned client is charged to no other zone';
    is api($nginx, 'GET z/keys?key=good')->{limits}[0]{used},    1, "and another only by the zone's own limit";
    my $metrics = metrics($nginx);
    is_deeply [ map { @$metrics{ qq(requests_total{zone="$_",result="passed"}), qq(requests_total{zone="$_",result="rejected"}) } } qw(z other) ],
        [ 1, 3, 1, 0 ], 'the statistics have each refusal once, and no pass of the ban alone';
    is api($nginx, 'GET z')->{bans},     1, 'the tries start no further ban';
    is scalar $log->lines('by zone "z"'), 0, 'and are not logged';
    return $nginx->finish;
}

sub phases {
    my $nginx = site(http_config => $ZONE, config => <<'SERVER');
    location /return         { limit_traffic_ban zone=z; return 204; }
    location /return/rewrite { limit_traffic_ban zone=z phase=rewrite; return 204; }
    location /deny           { limit_traffic_ban zone=z; deny all; }
    location /deny/late      { limit_traffic_ban zone=z phase=precontent; deny all; }
    location /late           { limit_traffic_ban zone=z phase=precontent; empty_gif; }
    location /any            { limit_traffic_ban zone=z; satisfy any; allow all; empty_gif; }
    location /redirect       { limit_traffic_ban zone=z; try_files /none /late?k=bad; }
    location /page           { limit_traffic_ban zone=z; error_page 503 /page/sorry?k=bad; }
    location /page/sorry     { limit_traffic_ban zone=z; alias html/index.html; }
SERVER
    api($nginx, 'PUT z/bans?key=bad&for=1h');
    my @paths = qw(/return /return/rewrite /deny /deny/late /late /any);
    is $nginx->statuses(map { "$_?k=bad" } @paths),  '204 503 503 403 503 503', 'a banned key is refused in the phase';
    is $nginx->statuses(map { "$_?k=good" } @paths), '204 204 403 403 200 200', 'and no other is';
    is $nginx->statuses('/redirect?k=good'), 503, 'bans apply again after an internal redirect';
    is $nginx->get('/page?k=bad')->{body}, "It works\n", "but not to a refusal's error page";
    return $nginx->finish;
}

sub inheritance {
    my $nginx = site(http_config => $ZONE . <<'HTTP', config => <<'SERVER');
    limit_traffic_conn_zone $arg_k zone=second:1m;
    limit_traffic_ban zone=z status=403;
HTTP
    location /plain      { empty_gif; }
    location /limit      { limit_traffic_conn zone=second max=9; limit_traffic_count off; empty_gif; }
    location /own        { limit_traffic_ban zone=second; empty_gif; }
    location /merge      { limit_traffic_ban zone=second; limit_traffic_inherit merge; empty_gif; }
    location /merge/same { limit_traffic_ban zone=z status=410; limit_traffic_inherit merge; empty_gif; }
    location /off        { limit_traffic_ban off; empty_gif; location /off/inner { empty_gif; } }
    location /off/limit  { limit_traffic_ban off; limit_traffic_count zone=z; empty_gif; }
SERVER
    api($nginx, "PUT $_&for=1h") for 'z/bans?key=a', 'second/bans?key=b';
    for my $case (
        [ '/plain',      '403 200', 'it is inherited' ],
        [ '/limit',      '403 503', 'limits neither replace it nor turn it off' ],
        [ '/own',        '200 503', "a level's own replaces it" ],
        [ '/merge',      '403 503', 'or is added with merge' ],
        [ '/merge/same', '410 200', 'unless it names the same zone' ],
        [ '/off',        '200 200', 'off drops it' ],
        [ '/off/inner',  '200 200', 'also for the levels below' ],
        [ '/off/limit',  '503 200', "but the zone's own limit still refuses a banned key" ],
        )
    {
        my ($path, $expected, $name) = @$case;
        is $nginx->statuses("$path?k=a", "$path?k=b"), $expected, $name;
    }
    is call($nginx, 'GET v1/zones?k=a')->{status}, 200, 'the API inherits no ban';
    return $nginx->finish;
}

sub dry_run {
    my $nginx = site(http_config => $ZONE . <<'HTTP', config => <<'SERVER');
    limit_traffic_req_zone all zone=slow:1m rate=5r/s;
HTTP
    add_header X-Seen "$limit_traffic_status $limit_traffic_zone" always;
    location /option  { limit_traffic_ban zone=z dry_run; empty_gif; }
    location /setting { limit_traffic_ban zone=z; limit_traffic_dry_run on; empty_gif; }
    location /kind    { limit_traffic_ban zone=z; limit_traffic_count_dry_run on; empty_gif; }
    location /waits   { limit_traffic_ban zone=z dry_run; limit_traffic_req zone=slow burst=9; empty_gif; }
SERVER
    api($nginx, 'PUT z/bans?key=bad&for=1h');
    for my $path (qw(/option /setting /kind)) {
        my $response = $nginx->get("$path?k=bad");
        is "$response->{status} $response->{headers}{'x-seen'}", '200 REJECTED_DRY_RUN z', "$path only reports";
    }
    is $nginx->statuses(('/waits?k=bad') x 2), '200 200', 'beside a rate that delays';
    is_deeply [ @{ api($nginx, 'GET z')->{requests} }{qw(rejected_dry_run rejected)} ], [ 5, 0 ], 'each request is counted once';
    return $nginx->finish;
}

local_and_stored('a zone of any kind' => \&every_kind, 'it counts nothing' => \&counts_nothing);
subtest phases      => \&phases;
subtest inheritance => \&inheritance;
subtest 'dry run'   => \&dry_run;
done_testing;

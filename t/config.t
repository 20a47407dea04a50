# nginx -t names the file, the line and the offending value of every mistake.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use POSIX ();
use Test::Traffic;
use Test::Traffic::Util qw(read_file);

my $ZONES = <<'END';
    limit_traffic_req_zone   $uri zone=rate:1m rate=1r/s;
    limit_traffic_conn_zone  $uri zone=busy:1m;
    limit_traffic_count_zone $uri zone=quota:1m limit=1 window=1s;
    limit_traffic_count_zone $uri zone=exact:1m limit=1 window=1s algorithm=log;
END

# Each mistake is on the last line of its text. Where the message may quote the
# parameter or only its value, the pattern is a regex.
my @IN_HTTP = (
    (map { [ "limit_traffic_req_zone \$uri zone=z:1m rate=$_;", qq{invalid rate "rate=$_"} ] }
        qw(0r/s -1r/s fast 1r/x 1r/0s r/s 1r/)),
    [ 'limit_traffic_req_zone $uri zone=z:1m rate=1r/s foo;',  'invalid parameter "foo"' ],
    [ 'limit_traffic_req_zone $uri zone=z:1m limit=1;',        '"limit=1"' ],
    [ 'limit_traffic_req_zone $uri zone=z:1m;',                '"limit_traffic_req_zone"' ],
    [ 'limit_traffic_req_zone $uri zone=z rate=1r/s;',         '"zone=z"' ],
    [ 'limit_traffic_req_zone $uri zone=:1m rate=1r/s;',       '"zone=:1m"' ],
    [ 'limit_traffic_req_zone $uri zone=z:big rate=1r/s;',     '"zone=z:big"' ],
    [ 'limit_traffic_req_zone $uri zone=z:1k rate=1r/s;',      qr/"(?:zone=)?z(?::1k)?" is too small/ ],
    [ 'limit_traffic_req_zone $uri zone=rate:1m rate=1r/s;',   '"rate"' ],
    [ 'limit_traffic_conn_zone $uri zone=rate:1m;',            '"rate"' ],
    [ 'limit_traffic_conn_zone $uri zone=z:1m rate=1r/s;',     'invalid parameter "rate=1r/s"' ],
    [ 'limit_traffic_conn_zone ${uri zone=z:1m;',              '"uri"' ],
    [ 'limit_traffic_count_zone $uri zone=z:1m window=1s;',    qr/"limit_traffic_count_zone"/ ],
    [ 'limit_traffic_count_zone $uri zone=z:1m limit=1;',      qr/"limit_traffic_count_zone"/ ],
    [ 'limit_traffic_count_zone $uri limit=1 window=1s;',      qr/"limit_traffic_count_zone"/ ],
    (map { [ "limit_traffic_count_zone \$uri zone=z:1m window=1s $_;", qq{"$_"} ] }
        qw(limit=-1 limit=many limit=50000000001)),
    (map { [ "limit_traffic_count_zone \$uri zone=z:1m limit=1 $_;", qq{"$_"} ] } qw(window=0 window=2y window=soon)),
    [ 'limit_traffic_count_zone $uri zone=z:1m limit=1 window=1s algorithm=magic;', '"algorithm=magic"' ],
    [ "limit_req_zone \$uri zone=z:1m rate=1r/s;\nlimit_traffic_conn_zone \$uri zone=z:1m;", '"z"' ],
    [ 'limit_traffic_count_zone $uri zone=z:1m limit=1001 window=1s algorithm=log;', '"limit=1001"' ],
    [ 'limit_traffic_count_zone $uri zone=z:1m limit=off window=1s;',                '"limit=off"' ],
    [ 'limit_traffic_count_zone $uri zone=z:1m limit=1 window=$arg_w;',              '"window=$arg_w"' ],
    (map { [ "limit_traffic_conn_zone \$uri zone=z:1m $_;", qq{"$_"} ] }
        qw(on_full=drop ban= ban=0 ban=-1s ban=2y ban=long ban=$arg_t)),
    (map { [ "limit_traffic_conn_zone \$uri zone=z:1m ban=1h ban_after=$_;", qq{"ban_after=$_"} ] }
        qw(0 -1 x 3/ /1m 3/0 3/soon 3/1m/1m 99999999999999999999)),
    [ 'limit_traffic_conn_zone $uri zone=z:1m ban_after=3;', '"ban_after=3" needs the "ban" parameter' ],

    [ 'limit_traffic_conn_zone $uri zone=z:1m state_file=z;', '"state_file=z" cannot be used with "limit_traffic_conn_zone"' ],
    [
        'limit_traffic_count_zone $uri zone=z:1m limit=$arg_n window=1s algorithm=log;',
        '"limit=$arg_n" cannot be used with "algorithm=log"',
    ],
    [
        "limit_traffic_conn_zone \$uri zone=z:1m;\nlimit_traffic_conn zone=z max=1 cost=1;",
        '"cost=1" cannot be used with "limit_traffic_conn_zone"',
    ],
    [
        'limit_traffic_count zone=z cost=2; limit_traffic_count_zone $uri zone=z:1m limit=1 window=1s algorithm=log;',
        '"cost=2" cannot be used with "algorithm=log"',
    ],
);

my @IN_SERVER = (
    (map { [ "$_;", 'unknown zone "x"' ] } 'limit_traffic_req zone=x', 'limit_traffic_conn zone=x max=1',
        'limit_traffic_conn x 1', 'limit_traffic_count zone=x'),
    [ 'limit_traffic_req zone=busy;',        '"busy"' ],
    [ 'limit_traffic_conn quota 1;',         '"quota"' ],
    [ 'limit_traffic_count zone=rate;',      '"rate"' ],
    [ 'limit_traffic_req burst=1;',          '"limit_traffic_req"' ],
    [ 'limit_traffic_req zone=rate foo;',    'invalid parameter "foo"' ],
    (map { [ "limit_traffic_req zone=rate $_;", qq{"$_"} ] } qw(burst=-1 burst=x burst= delay=-1 delay=x max=1)),
    [ 'limit_traffic_conn zone=busy;',       '"limit_traffic_conn"' ],
    [ 'limit_traffic_conn zone=busy max=x;', '"max=x"' ],
    (map { [ "limit_traffic_conn zone=busy max=1 $_;", qq{"$_"} ] } qw(burst=x unit_delay=soon nodelay)),
    [ 'limit_traffic_conn busy 0;',              '"0"' ],
    [ 'limit_traffic_conn busy many;',           '"many"' ],
    [ 'limit_traffic_count zone=quota burst=1;', 'invalid parameter "burst=1"' ],
    (map { [ "$_;\n$_;", 'duplicate' ] } 'limit_traffic_req zone=rate', 'limit_traffic_conn busy 1',
        'limit_traffic_count zone=quota', 'limit_traffic_status 429', 'limit_traffic_req_dry_run on'),
    [ 'limit_traffic_status 399;',          '"399"' ],
    [ 'limit_traffic_req_status 600;',      '"600"' ],
    [ 'limit_traffic_count_status x;',      '"x"' ],
    [ 'limit_traffic_log_level debug;',     '"debug"' ],
    [ 'limit_traffic_conn_log_level loud;', '"loud"' ],
    [ 'limit_traffic_dry_run maybe;',       '"maybe"' ],
    [ 'limit_traffic_inherit always;',      '"always"' ],
    [ 'limit_traffic_conn_zone $uri zone=z:1m;', '"limit_traffic_conn_zone" directive is not allowed here' ],
    (map { [ "limit_traffic_count zone=quota $_;", qq{"$_"} ] }
        (map { ("cost=$_", "settle=$_") } '', qw(-1 1.5 x 99999999999999999999)),
        qw(status=200 status=600 status=x status=$arg_s phase= phase=log dry_run=no ban=1h)),
    [ 'limit_traffic_req zone=rate delay=$arg_d;',          '"delay=$arg_d"' ],
    [ 'limit_traffic_conn zone=busy max=0;',                '"max=0"' ],
    [ 'limit_traffic_conn zone=busy max=1 burst=unlimited;', '"burst=unlimited"' ],
    [ 'limit_traffic_headers all;',                         '"all"' ],
    [ 'limit_traffic_headers on draft12;',                  '"on"' ],
    [ 'limit_traffic_headers retry_after off;',             '"off"' ],
    [ 'limit_traffic_addr_prefix 33 64;',                   '"33"' ],
    [ 'limit_traffic_addr_prefix 32 129;',                  '"129"' ],
    [ 'limit_traffic_addr_prefix /24 64;',                  '"/24"' ],
    [ 'limit_traffic_addr_prefix 24;',                      'number of arguments in "limit_traffic_addr_prefix"' ],
    (map { [ "$_;\n$_;", 'duplicate' ] } 'limit_traffic_headers on', 'limit_traffic_addr_prefix 24 48'),

    [ 'limit_traffic_headers draft12 draft10;', '"draft10" cannot be used with "draft12"' ],
    (map { [ "limit_traffic_conn zone=busy max=1 $_;", qq{"$_" cannot be used with "limit_traffic_conn_zone"} ] }
        qw(cost=2 cost=$arg_c settle=$arg_s)),
    (map { [ "limit_traffic_count zone=exact $_;", qq{"$_" cannot be used with "algorithm=log"} ] }
        qw(cost=2 cost=$arg_c settle=$arg_s)),
);

my $nginx = nginx();

sub is_refused {
    my ($mistake, $message, %sections) = @_;
    my ($is_valid, $output) = $nginx->configure(%sections)->check_config;
    my ($before) = read_file($nginx->path('nginx.conf')) =~ /\A(.*)# mistake/s;
    my $line     = 1 + $before =~ tr/\n//;
    my $pattern  = ref $message ? $message : quotemeta $message;
    return like $is_valid ? 'accepted' : $output, qr/\[emerg\] .*$pattern.* in \S+nginx\.conf:$line$/m,
        $mistake =~ tr/\n/ /r;
}

is_refused(@$_, http_config => "$ZONES$_->[0] # mistake", config => '') for @IN_HTTP;
is_refused(@$_, http_config => $ZONES, config => "$_->[0] # mistake") for @IN_SERVER;

for my $text (
    '',
    'limit_traffic_req zone=later; limit_traffic_req_zone $uri zone=later:1m rate=1r/s;',
    'limit_traffic_req_zone $uri rate=1r/s zone=z:1m; limit_traffic_req nodelay burst=1 zone=z;',
    'limit_traffic_conn_zone $uri zone=z:' . 8 * POSIX::sysconf(POSIX::_SC_PAGESIZE()) . ';',
    'limit_traffic_count_zone $uri zone=z:1m limit=1 window=1ms;',
    'limit_traffic_count_zone $uri zone=z:1m limit=1 window=1h30m;',
    'limit_traffic_count_zone $uri zone=z:1m limit=1000 window=1y algorithm=log ban=1y ban_after=9/1ms;',
    'limit_traffic_req_zone $uri zone=z:1m rate=1; limit_traffic_req zone=z; limit_traffic_req zone=z phase=rewrite;',
    )
{
    my ($is_valid, $output) = $nginx->configure(http_config => $text, config => '')->check_config;
    ok $is_valid, "accepted: $text" or diag $output;
}

sub warnings_of {
    my ($text, %files) = @_;
    my ($is_valid, $output) = $nginx->configure(http_config => $text, config => '', files => \%files)->check_config;
    return $is_valid ? join "\n", $output =~ /^nginx: \[warn\] (.*) in \S+(?:conf:\d+|json)$/mg : $output;
}

my $FIVE  = 'limit_traffic_count_zone $uri zone=z:1m limit=5 window=1h';
my $RULES = 'limit_traffic_rules_zone zone=z:1m file=rules.json';
my $BODY  = 'limits apply before the body is read, so "$request_body" is empty for zone "z"';
for (
    [ "$FIVE; limit_traffic_count zone=z cost=6;",                   'cost 6 can never pass the limit of 5 of zone "z"' ],
    [ "$FIVE algorithm=sliding; limit_traffic_count zone=z cost=6;", 'cost 6 can never pass the limit of 5 of zone "z"' ],
    [ "$FIVE; limit_traffic_count zone=z cost=5 settle=6;",          '' ],
    [ "$FIVE limit=0; limit_traffic_count zone=z;",                  '' ],
    [ "$FIVE limit=\$arg_l; limit_traffic_count zone=z cost=6;",     '' ],
    [ 'limit_traffic_req_zone $uri zone=z:1m rate=1; limit_traffic_req zone=z cost=6;', '' ],
    (map { [ "limit_traffic_conn_zone $_ zone=z:1m;", $BODY ] } '$request_body', '$uri:${Request_Body}x'),
    [ 'limit_traffic_conn_zone $arg_request_body:request_body zone=z:1m;', '' ],
    [ "$RULES { body \$request_body; }",                  $BODY ],
    [ "$RULES {} limit_traffic_rules zone=z cost=5;",     '' ],
    [ "$RULES {} limit_traffic_rules zone=z cost=6;",     'cost 6 can never pass the limit of 5 of rule "a"' ],
    [ "$RULES {} limit_traffic_rules zone=z cost=6;",     '', ', "cost": 1' ],
    [ "$RULES {} limit_traffic_rules zone=z cost=6;",     '', ', "algorithm": "log"' ],
    [ "$RULES {}", 'cost 7 can never pass the limit of 5 of rule "a"', ', "cost": 7' ],
    )
{
    my ($text, $warning, $fields) = (@$_, '');
    my $rules = qq({"rules": [{"name": "a", "limits": [{"limit": 5, "window": "1h"$fields}]}]});
    is warnings_of($text, 'rules.json' => $rules), $warning, ($warning ? 'a warning' : 'no warning') . ": $text$fields";
}

$nginx->allow_log('[emerg]')->finish;
done_testing;

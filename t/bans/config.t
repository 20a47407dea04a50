# The mistakes that `nginx -t` names in bans, distinct=, normalize, the address variables and the log interval.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Traffic;

my $ZONE     = 'limit_traffic_count_zone $arg_k zone=z:1m limit=5 window=1h';
my $DISTINCT = "$ZONE distinct=\$arg_v";
my $LENGTHS  = 'it must end in the prefix lengths for IPv4 (0 to 32) and IPv6 (0 to 128)';

my @CASES = (
    [ 'limit_traffic_ban zone=nope;',                             '"nope"' ],
    [ "$ZONE; limit_traffic_ban status=403;",                     'must have "zone" parameter' ],
    [ "$ZONE; limit_traffic_ban zone=z; limit_traffic_ban zone=z;", 'is duplicate for zone "z"' ],
    [ "$ZONE; limit_traffic_ban zone=z status=200;",              'invalid status' ],
    [ "$ZONE; limit_traffic_ban zone=z phase=log;",               'invalid phase' ],
    (map { [ "$ZONE; limit_traffic_ban zone=z $_;", "invalid parameter \"$_\"" ] } qw(cost=2 settle=2 burst=2 max=2)),

    (map { [ "$ZONE ban=$_;", 'invalid ban time' ] } '1m,', ',1m', '1m,,1h', '1m,0', '1m,2y', '1m,soon', join ',', ('1m') x 33),
    (map { [ "$ZONE $_ ban_memory=1d;", '"ban_memory=1d" needs a "ban" parameter with several times' ] } '', 'ban=1h'),
    [ "$ZONE ban=1m,1h ban_memory=0;", 'invalid ban memory' ],

    (map { [ "$DISTINCT $_;", "\"distinct=\$arg_v\" cannot be used with \"$_\"" ] } qw(algorithm=sliding algorithm=log)),
    (map { [ "$DISTINCT; limit_traffic_count zone=z $_;", "\"distinct=\$arg_v\" cannot be used with \"$_\"" ] } qw(cost=2 settle=2)),
    [ "limit_traffic_store s redis://127.0.0.1:\$TEST_NGINX_PORT_store; $DISTINCT store=s lease=2;", 'cannot be used with "lease=2"' ],
    [ "$ZONE distinct=user;",                                                 'it must be text with a variable' ],
    [ "$ZONE distinct=\$nope;",                                               'unknown "nope" variable' ],
    [ 'limit_traffic_req_zone $arg_k zone=z:1m rate=1r/s distinct=$arg_v;', 'invalid parameter "distinct=$arg_v"' ],

    (
        map { [ $_, '"normalize" cannot be used with "$binary_remote_addr"' ] }
            'limit_traffic_conn_zone $binary_remote_addr$arg_k zone=z:1m normalize;',
        "$ZONE distinct=\$binary_remote_addr normalize;",
        'limit_traffic_rules_zone zone=z:1m file=rules.json normalize { ip $binary_remote_addr; }',
    ),
    [ "$ZONE normalize=on;", 'invalid parameter "normalize=on"' ],

    (
        map { [ "limit_traffic_conn_zone \$limit_traffic_addr_$_ zone=z:1m;", "unknown \"limit_traffic_addr_$_\" variable, $LENGTHS" ] }
            qw(33_64 24_129 24 24_ _56 24_56_1 a_b)
    ),

    (map { [ "limit_traffic_log_interval $_;", 'it must be a time from 1ms to 1y, or "off"' ] } qw(0 2y on)),
    [ 'limit_traffic_log_interval 1s; limit_traffic_log_interval off;', 'is duplicate' ],
);

my $nginx = nginx(files => { 'rules.json' => '{"rules": []}' });
for my $case (@CASES) {
    my ($text,     $error)  = @$case;
    my ($is_valid, $output) = $nginx->configure(http_config => $text)->check_config;
    like $is_valid ? 'valid' : $output, qr/\[emerg\] .*\Q$error\E/, $text;
}

my ($is_valid, $output) = $nginx->configure(
    http_config => "limit_traffic_ban zone=z; limit_traffic_ban zone=z phase=rewrite; $DISTINCT normalize ban=" . join(',', ('1m') x 32) . ';',
)->check_config;
ok $is_valid, 'a ban may come before its zone, and once in each phase' or diag $output;

done_testing;

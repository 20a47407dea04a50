# Mistakes in the parameters for billing.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use Test::Traffic;

my $ALIGNED = 'limit=1 window=1d algorithm=aligned';
my @CASES   = (
    [ "$ALIGNED time_zone=Asia/Singapur",      '', 'invalid time zone "time_zone=Asia/Singapur", it must be a name from' ],
    [ "$ALIGNED time_zone=+08:00",             '', 'invalid time zone "time_zone=+08:00"' ],
    [ "$ALIGNED anchor=2026-02-29",            '', 'invalid anchor "anchor=2026-02-29", it must be a date like' ],
    [ "$ALIGNED anchor=2026-11-03T09:30:00",   '', 'invalid anchor "anchor=2026-11-03T09:30:00"' ],
    [ 'limit=1 window=1d time_zone=UTC',       '', '"time_zone=UTC" needs the "algorithm=aligned" parameter' ],
    [ 'limit=1 window=1d anchor=$arg_a',       '', '"anchor=$arg_a" needs the "algorithm=aligned" parameter' ],
    [ $ALIGNED,                    'dry_run=false', 'invalid value "dry_run=false", it must be "on", "off" or text with a variable' ],
    [ "$ALIGNED time_zone=\$arg_z", 'phase=accept', '"$arg_z" has no value with "phase=accept"' ],
    [ $ALIGNED,      'dry_run=$arg_d phase=accept', '"$arg_d" has no value with "phase=accept"' ],
    map { [ $ALIGNED, "peek $_", qq("peek" cannot be used with "$_") ] } qw(cost=2 settle=2 status=429 dry_run dry_run=on phase=accept),
);

for my $case (@CASES) {
    my ($zone, $use, $error) = @$case;
    my $nginx = nginx(http_config => "limit_traffic_count_zone \$remote_addr zone=z:1m $zone; limit_traffic_count zone=z $use;");
    my ($is_valid, $output) = $nginx->check_config;
    like $is_valid ? 'valid' : $output, qr/\Q$error\E.* in \S+:\d+/, $error;
}

my (undef, $output) = nginx(config => 'add_header X-Cost $limit_traffic_cost_nowhere;')->check_config;
like $output, qr/unknown "limit_traffic_cost_nowhere" variable/, 'the cost of a zone that does not exist';

done_testing;

# Mistakes in the bandwidth directives are refused at load, with their cause.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $ZONE  = 'limit_traffic_bandwidth_zone all zone=z:1m';
my $USE   = 'limit_traffic_bandwidth zone=z';
my $nginx = nginx();

sub check {
    my ($http) = @_;
    return $nginx->configure(http_config => $http)->check_config;
}

sub refused {
    my ($http, $cause) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my ($is_accepted, $output) = check($http);
    return like $is_accepted ? 'accepted' : $output, qr/\[emerg\].*\Q$cause\E.* in \S+:\d+/, $http;
}

refused("$ZONE top=1;",       'rate');
refused("$ZONE rate=$_;",     'a size from 1k to 100g') for qw(0 1023 101g 10r/s 1.5m);
refused("$ZONE rate=1m $_;",  qq{"$_" cannot be used}) for qw(ban=1m on_full=reject);
refused("limit_traffic_store s redis://127.0.0.1:\$TEST_NGINX_PORT_store; $ZONE rate=1m store=s;", '"store=s" cannot be used');

refused("$ZONE rate=1m; $USE $_;", qq{"$_"}) for qw(nodelay cost=2 settle=2 status=429 phase=access max=1);
refused("$ZONE rate=1m; $USE burst=big;",                           'invalid burst size');
refused("$ZONE rate=1m; $USE; $USE;",                               'duplicate');
refused("$USE;",                                                    '"z"');
refused("$ZONE rate=1m; limit_traffic_req zone=z;",                 '"z"');
refused("limit_traffic_req_zone all zone=z:1m rate=1r/s; $USE;",    '"z"');

for my $http ("$ZONE rate=1k; $USE burst=1g dry_run;", "$USE; $ZONE rate=100g;") {
    my ($is_accepted, $output) = check($http);
    ok $is_accepted, $http or diag $output;
}

done_testing;

# dry_run= with a value.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use Test::Api;
use Test::Traffic;

my $nginx = nginx(
    files       => { 'rules.json' => rules_text({ name => 'all', per => ['k'], limits => [ { limit => 1, window => '1h' } ] }), 'html/big' => 'x' x 300_000 },
    http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_count_zone     $arg_k zone=count:1m limit=1 window=1h;
    limit_traffic_req_zone       $arg_k zone=req:1m   rate=1r/h;
    limit_traffic_conn_zone      $arg_k zone=conn:1m;
    limit_traffic_bandwidth_zone $arg_k zone=bytes:1m rate=1k;
    limit_traffic_rules_zone zone=rules:1m file=rules.json { k $arg_k; }
HTTP
    add_header X-Status $limit_traffic_status always;
    location /count   { limit_traffic_count zone=count dry_run=$arg_dry cost=$arg_cost; empty_gif; }
    location /req     { limit_traffic_req   zone=req   dry_run=$arg_dry; empty_gif; }
    location /rules   { limit_traffic_rules zone=rules dry_run=$arg_dry; empty_gif; }
    location /conn    { limit_traffic_conn  zone=conn  dry_run=$arg_dry max=$arg_max queue=5; empty_gif; }
    location /ban     { limit_traffic_ban   zone=count dry_run=$arg_dry; empty_gif; }
    location /big     { limit_traffic_bandwidth zone=bytes dry_run=$arg_dry; }
    location /off     { limit_traffic_count zone=count dry_run=off; empty_gif; }
    location /on      { limit_traffic_count zone=count dry_run=on;  empty_gif; }
    location /setting { limit_traffic_count zone=count dry_run=$arg_dry; limit_traffic_dry_run on; empty_gif; }
    location /limits/ { limit_traffic_api write=on; }
SERVER

sub outcomes {
    my ($path) = @_;
    return join ' ', map { $nginx->get("$path&dry=$_")->{headers}{'x-status'} } '', qw(0 off 1 on anything);
}

my $ONLY_THE_FIRST_THREE = join ' ', ('REJECTED') x 3, ('REJECTED_DRY_RUN') x 3;
for my $kind (qw(count req rules)) {
    is $nginx->statuses("/$kind?k=a&dry=1"), 200, "$kind: a dry run counts";
    is outcomes("/$kind?k=a"), $ONLY_THE_FIRST_THREE, 'an empty value, 0 and off enforce';
}
is outcomes('/conn?k=a&max=0'), $ONLY_THE_FIRST_THREE, 'a queue';
api($nginx, 'PUT count/bans?key=banned&for=1h');
is outcomes('/ban?k=banned'), $ONLY_THE_FIRST_THREE, 'a ban';
is $nginx->statuses('/ban?k=b'), 200, 'which lets other keys pass';
is length $nginx->get('/big?k=a&dry=1')->{body}, 300_000, 'a bandwidth that would take minutes';
is $nginx->statuses('/off?k=a', '/on?k=a', '/setting?k=a&dry=off'), '503 200 200', 'constants, and the setting';
is $nginx->statuses('/count?k=c&cost=bad&dry=1', '/count?k=c&cost=bad'), '200 500', 'a bad value fails only a request that is limited';
is scalar $nginx->error_log->lines(qr/limiting quota, dry run, by zone "count"/), 5, 'dry runs are logged';

$nginx->finish;
done_testing;

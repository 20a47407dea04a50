# $limit_traffic_cost_NAME adds up to what the API says is used, and credits take from that.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use List::Util qw(sum0);
use Test::Api;
use Test::Store;
use Test::Traffic;

my $redis = redis();
my $RULES = rules_text({
    name   => 'all',
    per    => ['k'],
    limits => [ { limit => 100_000, window => '1d', cost => 1 }, { limit => 9000, window => '2d' }, { max => 1000 } ],
});

for my $store ('', 'store=s') {
    my $nginx = machine($redis->url, workers => 4, files => { 'rules.json' => $RULES }, http_config => <<"HTTP", config => <<'SERVER');
    limit_traffic_count_zone \$http_x_key zone=fixed:1m    limit=6000 window=1d $store;
    limit_traffic_count_zone \$http_x_key zone=sli-ding:1m limit=7000 window=1d algorithm=sliding $store;
    limit_traffic_count_zone \$http_x_key zone=trial:1m    limit=500  window=1d $store;
    limit_traffic_count_zone \$http_x_key zone=log:1m      limit=900  window=1d algorithm=log $store;
    limit_traffic_req_zone   \$http_x_key zone=rate:1m     rate=1r/h $store;
    limit_traffic_rules_zone zone=rules:1m file=rules.json $store { k \$http_x_key; }
    log_format costs '\$http_x_key \$status \$limit_traffic_cost_fixed \$limit_traffic_cost_sli_ding \$limit_traffic_cost_trial '
                     '\$limit_traffic_cost_log \$limit_traffic_cost_rules \$limit_traffic_cost_rate \$limit_traffic_fallback';
HTTP
    access_log logs/costs.log costs;
    location /load {
        limit_traffic_count zone=fixed    cost=5 settle=$arg_cost phase=rewrite;
        limit_traffic_count zone=sli-ding cost=9 settle=$arg_cost;
        limit_traffic_count zone=trial    cost=2 settle=$arg_cost dry_run;
        limit_traffic_count zone=log;
        limit_traffic_rules zone=rules    cost=3 settle=$arg_cost;
        empty_gif;
    }
    location /rate    { limit_traffic_req zone=rate burst=99 nodelay cost=10 settle=$arg_cost; add_header X-Cost $limit_traffic_cost_rate; empty_gif; }
    location /limits/ { limit_traffic_api write=on; access_log off; }
SERVER
    my $log  = $nginx->log_file('costs.log');
    my $load = $nginx->load(requests => 4000, path => sub { '/load?cost=' . ('', 0, 1, 7, 30)[ $_[0] % 5 ] }, key => sub { 'k' . $_[0] % 3 })->run;
    ok $load->{total}{200} > 500 && $load->{total}{503} > 500, "$store: requests pass and are refused";
    $log->wait_for(qr/^k/, 4000);

    for my $key (qw(k0 k1 k2)) {
        my @lines  = map { [split] } $log->lines(qr/^$key /);
        my $logged = join ' ', map { my $column = $_; sum0 grep { $_ ne '-' } map { $_->[$column] } @lines } 2 .. 6;
        my $used   = sub {
            join ' ', (map { api($nginx, "GET $_/keys?key=$key")->{limits}[0]{used} } qw(fixed sli-ding trial log)),
                api($nginx, "GET rules/keys?rule=all&k=$key")->{limits}[1]{used};
        };
        eventually($used, $logged, "the log of $key adds up to $logged");
    }

    is $nginx->get('/rate?cost=4', 'X-Key' => 'a')->{headers}{'x-cost'}, 10, 'before the log, it is what was reserved';
    is join('', $log->lines(qr/^a /)) =~ s/\n//r, 'a 200 - - - - - 4 -', 'zones that did not apply, and no fallback, are unset';

    my $after = sub { join ' ', map { sprintf '%.0f', api($nginx, "POST $_")->{limits}[-1]{used} } @_ };
    is $after->(map { "$_/keys?key=new&cost=100" } qw(fixed sli-ding rate)), '100 100 100', 'a charge';
    is $after->(map { "$_/keys?key=new&cost=-30" } qw(fixed sli-ding rate)), '70 70 70',    'a credit';
    is $after->(map { "$_/keys?key=new&cost=-99" } qw(fixed sli-ding rate)), '0 0 0',       'ends at no usage';
    is $after->(map { "$_/keys?key=new&cost=5" } qw(fixed sli-ding rate)),   '5 5 5',       'and leaves nothing over';
    is $after->('fixed/keys?key=k0&cost=-99999999999999999999999'), 0, 'a huge one';
    like fault($nginx, 'POST log/keys?key=k0&cost=-1'), qr/^400 none of the key's limits takes a cost/, 'a log takes none';
    like fault($nginx, "POST fixed/keys?key=k0&cost=$_"), qr/^400 "cost" must be/, "cost=$_" for qw(- --1 -1.5);
    $nginx->finish;
}

done_testing;

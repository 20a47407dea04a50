# peek, in a zone and in a store.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use Test::Api;
use Test::Store;
use Test::Traffic;

my $redis = redis();
my $RULES = rules_text({ name => 'all', per => ['k'], limits => [ { limit => 5, window => '1h', counter => 'c' }, { max => 1 } ] });

for my $store ('', 'store=s') {
    my $lease = $store && 'lease=50';
    my $nginx = machine($redis->url, workers => 1, files => { 'rules.json' => $RULES }, http_config => <<"HTTP", config => <<'SERVER');
    limit_traffic_count_zone \$arg_k zone=quota:1m limit=2 window=1h ban=1h ban_after=2 $store;
    limit_traffic_count_zone \$arg_k zone=big:1m   limit=1000 window=1h $store $lease;
    limit_traffic_count_zone \$arg_k zone=names:1m limit=3 window=1h distinct=\$arg_name $store;
    limit_traffic_req_zone   \$arg_k zone=rate:1m  rate=1r/h $store;
    limit_traffic_conn_zone  \$arg_k zone=conn:1m  $store;
    limit_traffic_rules_zone zone=rules:1m file=rules.json $store { k \$arg_k; }
HTTP
    limit_traffic_headers on;
    limit_traffic_count zone=quota;
    add_header X-Told '$limit_traffic_status $limit_traffic_cost_quota $limit_traffic_state_conn' always;

    location /quota      { empty_gif; }
    location /peek       { limit_traffic_count zone=quota peek; empty_gif; }
    location /return     { limit_traffic_count zone=quota peek phase=rewrite; return 200 $limit_traffic_remaining; }
    location /redirect   { limit_traffic_count zone=quota peek; try_files /absent /quota?$args; }
    location /big        { limit_traffic_count zone=big; empty_gif; }
    location /peek/big   { limit_traffic_count zone=big peek; empty_gif; }
    location /names      { limit_traffic_count zone=names; empty_gif; }
    location /peek/names { limit_traffic_count zone=names peek; empty_gif; }
    location /rate       { limit_traffic_count off; limit_traffic_req zone=rate burst=3 nodelay; empty_gif; }
    location /peek/rate  { limit_traffic_count off; limit_traffic_req zone=rate burst=3 peek; empty_gif; }
    location /conn       { limit_traffic_count off; limit_traffic_conn zone=conn max=1; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    location /peek/conn  { limit_traffic_count off; limit_traffic_conn zone=conn max=1 peek; empty_gif; }
    location /rules      { limit_traffic_count off; limit_traffic_rules zone=rules; empty_gif; }
    location /peek/rules { limit_traffic_count off; limit_traffic_rules zone=rules peek; empty_gif; }
    location /limits/    { limit_traffic_api; }
SERVER
    my $left = sub { join ' ', map { "$_->{status}:$_->{headers}{'x-ratelimit-remaining'}" } map { $nginx->get($_) } @_ };

    is $left->(map { "/$_?k=a" } qw(peek peek quota peek quota peek)), '200:2 200:2 200:1 200:1 200:0 200:0', "$store: it charges nothing";
    is $nginx->get('/return?k=a')->{body}, 0, 'a location that answers with return';
    is_deeply [ @{ $nginx->get('/peek?k=a')->{headers} }{qw(x-told retry-after)} ], [ 'PASSED 0 ', undef ], 'it passes at the limit';
    is $nginx->error_log->text =~ /limiting/ ? 'a line' : 'none', 'none', 'and logs nothing';
    is api($nginx, 'GET quota')->{requests}{passed}, 2, 'or counts anything';
    is $left->(map { "/$_?k=a" } qw(quota quota peek)), '503:0 503:0 200:0', 'a ban does not stop it';
    is $left->(map { "/$_?k=b" } qw(redirect peek)), '200:1 200:1', 'it does not spare a request the limit that follows';

    is $left->(qw(/big?k=a /peek/big?k=a)),                      '200:999 200:999', 'units in a lease are not spent';
    is $left->(qw(/names?k=a&name=x /peek/names?k=a)),           '200:2 200:2',     'a quota of different values needs no value';
    is $left->(qw(/rate?k=a /rate?k=a /peek/rate?k=a)),          '200:3 200:2 200:2', 'a rate, without a delay';
    is $left->(qw(/rules?k=a /peek/rules?k=a /peek/rules?k=a)), '200:4 200:4 200:4', 'rules';

    my $backend = $nginx->backend;
    my $request = $nginx->begin('GET /conn?k=a');
    my $held    = $backend->take;
    like $nginx->get('/peek/conn?k=a')->{headers}{'x-told'}, qr/^PASSED +1$/, 'a conn limit that is full' for 1 .. 2;
    $held->release;
    is $request->status, 200, 'keeps its slot';
    $nginx->finish;
}

done_testing;

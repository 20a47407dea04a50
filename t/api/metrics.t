# /metrics is valid, counts what was sent, and outlives reloads. Hostile keys stay text.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use List::Util qw(sum0);
use Test::Api;
use Test::Traffic;
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(write_file);

my $HOSTILE = qq{</script><script>alert("x")</script> '\\ +&=%\xff\xc3};
my @RULES   = ({ name => 'each', per => ['user'], limits => [ { limit => 1500, window => '1h' } ] }, { name => 'all' });
my $HTTP    = <<'END';
    access_log off;
    keepalive_requests 1000000;
    limit_traffic_log_level info;
    limit_traffic_store absent redis://127.0.0.1:$TEST_NGINX_PORT_absent;
    limit_traffic_count_zone $http_x_key zone=quota:1m limit=500 window=1h top=20;
    limit_traffic_count_zone $http_x_key zone=trial:1m limit=100 window=1h;
    limit_traffic_count_zone $http_x_key zone=small:32k limit=1 window=1h;
    limit_traffic_count_zone $http_x_key 'zone=a"b\\c:1m' limit=1 window=1h;
    limit_traffic_req_zone   $http_x_key zone=rate:1m rate=1r/h;
    limit_traffic_rules_zone zone=plans:1m file=rules.json top=20 { user $http_x_key; }
END

my $nginx = nginx(files => { 'rules.json' => rules_text(@RULES) }, workers => 4, log_level => 'notice', http_config => $HTTP, config => <<'END')->start;
    add_header X-Worker $pid always;
    location /limits/ { limit_traffic_api write=on; }
    location /quota   { limit_traffic_count zone=quota; limit_traffic_count zone=trial dry_run; empty_gif; }
    location /plans   { limit_traffic_rules zone=plans cost=3; empty_gif; }
    location /settled { limit_traffic_rules zone=plans cost=100 settle=7; empty_gif; }
    location /small   { limit_traffic_count zone=small; empty_gif; }
    location /rate    { limit_traffic_req zone=rate burst=5; empty_gif; }
END

sub counters {
    my $metrics = metrics($nginx);
    return { map { $_ => $metrics->{$_} } grep { /_(?:total|bucket|sum|count)\{zone/ } keys %$metrics };
}

sub results {
    my ($family, $labels, @results) = @_;
    return join ' ', @{ metrics($nginx) }{ map { qq/$family\{$labels,result="$_"}/ } @results };
}

subtest 'counters equal what was sent' => sub {
    my %load = (requests => 6000, connections => 16, key => sub { 'key' . $_[0] % 4 });
    is_deeply $nginx->load(%load, path => $_)->run->{total}, { 200 => 2000, 503 => 4000 }, "a load on $_" for qw(/quota /plans);
    is results('requests_total', qq{zone="$_"}, qw(passed rejected)), '2000 4000', "zone $_" for qw(quota plans);
    is results('requests_total', 'zone="trial"', qw(passed rejected_dry_run rejected)), '400 5600 0', 'a dry run';
    is results('rule_requests_total', 'zone="plans",rule="each"', qw(passed rejected)), '2000 4000', 'a rule';
    is results('rule_requests_total', 'zone="plans",rule="all"', 'passed'), 6000, 'one that only watches';
    is sum0(map { $_->{requests} } @{ api($nginx, 'GET quota/top')->{top} }), 6000, 'top, while it has room';

    $nginx->get('/settled', 'X-Key' => 'late');
    is metrics($nginx)->{qq/rule_cost_total{zone="plans",rule="$_"}/}, 6007, "the cost of $_, as settled" for qw(each all);

    $nginx->load(path => '/small', requests => 3000, connections => 1, key => sub { $_[0] })->run;
    my $metrics = metrics($nginx);
    is $metrics->{'keys{zone="small"}'} + $metrics->{'evictions_total{zone="small"}'}, 3000, 'each key is held or evicted';
};

subtest 'delays' => sub {
    $nginx->get('/rate', 'X-Key' => 'a');
    my $waiting = $nginx->begin('GET /rate', headers => [ 'X-Key' => 'a' ]);
    wait_until('the delay', sub { results('requests_total', 'zone="rate"', qw(passed delayed)) eq '1 1' });
    $waiting->abort;
    my $metrics = metrics($nginx);
    is join(' ', map { $metrics->{qq/delay_seconds_bucket{zone="rate",le="$_"}/} } qw(60 +Inf)), '0 1', 'fall in their bucket';
    cmp_ok abs($metrics->{'delay_seconds_sum{zone="rate"}'} - 3600), '<', 60, 'and add up in seconds';
};

subtest 'a hostile key stays text' => sub {
    my $shown = $HOSTILE =~ s/[\x80-\xff]/\x{fffd}/gr;
    my %named = (quota => 'key=', plans => 'rule=each&user=');
    for my $zone (sort keys %named) {
        $nginx->get("/$zone", 'X-Key' => $_) for $HOSTILE, $HOSTILE x 20;
        my @entries = grep { $_->{key} =~ /script/ } @{ api($nginx, "GET $zone/top")->{top} };
        my ($whole, $cut) = sort { length $a->{key} <=> length $b->{key} } @entries;
        is $whole->{key}, ($zone eq 'plans' ? $named{$zone} : '') . $shown, "in the top of $zone";
        like $cut->{key}, qr/\A.{100,199}\x{2026}\z/, 'where a long one is cut';
        like $_->{query}, qr{\A[\w%=&/.:-]+\z}a, 'its query is plain' for $whole, $cut;
        is api($nginx, "GET $zone/keys?$named{$zone}" . escaped($HOSTILE))->{id}, $whole->{id}, 'its bytes name it';
        api($nginx, "PUT $zone/bans?$_->{query}&for=1h") for $whole, $cut;
        is $nginx->get("/$zone", 'X-Key' => $_)->{status}, 503, 'and so does the query' for $HOSTILE, $HOSTILE x 20;
        is_deeply [ sort map { $_->{key} } @{ api($nginx, "GET $zone/bans")->{bans} } ], [ sort map { $_->{key} } @entries ], 'in the bans';
    }
    is call($nginx, 'GET v1/zones/quota/top')->{headers}{'x-content-type-options'}, 'nosniff', 'no browser takes that for a page';
    is fault($nginx, 'GET plans/keys?rule=' . escaped($HOSTILE)), qq{404 unknown rule "$shown"}, 'in an error';
    is api($nginx, 'GET quota/keys?key=a+b%2B')->{key}, 'a b+', 'a plus is a space';
};

subtest 'the format' => sub {
    my $response = call($nginx, 'GET metrics');
    write_file($nginx->path('metrics'), $response->{body});
    is join('|', run({}, 'sh', '-c', 'promtool check metrics <"$0"', $nginx->path('metrics'))), '0|', 'passes promtool';
    like $response->{headers}{'content-type'}, qr{^text/plain; version=0\.0\.4}, 'is announced';
    unlike $response->{body}, qr/script|key\d|[^\n -~]/, 'has no keys';
    is metrics($nginx)->{'keys{zone="a\"b\\\\c"}'}, 0, "escapes a zone's name";
};

subtest 'statistics outlive' => sub {
    my $before = counters();
    my $users  = sub { [ map { $_->{key} } @{ api($nginx, 'GET quota/bans')->{bans} }, api($nginx, 'GET quota/top')->{top}[0] ] };
    my $keys   = $users->();
    is_deeply counters(), $before, 'the workers' if $nginx->kill_workers;
    is_deeply counters(), $before, 'a reload'    if ok $nginx->reload;
    is_deeply counters(), $before, 'new sizes'   if ok $nginx->reload(http_config => $HTTP =~ s/:1m/:2m/gr =~ s/:32k/:1m/r);
    is_deeply [ sort @{ $users->() } ], [ sort @$keys ], 'as does the text of keys';

    for my $rules ([ { name => 'other' } ], [ reverse @RULES ]) {
        replace_file($nginx->path('rules.json'), rules_text(@$rules));
        in_every_worker($nginx, '/limits/metrics', sub { $_[0]{body} =~ /rule="$rules->[0]{name}"/ });
    }
    is_deeply counters(), $before, 'the removal and return of their rules';
};

$nginx->finish;
done_testing;

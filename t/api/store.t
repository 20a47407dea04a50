# The API and rules in zones that two machines share through a store.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib", "$FindBin::Bin/../store/lib";
use Test::Api;
use Test::Store;
use Test::Traffic;
use Test::Traffic::Env qw(time_scale);

sub plans {
    my ($hourly, @more) = @_;
    my @limits = ({ limit => $hourly, window => '1h' }, { rate => '1r/h', burst => 7, nodelay => \1 }, { max => 5 });
    return rules_text({ name => 'users', per => ['user'], limits => \@limits }, @more);
}

my %SERVER = (files => { 'rules.json' => plans(4) }, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $arg_key zone=quota:1m limit=4 window=1h store=s top=5;
    limit_traffic_count_zone $arg_key zone=strict:1m limit=1 window=1h store=s ban=1h;
    limit_traffic_count_zone $arg_key zone=leased:1m limit=20 window=1h store=s lease=5;
    limit_traffic_req_zone   $arg_key zone=rate:1m rate=1r/h store=s;
    limit_traffic_rules_zone zone=plans:1m file=rules.json store=s top=5 { user $arg_key; }
HTTP
    add_header X-Worker $pid always;
    location /limits/ { limit_traffic_api write=on; }
    location /quota   { limit_traffic_count zone=quota; empty_gif; }
    location /strict  { limit_traffic_count zone=strict; empty_gif; }
    location /leased  { limit_traffic_count zone=leased; empty_gif; }
    location /rate    { limit_traffic_req zone=rate burst=3 nodelay; empty_gif; }
    location /plans   { limit_traffic_rules zone=plans; empty_gif; }
SERVER

sub used { my ($nginx, $call) = @_; return join ' ', map { sprintf '%.0f', $_->{used} } @{ api($nginx, $call)->{limits} } }

sub is_banned { my ($nginx, $zone, $query) = @_; return defined api($nginx, "GET $zone/keys?$query")->{banned_for} }

sub within_two_seconds {
    my ($name, $condition) = @_;
    my $began = now();
    wait_until($name, $condition);
    return cmp_ok now() - $began, '<', 2 * time_scale(), $name;
}

my $redis = redis();
my ($here, $there) = map { machine($redis->url, %SERVER) } 1, 2;
my %QUERY = (quota => 'key=', rate => 'key=', plans => 'rule=users&user=');

subtest 'counts' => sub {
    my @zones = sort keys %QUERY;
    for my $zone (@zones) {
        my $key = "$zone/keys?$QUERY{$zone}a";
        $there->get("/$zone?key=a");
        like used($here, "GET $key"),         qr/^1(?: 1 [01])?$/, "$zone: one machine shows what another charged";
        like used($here, "POST $key&cost=2"), qr/^3(?: 3 [01])?$/, 'and adds to it';
        is $there->admitted("/$zone?key=a"), 1, 'which holds on the other';
        like used($here, "DELETE $key"), qr/^0(?: 0 [01])?$/, 'a reset';
    }
    my %waiting = map { $_ => 1 } @zones;
    within_two_seconds('reaches the machine that was refusing', sub { !grep { $waiting{$_} &&= $there->statuses("/$_?key=a") != 200 } @zones });
    is $here->admitted("/$_?key=a"), 3, "$_: in full" for @zones;

    $here->admitted('/leased?key=a');
    api($here, 'DELETE leased/keys?key=a');
    is $here->admitted('/leased?key=a'), 20, 'the machine that resets forgets its refusal and its lease at once';
};

subtest 'bans' => sub {
    api($here, "PUT $_/bans?$QUERY{$_}b&for=1h") for qw(quota plans);
    is $here->statuses('/quota?key=b', '/plans?key=b'), '503 503', 'hold here at once';
    within_two_seconds('and there', sub { is_banned($there, 'quota', 'key=b') && is_banned($there, 'plans', "$QUERY{plans}b") });
    is $there->statuses('/quota?key=b', '/plans?key=b'), '503 503', 'where they refuse';
    is_deeply [ map { $_->{key} } @{ api($there, 'GET quota/bans')->{bans} } ], ['b'], 'and are listed';
    api($there, 'DELETE quota/bans?key=b');
    within_two_seconds('any machine lifts one', sub { $here->statuses('/quota?key=b') == 200 });

    $there->statuses(('/strict?key=secret') x 2);
    my $ban = wait_until('an earned ban', sub { api($here, 'GET strict/bans')->{bans}[0] });
    is $ban->{query}, 'id=' . $redis->digest('secret'), 'an earned ban is listed by its id';
    api($here, "DELETE strict/keys?$ban->{query}");
    within_two_seconds('which resets it everywhere', sub { !is_banned($there, 'strict', 'key=secret') });
};

subtest 'an edit keeps the counts in the store' => sub {
    is $here->admitted('/plans?key=c'), 4, 'a user is at the limit';
    replace_file($there->path('rules.json'), plans(6, { name => 'edited' }));
    in_every_worker($there, '/limits/v1/zones/plans/rules', sub { $_[0]{body} =~ /edited/ });
    is $there->admitted('/plans?key=c'),                         2,       'a machine with a higher one admits the difference';
    like used($here, "GET plans/keys?$QUERY{plans}c"), qr/^6 6 /, 'and a refusal charged no other limit';
};

subtest 'an outage' => sub {
    is_deeply [ map { "$_->{name} $_->{up}" } @{ call($here, 'GET v1/zones')->{json}{stores} } ], ['s 1'], 'the store is up';
    cmp_ok metrics($here)->{'store_call_duration_seconds_count{store="s"}'}, '>', 0, 'and its calls are timed';

    $redis->stall;
    $here->begin('GET /limits/v1/zones/quota/bans')->abort;
    $redis->stop;
    like fault($here, $_), qr/^503 the store of zone "quota" did not answer/, $_
        for 'GET quota/keys?key=d', 'GET quota/bans', 'POST quota/keys?key=d&cost=1', 'DELETE quota/keys?key=d';
    like fault($here, 'PUT quota/bans?key=d&for=1h'), qr/^503 .* on this machine only$/, 'a ban says how far it got';
    is metrics($here)->{'banned_keys{zone="quota"}'}, 1, 'which is true';
    ok wait_until('the breaker', sub { !metrics($here)->{'store_up{store="s"}'} }), 'the metrics show the store down';
    cmp_ok api($here, 'GET quota')->{store}{errors}, '>', 0, 'and the zone its errors';
};

$_->finish for $here, $there;
done_testing;

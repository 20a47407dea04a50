# Rules become the same checks as directives.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use Test::Api;
use Test::Traffic;

sub quota { my ($limit, %more) = @_; return { limit => $limit, window => '1h', %more } }

sub plan_of {
    my ($plan, @limits) = @_;
    return { name => $plan, when => { plan => $plan }, per => ['user'], limits => \@limits };
}

my @RULES = (
    plan_of('quota',   quota(3, status => 429)),
    plan_of('rate',    { rate => '1r/h', burst => 1, nodelay => \1 }, quota(5)),
    plan_of('trial',   quota(1, dry_run => \1), quota(3, window => '1d')),
    plan_of('settled', quota(100), quota(5, window => '1d', cost => 1)),
    { name => 'shared', when => { plan => 'shared' }, limits => [ quota(2) ] },
    { name => 'wide',   when => { ip   => '192.0.2.0/24' }, group => 'net', limits => [ quota(1) ] },
    { name => 'narrow', when => { ip   => '192.0.2.7' },    group => 'net', limits => [ quota(4) ] },
);
my $BUSY = plan_of('busy', { max => 1 });
my $HTTP = <<'END';
    limit_traffic_headers on;
    limit_traffic_count_zone $arg_user zone=outer:1m limit=1 window=1h;
    limit_traffic_rules_zone zone=strict:1m file=rules.json ban=1h { plan $arg_plan; user $arg_user; ip $arg_ip; }
    limit_traffic_rules_zone zone=plans:1m file=rules.json state_file=plans.state {
        plan $arg_plan;
        user $arg_user;
        ip   $arg_ip;
    }
END
my $nginx = nginx(files => { 'rules.json' => rules_text(@RULES, $BUSY) }, http_config => $HTTP, config => <<'END')->start;
    add_header X-Worker $pid always;
    add_header X-Zone   $limit_traffic_zone always;
    location /limits/ { limit_traffic_api write=on; }
    location /        { limit_traffic_rules zone=plans; empty_gif; }
    location /strict  { limit_traffic_rules zone=strict; empty_gif; }
    location /both    { limit_traffic_rules zone=plans; limit_traffic_count zone=outer; empty_gif; }
    location /held    {
        limit_traffic_rules zone=plans cost=10 settle=$upstream_http_x_cost;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
    }
END

sub used {
    my ($rule, $user) = @_;
    return join ' ', map { sprintf '%.0f', $_->{used} } @{ api($nginx, "GET plans/keys?rule=$rule&user=$user")->{limits} };
}

sub edit {
    my (@rules) = @_;
    replace_file($nginx->path('rules.json'), rules_text(@rules));
    return in_every_worker($nginx, '/limits/v1/zones/plans/rules', sub { @rules == (() = $_[0]{body} =~ /"cost":\d+\}(?:,?\n)/g) });
}

subtest 'decisions' => sub {
    is $nginx->statuses(('/?plan=quota&user=a') x 4, '/?plan=quota&user=b'), '200 200 200 429 200', 'each user has a budget';
    my $refusal = $nginx->get('/?plan=quota&user=a')->{headers};
    is "@$refusal{qw(x-zone x-ratelimit-limit x-ratelimit-remaining)}", 'plans/quota 3 0', 'a refusal names its rule';
    ok $nginx->error_log->lines('limiting quota by zone "plans/quota"'), 'as does the log';
    is $nginx->statuses(('/?plan=quota') x 4), '200 200 200 200', 'a rule whose per is empty is skipped';
    is $nginx->statuses(map { "/?plan=shared&user=$_" } qw(a b c)), '200 200 503', 'without per all share one budget';
    is join(' ', map { $nginx->admitted("/?ip=192.0.2.$_") } 7, 8), '4 1', 'of a group only the closest applies';
    is $nginx->admitted('/?plan=trial&user=a'), 3, 'a dry run refuses nothing';

    is $nginx->admitted('/?plan=rate&user=a'),     2,     'a rate refuses';
    is used('rate', 'a'),                          '2 2', "and the rule's quota is not charged for that";
    is $nginx->admitted('/both?plan=rate&user=b'), 1,     'a directive refuses';
    is used('rate', 'b'),                          '1 1', 'and no rule is charged for that';

    $nginx->admitted('/strict?plan=rate&user=a');
    is api($nginx, 'GET strict/bans')->{total}, 1, 'a refusal earns one ban';
    ok api($nginx, 'GET strict/keys?rule=rate&user=a')->{banned_for}, "which is the rule's key's";
};

subtest 'requests that outlive their rules' => sub {
    my @requests = map { [ $nginx->begin("GET /held?plan=$_&user=a"), $nginx->backend->take ] } qw(busy settled);
    is $nginx->statuses('/?plan=busy&user=a'), 503,    'one holds a slot';
    is used('settled', 'a'),                   '10 1', 'one has reserved';
    edit({ name => 'none' });
    for my $request (@requests) {
        $request->[1]->release(headers => { 'X-Cost' => 42 });
        is $request->[0]->status, 200, 'it ends well';
    }
    edit(@RULES, $BUSY);
    is $nginx->statuses('/?plan=busy&user=a'), 200,    'the slot has come back';
    is used('settled', 'a'),                   '42 1', 'the cost is settled, but for a limit with its own';
};

subtest 'a state file' => sub {
    api($nginx, 'PUT plans/bans?rule=rate&user=banned&for=1h');
    my @held = ($nginx->begin('GET /held?plan=busy&user=a'), $nginx->backend->take);
    $nginx->stop('KILL');

    my $reordered = $HTTP =~ s/( +plan \$arg_plan;\n)( +user \$arg_user;\n)/$2$1/r;
    $nginx->configure(http_config => $reordered, files => { 'rules.json' => rules_text($BUSY, reverse @RULES) })->start;
    is $nginx->statuses(map { "/?plan=$_" } qw(quota&user=a rate&user=a shared rate&user=banned)), '429 503 503 503',
        'keeps quotas, rates and bans through a crash, in any order of rules and attributes';
    is used('quota', 'b'),                          1,   'to the unit';
    is $nginx->statuses('/?plan=busy&user=a'),      200, 'but no slot of a dead request';
    is $nginx->admitted('/strict?plan=rate&user=a'), 2,  'a zone without one starts afresh';
};

subtest 'the block' => sub {
    my %message_for = (
        (map { ("$_ \$uri;" => qr/other than "rule", "id", "for" and "cost"/) } qw(rule id for cost)),
        'a $uri; a $uri;'                        => qr/declared only once/,
        'a&b $uri;'                              => qr/made of letters/,
        'a;'                                     => qr/followed by one value/,
        join('', map { "a$_ \$uri;" } 1 .. 65) => qr/at most 64/,
    );
    for my $block (sort keys %message_for) {
        my %options = (files => { 'r.json' => rules_text() }, http_config => "limit_traffic_rules_zone zone=z:1m file=r.json { $block }");
        like +(nginx(%options)->check_config)[1], $message_for{$block}, substr $block, 0, 20;
    }
};

$nginx->finish;
done_testing;

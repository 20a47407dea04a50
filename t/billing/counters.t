# A rule's counter, in a zone and in a store.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use Test::Api;
use Test::Store;
use Test::Traffic;

my $redis = redis();

sub plan_of {
    my ($name, $limit, %quota) = @_;
    my $per = delete $quota{per} // ['user'];
    return { name => $name, when => { plan => [ $name, "also-$name", 'all' ] }, per => $per, limits => [ { limit => $limit, window => '1h', counter => 'calls', %quota } ] };
}

my $RULES = rules_text(
    plan_of(pro     => 5),
    plan_of(free    => 2),
    plan_of(trial   => 1, dry_run => \1),
    plan_of(daily   => 9, window  => '1d'),
    plan_of(other   => 9, counter => 'other'),
    plan_of(by_plan => 9, per     => [qw(user plan)]),
);

for my $store ('', 'store=s') {
    my $nginx = machine($redis->url, files => { 'rules.json' => $RULES }, http_config => <<"HTTP", config => <<'SERVER');
    limit_traffic_rules_zone zone=z:1m file=rules.json top=10 ban=1h ban_after=3 $store { user \$arg_u; plan \$arg_p; }
HTTP
    location /        { limit_traffic_rules zone=z; add_header X-Cost $limit_traffic_cost_z; empty_gif; }
    location /limits/ { limit_traffic_api write=on; }
SERVER
    my $ask  = sub { my ($user, @plans) = @_; $nginx->statuses(map { "/?u=$user&p=$_" } @plans) };
    my $used = sub { api($nginx, $_[0])->{limits}[0]{used} };

    is $ask->(qw(ada free also-free free pro pro pro pro)), '200 200 503 200 200 200 503', "$store: a change of plan keeps the usage";
    is $ask->(qw(ada daily other by_plan)), '200 200 200', 'another window, counter or per has its own count';
    is $ask->(qw(bob free)), '200', 'and so has another user';
    is_deeply [ @{ api($nginx, 'GET z/keys?rule=free&user=ada')->{limits}[0] }{qw(counter used limit)} ], [ 'calls', 5, 2 ], 'the API';
    is $used->('POST z/keys?rule=free&user=ada&cost=-2'), 3, 'a credit through one rule';
    is $used->('GET z/keys?rule=pro&user=ada'),           3, 'shows in the other';
    is $used->('DELETE z/keys?rule=pro&user=ada'),        0, 'a reset';

    is $nginx->get('/?u=eve&p=all')->{headers}{'x-cost'}, 1, 'rules that apply together';
    is $used->('GET z/keys?rule=pro&user=eve'), 1, 'charge their count once';
    is $ask->(qw(eve all all)), '200 503', 'and the lowest limit that is enforced holds';

    is $ask->(qw(eve free free pro)), '503 503 200', 'a ban belongs to the rule that refused';
    api($nginx, 'POST z/keys?rule=free&user=eve&cost=-9');
    is $ask->(qw(eve free)), '503', 'and holds there';
    my ($ban) = @{ api($nginx, 'GET z/bans')->{bans} };
    is $ban->{query}, 'rule=free&user=eve', 'it is listed by that rule';
    api($nginx, "DELETE z/bans?$ban->{query}");
    eventually(sub { $ask->(qw(eve free)) }, '200', 'and lifted');
    like fault($nginx, "GET z/keys?rule=free&id=$ban->{id}"), qr/^400 .*"counter"/, 'an id cannot name the count';
    is_deeply api($nginx, 'GET z/rules?lists=off')->{rules}[0]{rule}{when}, { plan => [] }, 'the rules without their lists';
    $nginx->finish;
}

done_testing;

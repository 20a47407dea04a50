# A hundred edits under load fail no request and reset no count.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use List::Util qw(sum0);
use Test::Api;
use Test::Traffic;

# A file is looked at about four times a second, so five zones share the edits, each of which is seen to load.
my @ZONES = map { "z$_" } 1 .. 5;
my $EDITS = 20;
my $FEW   = 50;

# The rules that count change their limits, their order and their neighbours.
sub edition {
    my ($number) = @_;
    my @limits = ({ limit => 1_000_000_000 + $number, window => '1h' }, { max => 1000 + $number });
    my @rules  = (
        { name => 'each', per => ['user'], limits => [ $number % 2 ? reverse @limits : @limits ] },
        { name => 'few', when => { user => 'few' }, limits => [ { limit => $FEW, window => '1h' } ] },
        map { { name => "other-$number-$_", when => { user => "u$_" } } } 1 .. $number,
    );
    return rules_text($number % 3 ? reverse @rules : @rules);
}

my $nginx = nginx(
    workers     => 3,
    log_level   => 'notice',
    files       => { map { ("$_.json" => edition(0)) } @ZONES },
    http_config => join("\n",
        'access_log off; keepalive_requests 100000000; limit_traffic_log_level info;',
        map { "limit_traffic_rules_zone zone=$_:1m file=$_.json { user \$http_x_key; }" } @ZONES),
    config => join("\n",
        'location /limits/ { limit_traffic_api; }',
        map { "location /$_ { limit_traffic_rules zone=$_; empty_gif; }" } @ZONES),
)->start;

my $load = $nginx->load(
    requests    => 1e9,
    connections => 12,
    pipeline    => 2,
    path        => sub { '/' . $ZONES[ $_[0] % @ZONES ] },
    key         => sub { (qw(a b few))[ $_[0] % 3 ] },
)->start;
for my $number (1 .. $EDITS) {
    replace_file($nginx->path("$_.json"), edition($number)) for @ZONES;
    $nginx->error_log->wait_for('loaded ' . ($number + 2) . ' rules from', scalar @ZONES);
}
my $sent = $load->stop->{by_key};
note explain $sent;

is scalar $nginx->error_log->lines(qr/loaded \d+ rules/), 100, 'a hundred edits were loaded';
is_deeply [ sort keys %{ $sent->{few} } ], [ 200, 503 ], 'a small quota ran out';
is $sent->{few}{200}, $FEW * @ZONES, 'and stayed so';
for my $user (qw(a b)) {
    is_deeply [ keys %{ $sent->{$user} } ], [200], "every request of $user passed";
    my %used;
    $used{ $_->{kind} } += $_->{used} for map { @{ api($nginx, "GET $_/keys?rule=each&user=$user")->{limits} } } @ZONES;
    is_deeply \%used, { count => $sent->{$user}{200}, conn => 0 }, 'was charged, and gave back its slot';
}
my $metrics = metrics($nginx);
is sum0(map { $metrics->{qq/rule_cost_total{zone="$_",rule="each"}/} } @ZONES), sum0(map { $_->{200} } values %$sent),
    "the rule's statistics have them all";
is_deeply [ $nginx->error_log->lines(qr/\[(?:warn|error)\]/) ], [], 'nothing was logged';

$nginx->finish;
done_testing;

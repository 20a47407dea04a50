# A ban whose rule has been edited away is not listed, and can still be lifted.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Api;
use Test::Traffic;
use Test::Traffic::Util qw(wait_until);

my %PER    = (renamed => [qw(user team)], widened => ['user'], narrowed => [], kept => ['user']);
my %EDITED = (other => [qw(user team)], widened => [], narrowed => ['user'], kept => ['user']);

sub rules_for {
    my (%per) = @_;
    return rules_text(map { { name => $_, per => $per{$_}, limits => [ { limit => 0, window => '1h' } ] } } sort keys %per);
}

my $nginx = nginx(files => { 'rules.json' => rules_for(%PER) }, workers => 1, http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_rules_zone zone=named:1m  file=rules.json ban=1h top=5 { user $arg_user; team $arg_team; }
    limit_traffic_rules_zone zone=secret:1m file=rules.json ban=1h       { user $arg_user; team $arg_team; }
HTTP
    location /limits/ { limit_traffic_api write=on; }
    location /named   { limit_traffic_rules zone=named;  empty_gif; }
    location /secret  { limit_traffic_rules zone=secret; empty_gif; }
SERVER
my @ZONES = qw(named secret);

sub edit_rules {
    my (%per) = @_;
    replace_file($nginx->path('rules.json'), rules_for(%per));
    for my $zone (@ZONES) {
        my $names = sub { join ' ', map { $_->{name} } @{ api($nginx, "GET $zone/rules")->{rules} } };
        wait_until('the edit', sub { $names->() eq join ' ', sort keys %per });
    }
    return;
}

sub queries { my ($zone) = @_; return map { $_->{query} } @{ api($nginx, "GET $zone/bans")->{bans} } }

my %listed;
for my $zone (@ZONES) {
    $nginx->get("/$zone?user=a%26b&team=t");
    api($nginx, "PUT $zone/bans?rule=renamed&team=t&for=1h&user=" . 'x' x 300);
    $listed{$zone} = [ queries($zone) ];
    is scalar @{ $listed{$zone} }, 5, "$zone lists an earned ban for each rule, and an imposed one";
}

edit_rules(%EDITED);
for my $zone (@ZONES) {
    my $list = api($nginx, "GET $zone/bans");
    is_deeply [ $list->{total}, map { $_->{id} } @{ $list->{bans} } ],
        [ 1, api($nginx, "GET $zone/keys?rule=kept&user=a%2526b")->{id} ], "$zone lists only the one that has an effect";
}
edit_rules(%PER);
is_deeply [ sort(queries($_)) ], [ sort @{ $listed{$_} } ], "$_ lists all when the rules are back" for @ZONES;

edit_rules(%EDITED);
like fault($nginx, 'DELETE named/bans?rule=renamed&team=t&user=b'), qr/^404 unknown rule/, 'a query that names no ban is an error';
for my $zone (@ZONES) {
    api($nginx, "DELETE $zone/bans?$_") for @{ $listed{$zone} };
    is api($nginx, "GET $zone")->{banned_keys}, 0, "each query that $zone listed lifts its ban";
}

$nginx->finish;
done_testing;

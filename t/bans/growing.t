# ban= with several times, and ban_memory=.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Store;
use Test::Traffic;

# A request with `c=99` is refused, and one with `c=0` only if its key is banned.
sub start {
    my ($bans, @backend) = @_;
    return site(
        @backend,
        http_config => "limit_traffic_count_zone \$arg_k zone=z:1m limit=9 window=1h $bans KEPT;",
        config      => 'location / { limit_traffic_count zone=z cost=$arg_c; empty_gif; }',
    );
}

sub earned { my ($nginx, $key) = @_; return api($nginx, "GET z/keys?key=$key")->{earned_bans} }

# The length of the key's next ban, which is then ended.
sub serve_ban {
    my ($nginx, $key) = @_;
    my $length = earn_ban($nginx, "/?k=$key&c=99");
    end_ban($nginx, z => "key=$key");
    return $length;
}

sub series {
    my (@backend) = @_;
    my $nginx = start('ban=1m,10m,1d', @backend);
    is earned($nginx, 'a'), 0, 'a new key has earned none';
    is join(' ', map { serve_ban($nginx, 'a') } 1 .. 4), '60 600 86400 86400', 'each ban takes the next length, and the last repeats';
    is earned($nginx, 'a'),    4,  'the API counts those, and not the ones that it imposed';
    is serve_ban($nginx, 'b'), 60, 'another key has its own series';

    earn_ban($nginx, '/?k=b&c=99');
    like $nginx->get('/?k=b&c=0')->{headers}{'retry-after'}, qr/^(?:600|5\d\d)$/, 'the ban is as long as the log says';
    is $nginx->statuses(('/?k=b&c=99') x 3), '503 503 503', 'tries during it';
    is earned($nginx, 'b'),                  2,             'earn no more';
    is api($nginx, 'GET z/bans')->{total},   1,             'a history is not listed as a ban';

    is api($nginx, 'DELETE z/bans?key=b')->{earned_bans}, 0,  'a lift forgets the history';
    is serve_ban($nginx, 'b'),                            60, 'so the key starts over';
    for my $route (qw(bans keys)) {
        api($nginx, "DELETE z/$route?key=a");
        is serve_ban($nginx, 'a'), 60, "as after DELETE $route when no ban is running";
    }
    return $nginx->finish;
}

sub memory {
    my (@backend) = @_;
    my $nginx = start('ban=500ms,1h ban_memory=700ms', @backend);
    my ($began, $first) = (now(), earn_ban($nginx, '/?k=a&c=99'));
    wait_until('the key to start over', sub { earned($nginx, 'a') == 0 });
    cmp_ok now() - $began, '>', 1.19, 'the memory runs from the end of the ban';
    is earn_ban($nginx, '/?k=a&c=99'), $first, 'and the next is a first ban';
    return $nginx->finish;
}

sub with_ban_after {
    my (@backend) = @_;
    my $nginx = start('ban=1m,10m ban_after=3', @backend);
    for my $length (60, 600) {
        is $nginx->statuses(map { "/?k=a&c=$_" } 99, 99, 0), '503 503 200', 'two refusals earn nothing';
        is serve_ban($nginx, 'a'),                           $length,       "the third earns ${length}s";
    }
    return $nginx->finish;
}

sub at_once {
    my (@backend) = @_;
    my $nginx = start('ban=1m,10m,1d', @backend, workers => 4);
    is_deeply $nginx->load(path => '/?k=a&c=99', requests => 400, connections => 40)->run->{total}, { 503 => 400 }, 'all refused';
    is earned($nginx, 'a'), 1, 'they earn one ban';
    cmp_ok api($nginx, 'GET z/keys?key=a')->{banned_for}, '<=', 60, 'of the first length';
    return $nginx->finish;
}

sub reloads {
    my (@backend) = @_;
    my $nginx = start('ban=1m,10m,1d', @backend);
    serve_ban($nginx, 'a');
    ok $nginx->reload(http_config => $nginx->{options}{http_config} =~ s/z:1m/z:2m/r), 'resized';
    is serve_ban($nginx, 'a'), 600, 'the history is copied';
    ok $nginx->reload(http_config => $nginx->{options}{http_config} =~ s/1m,10m,1d/2m,20m/r), 'given fewer lengths';
    is serve_ban($nginx, 'a'), 1200, 'the last of them applies';
    ok $nginx->reload(http_config => $nginx->{options}{http_config} =~ s/2m,20m/3m/r), 'given one';
    is serve_ban($nginx, 'a'), 180,   'bans grow no more';
    is earned($nginx, 'a'),    undef, 'and the API shows no history';
    return $nginx->finish;
}

sub rules_zone {
    my (@backend) = @_;
    my $rules = rules_text(map { { name => $_, when => { area => $_ }, per => ['user'], limits => [ { limit => 0, window => '1s' } ] } } qw(x y));
    my $nginx = site(
        @backend,
        files       => { 'rules.json' => $rules },
        http_config => 'limit_traffic_rules_zone zone=z:1m file=rules.json ban=1m,10m KEPT { user $arg_k; area $arg_area; }',
        config      => 'location / { limit_traffic_rules zone=z; empty_gif; }',
    );
    is earn_ban($nginx, '/?k=a&area=x'), 60, 'a first ban';
    end_ban($nginx, z => 'rule=x&user=a');
    is join(' ', map { earn_ban($nginx, "/?k=a&area=$_") } qw(x y)), '600 60', 'each rule has its own series';
    return $nginx->finish;
}

local_and_stored(
    'the series'            => \&series,
    'ban_memory'            => \&memory,
    'ban_after'             => \&with_ban_after,
    'simultaneous refusals' => \&at_once,
    'reloads'               => \&reloads,
    'a rules zone'          => \&rules_zone,
);
done_testing;

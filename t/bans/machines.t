# Networks, histories, distinct values and normalized keys on machines that share a store.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Store;
use Test::Traffic;
use Test::Traffic::Util qw(read_file);

sub start {
    my ($url, @options) = @_;
    return site(url => $url, log_level => 'notice', @options, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $limit_traffic_addr_24_56 zone=net:1m limit=1 window=1h store=s;
    limit_traffic_count_zone $arg_k zone=grow:1m  limit=0 window=1h ban=30m,2h,1d store=s;
    limit_traffic_count_zone $arg_k zone=after:1m limit=0 window=1h ban=30m,2h,1d ban_after=2 store=s;
    limit_traffic_count_zone $arg_k zone=names:1m limit=2 window=1h distinct=$arg_v normalize store=s;
    limit_traffic_log_interval 1h;
HTTP
    location /net   { limit_traffic_count zone=net; empty_gif; }
    location /grow  { limit_traffic_count zone=grow; }
    location /after { limit_traffic_count zone=after; }
    location /names { limit_traffic_count zone=names; empty_gif; }
    location /ban   { limit_traffic_ban zone=net; limit_traffic_ban zone=grow; empty_gif; }
SERVER
}

my %CLIENT_IN = ('10.0.0.0/8' => '10.1.2.3', '203.0.113.8/29' => '203.0.113.9', '2001:db8::8/125' => '2001:db8::9', '2001:d00::/32' => '2001:d00::1');
my @NETWORKS  = sort keys %CLIENT_IN;

# A listing asks the store, so enforcing comes first: it must happen by itself.
sub enforce {
    my ($networks, @machines) = @_;
    for my $nginx (@machines) {
        my $enforced = sub { join ' ', grep { statuses_from($nginx, '/ban', $CLIENT_IN{$_}) == 503 } @NETWORKS };
        eventually($enforced, "@$networks", 'enforced');
    }
    eventually(sub { eval { listed($machines[-1], 'net') } // 'no answer' }, "@$networks", 'listed with their text');
    return;
}

# The number of bans that the key has earned, and whether one is running.
sub history_is {
    my ($nginx, $zone, $key, $expected) = @_;
    my $history = sub {
        my $state = call($nginx, "GET v1/zones/$zone/keys?key=$key")->{json};
        return join ' ', $state->{earned_bans} // 'no answer', $state->{banned_for} ? 'banned' : 'free';
    };
    return eventually($history, $expected, "$key is $expected");
}

sub send_values { my ($nginx, $key, @values) = @_; return $nginx->statuses(map { "/names?k=$key&v=$_" } @values) }

sub networks {
    my ($url) = @_;
    my ($here, $there) = map { start($url) } 1, 2;
    my %id = map { $_ => api($here, "PUT net/bans?key=$_&for=1h")->{id} } @NETWORKS;
    my $newcomer = start($url);
    enforce(\@NETWORKS, $newcomer, $there);
    is api($there, 'GET net/keys?key=10.1.2.3')->{banned_network}, '10.0.0.0/8', 'an address shows its network';

    api($there, "DELETE net/bans?$_") for "key=$NETWORKS[0]", "id=$id{ $NETWORKS[1] }";
    enforce([ @NETWORKS[ 2, 3 ] ], $newcomer, $here);
    is statuses_from($here, '/net', '192.0.2.1') . ' ' . statuses_from($there, '/net', '192.0.2.2'), '200 503', 'a /24 has one count';
    return map { $_->finish } $here, $there, $newcomer;
}

sub histories {
    my ($url) = @_;
    my ($here, $there) = map { start($url) } 1, 2;
    is earn_ban($here, '/grow?k=a'), 1800, 'a first ban';
    end_ban($here, grow => 'key=a');
    history_is($there, grow => a => '1 free');
    is earn_ban($there, '/grow?k=a'), 7200, 'the second is longer on another machine';
    eventually(sub { $here->statuses('/ban?k=a') }, 503, 'and limit_traffic_ban enforces it on the first');

    my $newcomer = start($url);
    history_is($newcomer, grow => a => '2 banned');
    api($newcomer, 'DELETE grow/bans?key=a');
    history_is($here, grow => a => '0 free');
    is earn_ban($here, '/grow?k=a'), 1800, 'a lift anywhere lets the key start over';
    return map { $_->finish } $here, $there, $newcomer;
}

sub refusals_add_up {
    my $redis = redis();
    my ($here, $there) = map { start($redis->url) } 1, 2;
    for my $case ([ 1, 1800 ], [ 2, 7200 ]) {
        my ($number, $length) = @$case;
        $here->get('/after?k=a');
        wait_until('the refusal to reach the store', sub { $redis->count(after => 'a') });
        is earn_ban($there, '/after?k=a'), $length, "a refusal on each machine earns ban $number";
        history_is($here, after => a => "$number banned");
        end_ban($here, after => 'key=a');
        history_is($there, after => a => "$number free");
    }
    return map { $_->finish } $here, $there;
}

sub values_are_shared {
    my ($url) = @_;
    my ($here, $there) = map { start($url) } 1, 2;
    is send_values($here,  Kim => qw(x)),     '200',         'one value here';
    is send_values($there, KIM => qw(X y z)), '200 200 503', 'is known there, in any spelling';
    is send_values($here,  kim => qw(z y)),   '503 200',     'and one from there is free here, right after a refusal';
    is_deeply [ map { scalar $_->error_log->lines('limiting quota') } $here, $there ], [ 1, 1 ], 'each machine has its own log interval';

    my $newcomer = start($url);
    is send_values($newcomer, kim => qw(z x)), '503 200', 'a machine that starts later knows them';
    api($newcomer, 'DELETE names/keys?key=KIM');
    is send_values($here, kim => qw(z w x)), '200 200 503', 'a reset anywhere makes them new';
    return map { $_->finish } $here, $there, $newcomer;
}

sub outage {
    my ($break, $mend) = @_;
    my $redis = redis();
    my ($here, $there) = map { start($redis->url, store => 'on_error=local timeout=' . scaled(1)) } 1, 2;
    api($here, "PUT net/bans?key=$_&for=1h") for @NETWORKS[ 0, 1 ];
    earn_ban($here, '/grow?k=old');
    is send_values($here, kim => 'x'), 200, 'a value before the outage';
    enforce([ @NETWORKS[ 0, 1 ] ], $there);

    $redis->$break;
    $here->error_log->wait_for('store "s" is down');
    like fault($here, $_), qr/^503 .* until it does/, "$_ waits for the store"
        for "DELETE net/bans?key=$NETWORKS[0]", "PUT net/bans?key=$NETWORKS[2]&for=1h";
    is statuses_from($here, '/ban', @CLIENT_IN{@NETWORKS}), '200 503 503 200', 'both hold on their machine at once';
    is earn_ban($here, '/grow?k=new'),                      1800,              'a ban is earned';
    is send_values($here, kim => qw(y z x)),                '200 503 200',     'values go on from those that the machine saw';

    $redis->$mend;
    my $newcomer = start($redis->url);
    enforce([ @NETWORKS[ 1, 2 ] ], $there, $here, $newcomer);
    for my $nginx ($there, $newcomer) {
        history_is($nginx, grow => $_ => '1 banned') for qw(old new);
    }
    return map { $_->finish } $here, $there, $newcomer;
}

sub bans_need_no_store {
    my $redis = redis();
    my $nginx = start($redis->url);
    api($nginx, 'PUT net/bans?key=10.0.0.0/8&for=1h');
    $redis->stop;
    $nginx->error_log->wait_for('store "s" is down');
    is statuses_from($nginx, '/ban', qw(10.1.2.3 192.0.2.1)), '503 200', 'limit_traffic_ban refuses only the banned under on_error=reject';
    return $nginx->finish;
}

# Redis 5 has no users.
sub as_the_manuals_user {
    my ($test)  = @_;
    my ($rules) = read_file("$FindBin::Bin/../../docs/clusters.md") =~ /^\s+ACL SETUSER nginx (.*?)\n\n/ms or die 'no ACL';
    my $redis   = redis(password => 'admin');
    return $test->('redis://:admin@' . $redis->address) if $redis->is_version_5;
    $redis->command(qw(ACL SETUSER nginx), split ' ', $rules =~ s/PASSWORD/secret/r);
    $test->('redis://nginx:secret@' . $redis->address);
    return is_deeply $redis->command(qw(ACL LOG)), [], 'the user was denied nothing';
}

sub in_a_cluster {
    my $cluster = cluster();
    return map { $_->($cluster->url) } \&networks, \&values_are_shared;
}

# Machines of different releases share a store, so this must stay as docs/formats.md gives it.
sub key_format {
    my $redis = redis();
    my $nginx = start($redis->url);
    api($nginx, "PUT net/bans?key=$_&for=1h") for qw(203.0.113.0/24 203.0.0.0/16 2001:db8::/32);
    earn_ban($nginx, '/grow?k=a');
    send_values($nginx, kim => 'x');
    my $name_of = sub { 'lt:v1:{' . $redis->digest($_[0]) . "}:ban-$_[1]:$_[0]" };
    my $members = sub { [ sort map { unpack 'H*' } @{ $redis->command(ZRANGE => $name_of->($_[0], 'changes'), 0, -1) } ] };

    is_deeply $members->('net'), [ $redis->digest('203.0.113.0/24') ], "a network of the zone's own length is a key";
    is_deeply $members->('net:networks'), [qw(20010db8800000000000000000000000 ff000000cb0080000000000000000000)], 'any other is its bits and a one';
    wait_until('the history', sub { @{ $members->('grow:histories') } });
    my ($ends, $retry) = unpack 'd<2', $redis->command(HGET => $name_of->('grow:histories', 'details'), pack 'H*', $redis->digest('a'));
    is sprintf('%.0f', ($retry - $ends) / 1e6), 1, 'a history has a second for each ban';
    cmp_ok abs($ends / 1e6 - time - 1800 - 7 * 86_400), '<', 30, 'and ends seven days after the last';

    my ($values) = $redis->names_of(names => 'kim');
    my (undef, $score, @more) = @{ $redis->command(ZRANGE => $values, 0, -1, 'WITHSCORES') };
    ok !@more && abs($score / 1e6 - time - 3600) < 30, "a value is scored with its window's end";
    is_deeply [ grep { $redis->command(PTTL => $_) == -1 } $redis->names ], [], 'no key is without an expiry';
    return $nginx->finish;
}

side_by_side(
    'networks'                   => sub { as_the_manuals_user(\&networks) },
    'histories'                  => sub { as_the_manuals_user(\&histories) },
    'distinct values'            => sub { as_the_manuals_user(\&values_are_shared) },
    'refusals on two machines'   => \&refusals_add_up,
    'a stall'                    => sub { outage(qw(stall resume)) },
    'a store that returns empty' => sub { outage(qw(stop start)) },
    'bans need no store'         => \&bans_need_no_store,
    'a cluster'                  => \&in_a_cluster,
    'the key format'             => \&key_format,
);
done_testing;

# $limit_traffic_addr_V4_V6.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Traffic;

sub values_of {
    my $nginx = site(http_config => <<'HTTP', config => <<'SERVER');
    log_format networks $limit_traffic_addr_8_16;
    access_log logs/access.log networks;
    map $limit_traffic_addr_16_32 $is_ours { 192.0.0.0/16 ours; default other; }
HTTP
    limit_traffic_addr_prefix 1 1;
    location / { return 200 "$limit_traffic_addr_24_56 ${LIMIT_TRAFFIC_ADDR_32_128} $limit_traffic_addr_0_0 $is_ours"; }
SERVER
    for my $case (
        [ '192.0.2.77',             '192.0.2.0/24 192.0.2.77 0.0.0.0/0 ours' ],
        [ '::ffff:192.0.2.77',      '192.0.2.0/24 192.0.2.77 0.0.0.0/0 ours' ],
        [ '2001:DB8:1:2ff:3:4:5:6', '2001:db8:1:200::/56 2001:db8:1:2ff:3:4:5:6 ::/0 other' ],
        )
    {
        is $nginx->get('/', 'X-Real-IP' => $case->[0])->{body}, $case->[1], "$case->[0] is masked by the lengths in the name";
    }
    is $nginx->access_log->text, "192.0.0.0/8\n192.0.0.0/8\n2001::/16\n", 'also in a log format';
    return $nginx->finish;
}

sub two_limits {
    my (@backend) = @_;
    my $nginx = site(@backend, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $limit_traffic_addr       zone=address:1m limit=2 window=1h KEPT;
    limit_traffic_count_zone $limit_traffic_addr_24_56 zone=network:1m limit=3 window=1h KEPT;
HTTP
    location / { limit_traffic_count zone=address status=429; limit_traffic_count zone=network; empty_gif; }
SERVER
    is statuses_from($nginx, '/', map { "2001:db8:0:$_" } qw(1::1 1::2 1::3 2::1 3::1 100::1)), '200 200 429 200 503 200',
        'one location limits a /64 and its /56';
    is statuses_from($nginx, '/', map { "192.0.$_" } qw(2.1 2.1 2.1 2.2 2.3 3.1)), '200 200 429 200 503 200', 'and an address and its /24';

    for my $case ([qw(192.0.2.200 192.0.2.0/24)], [qw(192.0.2.0/24 192.0.2.0/24)], [qw(2001:db8:0:ff::1 2001:db8::/56)]) {
        my $state = api($nginx, "GET network/keys?key=$case->[0]");
        is "$state->{key} $state->{limits}[0]{used}", "$case->[1] 3", "the API masks $case->[0] likewise";
    }
    is fault($nginx, 'GET network/keys?key=2001:db8::/64'), '400 "key" must be an IP address with /56 in this zone', 'and takes no other length';
    is join(' ', sort map { $_->{key} } @{ api($nginx, 'GET network/top')->{top} }),
        '192.0.2.0/24 192.0.3.0/24 2001:db8:0:100::/56 2001:db8::/56', 'the heaviest keys are kept, as for any address';

    is api($nginx, 'PUT network/bans?key=198.51.100.7&for=1h')->{key}, '198.51.100.0/24', "an address's ban is its network's";
    is statuses_from($nginx, '/', qw(198.51.100.8 198.51.101.8)),      '503 200',         'and holds';
    api($nginx, 'DELETE network/bans?' . api($nginx, 'GET network/bans')->{bans}[0]{query});
    is statuses_from($nginx, '/', '198.51.100.8'), 200, 'until it is lifted as listed';
    return $nginx->finish;
}

sub as_an_attribute {
    my $nginx = site(
        files       => { 'rules.json' => rules_text({ name => 'each', per => ['net'], limits => [ { limit => 1, window => '1h' } ] }) },
        http_config => 'limit_traffic_rules_zone zone=z:1m file=rules.json top=9 { net $limit_traffic_addr_24_56; }',
        config      => 'location / { limit_traffic_rules zone=z; empty_gif; }',
    );
    is statuses_from($nginx, '/', qw(192.0.2.1 192.0.2.2 192.0.3.1)), '200 503 200', 'a rule counts by it';
    is fault($nginx, 'DELETE z/keys?' . api($nginx, 'GET z/top')->{top}[0]{query}), 200, 'the API takes the key that it lists';
    is statuses_from($nginx, '/', '192.0.2.2'),                                     200, 'and resets it';
    like fault($nginx, 'PUT z/bans?rule=each&net=192.0.2.1&for=1h'), qr{^400 .* /24 }, 'but refuses a value that the variable never has';
    return $nginx->finish;
}

subtest 'their values' => \&values_of;
local_and_stored('two limits' => \&two_limits);
subtest "a rule's attribute" => \&as_an_attribute;
done_testing;

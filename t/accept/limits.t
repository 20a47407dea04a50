# Rates and quotas at accept, their keys, dry runs, statistics and log lines.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(lib ../lib ../api/lib ../store/lib);
use Test::Accept;
use Test::Api;
use Test::Traffic;

my %SERVERS = (
    rate    => 'limit_traffic_req zone=rate burst=2 nodelay phase=accept;',
    quick   => 'limit_traffic_req zone=quick phase=accept;',
    quota   => 'limit_traffic_count zone=quota phase=accept;',
    costly  => 'limit_traffic_count zone=quota cost=2 phase=accept;',
    both    => 'limit_traffic_count zone=quota phase=accept; limit_traffic_conn zone=open max=1 phase=accept;',
    twice   => 'limit_traffic_count zone=quota phase=accept; limit_traffic_count zone=quota;',
    mapped  => 'limit_traffic_count zone=mapped phase=accept;',
    header  => 'limit_traffic_count zone=header phase=accept; add_header X-Agent $agent;',
    max     => 'limit_traffic_conn zone=open max=$max phase=accept;',
    network => 'limit_traffic_count zone=network phase=accept;',
    ports   => 'limit_traffic_count zone=ports phase=accept;',
    dry     => 'limit_traffic_conn zone=dry max=1 phase=accept dry_run;',
    all_dry => 'limit_traffic_count zone=quota phase=accept; limit_traffic_dry_run on;',
    quiet   => 'limit_traffic_count zone=quiet phase=accept; limit_traffic_log_interval 1h; limit_traffic_log_level warn;',
);
my $servers = join '', map { "server { listen 127.0.0.1:\$TEST_NGINX_PORT_$_ reuseport; $SERVERS{$_} }\n" } sort keys %SERVERS;

my $nginx = nginx(with_api(), http_config => <<'END' . $servers)->start;
    geo $class { default guest; 127.0.0.10 friend; 127.0.0.11 partner; 127.0.0.12 forgotten; }
    map $class $guest { guest $limit_traffic_addr; }
    map $class $max   { guest 1; partner 2; friend off; }
    map $http_user_agent $agent { default unknown; ~. known; }

    limit_traffic_req_zone   $limit_traffic_addr       zone=rate:1m rate=1r/h top=5;
    limit_traffic_req_zone   $binary_remote_addr       zone=quick:1m rate=10r/s;
    limit_traffic_conn_zone  $limit_traffic_addr       zone=open:1m;
    limit_traffic_conn_zone  $limit_traffic_addr       zone=dry:1m;
    limit_traffic_count_zone $limit_traffic_addr       zone=quota:1m   limit=3 window=1h;
    limit_traffic_count_zone $limit_traffic_addr       zone=quiet:1m   limit=0 window=1h;
    limit_traffic_count_zone $guest                    zone=mapped:1m  limit=1 window=1h;
    limit_traffic_count_zone $agent                    zone=header:1m  limit=1 window=1h;
    limit_traffic_count_zone $limit_traffic_addr_24_56 zone=network:1m limit=2 window=1h;
    limit_traffic_count_zone $server_addr:$server_port zone=ports:1m   limit=1 window=1h top=5;
END

sub used { my ($zone, $key) = @_; return api($nginx, "GET $zone/keys?key=$key")->{limits}[0]{used} }

sub requests {
    my ($zone) = @_;
    my $requests = api($nginx, "GET $zone")->{requests};
    return { map { $_ => $requests->{$_} } grep { $requests->{$_} } keys %$requests };
}

subtest 'a rate' => sub {
    my $first = dial($nginx, rate => '127.0.0.2');
    is join(' ', map { $first->status } 1 .. 5), '200 200 200 200 200', 'does not count requests';
    is knocks(4, $nginx, rate => '127.0.0.2'), '200 200 0 0', 'but connections';
    is knocks(1, $nginx, rate => '127.0.0.3'), '200',         'of each address';

    ok wait_until('a refusal', sub { !dial($nginx, 'quick')->status }), 'a quick client is refused';
    ok wait_until('a pass',    sub { dial($nginx,  'quick')->status }), 'until time has passed';
};

subtest 'what a refusal leaves behind' => sub {
    is_deeply requests('rate'), { passed => 4, rejected => 2 }, 'statistics';
    is metrics($nginx)->{'requests_total{zone="rate",result="rejected"}'}, 2, 'metrics';
    is_deeply [ @{ api($nginx, 'GET rate/top')->{top}[0] }{qw(key requests refusals)} ], [ '127.0.0.2', 5, 2 ], 'the top keys';

    my $line = 'new connection, refused by zone "rate", client: 127.0.0.2, server: 127.0.0.1:' . $nginx->port('rate');
    is scalar $nginx->error_log->lines(qr/\[error\] \d+#\d+: \*\d+ \Q$line\E$/), 2, 'a line in the error log';
    is scalar $nginx->access_log->wait_for(qr/^127\.0\.0\.2 /, 7),               7, 'and none in the access log';
};

subtest 'a quota' => sub {
    is knocks(5, $nginx, quota  => '127.0.0.2'), '200 200 200 0 0', 'counts connections';
    is knocks(2, $nginx, costly => '127.0.0.3'), '200 0',           'at their cost';

    my @crowd = map { dial($nginx, quota => '127.0.0.4') } 1 .. 100;
    is scalar(grep { $_->status } @crowd), 3, 'exactly, on all workers';

    api($nginx, 'DELETE quota/keys?key=127.0.0.2');
    is knocks(1, $nginx, quota => '127.0.0.2'), 200, 'until the API resets it';
};

subtest 'several limits' => sub {
    my $first = dial($nginx, both => '127.0.0.5');
    is $first->status, 200, 'a connection passes a quota and a conn limit';
    is knocks(3, $nginx, both => '127.0.0.5'), '0 0 0', 'the conn limit refuses others';
    is used(quota => '127.0.0.5'),             1,       'which cost no quota';
    is knocks(1, $nginx, both => '127.0.0.4'), 0,       'the quota refuses one';
    is used(open => '127.0.0.4'),              0,       'which holds no slot';

    my $twice = dial($nginx, twice => '127.0.0.6');
    is join(' ', map { $twice->status } 1 .. 3), '200 200 503', 'one zone can count a connection and its requests';
};

subtest 'keys and values' => sub {
    is knocks(2, $nginx, mapped => '127.0.0.2'),  '200 0',       'a map over geo gives a key';
    is knocks(3, $nginx, mapped => '127.0.0.10'), '200 200 200', 'and an empty one skips the limit';

    for ([ '127.0.0.7', 1, 'max=1' ], [ '127.0.0.11', 2, 'max=2' ], [ '127.0.0.10', 4, 'off' ], [ '127.0.0.12', 0, 'a gap' ]) {
        my ($client, $expected, $name) = @$_;
        my @open = map { dial($nginx, max => $client) } 1 .. 4;
        is scalar(grep { $_->status } @open), $expected, "$name in a map admits $expected of 4";
    }
    ok scalar $nginx->error_log->lines(qr/invalid max "" from "\$max" for zone "open", client: 127\.0\.0\.12/), 'the gap is logged';

    is join(' ', map { knocks(1, $nginx, network => $_) } qw(127.0.1.1 127.0.1.2 127.0.1.3 127.0.2.1)), '200 200 0 200',
        'a network is one key';

    is knocks(2, $nginx, 'ports'), '200 0', 'so is the local address';
    is api($nginx, 'GET ports/top')->{top}[0]{key}, '127.0.0.1:' . $nginx->port('ports'), 'with its port';

    is dial($nginx, 'header')->get('/', 'User-Agent' => 'x')->{headers}{'x-agent'}, 'known', 'a request sees its header in a map';
    is used(header => 'unknown'), 1, 'where its connection got the default';
};

subtest 'a dry run' => sub {
    my @open = map { dial($nginx, dry => '127.0.0.2') } 1 .. 3;
    is join(' ', map { $_->status } @open), '200 200 200', 'closes nothing';
    is_deeply requests('dry'), { passed => 1, rejected_dry_run => 2 }, 'but counts';
    is scalar $nginx->error_log->lines('new connection, dry run, refused by zone "dry", client: 127.0.0.2,'), 2, 'and logs';
    $_->hang_up for @open;
    slots_are($nginx, '127.0.0.2', 0, 'its slot comes back', 'dry');

    is knocks(5, $nginx, all_dry => '127.0.0.8'), '200 200 200 200 200', 'limit_traffic_dry_run applies too';
    is requests('quota')->{rejected_dry_run}, 2, 'and counts';
};

subtest 'the log settings' => sub {
    is knocks(20, $nginx, quiet => $_), join(' ', (0) x 20), "$_ is refused" for qw(127.0.0.2 127.0.0.3);
    is_deeply [ map { /\[(\w+)\].* client: ([^,]+)/ } $nginx->error_log->lines('by zone "quiet"') ],
        [qw(warn 127.0.0.2 warn 127.0.0.3)], 'each has one line, at the level asked for';
    is_deeply requests('quiet'), { rejected => 40 }, 'while all are counted';
};

subtest 'fail2ban' => sub {
    my @lines = $nginx->error_log->lines(qr/ zone "/);
    for my $zone (qw(rate open quota dry)) {
        ok scalar(grep { /new connection.* by zone "$zone"/ } @lines), "zone $zone has logged";
    }

    # The filter of 1.1.1, as in t/fail2ban.t. It matches all that earlier ones do.
    my $words = qr/(?:limit|delay)ing (?:requests?|connections?)(?:, excess: [\d.]+,?)?/;
    is_deeply [ grep { /\*\d+\s+$words by zone "[^"]+", client: / } @lines ], [], 'nginx-limit-req matches no line';
};

$nginx->finish;
done_testing;

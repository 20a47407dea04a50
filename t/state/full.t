# How many keys a zone holds, and what happens to one more.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use Test::Traffic::Env qw(use_valgrind);

my $WARNING = qr/\[warn\].* zone "z" is full: \d+ new keys /;

sub start {
    my ($kind, $zone, $use) = @_;
    return nginx(
        log_level   => 'notice',
        http_config => "limit_traffic_${kind}_zone \$http_x_key zone=z:$zone;\naccess_log off;",
        config      => "limit_traffic_$kind zone=z $use; limit_traffic_log_level info; keepalive_requests 10000000;"
            . 'location / { empty_gif; }',
    )->start;
}

# One request for each of so many keys; returns how many got each status.
sub send_keys {
    my ($nginx, $prefix, $count) = @_;
    return $nginx->load(requests => $count, key => sub { $prefix . shift })->run->{total};
}

sub status { my ($nginx, $key) = @_; return $nginx->get('/', 'X-Key' => $key)->{status} }

for my $case ([ req => '1m rate=1r/h' ], [ count => '1m limit=1 window=1h state_file=z.state' ]) {
    subtest "a 1m $case->[0] zone holds 30,000 keys" => sub {
        my $nginx = start(@$case, '');
        is_deeply send_keys($nginx, 'key', 30_000), { 200 => 30_000 }, 'each is admitted once';
        is_deeply send_keys($nginx, 'key', 30_000), { 503 => 30_000 }, 'and none is forgotten';
        $nginx->finish;
    };
}

# The refused key expires before any of the flood, so only its refusal keeps it.
my %FLOODS = (
    rate    => [ req   => 'rate=1r/h',                           use_valgrind() ? 64 : 1024 ],
    fixed   => [ count => 'limit=1 window=1h',                   64 ],
    sliding => [ count => 'limit=1 window=1h algorithm=sliding', 64 ],
);
for my $name (sort keys %FLOODS) {
    my ($kind, $limit, $kilobytes) = @{ $FLOODS{$name} };
    subtest "$name: a refused key stays refused through a flood of ten times the capacity" => sub {
        my ($nginx, $flood) = (start($kind, "${kilobytes}k $limit", ''), 10 * $kilobytes * 1024 / 32);
        is join(' ', map { status($nginx, $_) } qw(refused refused quiet)), '200 503 200', 'one key is refused';
        is_deeply send_keys($nginx, 'flood', $flood), { 200 => $flood }, 'every new key is served';
        is status($nginx, 'refused'), 503, 'it is still refused';
        is status($nginx, 'quiet'),   200, 'while one that was not has made way';
        $nginx->finish;
    };
}

subtest 'the keys that expire soonest make way first' => sub {
    my $nginx = start(req => '32k rate=1r/h', 'cost=$arg_cost');
    $nginx->load(requests => 100, path => '/?cost=100', key => sub { 'long' . shift })->run;
    send_keys($nginx, 'short', 10_000);
    is_deeply send_keys($nginx, 'long', 100), { 503 => 100 }, 'the older, longer debts are kept';
    $nginx->finish;
};

subtest 'a ban outlasts a flood of refused keys that expire later' => sub {
    my $nginx = start(count => '32k limit=$arg_limit window=1d ban=1h ban_after=2/2d', '');
    is $nginx->get('/?limit=0', 'X-Key' => 'banned')->{status}, 503, 'refused' for 1 .. 2;
    $nginx->load(requests => 20_000, path => '/?limit=1', key => sub { int(shift() / 2) })->run;
    is $nginx->get('/?limit=1', 'X-Key' => 'banned')->{status}, 503, 'still banned';
    $nginx->finish;
};

my %POLICIES = (
    'on_full=evict'  => { new => 200, again => 503, keeps => 0, says => 'made it forget another or were refused' },
    'on_full=reject' => { new => 503, again => 503, keeps => 1, says => 'were refused' },
    'on_full=allow'  => { new => 200, again => 200, keeps => 1, says => 'were not limited' },
    'algorithm=log'  => { new => 503, again => 503, keeps => 1, says => 'were refused' },
    'algorithm=log on_full=evict' =>
        { new => 503, again => 503, keeps => 1, says => 'were refused' },
    'algorithm=log on_full=allow' => { new => 200, again => 200, keeps => 1, says => 'were not limited' },
);
for my $options (sort keys %POLICIES) {
    my %expected = %{ $POLICIES{$options} };
    subtest "a full zone with $options" => sub {
        my $nginx = start(count => "32k limit=1 window=1h $options", '');
        is_deeply send_keys($nginx, 'early', 500), { 200 => 500 }, 'early keys find room';
        send_keys($nginx, 'flood', 10_000);
        is status($nginx, 'late'), $expected{new},   'a new key';
        is status($nginx, 'late'), $expected{again}, 'its second request';
        is_deeply send_keys($nginx, 'early', 500), { $expected{keeps} ? 503 : 200 => 500 }, 'the early keys';
        like join('', $nginx->error_log->wait_for($WARNING)),
            qr/keys \Q$expected{says}\E; raise its size, allowing 32 bytes a key$/, 'the warning says what to do';
        $nginx->finish;
    };
}

subtest 'conn slots are never evicted, and a full conn zone has room again when they are freed' => sub {
    my $nginx = nginx(workers => 1, http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_conn_zone $arg_key zone=z:32k on_full=evict;
    limit_traffic_req_zone  all zone=slow:32k rate=1r/h;
    http2_max_concurrent_streams 4000;
HTTP
    keepalive_requests 10000;
    limit_traffic_conn zone=z max=1;
    location /      { empty_gif; }
    location /queue { empty_gif; limit_traffic_req zone=slow burst=unlimited; }
SERVER
    is $nginx->statuses('/queue'), 200, 'later requests will wait';
    my @streams = $nginx->client(http2 => 1)->begin_streams(map { "GET /queue?key=$_" } 1 .. 2500);
    $nginx->error_log->wait_for(qr/delaying request|no room for a new key, refused by zone "z"/, 2500);
    cmp_ok scalar $nginx->error_log->lines('no room'), '>', 0, 'the zone filled';
    is_deeply $nginx->load(requests => 500, path => sub { '/?key=' . (1 + shift) })->run->{total}, { 503 => 500 },
        'the first keys still hold their slots';
    $nginx->kill_workers->error_log->wait_for('slots of a dead worker');
    is_deeply $nginx->load(requests => 500, path => sub { '/?key=new' . shift })->run->{total}, { 200 => 500 },
        'new keys find room';
    $nginx->finish;
};

subtest 'the warning is not repeated within a minute, by any worker or after a reload' => sub {
    my $zones = sub {
        join '', "access_log off;\n", map { "limit_traffic_req_zone \$http_x_key zone=$_ rate=1r/h;\n" } @_;
    };
    my $nginx = nginx(workers => 4, http_config => $zones->(qw(z:32k roomy:10m clock:32k)), config => <<'END')->start;
    keepalive_requests 10000000;
    location /      { empty_gif; limit_traffic_req zone=z; limit_traffic_req zone=roomy; }
    location /clock { empty_gif; limit_traffic_req zone=clock; }
END
    send_keys($nginx, 'first', 4000);
    $nginx->error_log->wait_for($WARNING);
    my $warned = now();
    send_keys($nginx, 'second', 4000);
    ok $nginx->reload, 'reloaded';
    send_keys($nginx, 'third', 4000);

    # A worker visits the zones in order, so by this warning it has passed over the first zone's.
    $nginx->load(path => '/clock', requests => 4000, key => sub { shift })->run;
    $nginx->error_log->wait_for('zone "clock" is full');
    cmp_ok scalar $nginx->error_log->lines($WARNING), '<=', 1 + int((now() - $warned + 5) / 60), 'one warning';
    is scalar $nginx->error_log->lines('zone "roomy"'), 0, 'and none for a zone with room';
    $nginx->finish;
};

done_testing;

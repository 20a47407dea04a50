# Sessions that are open, delayed, queued or paced live through a reload.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue qw(queue_is);
use Test::Traffic::Stream;

my $ZONES = <<'END';
limit_traffic_conn_zone      all zone=open:1m;
limit_traffic_conn_zone      all zone=gpu:1m;
limit_traffic_req_zone       all zone=paced:1m rate=2r/s;
limit_traffic_count_zone     all zone=bytes:1m limit=1000 window=1h;
limit_traffic_bandwidth_zone all zone=link:1m  rate=200k;
END
my $CONFIG = $ZONES . servers(
    open  => "limit_traffic_conn zone=open max=1; limit_traffic_count zone=bytes settle=\$bytes_sent; $TO_BACKEND",
    probe => 'limit_traffic_conn zone=open max=1;',
    bytes => 'limit_traffic_count zone=bytes;',
    queue => "limit_traffic_conn zone=gpu max=1 queue=1; $TO_BACKEND",
    paced => 'limit_traffic_req zone=paced burst=5;',
    link  => 'limit_traffic_bandwidth zone=link; proxy_pass 127.0.0.1:$TEST_NGINX_SERVER_PORT;',
);
my $BODY = pack 'N*', 1 .. 30_000;

my $nginx = nginx(
    files         => { 'html/file' => $BODY },
    config        => 'location /limits/ { limit_traffic_api; }',
    stream_config => $CONFIG,
)->start;

my ($open, $first) = map { hold($nginx, $_) } qw(open queue);
my $waiter = ask($nginx, 'queue');
queue_is($nginx, { waiting => 1 }, 'a session waits in a queue');
my @delayed = map { dial($nginx, 'paced') } 1 .. 3;
$nginx->error_log->wait_for('delaying request');
my $download = ask($nginx, 'link', get => '/file');
$download->take(qr/\r\n\r\n/);

ok $nginx->reload, 'a reload';
is visit($nginx, 'probe'), '-', 'an old worker\'s session keeps its slot';
is visit($nginx, 'queue'), '-', 'and a waiter its place';
is release($open, body => 'x' x 1000), 'x' x 1000, 'the session is answered';
is visit($nginx, 'probe'), 'hello', 'frees its slot';
is visit($nginx, 'bytes'), '-',     'and settles its bytes';

release($first);
$nginx->backend->take->release;
is $waiter->response->{status}, 200, 'the waiter is served';
is join(' ', map { $_->rest } @delayed), 'hello hello hello', 'so are the delayed sessions';
ok $download->rest eq $BODY, 'the paced one arrives whole';

$open = hold($nginx, 'queue');
$nginx->allow_log('"missing"');
ok !$nginx->reload(stream_config => "$CONFIG limit_traffic_req zone=missing;"), 'a mistake in stream is refused';
is visit($nginx, 'probe'), 'hello', 'and the old configuration goes on';

ok $nginx->reload(stream_config => undef, stream_module => 'before'), 'a reload removes the block';
is release($open), "released\n", 'its last session is answered';
ok $nginx->reload(stream_config => $CONFIG), 'another brings it back';
is visit($nginx, 'bytes'), 'hello', 'with empty zones';

$nginx->finish;

subtest 'worker_shutdown_timeout ends the sessions that wait' => sub {
    my $zones = 'limit_traffic_req_zone $server_port zone=slow:1m rate=1r/h; limit_traffic_conn_zone all zone=gpu:1m;';
    my $brisk = nginx(
        main_config   => 'worker_shutdown_timeout 100ms;',
        config        => 'location /limits/ { limit_traffic_api; }',
        stream_config => $zones . servers(
            access  => 'limit_traffic_req zone=slow burst=1;',
            preread => 'limit_traffic_req zone=slow burst=1 phase=preread;',
            queue   => "limit_traffic_conn zone=gpu max=1 queue=1 queue_timeout=1h; $TO_BACKEND",
        ),
    )->start;
    visit($brisk, $_) for qw(access preread);
    my $held    = hold($brisk, 'queue');
    my %clients = map { $_ => dial($brisk, $_) } qw(access preread queue);
    $brisk->error_log->wait_for('delaying request', 2);
    queue_is($brisk, { waiting => 1 }, 'two are delayed, and one is in a queue');

    $brisk->reload;
    my @open = sort keys %clients;
    eval { wait_until('the sessions to end', sub { !(@open = grep { !$clients{$_}->is_closed } @open) }) };
    is "@open", '', 'all are closed';
    $brisk->finish;
};

done_testing;

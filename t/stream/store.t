# Two machines share the limits of `stream` through Redis, and sessions outlast its failures.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use Test::Api;
use Test::Store;
use Test::Traffic;
use Test::Traffic::Stream;

my $redis = redis();
my $ZONES = <<'END';
limit_traffic_req_zone   $server_addr        zone=rate:1m  rate=1r/h store=s;
limit_traffic_conn_zone  all                 zone=open:1m  store=s;
limit_traffic_count_zone all                 zone=bytes:1m limit=100 window=1h store=s;
limit_traffic_count_zone $limit_traffic_addr zone=bans:1m  limit=100 window=1h store=s;
END
my %OPTIONS = (
    http_config   => '',
    config        => 'location /limits/ { limit_traffic_api write=on; }',
    stream_config => $ZONES . servers(
        rate  => 'limit_traffic_req zone=rate burst=9 nodelay;',
        open  => "limit_traffic_conn zone=open max=1; $TO_BACKEND",
        probe => 'limit_traffic_conn zone=open max=1;',
        bytes => 'limit_traffic_count zone=bytes settle=$bytes_sent;',
        ban   => 'limit_traffic_ban zone=bans;',
    ),
);

# The store is declared in `http`.
my ($one, $other) = map { machine($redis->url, %OPTIONS) } 1, 2;

my @crowd = map { (dial($one, 'rate'), dial($other, 'rate')) } 1 .. 15;
is scalar(grep { $_->rest eq 'hello' } @crowd), 10, 'a rate is shared exactly';

my $held = hold($one, 'open');
is visit($other, 'probe'), '-', 'so is a slot';
release($held);
eventually sub { $redis->entries(open => 'all') }, 0, 'which comes back';

visit($_, 'bytes') for $one, $other;
eventually sub { $redis->count(bytes => 'all') }, 10, 'both settle their bytes';

api($one, 'PUT bans/bans?key=127.0.0.9&for=1h');
eventually sub { visit($other, 'ban', from => '127.0.0.9') }, '-', 'a ban on one closes the other';
is visit($other, 'ban'), 'hello', 'to nobody else';

subtest 'while the store is slow' => sub {
    my $connected = qr/client \S+ connected to \S+:@{[ $one->port('probe') ]}$/;
    my $log       = $one->error_log->from_now;
    $redis->stall;
    my $quitter = dial($one, 'probe');
    $log->wait_for($connected);
    $quitter->abort;
    $redis->resume;
    $one->log_file('probe.log')->wait_for('PASSED');
    eventually sub { $redis->entries(open => 'all') }, 0, 'a client that leaves keeps no slot';
};

$redis->stop;
is visit($one, 'bytes'), '-', 'without the store, on_error=reject closes the connection';
ok scalar $one->error_log->lines('no answer from the store, refused by zone "bytes"'), 'and says why';

$_->finish for $one, $other;
done_testing;

# What the API and the metrics say of queues and of max=auto.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib", "$FindBin::Bin/../store/lib";
use Test::Api;
use Test::Store;
use Test::Traffic;
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(write_file);

my @FIELDS  = qw(waiting in_progress max waits timeouts);
my @METRICS = qw(waiters slots_in_use max waits_total timeouts_total);

my $HTTP = <<'END';
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    limit_traffic_conn_zone $arg_key zone=gpu:1m;
    limit_traffic_conn_zone $arg_key zone=auto:1m;
    limit_traffic_conn_zone $arg_key zone=plain:1m;
    limit_traffic_req_zone  $arg_key zone=rate:1m rate=1r/s;
END
my $LOCATIONS = <<'END';
    location /limits/ { limit_traffic_api write=on; }
    location /gpu     { limit_traffic_conn zone=gpu max=$arg_max queue=2 queue_timeout=1h; proxy_pass http://app; }
    location /hurried { limit_traffic_conn zone=gpu max=1 queue=5 queue_timeout=1ms; proxy_pass http://app; }
    location /auto    { limit_traffic_conn zone=auto max=auto floor=7 ceiling=7; proxy_pass http://app; }
    location /plain   { limit_traffic_conn zone=plain max=1 burst=1; empty_gif; }
END
my $nginx = nginx(workers => 4, http_config => $HTTP, config => $LOCATIONS)->start;

sub words { my (@values) = @_; return join ' ', map { $_ // '-' } @values }

# A zone's @FIELDS, which the metrics must agree with.
sub queue_becomes {
    my ($server, $zone, $expected, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    eventually(sub { words(@{ api($server, "GET $zone")->{queue} }{@FIELDS}) }, $expected, $name);
    return is words(@{ metrics($server) }{ map { qq/queue_$_\{zone="$zone"}/ } @METRICS }), $expected, 'also in the metrics';
}

sub key_state {
    my ($server, $zone, $key) = @_;
    return words(@{ api($server, "GET $zone/keys?key=$key")->{limits}[0] }{qw(used waiting max)});
}

sub results { return words(@{ api($nginx, 'GET gpu')->{requests} }{qw(passed delayed rejected)}) }

subtest 'zones without a queue' => sub {
    $nginx->get('/plain?key=a');
    is_deeply [ map { $_->{name} } grep { exists $_->{queue} && !defined $_->{queue} } @{ call($nginx, 'GET v1/zones')->{json}{zones} } ],
        [qw(plain rate)], 'have null in its place';
    is_deeply [ grep { /^queue_.*"(?:plain|rate)"/ } keys %{ metrics($nginx) } ], [], 'no metrics of one';
    is_deeply [ grep { /waiting|max/ } keys %{ api($nginx, 'GET plain/keys?key=a')->{limits}[0] } ], [], 'and no such fields for a key';
};

subtest 'a queue' => sub {
    queue_becomes($nginx, 'gpu', '0 0 - 0 0', 'has no max before its first request');

    my @requests = $nginx->begin('GET /gpu?key=a&max=1');
    my $held     = $nginx->backend->take;
    queue_becomes($nginx, 'gpu', '0 1 1 0 0', 'a request that finds a slot is no wait');

    is $nginx->get('/hurried?key=a')->{status}, 503, 'a wait times out';
    queue_becomes($nginx, 'gpu', '0 1 1 1 1', 'and counts as both');

    push @requests, map { $nginx->begin('GET /gpu?key=a&max=1') } 1 .. 2;
    queue_becomes($nginx, 'gpu', '2 1 1 3 1', 'two wait');
    is $nginx->get('/gpu?key=a&max=1')->{status}, 503, 'the next finds it full';
    queue_becomes($nginx, 'gpu', '2 1 1 3 1', 'which is neither a wait nor a time-out');

    push @requests, $nginx->begin('GET /gpu?key=b&max=3');
    my $other = $nginx->backend->take;
    queue_becomes($nginx, 'gpu', '2 2 3 3 1', "a zone adds up its keys, and has the latest request's max");
    is key_state($nginx, 'gpu', 'a'), '1 2 1', 'a key has its own figures';
    is key_state($nginx, 'gpu', 'b'), '1 0 3', 'as does another';
    is key_state($nginx, 'gpu', 'c'), '0 0 -', 'and an idle one has no max';

    api($nginx, 'DELETE gpu/keys?key=a');
    is key_state($nginx, 'gpu', 'a'), '1 2 1', 'a reset leaves the slots and the waiters';

    $_->release for $other, $held;
    $nginx->backend->take->release for 1 .. 2;
    is words(map { $_->status } @requests), '200 200 200 200', 'all are served';
    queue_becomes($nginx, 'gpu', '0 0 3 3 1', 'and only the totals remain');
    is results(), '2 2 2', 'each request has one result: passed, delayed or rejected';
    is metrics($nginx)->{'delay_seconds_count{zone="gpu"}'}, 2, 'the waits of those served are in the histogram';
};

subtest 'a waiter that is gone' => sub {
    my $first  = $nginx->begin('GET /gpu?key=a&max=1');
    my $held   = $nginx->backend->take;
    my @others = map { $nginx->begin('GET /gpu?key=a&max=1') } 1 .. 2;
    queue_becomes($nginx, 'gpu', '2 1 1 5 1', 'two wait');
    $others[0]->abort;
    queue_becomes($nginx, 'gpu', '1 1 1 5 1', 'a client that leaves is no time-out');
    $nginx->kill_workers;
    queue_becomes($nginx, 'gpu', '0 0 1 5 1', "a dead worker's requests go, and the totals stay");

    # The zone's slots are reclaimed at most every 200 ms, so they can outlast the queue's records.
    eventually(sub { key_state($nginx, 'gpu', 'a') }, '0 0 -', 'its slot is freed too');
};

subtest 'a reload' => sub {
    my @requests = map { $nginx->begin('GET /gpu?key=a&max=1') } 1 .. 2;
    my $held     = $nginx->backend->take;
    queue_becomes($nginx, 'gpu', '1 1 1 6 1', 'one waits');
    ok $nginx->reload, 'nginx reloads';
    queue_becomes($nginx, 'gpu', '1 1 1 6 1', "the old workers' requests still show");
    $held->release;
    $nginx->backend->take->release;
    $_->response for @requests;
    queue_becomes($nginx, 'gpu', '0 0 1 6 1', 'until they end');
};

subtest 'max=auto without a queue' => sub {
    my $request = $nginx->begin('GET /auto?key=a');
    my $held    = $nginx->backend->take;
    queue_becomes($nginx, 'auto', '0 1 7 0 0', 'shows its estimate');
    $held->release;
    $request->response;
    is key_state($nginx, 'auto', 'a'), '0 0 7', 'which an idle key keeps';
};

write_file($nginx->path('metrics'), call($nginx, 'GET metrics')->{body});
is join('|', run({}, 'sh', '-c', 'promtool check metrics <"$0"', $nginx->path('metrics'))), '0|', 'the metrics pass promtool';
$nginx->finish;

subtest 'with a store' => sub {
    my $redis = redis();
    my ($busy, $other) = map { machine($redis->url, http_config => $HTTP =~ s/zone=gpu:1m/$& store=s/r, config => $LOCATIONS) } 1 .. 2;
    my @requests = $busy->begin('GET /gpu?key=a&max=1');
    my $held     = $busy->backend->take;
    is $other->get('/hurried?key=a')->{status}, 503, 'one machine waits for the slot of another';
    queue_becomes($busy,  'gpu', '0 1 1 0 0', 'each shows its own slots');
    queue_becomes($other, 'gpu', '0 0 1 1 1', 'and its own waits');

    push @requests, $other->begin('GET /gpu?key=a&max=1');
    eventually(sub { key_state($other, 'gpu', 'a') }, '1 1 1', "a key has the slots of all machines, and this one's waiters");
    $held->release;
    $other->backend->take->release;
    is words(map { $_->status } @requests), '200 200', 'both are served';
    $_->finish for $busy, $other;
};

done_testing;

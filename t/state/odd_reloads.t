use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

run_tests();

__DATA__

=== TEST 1: records of a zone's earlier algorithm do not lock new keys out
--- http_config
    limit_traffic_count_zone $http_x_key zone=z:32k limit=5 window=1d;
--- config
    keepalive_requests 100000;
    location / { limit_traffic_count zone=z; empty_gif; }
--- scenario
$nginx->load(requests => 6000, connections => 4, key => sub { "k$_[0]" })->run;
ok $nginx->reload(http_config => 'limit_traffic_count_zone $http_x_key zone=z:32k limit=5 window=1s algorithm=log;'), 'reloaded';
is $nginx->get('/', 'X-Key' => "new$_")->{status}, 200, 'a new key passes' for 1 .. 3;

=== TEST 2: a worker draining on a resized zone's old table does not take the new table's turns
--- workers: 1
--- http_config
    limit_traffic_conn_zone $arg_k zone=z:1m;
--- config
    location /hold { limit_traffic_conn zone=z max=1; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    location /try  { limit_traffic_conn zone=z max=1; empty_gif; }
--- scenario
$nginx->allow_log(qr/exited on signal 9/);
my $reload = sub {
    my $log = $nginx->error_log->from_now;
    $nginx->configure(http_config => 'limit_traffic_conn_zone $arg_k zone=z:2m;');
    $nginx->signal('HUP');
    $log->wait_for('gracefully shutting down');
    return ($log->text =~ /start worker process (\d+)/)[0];
};
my $old = $nginx->begin('GET /hold?k=old');
my $old_held = $backend->take;
my $doomed = $reload->();
my $lost = $nginx->begin('GET /hold?k=a');
my $lost_held = $backend->take;
$reload->();
kill 'KILL', $doomed;
$nginx->error_log->wait_for('released 1 slots');
is $nginx->statuses('/try?k=a'), 200, 'the slot came back';
$old_held->release;

=== TEST 3: a failed reload to a configuration without zones leaves the header filter in place
--- workers: 1
--- http_config
    limit_traffic_req_zone all zone=z:1m rate=1r/h;
--- config
    location / { limit_traffic_req zone=z; empty_gif; }
--- scenario
$nginx->allow_log(qr/exited on signal 9/, qr/emerg/);
is $nginx->statuses('/'), 200, 'the first passes';
ok !$nginx->reload(http_config => q{}, config => 'access_log no/such/directory/log;'), 'the reload fails';
$nginx->kill_workers;
ok $nginx->get('/')->{headers}{'retry-after'}, 'Retry-After is still sent';

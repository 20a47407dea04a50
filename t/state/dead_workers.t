# A dead worker's conn slots come back without a reload, and no other worker's do.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use List::Util qw(sum);

use Test::Traffic::Env  qw(time_scale use_valgrind);
use Test::Traffic::Util qw(read_file);

sub zone { my ($size) = @_; return "limit_traffic_conn_zone \$arg_key zone=busy:$size;" }

sub start {
    my (%options) = @_;
    return nginx(http_config => zone('1m'), config => <<'END', %options)->start;
    limit_traffic_conn zone=busy max=1000;
    add_header X-Busy $limit_traffic_state_busy;
    location /hold  { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; proxy_set_header X-Worker $pid; }
    location /probe { empty_gif; }
    location /one   { empty_gif; limit_traffic_conn zone=busy max=1; }
    location /wait  { empty_gif; limit_traffic_conn zone=busy max=1 burst=1 unit_delay=1h; }
END
}

sub hold {
    my ($nginx, $key) = @_;
    my $client = $nginx->begin("GET /hold?key=$key");
    my $held   = $nginx->backend->take;
    return { client => $client, held => $held, worker => $held->{headers}{'x-worker'} };
}

sub finish_request {
    my ($request) = @_;
    $request->{held}->release;
    return $request->{client}->status;
}

# Less the probe's own.
sub slots_held { my ($nginx, $key) = @_; return $nginx->get("/probe?key=$key")->{headers}{'x-busy'} - 1 }

# Fails only on a probe that was sent after the deadline, so a slow test cannot fail it.
sub falls_to {
    my ($nginx, $key, $wanted) = @_;
    my $deadline = now() + time_scale();
    my $slots;
    wait_until('the slots',
        sub { my $is_late = now() > $deadline; ($slots = slots_held($nginx, $key)) <= $wanted || $is_late });
    return is $slots, $wanted, "key $key holds $wanted slots within a second";
}

subtest 'a client that was refused is served again' => sub {
    my $nginx   = start();
    my $request = hold($nginx, 'a');
    is $nginx->statuses('/one?key=a'), 503, 'refused while the slot is held';
    $nginx->kill_workers($request->{worker});
    falls_to($nginx, 'a', 0);
    is $nginx->statuses('/one?key=a'),                                                         200, 'served';
    is scalar $nginx->error_log->wait_for('released 1 slots of a dead worker in zone "busy"'), 1,   'one notice';
    $nginx->finish;
};

subtest 'a live worker keeps its share of the same key' => sub {
    my $nginx = start();
    my %by_worker;
    until (keys %by_worker == 2) {
        my $request = hold($nginx, 'a');
        push @{ $by_worker{ $request->{worker} } }, $request;
    }
    my ($victim, $survivor) = keys %by_worker;
    $nginx->kill_workers($victim);
    falls_to($nginx, 'a', scalar @{ $by_worker{$survivor} });
    is finish_request($_),      200, 'served' for @{ $by_worker{$survivor} };
    is slots_held($nginx, 'a'), 0,   'and then frees it';
    $nginx->finish;
};

subtest 'the other workers release them while the master replaces nobody' => sub {
    my $nginx   = start();
    my $request = hold($nginx, 'a');
    my $log     = $nginx->allow_log("worker process $request->{worker} exited on signal 9")->error_log;
    $nginx->signal('STOP');
    kill 'KILL', $request->{worker};
    $log->wait_for('released 1 slots');
    $nginx->signal('CONT');
    is slots_held($nginx, 'a'), 0, 'released';
    $nginx->finish;
};

subtest 'a worker that is only stalled keeps its slots' => sub {
    my $nginx   = start(workers => 1);
    my $stalled = hold($nginx, 'a');
    ok $nginx->reload, 'reloaded';
    kill 'STOP', $stalled->{worker};
    my $doomed = hold($nginx, 'b');
    $nginx->kill_workers;
    falls_to($nginx, 'b', 0);
    is slots_held($nginx, 'a'), 1, 'the same sweep left it alone';
    kill 'CONT', $stalled->{worker};
    is finish_request($stalled), 200, 'served';
    is slots_held($nginx, 'a'),  0,   'freed';
    $nginx->finish;
};

subtest 'of two draining workers, only the dead one loses its slots' => sub {
    my $nginx    = start(workers => 1);
    my @requests = map { my $request = hold($nginx, 'a'); $nginx->reload; $request } 1 .. 2;
    is slots_held($nginx, 'a'), 2, 'both keep theirs through reloads';
    $nginx->kill_workers($requests[0]{worker});
    falls_to($nginx, 'a', 1);
    is finish_request($requests[1]), 200, 'the other is served';
    is slots_held($nginx, 'a'),      0,   'and frees its own';
    $nginx->finish;
};

subtest 'a waiting request loses its slot too' => sub {
    my $nginx   = start(workers => 1);
    my $request = hold($nginx, 'a');
    my $waiter  = $nginx->begin('GET /wait?key=a');
    $nginx->error_log->wait_for('delaying connection');
    is slots_held($nginx, 'a'), 2, 'it holds one';
    $nginx->kill_workers;
    falls_to($nginx, 'a', 0);
    $nginx->finish;
};

subtest 'slots that were given back are not released a second time' => sub {
    my $nginx = start(workers => 1);
    my $kept  = hold($nginx, 'a');
    ok $nginx->reload, 'reloaded';
    is finish_request(hold($nginx, 'a')), 200, 'served' for 1 .. 3;
    my $doomed = hold($nginx, 'b');
    $nginx->kill_workers;
    falls_to($nginx, 'b', 0);
    is slots_held($nginx, 'a'), 1,   'the draining worker still has its own';
    is finish_request($kept),   200, 'and is served';
    $nginx->finish;
};

subtest 'more slots than one page of the ledger notes' => sub {
    my $nginx = start(
        workers     => 1,
        http_config => zone('1m') . 'limit_traffic_req_zone all zone=slow:1m rate=1r/h;',
        config      => <<'END');
    limit_traffic_conn zone=busy max=1000;
    add_header X-Busy $limit_traffic_state_busy;
    location /queue { empty_gif; limit_traffic_req zone=slow burst=unlimited; }
    location /probe { empty_gif; }
END
    is $nginx->statuses('/queue?key=a'), 200, 'the first does not wait';
    my @waiters = map { $nginx->begin('GET /queue?key=a') } 1 .. 300;
    wait_until('all to wait', sub { slots_held($nginx, 'a') == 300 });
    $nginx->kill_workers;
    falls_to($nginx, 'a', 0);
    $nginx->finish;
};

subtest 'a slot from before a resize is not taken from the new zone' => sub {
    my $nginx = start(workers => 1);
    my @old   = map { hold($nginx, 'a') } 1 .. 2;
    ok $nginx->reload(http_config => zone('2m')), 'resized';
    is slots_held($nginx, 'a'), 0, 'the new zone starts empty';
    my $new = hold($nginx, 'a');
    is finish_request($old[0]), 200, 'an old request ends';
    $nginx->kill_workers($old[1]{worker});
    ok $nginx->reload, 'a new worker sweeps';
    is slots_held($nginx, 'a'), 1,   'the new slot is still held';
    is finish_request($new),    200, 'and its request is served';
    $nginx->finish;
};

subtest 'a draining worker outlives its zone' => sub {
    for my $after ('', 'limit_traffic_req_zone $arg_key zone=busy:1m rate=1r/h;') {
        my $nginx   = start();
        my $request = hold($nginx, 'a');
        ok $nginx->reload(http_config => $after, config => ''), $after ? 'another kind' : 'no zone';
        is finish_request($request), 200, 'served';
        $nginx->finish;
    }
};

subtest 'watching the workers costs no more with many zones' => sub {
    my @zones = map { "z$_" } 1 .. 100;
    my $nginx = start(
        workers     => 1,
        http_config => zone('1m') . join('', map { "limit_traffic_conn_zone all zone=$_:32k;" } @zones),
        config      => join('', map { "limit_traffic_conn zone=$_ max=9;" } @zones) . <<'END');
    location /hold { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; proxy_set_header X-Worker $pid; }
END
    my ($doomed, @draining) = map { my $request = hold($nginx, 'a'); $nginx->reload; $request } 1 .. 4;
    my @workers = ((map { $_->{worker} } @draining), $nginx->workers);
    my $reads   = sub {
        return sum map { read_file("/proc/$_/io") =~ /^syscr: (\d+)/m } @workers;
    };
    my ($before, $began) = ($reads->(), now());
    $nginx->kill_workers($doomed->{worker});
    $nginx->error_log->wait_for('released 1 slots', scalar @zones);
    my $count = $reads->() - $before;
    cmp_ok $count, '>', 0, 'the workers read /proc';

    # valgrind's own lock is a pipe, which it reads after every blocking call.
    cmp_ok $count, '<', 200 * (1 + now() - $began), "per worker, not per zone: $count reads" if !use_valgrind();
    is finish_request($_), 200, 'the others are served' for @draining;
    $nginx->finish;
};

done_testing;

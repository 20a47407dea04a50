# A queue through reloads and dead workers. With one worker to a configuration, each request's process is known.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue;

use Test::Traffic::Util qw(read_file);

sub sections {
    my ($size, $limit) = @_;
    return (http_config => "limit_traffic_conn_zone all zone=gpu:$size;", config => <<"END");
    location /limits/ { limit_traffic_api; }
    location / { limit_traffic_conn zone=gpu $limit; proxy_pass http://127.0.0.1:\$TEST_NGINX_BACKEND_PORT; }
END
}

my $LIMIT = 'max=1 queue=9 priority=$arg_p fair=$arg_f';
my $nginx = nginx(workers => 1, sections('1m', $LIMIT))->start;

# Leaves the requests so far to a worker that takes no others, and returns its pid.
sub retire {
    my ($size, $limit) = @_;
    my ($pid) = $nginx->workers;
    $nginx->reload(sections($size // '1m', $limit // $LIMIT)) or die "the reload failed\n";
    return $pid;
}

sub freeze {
    my ($pid) = @_;
    kill 'STOP', $pid;
    return wait_until('the worker to stop', sub { read_file("/proc/$pid/stat") =~ /\) T / });
}

sub case {
    my ($name, $test) = @_;
    return subtest $name => sub {
        $test->();
        queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';
    };
}

for my $sizes ([qw(1m 1m)], [qw(2m 64k)]) {
    case "reloads to zones of @$sizes" => sub {
        my $held    = occupy($nginx, '/a0?f=a');
        my @waiters = enqueue($nginx, qw(/low?p=-1 /a1?f=a /a2?f=a));
        retire($sizes->[0]);
        push @waiters, enqueue($nginx, qw(/b1?f=b /a3?f=a));
        retire($sizes->[1]);
        push @waiters, enqueue($nginx, qw(/high?p=1 /b2?f=b));
        ok !$nginx->backend->has_request, 'the ceiling holds';
        $held->release;
        is serve($nginx, 7), 'high b1 a1 b2 a2 a3 low', 'and so does the order';
        is statuses_of(@waiters), join(' ', (200) x 7), 'old workers serve their waiters';
    };
}

case 'a reload that fails' => sub {
    my $held   = occupy($nginx, '/');
    my $waiter = enqueue($nginx, '/waiter');
    ok !$nginx->allow_log('[emerg]')->reload(sections('4m', 'max=1 queue=many')), 'is refused';
    $held->release;
    is serve($nginx, 1), 'waiter', 'and changes nothing';
};

case 'a reload that lowers max' => sub {
    retire('1m', 'max=2 queue=9');
    my @held = map { occupy($nginx, '/') } 1, 2;
    retire();
    my $waiter = enqueue($nginx, '/waiter');
    $held[0]->release;
    is $held[0]{client}->status, 200, 'one of two ends';
    queue_is $nginx, { waiting => 1, in_progress => 1, max => 1 }, 'which leaves no room';
    $held[1]->release;
    is serve($nginx, 1), 'waiter', 'until the other does';
};

case 'a reload that adds the queue' => sub {
    retire('1m', 'max=1');
    my $held = occupy($nginx, '/');
    retire();
    my $waiter = enqueue($nginx, '/waiter');
    $held->release;
    is serve($nginx, 1), 'waiter', 'a slot from before counts, and is handed on';
};

case 'a reload that takes the queue away' => sub {
    my $held   = occupy($nginx, '/');
    my $waiter = enqueue($nginx, '/waiter');
    retire('1m', 'max=1');
    is $nginx->statuses('/'), 503, 'its slots still count';
    $held->release;
    is serve($nginx, 1), 'waiter', 'and its waiters are served';
    retire();
};

case 'a worker dies with the slot' => sub {
    my $held   = occupy($nginx, '/');
    my $doomed = enqueue($nginx, '/doomed');
    my $pid    = retire();
    my $waiter = enqueue($nginx, '/waiter');
    $nginx->kill_workers($pid);
    is serve($nginx, 1), 'waiter', "the slot passes over its waiters to another worker's";
    is $waiter->status,  200,      'which is served';
};

case 'the only worker dies' => sub {
    my $held    = occupy($nginx, '/');
    my @waiters = enqueue($nginx, ('/') x 9);
    $nginx->kill_workers;
    queue_is $nginx, { waiting => 0, in_progress => 0 }, 'its slot and its places come back';
    occupy($nginx, '/')->release;
};

for my $signal (qw(CONT KILL)) {
    case "a slot is freed for a stalled worker, which then gets $signal" => sub {
        my $held = occupy($nginx, '/');
        retire();
        my $stalled = enqueue($nginx, '/stalled');
        freeze(my $pid = retire());
        $held->release;
        is $held->{client}->status, 200, 'the slot is free';
        my $newcomer = enqueue($nginx, '/newcomer?p=9');
        ok !$nginx->backend->has_request, 'but not for a request that arrives meanwhile';
        if ($signal eq 'CONT') {
            kill 'CONT', $pid;
            is serve($nginx, 2), 'stalled newcomer', 'the waiter has it';
        }
        else {
            $nginx->kill_workers($pid);
            is serve($nginx, 1), 'newcomer', 'unless the waiter dies';
        }
    };
}

subtest 'a graceful stop' => sub {
    my $held    = occupy($nginx, '/');
    my @waiters = enqueue($nginx, qw(/a /b));
    my $log     = $nginx->error_log->from_now;
    $nginx->signal('QUIT');
    $log->wait_for('gracefully shutting down');
    $held->release;
    is serve($nginx, 2) . ' ' . statuses_of(@waiters), 'a b 200 200', 'the waiters are served first';
};

$nginx->finish;
done_testing;

# Conn slots come back however a session ends, and queues hand them on.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue qw(queue_is);
use Test::Traffic::Stream;

my $ONE   = 'limit_traffic_conn zone=open max=1;';
my $ZONES = <<'END';
limit_traffic_conn_zone all  zone=open:1m;
limit_traffic_conn_zone all  zone=gpu:1m;
limit_traffic_req_zone  $server_port zone=paced:1m rate=3r/s;
END

my $nginx = nginx(
    workers       => 3,
    config        => 'location /limits/ { limit_traffic_api; }',
    stream_config => $ZONES . servers(
        probe         => $ONE,
        proxied       => "$ONE $TO_BACKEND",
        idle          => "$ONE $TO_BACKEND proxy_timeout 50ms;",
        unreachable   => "$ONE proxy_pass 127.0.0.1:\$TEST_NGINX_PORT_nobody;",
        denied        => "$ONE deny all;",
        silent        => "$ONE ssl_preread on; preread_timeout 50ms;",
        late          => "limit_traffic_conn zone=open max=1 phase=preread; ssl_preread on; $TO_BACKEND",
        delayed       => "$ONE limit_traffic_req zone=paced burst=100;",
        slowed        => "limit_traffic_conn zone=open max=1 burst=1 unit_delay=200ms; $TO_BACKEND",
        queue         => "limit_traffic_conn zone=gpu max=1 queue=2; $TO_BACKEND",
        queue_probe   => 'limit_traffic_conn zone=gpu max=1 queue=2;',
        late_queue    => "limit_traffic_conn zone=gpu max=1 queue=2 phase=preread; ssl_preread on; $TO_BACKEND",
        impatient     => 'limit_traffic_conn zone=gpu max=1 queue=2 queue_timeout=100ms;',
        'udp_queue udp' => 'limit_traffic_conn zone=gpu max=1 queue=2;',
    ),
)->start;

sub slot_comes_back {
    my ($name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return ok eval { wait_until('the slot', sub { visit($nginx, 'probe') eq 'hello' }) }, $name;
}

sub waiting_is {
    my ($count, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return queue_is($nginx, { waiting => $count }, $name // "$count waiting");
}

subtest 'the ends of a session' => sub {
    my %endings = (
        'the upstream closes' => sub { release(shift) },
        'the client closes'   => sub { shift->{client}->hang_up },
        'the client resets'   => sub { shift->{client}->abort },
        'the worker dies'     => sub { $nginx->kill_workers },
    );
    for my $server (qw(proxied late)) {
        for my $ending (sort keys %endings) {
            my $held = hold($nginx, $server);
            is visit($nginx, 'probe'), '-', "$server: the slot is taken";
            $endings{$ending}->($held);
            slot_comes_back("$server: $ending");
        }
    }

    is hold($nginx, 'idle')->{client}->rest, '', 'proxy_timeout ends a session';
    is visit($nginx, 'probe'), 'hello', 'and frees its slot';
    for my $case ([ unreachable => 502 ], [ denied => 403 ], [ silent => 200 ]) {
        my ($server, $status) = @$case;
        visit($nginx, $server);
        is $nginx->log_file("$server.log")->text, "$status PASSED -\n", "$server: it had a slot";
        is visit($nginx, 'probe'), 'hello', "$server: and has freed it";
    }
};

subtest 'a client leaves during a delay' => sub {
    for my $leave (qw(abort hang_up)) {
        my $log = $nginx->error_log->from_now;
        my $client;

        # A connection that is served at once makes the next one wait.
        while (1) {
            $client = dial($nginx, 'delayed');
            wait_until('a decision', sub { $client->is_closed || $log->lines('delaying request') });
            last if $log->lines('delaying request');
            $client->rest;
        }
        $client->$leave;
        slot_comes_back($leave);
    }
};

subtest 'burst delays a connection beyond max' => sub {
    my $first  = hold($nginx, 'slowed');
    my $start  = now();
    my $second = hold($nginx, 'slowed', get => '/early');
    cmp_ok now() - $start, '>', 0.19, 'by the unit';
    is $second->{path}, '/early', 'what it sent meanwhile is kept';
    is visit($nginx, 'slowed'), '-', 'a third is closed';
    release($_) for $first, $second;
    is visit($nginx, 'probe'), 'hello', 'both slots come back';
};

for my $server (qw(queue late_queue)) {
    subtest "$server: waiters go in order" => sub {
        my $held = hold($nginx, $server);
        my @waiters;
        for my $path (qw(/a /b)) {
            push @waiters, ask($nginx, $server, get => $path);
            waiting_is(scalar @waiters);
        }
        is ask($nginx, $server)->rest, '', 'a full queue closes the next';
        for my $path (qw(/a /b)) {
            ok !$nginx->backend->has_request, 'the backend has only one';
            release($held);
            $held = $nginx->backend->take;
            $held->{client} = shift @waiters;
            is $held->{path}, $path, "$path is next, with what it sent";
        }
        is release($held), "released\n", 'and is answered';
        is scalar $nginx->log_file("$server.log")->lines('200 DELAYED gpu'), 2, 'the log shows the waits';
    };
}

subtest 'a wait in a queue' => sub {
    my $held  = hold($nginx, 'queue');
    my $start = now();
    is visit($nginx, 'impatient'), '-', 'times out';
    cmp_ok now() - $start, '>', 0.09, 'after queue_timeout';

    my $quitter = dial($nginx, 'queue_probe');
    waiting_is(1);
    my $udp = datagram($nginx, 'udp_queue');
    waiting_is(2, 'a UDP session waits too');
    $quitter->abort;
    release($held);
    is reply_to($udp), 'hello', 'a client that has left holds up nobody';
    is visit($nginx, 'queue_probe'), 'hello', 'and keeps no slot';
    waiting_is(0);
};

$nginx->finish;
done_testing;

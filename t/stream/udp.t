# A UDP session is one request, however many datagrams it has.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Stream;

use IO::Select;
use IO::Socket::IP;
use Test::Traffic::Util qw(patience);

my $upstream = IO::Socket::IP->new(Proto => 'udp', LocalHost => '127.0.0.3', GetAddrInfoFlags => 0) or die "no socket: $!\n";
my $PROXY    = 'proxy_pass 127.0.0.3:' . $upstream->sockport . ';';
my $ONE      = 'limit_traffic_conn zone=open max=1;';
my $ZONES    = <<'END';
limit_traffic_conn_zone      all          zone=open:1m;
limit_traffic_count_zone     $server_port zone=once:1m  limit=1 window=1h;
limit_traffic_req_zone       $server_port zone=paced:1m rate=3r/s;
limit_traffic_bandwidth_zone all          zone=slow:1m  rate=1k;
END

my $nginx = nginx(
    workers       => 3,
    stream_config => $ZONES . servers(
        'probe udp'   => $ONE,
        'talk udp'    => "$ONE limit_traffic_count zone=once; $PROXY proxy_responses 3;",
        'idle udp'    => "$ONE $PROXY proxy_timeout 100ms;",
        'paced udp'   => "limit_traffic_req zone=paced burst=10; $PROXY",
        'late udp'    => "limit_traffic_req zone=paced burst=10 phase=preread; $PROXY",
        'unpaced udp' => "limit_traffic_bandwidth zone=slow; $PROXY proxy_responses 1;",
    ),
)->start;

# Takes the upstream's next datagram, and answers it with each of the replies.
sub answer {
    my (@replies) = @_;
    IO::Select->new($upstream)->can_read(patience()) or die "no datagram reached the upstream\n";
    my $peer = recv $upstream, my $text, 65_536, 0;
    send $upstream, $_, 0, $peer for @replies;
    return $text;
}

sub slot_comes_back {
    my ($name) = @_;
    return ok eval { wait_until('the slot', sub { exchange($nginx, 'probe') eq 'hello' }) }, $name;
}

subtest 'one charge and one slot' => sub {
    my $client = datagram($nginx, 'talk', text => 'one');
    is answer('1'), 'one', 'the first datagram passes';
    is exchange($nginx, 'probe'), '-', 'and takes the slot';
    $client->send('two');
    is answer(2 .. 6), 'two', 'so does the second, with a quota of one';
    is join('', map { reply_to($client) } 1 .. 6), '123456', 'all replies arrive';
    slot_comes_back('proxy_responses frees the slot');
    is exchange($nginx, 'talk'), '-', 'a new session is over the quota';
};

subtest 'a session that falls silent' => sub {
    my $client = datagram($nginx, 'idle');
    is answer(), 'ping', 'passes';
    slot_comes_back('proxy_timeout frees the slot');
};

for my $server (qw(paced late)) {
    subtest "$server: datagrams during a delay" => sub {
        my $start = now();
        my $first = datagram($nginx, $server);
        answer();
        my $second = datagram($nginx, $server, text => 'first');
        $second->send('meanwhile');
        is answer('reply'), 'first', 'the first one is kept';
        cmp_ok now() - $start, '>', 0.31, 'and no other cuts the delay short';
        is reply_to($second), 'reply', 'it is answered';

        $second->send('later');
        my $next = answer();

        # A test that is held up for the whole delay sends that one too late to lose it.
        $next = answer() if $next eq 'meanwhile';
        is $next, 'later', 'the session goes on';
    };
}

subtest 'a bandwidth' => sub {
    my $client = datagram($nginx, 'unpaced');
    answer('x' x 4000);
    is length reply_to($client), 4000, 'does not cut a datagram into turns';
};

$nginx->finish;
done_testing;

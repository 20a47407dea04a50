# What happens while a response waits for its turn: to timeouts, to its worker, and to the key's other responses.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use IO::Socket::INET;
use List::Util qw(sum);
use POSIX qw(_SC_CLK_TCK sysconf);
use Test::Api;
use Test::Traffic;
use Test::Traffic::Connection;
use Test::Traffic::Downloads qw(are_paced are_whole noise took_at_least);
use Test::Traffic::Env qw(time_scale use_valgrind);
use Test::Traffic::Util qw(read_file);

my %FILE  = (small => noise(400), tiny => noise(200), medium => noise(100_000), large => noise(2**20));
my @KINDS = qw(static sendfile buffered unbuffered);

# This is shorter than a wait below. It is longer than a busy worker stalls between two sends, which also counts toward it.
local $ENV{TEST_NGINX_SEND_TIMEOUT} = 500 * time_scale() . 'ms';

my $nginx = nginx(
    workers     => 4,
    files       => { map { ("html/$_" => $FILE{$_}) } keys %FILE },
    http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_bandwidth_zone $arg_key zone=z:1m rate=$arg_rate;
    log_format ends '$arg_key $uri $request_completion.';
    access_log logs/access.log ends;
    upstream origin { server 127.0.0.1:$TEST_NGINX_PORT_origin; }
    server { listen 127.0.0.1:$TEST_NGINX_PORT_origin; access_log off; }
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_impatient sndbuf=16k;
        listen 127.0.0.1:$TEST_NGINX_PORT_impatient2 http2;
        send_timeout $TEST_NGINX_SEND_TIMEOUT;
        limit_traffic_bandwidth zone=z;
        location /static/     { alias html/; }
        location /sendfile/   { alias html/; sendfile on; }
        location /buffered/   { proxy_pass http://origin/; }
        location /unbuffered/ { proxy_pass http://origin/; proxy_buffering off; }
    }
HTTP
    limit_traffic_bandwidth zone=z;
    location /static/     { alias html/; }
    location /sendfile/   { alias html/; sendfile on; }
    location /buffered/   { proxy_pass http://origin/; }
    location /unbuffered/ { proxy_pass http://origin/; proxy_buffering off; }
    location /chunked/    { alias html/; ssi on; ssi_types *; }
    location /upgrade     { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_upgrade; proxy_http_version 1.1; proxy_set_header Upgrade websocket; }
    location /limits/     { limit_traffic_api write=on; }
SERVER

my @clients   = map { $nginx->client(http2 => $_) } 0, 1;
my @impatient = ($nginx->client(port => $nginx->port('impatient')), $nginx->client(port => $nginx->port('impatient2'), http2 => 1));

sub of_every_kind {
    my ($file, @over) = @_;
    return map { my $client = $_; map { $client->begin("GET /$_/$file") } @KINDS } @over;
}

sub cpu_seconds {
    return sum(map { (split ' ', read_file("/proc/$_/stat") =~ s/.*\)//sr)[ 11, 12 ] } $nginx->workers) / sysconf(_SC_CLK_TCK);
}

sub debt_of { my ($key) = @_; return api($nginx, "GET z/keys?key=$key")->{limits}[0]{used} }

# Returns once the response has begun.
sub started {
    my ($path, $port) = @_;
    my $connection = Test::Traffic::Connection->new(port => $nginx->port($port));
    $connection->put("GET $path HTTP/1.1\r\nHost: localhost\r\n\r\n")->take(qr/\r\n\r\n/);
    return $connection;
}

subtest 'a wait trips no send_timeout, and costs no CPU time' => sub {

    # A turn at this rate takes 100 ms, so each of the eight waits 800 ms for its next.
    my ($began, $cpu) = (now(), cpu_seconds());
    are_whole([ map { $_->response } of_every_kind('small?key=patient&rate=3k', @impatient) ], $FILE{small}, 'eight');
    took_at_least($began, 8 * 400 / 3072, 'eight');
    is scalar $nginx->error_log->lines('timed out'), 0, 'none timed out';
    cmp_ok cpu_seconds() - $cpu, '<', use_valgrind() ? 10 : 0.4, 'no worker spun';
};

subtest 'a client that stops reading is timed out, and holds up nobody' => sub {
    my @stalled = map { started("/$_/large?key=stalled&rate=8m", 'impatient') } @KINDS;
    are_whole([ $nginx->get('/static/large?key=stalled&rate=8m') ], $FILE{large}, 'another of its key');
    is scalar $nginx->access_log->wait_for("stalled /$_/large ."), 1, "$_: cut off" for @KINDS;
    is scalar $nginx->error_log->lines('client timed out'),        4, 'by send_timeout';
};

subtest 'a small response passes large ones, whose clients then leave' => sub {
    my @large = of_every_kind('large?key=crowd&rate=10k', @clients);
    wait_until('a line of turns', sub { debt_of('crowd') > 0.4 });
    my $undelayed = sub { metrics($nginx)->{'requests_total{zone="z",result="passed"}'} };
    my $before    = $undelayed->();
    are_whole([ $nginx->get('/static/tiny?key=crowd&rate=10k') ], $FILE{tiny}, 'the small one');
    is $undelayed->() - $before, 1, 'has not waited';
    is scalar $nginx->access_log->lines(qr{^crowd \S+/large}), 0, 'while the large ones go on';

    # Over HTTP/1.1, `abort` would only close one direction, and read on.
    $_->abort for @large[ 4 .. 7 ];
    undef @large;
    is scalar $nginx->access_log->wait_for(qr{^crowd \S+/large \.}, 8), 8, 'all eight end unfinished';
    ok wait_until('an idle key', sub { debt_of('crowd') == 0 }), 'and leave no debt';
};

subtest 'so do a small file and a small range, where the large ones are of unknown length' => sub {
    my @large = map { started('/chunked/large?key=chunked&rate=10k') } 1 .. 8;
    wait_until('a line of turns', sub { debt_of('chunked') > 0.4 });
    my $undelayed = sub { metrics($nginx)->{'requests_total{zone="z",result="passed"}'} };
    for my $case ([ 'tiny', 200 ], [ 'large', 10, Range => 'bytes=0-9' ]) {
        my ($file, $length, @headers) = @$case;
        my $before = $undelayed->();

        # Small responses do wait for each other, and the last one's turn is shorter than this.
        my $turns_later = now() + 0.1;
        wait_until('the end of the last small turn', sub { now() > $turns_later });
        is $nginx->get("/static/$file?key=chunked&rate=10k", @headers)->{body}, substr($FILE{$file}, 0, $length), "$file: whole";
        ok wait_until('its count', sub { $undelayed->() - $before == 1 }), "$file: has not waited";
    }
};

subtest 'the header of an upgrade is sent whole, however low the rate' => sub {
    my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', LocalPort => $nginx->port('upgrade'), Listen => 1, ReuseAddr => 1)
      or die "cannot listen: $!";
    my $client = Test::Traffic::Connection->new(port => $nginx->port);
    $client->put("GET /upgrade?key=upgrade&rate=1k HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n\r\n");
    my $server = $listener->accept;
    local $/ = "\r\n\r\n";
    readline $server;
    print {$server} "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\nFRAME";
    like $client->take(qr/FRAME/), qr{^HTTP/1.1 101 .*\r\n\r\nFRAME\z}s, 'and then the first frame';
};

subtest 'a kept connection is paced only where a limit applies' => sub {
    my $connection = Test::Traffic::Connection->new(port => $nginx->port);
    for my $kind (@KINDS) {
        is $connection->get("/$kind/tiny?key=kept$kind&rate=1k")->{body}, $FILE{tiny}, "$kind: paced";

        # At the last response's rate this would take a quarter of an hour.
        $connection->put("GET /$kind/large HTTP/1.1\r\nHost: localhost\r\n\r\n")->take(qr/\r\n\r\n/);
        my $body = '';
        $body .= $connection->take(qr/.+/s) // last while length $body < length $FILE{large};
        ok $body eq $FILE{large}, "$kind: then not paced";
    }
};

subtest 'a download outlives a reload, and shares the rate with the new workers' => sub {
    my $began = now();
    my $old   = Test::Traffic::Connection->new(port => $nginx->port);
    $old->put("GET /static/medium?key=reload&rate=400k HTTP/1.0\r\n\r\n")->take(qr/\r\n\r\n/);
    ok $nginx->reload, 'reloaded';
    are_whole([ $nginx->get('/static/medium?key=reload&rate=400k'), { status => 200, body => $old->rest } ], $FILE{medium}, 'both');
    took_at_least($began, 2 * 100_000 / 409_600, 'both');
    ok wait_until('an idle key', sub { debt_of('reload') == 0 }), 'no debt is left';
};

subtest 'killed workers leave at most a turn for each response' => sub {
    my @doomed = map { started("/$_/large?key=killed&rate=40k") } @KINDS;
    $nginx->kill_workers;
    cmp_ok debt_of('killed'), '<=', 0.5, 'the debt is of turns, not of whole files';
    ok wait_until('an idle key', sub { debt_of('killed') == 0 }), 'and passes';
    are_paced($nginx, 'afterwards', path => '/static/medium?key=killed&rate=4m', body => $FILE{medium}, rate => 4 * 2**20);
};

$nginx->finish;
done_testing;

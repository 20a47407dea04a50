# The upstream gets the whole body, with `include_usage` set and no other change.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Connection;
use Test::Traffic::Llm;

my $nginx = nginx(http_config => <<'HTTP', config => <<'SERVER')->start;
    upstream twice {
        server 127.0.0.1:$TEST_NGINX_BACKEND_PORT max_fails=0;
        server 127.0.0.1:$TEST_NGINX_BACKEND_PORT max_fails=0;
    }
HTTP
    limit_traffic_llm on;
    client_max_body_size 100k;
    proxy_next_upstream http_503 non_idempotent;
    location /memory/   { client_body_buffer_size 100k; proxy_pass http://twice; }
    location /file/     { client_body_buffer_size 1k; sendfile on; proxy_pass http://twice; }
    location /copied/   { client_body_buffer_size 1k; proxy_pass http://twice; }
    location /always/   { client_body_in_file_only clean; sendfile on; proxy_pass http://twice; }
    location /single/   { client_body_in_single_buffer on; proxy_pass http://twice; }
    location /direct/   { proxy_request_buffering off; proxy_http_version 1.1; proxy_pass http://twice; }
    location /variable/ { proxy_set_body $request_body; proxy_pass http://twice; }
    location /off/      { limit_traffic_llm on include_usage=off; proxy_pass http://twice; }
SERVER
my $backend = $nginx->backend;

sub open_post {
    my ($path, @headers) = @_;
    my $head = join "\r\n", "POST $path HTTP/1.1", 'Host: localhost', @headers, '', '';
    return Test::Traffic::Connection->new(port => $nginx->port, prefix => $head);
}

sub upstream_gets {
    my ($connection, $expected, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my @got;
    for my $status (503, 204) {
        my $upstream = $backend->take;
        push @got, $upstream->{headers}{'content-length'}, $upstream->{body};
        $upstream->release(status => $status, body => '');
    }
    return is_deeply [ @got, $connection->response->{status} ], [ (length $expected, $expected) x 2, 204 ], $name;
}

my %EDITED = (
    '{"include_usage":false}'       => '{"include_usage":true }',
    '{"include_usage":null}'        => '{"include_usage":true}',
    '{"include_usage":0}'           => '{"include_usage":true}',
    '{"include\u005fusage": false}' => '{"include\u005fusage": true }',
    '{"include_usage":true}'        => '{"include_usage":true}',
    '{"other":1}'                   => '{"include_usage":true,"other":1}',
    '{}'                            => '{"include_usage":true}',
    'null'                          => '{"include_usage":true}',
);

for my $place (qw(memory file copied always single direct variable)) {
    subtest "a chunked body: $place" => sub {
        my $prompt = '"stream":true,"prompt":"' . 'p' x ($place =~ /file|copied/ ? 3000 : 30) . '"';
        my @cases  = (
            [ "{$prompt} \n", asking("{$prompt} \n") ],
            map { [ qq({"stream_options":$_,$prompt}), qq({"stream_options":$EDITED{$_},$prompt}) ] } sort keys %EDITED
        );
        for my $size (1, 200) {
            for (@cases) {
                my ($sent, $expected) = @$_;
                my $connection = open_post("/$place/completions", 'Transfer-Encoding: chunked');
                upstream_gets(
                    $connection->put(chunks(cut($sent, $size), '')),
                    $expected, "chunks of $size: " . substr $sent,
                    0,         45
                );
            }
        }
    };
}

subtest 'the edit lies where the buffer of the head ends' => sub {
    for my $size (860 .. 930) {
        my ($sent, $expected) =
            map { '{"prompt":"' . 'p' x $size . qq(","stream_options":{"include_usage":$_},"stream":true}) }
            $size % 2 ? (0, 'true') : ('false', 'true ');
        upstream_gets(open_post('/memory/completions', 'Content-Length: ' . length $sent)->put($sent),
            $expected, "a prompt of $size");
    }
};

my $STREAM = chat('"stream":true');

subtest 'what needs no edit gets none' => sub {
    is call($nginx, '/off/completions',    $STREAM)->{upstream}{body}, $STREAM, 'include_usage=off';
    is call($nginx, '/memory/completions', $_)->{upstream}{body},      $_, 'a plain call' for chat(), chat('"stream":false');
    is call($nginx, "/memory/$_", $STREAM)->{upstream}{body}, $STREAM,     $_ for qw(messages responses api/chat embeddings);
};

subtest 'Expect: 100-continue' => sub {
    my $connection = open_post('/memory/completions', 'Expect: 100-continue', 'Content-Length: ' . length $STREAM)->put;
    is $connection->response->{status}, 100, 'the client is told to go on';
    upstream_gets($connection->put($STREAM), asking($STREAM), 'and its body is edited');
    is open_post('/memory/completions', 'Expect: 100-continue', 'Content-Length: 200000')->put->response->{status}, 413,
        'but not if the body is too large';
};

subtest 'a request that follows on the connection is not touched' => sub {
    my $request =
        "POST /memory/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: " . length($STREAM) . "\r\n\r\n$STREAM";
    my $connection = Test::Traffic::Connection->new(port => $nginx->port)->put($request x 3);
    upstream_gets($connection, asking($STREAM), "request $_") for 1 .. 3;
};

is open_post('/file/completions', 'Transfer-Encoding: chunked')->put(chunks('{"a":"' . 'p' x 110_000))->response->{status}, 413,
    'a chunked body is held to client_max_body_size';
open_post('/file/completions', 'Transfer-Encoding: chunked')->put(chunks('{"a":"' . 'p' x 5000))->hang_up;
ok !$backend->has_request, 'half a body goes nowhere';

$nginx->finish;
done_testing;

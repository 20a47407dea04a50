# LLM calls, in what depends on the protocol: how a body arrives, and how a stream or a refusal leaves.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;
use Test::Traffic::Llm;

my $nginx = nginx(http_config => bill_log() . <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_count_zone $arg_key zone=tokens:1m limit=1000 window=1h;
    upstream twice {
        server 127.0.0.1:$TEST_NGINX_BACKEND_PORT max_fails=0;
        server 127.0.0.1:$TEST_NGINX_BACKEND_PORT max_fails=0;
    }
HTTP
    sendfile on;
    client_max_body_size 200k;
    proxy_http_version 1.1;
    proxy_buffering off;
    proxy_next_upstream http_503 non_idempotent;
    limit_traffic_llm on;
    limit_traffic_count zone=tokens cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens;
    limit_traffic_response llm;
    location /memory/   { client_body_buffer_size 200k; proxy_pass http://twice; }
    location /file/     { client_body_buffer_size 1k; proxy_pass http://twice; }
    location /copied/   { client_body_buffer_size 1k; sendfile off; proxy_pass http://twice; }
    location /small/    { client_max_body_size 10; proxy_pass http://twice; }
    location /direct/   { proxy_request_buffering off; proxy_pass http://twice; }
    location /buffered/ { proxy_buffering on; proxy_pass http://twice; }
    location /problem/  { limit_traffic_response problem; proxy_pass http://twice; }
    location /grpc/     { limit_traffic_response grpc; proxy_pass http://twice; }
SERVER
my $backend = $nginx->backend;

my $STREAM = chat('"stream":true', '"max_tokens":90');
my $DONE   = events('[DONE]');
my @EDITS  = (
    [ absent         => '',                                          ',"stream_options":{"include_usage":true}' ],
    [ false          => ',"stream_options":{"include_usage":false}', ',"stream_options":{"include_usage":true }' ],
    [ null           => ',"stream_options":{"include_usage":null}',  ',"stream_options":{"include_usage":true}' ],
    [ 'null options' => ',"stream_options":null',                    ',"stream_options":{"include_usage":true}' ],
);

for my $place (qw(memory file copied direct)) {
    subtest "the request asks for its usage, on each try: $place" => sub {
        for my $size (10, 100_000) {
            for (@EDITS) {
                my ($name, @options)  = @$_;
                my ($sent, $expected) = map { '{"stream":true,"prompt":"' . 'p' x $size . qq("$_}) } @options;
                my $request = post($nginx, "/$place/completions", $sent);
                for my $status (503, 200) {
                    my $upstream = $backend->take;
                    is $upstream->{headers}{'content-length'}, length $expected, "$name, $size: the length";
                    ok $upstream->{body} eq $expected, "$name, $size: the bytes" or diag substr $upstream->{body}, -80;
                    $upstream->release(status => $status);
                }
                is $request->status, 200, "$name, $size: the second try is answered";
            }
        }
    };
}

for my $place (qw(memory buffered)) {
    subtest "the usage event is withheld, wherever the stream is cut: $place" => sub {
        my $text = text_event('Hello') . ": a comment\n\n" . text_event('again');
        for my $size (1, 2, 3, 7, 50, 101, 4000) {
            my $request = post($nginx, "/$place/completions", $STREAM);
            end_stream(start_stream($backend->take), cut($text . usage_event(7, $size) . $DONE, $size));
            is $request->response->{body}, $text . $DONE,                            "in pieces of $size";
            is last_bill($nginx),          'reported ' . (7 + $size) . " 7 $size 0", 'and billed';
        }
    };
}

subtest 'no event waits for the next' => sub {
    my $request  = post($nginx, '/memory/completions', $STREAM);
    my $upstream = start_stream($backend->take);
    my @events   = map { text_event("word $_") } 1 .. 3;
    for my $event (@events) {
        send_pieces($upstream, $event);
        ok wait_for_text($request, $event), 'an event arrives alone';
    }
    send_pieces($upstream, text_event('last'), usage_event(7, 5));
    ok wait_for_text($request, text_event('last')), 'so does one before the withheld event';
    send_pieces($upstream, $DONE);
    ok wait_for_text($request, $DONE), 'and one after it';
    end_stream($upstream);
    is $request->response->{body}, join('', @events, text_event('last'), $DONE), 'nothing else arrives';
};

subtest 'a client that asked gets the usage event' => sub {
    my $body     = chat('"stream":true', '"stream_options":{"include_usage":true}');
    my $reply    = text_event('Hello') . usage_event(7, 5) . $DONE;
    my $response = call($nginx, '/memory/completions', $body, reply => $reply, type => 'text/event-stream');
    is $response->{upstream}{body}, $body,               'the request is unchanged';
    is $response->{body},           $reply,              'so is the reply';
    is last_bill($nginx),           'reported 12 7 5 0', 'which is billed';
};

subtest 'a client that leaves pays' => sub {
    my $request = post($nginx, '/memory/completions', $STREAM);
    send_pieces(start_stream($backend->take), text_event('t' x 80));
    wait_for_text($request, 't' x 80);
    $request->abort;
    is last_bill($nginx), 'estimated 30 10 20 0', 'for the prompt and the text of a stream';

    $request = post($nginx, '/memory/completions?key=left', chat('"max_tokens":900'));
    $backend->take;
    $request->abort;
    is last_bill($nginx),                                             'none - - - -', 'a plain call has no figures';
    is post($nginx, '/memory/completions?key=left', $STREAM)->status, 429,            'so its reservation stands';
};

subtest 'a body that does not arrive whole' => sub {
    for my $size (10, 5000) {
        $nginx->begin('POST /file/completions?key=upload', body => '{"prompt":"' . 'p' x $size, content_length => 9000)->abort;
    }
    is post($nginx, '/small/completions?key=upload', chat())->status, 413, 'is too large';
    ok !$backend->has_request, 'never reaches the upstream';
    is call($nginx, '/file/completions?key=upload', chat('"max_tokens":990'))->{status}, 200, 'and costs nothing';
};

subtest 'a body that comes late' => sub {
    my $request = $nginx->begin('POST /memory/completions', content_length => length $STREAM);
    $request->send_body($_) for cut($STREAM, 9);
    my $upstream = $backend->take;
    is $upstream->{body}, asking($STREAM), 'is read and edited';
    $upstream->release;
    is $request->status, 200, 'and answered';
};

subtest 'refusals' => sub {
    my $message = 'The request needs 9000, but the limit \"tokens\" is 1000, so it can never pass.';
    my %got =
        map { $_ => post($nginx, "/$_/completions?key=big", chat('"max_tokens":8990'))->response } qw(memory problem grpc);
    is $got{memory}{status}, 429, 'llm has the status 429';
    is $got{memory}{body},
        qq({"type":"error","error":{"type":"rate_limit_error","code":"rate_limit_exceeded","message":"$message"}}\n),
        'and both numbers';
    is $got{memory}{headers}{ 'x-should-retry' }, 'false',                    'and stops retries';
    is $got{problem}{headers}{ 'content-type' },  'application/problem+json', 'problem has its type';
    is_deeply [ @{ $got{grpc} }{qw(status body)},
        @{ $got{grpc}{headers} }{qw(content-type grpc-status grpc-retry-pushback-ms)} ],
        [ 200, '', 'application/grpc', 8, -1 ], 'grpc has only headers';
    is post($nginx, '/file/completions', '{"model":' . ' ' x 5000 . '}')->status, 400, 'a malformed body';
    is post($nginx, '/file/completions', chat(), 'Content-Encoding' => 'gzip')->status, 415, 'a compressed body';
};

$nginx->finish;
done_testing;

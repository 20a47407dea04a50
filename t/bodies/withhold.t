# The usage event that the module asked for is taken out of the stream, and every other byte stays.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use IO::Uncompress::Gunzip qw(gunzip);
use List::Util qw(sum);
use Test::Traffic;
use Test::Traffic::Llm;
use Test::Traffic::Util qw(read_file);

my $DONE   = events('[DONE]');
my $STREAM = chat('"stream":true');
my $LONG   = join '', map { text_event("word $_ " . 'x' x ($_ % 97)) } 1 .. 4000;
my $FILE   = $LONG . usage_event(7, 5) . $DONE;

my $nginx = nginx(files => { 'html/long' => $FILE }, http_config => bill_log() . <<'HTTP', config => <<'SERVER')->start;
    proxy_cache_path cache keys_zone=cache:1m;
    server {
        listen 127.0.0.1:$TEST_NGINX_PORT_files;
        default_type text/event-stream;
        access_log off;
        location / { try_files /long =404; }
    }
    upstream files { server 127.0.0.1:$TEST_NGINX_PORT_files; }
    upstream model { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
HTTP
    listen 127.0.0.1:$TEST_NGINX_PORT_narrow sndbuf=4k;
    limit_traffic_llm on;
    sendfile on;
    gzip on;
    gzip_types text/event-stream;
    proxy_method GET;
    proxy_http_version 1.1;
    proxy_buffer_size 256;
    proxy_buffers 4 256;
    location /unbuffered/ { proxy_buffering off; proxy_pass http://$arg_to; }
    location /buffered/   { proxy_max_temp_file_size 0; proxy_pass http://$arg_to; }
    location /spilled/    { proxy_pass http://$arg_to; }
    location /cached/ {
        proxy_buffer_size 1k;
        proxy_buffers 4 1k;
        proxy_cache cache;
        proxy_cache_methods POST;
        proxy_cache_valid 1h;
        add_header X-Cache $upstream_cache_status;
        proxy_pass http://$arg_to;
    }
SERVER
my $backend = $nginx->backend;
my $slow    = $nginx->client(port => $nginx->port('narrow'), http2 => 0);

sub plain {
    my ($response) = @_;
    return $response->{body} if !$response->{headers}{'content-encoding'};
    gunzip(\$response->{body}, \my $text, Strict => 1, Transparent => 0) or return 'not gzip';
    return $text;
}

sub is_long_stream {
    my ($response, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $text = plain($response);
    ok $text eq $LONG . $DONE, $name
        or diag length($text) . ' bytes for ' . length($LONG . $DONE) . ', ending in ' . substr $text, -200;
    return is last_bill($nginx), 'reported 12 7 5 0', 'and is billed';
}

for my $encoding (qw(identity gzip)) {
    for my $place (qw(unbuffered buffered spilled)) {
        subtest "$place, $encoding" => sub {
            my $log     = $nginx->error_log->from_now;
            my $request = post($slow, "/$place/completions?to=files", $STREAM, 'Accept-Encoding' => $encoding);
            ok $log->wait_for('buffered to a temporary file'), 'the client lags' if $place eq 'spilled' && $encoding ne 'gzip';
            is $request->response->{headers}{'content-encoding'} // 'identity', $encoding, 'the encoding';
            is_long_stream($request->response, 'a long stream reaches a slow client');

            my ($text, $usage) = (text_event('Hello') x 3, usage_event(7, 5));
            my %streams = (
                'LF'                => [ $text . $usage . $DONE,                      $text . $DONE ],
                'CRLF'              => [ map { s/\n/\r\n/gr } $text . $usage . $DONE, $text . $DONE ],
                'usage at the end'  => [ $text . $usage,                              $text ],
                'usage alone'       => [ $usage,                                      '' ],
                'an unfinished end' => [ $text . $usage . 'data: {"id":',             $text . 'data: {"id":' ],
                'a large event'     => [ text_event('x' x 9000) . $usage . $DONE,     text_event('x' x 9000) . $DONE ],
            );
            for my $name (sort keys %streams) {
                my ($sent, $expected) = @{ $streams{$name} };
                for my $size (1, 13, 300) {
                    $request = post($nginx, "/$place/completions?to=model", $STREAM, 'Accept-Encoding' => $encoding);
                    end_stream(start_stream($backend->take), cut($sent, $size));
                    is_deeply [ plain($request->response), last_bill($nginx) ], [ $expected, 'reported 12 7 5 0' ],
                        "$name, in pieces of $size";
                }
            }
        };
    }
}

subtest 'an unbuffered stream takes no more memory as it goes on' => sub {
    my $resident = sub {
        sum map { read_file("/proc/$_/status") =~ /^RssAnon:\s+(\d+)/m } $nginx->workers;
    };
    my $request  = post($nginx, '/unbuffered/completions?to=model', $STREAM);
    my $upstream = start_stream($backend->take);
    my ($before, $batch) = ($resident->(), text_event('x' x 900) x 20);
    for my $number (1 .. 200) {
        send_pieces($upstream, $batch . text_event("end of $number."));
        wait_for_text($request, "end of $number.") or last;
    }
    cmp_ok $resident->() - $before, '<', 2000, 'kB, for 4 MB of events';
    end_stream($upstream, $DONE);
    like $request->response->{body}, qr/end of 200/, 'which all arrive';
};

subtest 'a cached stream' => sub {
    for my $state (qw(MISS HIT HIT)) {
        my $response = post($slow, '/cached/completions?to=files', $STREAM)->response;
        is $response->{headers}{'x-cache'}, $state, $state;
        is_long_stream($response, 'it arrives without the event');
    }
    my $response = post($slow, '/cached/completions?to=files', asking($STREAM))->response;
    ok $response->{body} eq $FILE, 'the cache has it as the upstream sent it';
};

subtest 'gzip delays no event' => sub {
    my $request  = post($nginx, '/unbuffered/completions?to=model', $STREAM, 'Accept-Encoding' => 'gzip');
    my $upstream = start_stream($backend->take);

    # Both events come in one read, and the flush that follows them must not be lost with the second.
    send_pieces($upstream, text_event('Hello'), usage_event(7, 5));
    ok wait_for_text($request, "\0\0\xff\xff"), 'the compressor is flushed';
    end_stream($upstream, $DONE);
    is plain($request->response), text_event('Hello') . $DONE, 'and the stream is whole';
};

subtest 'what is not a usage event passes' => sub {
    my %replies = (
        'usage beside text' =>
            events('{"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":7,"completion_tokens":5}}'),
        'no choices and no usage' => events('{"choices":[],"prompt_filter_results":[]}'),
        'not JSON'                => events('hello', '{"broken'),
    );
    is call($nginx, '/unbuffered/completions?to=model', $STREAM, reply => $replies{$_}, type => 'text/event-stream')->{body},
        $replies{$_}, $_
        for sort keys %replies;
    is call($nginx, '/buffered/completions?to=model', $STREAM)->{body}, completion(7, 5), 'a plain reply';
    is call($nginx, '/buffered/completions?to=model', $STREAM, status => 400, reply => '{"error":1}')->{body}, '{"error":1}',
        'an error';
};

$nginx->finish;
done_testing;

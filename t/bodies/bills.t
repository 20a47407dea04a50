# What a call costs: in each format, when nothing is reported, in money, and in the metric.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Llm;

my $nginx = nginx(log_level => 'notice', http_config => bill_log() . <<'HTTP', config => <<'SERVER')->start;
    log_format asked '$limit_traffic_llm_model $limit_traffic_llm_estimate';
    log_format spend '$limit_traffic_llm_estimated_spend $limit_traffic_llm_spend';
    access_log logs/asked.log asked;
    access_log logs/spend.log spend;
    map $limit_traffic_llm_model $price { small 2000000; odd 1; words cheap; }
    limit_traffic_count_zone $arg_key zone=tokens:1m limit=10000 window=1h;
    limit_traffic_count_zone $arg_key zone=money:1m  limit=1000 window=1h;
    upstream model { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
HTTP
    proxy_buffering off;
    location /limits/ { limit_traffic_api; }
    location /left    { limit_traffic_count zone=tokens cost=0; limit_traffic_headers on; empty_gif; }
    location / {
        limit_traffic_llm on;
        limit_traffic_count zone=tokens cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens;
        proxy_pass http://model;
        location /slow/   { proxy_read_timeout 30ms; proxy_pass http://model; }
        location /absent/ { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_absent; }
    }
    location /bounded/ { limit_traffic_llm on default_output=50 max_output=200; proxy_pass http://model; }
    location /money/ {
        limit_traffic_llm on;
        limit_traffic_llm_price input=$price output=10000000 cached=500000;
        limit_traffic_count zone=money cost=$limit_traffic_llm_estimated_spend settle=$limit_traffic_llm_spend;
        proxy_pass http://model;
        location /money/flat/ { limit_traffic_llm_price input=$price output=$price; proxy_pass http://model; }
    }
SERVER
my $backend = $nginx->backend;

my ($JSON, $EVENTS, $LINES) = qw(application/json text/event-stream application/x-ndjson);
my ($PLAIN, $STREAM) = (chat('"max_tokens":90'), chat('"max_tokens":90', '"stream":true'));

sub logged { my ($name) = @_; return ($nginx->log_file("$name.log")->lines)[-1] }
sub used   { my ($key)  = @_; return 10_000 - $nginx->get("/left?key=$key")->{headers}{'x-ratelimit-remaining'} }

sub named {
    my (@data) = @_;
    return join '', map { 'event: ' . (/"type":"(.*?)"/)[0] . "\ndata: $_\n\n" } @data;
}

# In each reply, the input is 100 tokens, of which 40 are cached, and the output is 30, of which 10 are reasoning.
my $OPENAI = '"usage":{"prompt_tokens":100,"completion_tokens":30,"total_tokens":130,'
    . '"prompt_tokens_details":{"cached_tokens":40},"completion_tokens_details":{"reasoning_tokens":10}}';
my $RESPONSES = '"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":40},"output_tokens":30,'
    . '"output_tokens_details":{"reasoning_tokens":10},"total_tokens":130}';
my $CLAUDE = '"input_tokens":45,"cache_creation_input_tokens":15,"cache_read_input_tokens":40';
my $GEMINI =
      '{"candidates":[{"content":{"parts":[{"text":"b"}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":100,'
    . '"cachedContentTokenCount":40,"candidatesTokenCount":20,"thoughtsTokenCount":10,"totalTokenCount":130}}';
my $GEMINI_START =
    '{"candidates":[{"content":{"parts":[{"text":"a"}]}}],"usageMetadata":{"promptTokenCount":100,"totalTokenCount":100}}';
my $OLLAMA       = '{"message":{"content":""},"done":true,"prompt_eval_count":100,"eval_count":30}';
my $CLAUDE_START = named(
    qq({"type":"message_start","message":{"content":[],"usage":{$CLAUDE,"output_tokens":1}}}),
    '{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"' . 't' x 48 . '"}}',
);
my $CLAUDE_END = named('{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":30}}',
    '{"type":"message_stop"}');

my @FORMATS = (
    [ '/v1/chat/completions', $JSON,   qq({"choices":[{"message":{"content":"a"}}],$OPENAI}) ],
    [ '/v1/chat/completions', $EVENTS, text_event('a') . events(qq({"choices":[],$OPENAI}), '[DONE]') ],
    [ '/v1/completions',      $JSON,   qq({"choices":[{"text":"a"}],$OPENAI}) ],
    [ '/v1/responses',        $JSON,   qq({"object":"response","output":[],$RESPONSES}) ],
    [
        '/v1/responses',
        $EVENTS,
        named(
            '{"type":"response.created","response":{"usage":null}}',
            qq({"type":"response.completed","response":{$RESPONSES}})
        )
    ],
    [
        '/v1/embeddings',                                                                        $JSON,
        '{"data":[{"embedding":[0.1,-2e-3]}],"usage":{"prompt_tokens":100,"total_tokens":100}}', '100 100 0 0'
    ],
    [
        '/v1/messages', $JSON,
        qq({"type":"message","content":[{"type":"text","text":"a"}],"usage":{$CLAUDE,"output_tokens":30}})
    ],
    [ '/v1/messages',                           $EVENTS, $CLAUDE_START . $CLAUDE_END ],
    [ '/v1beta/models/g:generateContent',       $JSON,   $GEMINI ],
    [ '/v1beta/models/g:streamGenerateContent', $JSON,   "[$GEMINI_START,\r\n$GEMINI]" ],
    [ '/v1beta/models/g:streamGenerateContent', $EVENTS, events($GEMINI_START, $GEMINI) =~ s/\n/\r\n/gr ],
    [ '/api/chat', $JSON,  $OLLAMA,                                                 '130 100 30 0' ],
    [ '/api/chat', $LINES, qq({"message":{"content":"a"},"done":false}\n$OLLAMA\n), '130 100 30 0' ],
    [
        '/model/b/converse',
        $JSON,
        '{"output":{},"usage":{"inputTokens":45,"cacheWriteInputTokens":15,"cacheReadInputTokens":40,"outputTokens":30,"totalTokens":130}}'
    ],
);

subtest 'each format is billed exactly' => sub {
    for my $index (keys @FORMATS) {
        my ($path, $type, $reply, $bill) = @{ $FORMATS[$index] };
        $bill //= '130 100 30 40';
        my $response = call($nginx, "$path?key=format$index", $PLAIN, type => $type, reply => $reply);
        is_deeply [ $response->{body}, last_bill($nginx), used("format$index") ],
            [ $reply, "reported $bill", $bill =~ /(\d+)/ ], "$path, $type";
    }
};

sub costs {
    my ($key, $bill, $used, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return is_deeply [ last_bill($nginx), used($key) ], [ $bill, $used ], $name;
}

subtest 'a stream without a report' => sub {
    call($nginx, '/completions?key=silent', $STREAM, type => $EVENTS, reply => text_event('t' x 20) x 4 . events('[DONE]'));
    costs('silent', 'estimated 30 10 20 0', 30, 'costs its prompt and its text');

    my $request = post($nginx, '/messages?key=early', $STREAM);
    send_pieces(start_stream($backend->take), $CLAUDE_START);
    wait_for_text($request, 't' x 48);
    $request->abort;
    costs('early', 'estimated 112 100 12 40', 112, 'or its early figures');

    # nginx ends such a response before it logs the request.
    my $log = $nginx->access_log->from_now;
    $request = post($nginx, '/completions?key=broken', $STREAM);
    my $upstream = start_stream($backend->take);
    send_pieces($upstream, text_event('t' x 20));
    close $upstream->{socket};
    $request->response;
    $log->wait_for(qr/^\w+ /);
    costs('broken', 'estimated 15 10 5 0', 15, 'also if the upstream breaks off');

    $request = post($nginx, '/completions?key=gone', $STREAM);
    $backend->take;
    $request->abort;
    costs('gone', 'estimated 10 10 0 0', 10, 'and its prompt if the client leaves before any text');
};

subtest 'an error costs nothing' => sub {
    for my $status (400, 429, 500) {
        call($nginx, '/completions?key=error', $_, status => $status, reply => '{"error":{"message":"no"}}')
            for $PLAIN, $STREAM;
        costs('error', 'none 0 0 0 0', 0, "the status $status");
    }
    is post($nginx, '/absent/completions?key=absent', $PLAIN)->status, 502, 'the upstream is down';
    costs('absent', 'none 0 0 0 0', 0, 'which costs nothing too');
};

subtest 'otherwise the reservation stands' => sub {
    for my $body ($PLAIN, $STREAM) {
        my $key     = 'slow' . length $body;
        my $request = post($nginx, "/slow/completions?key=$key", $body);
        $backend->take;
        is $request->status, 504, 'a time-out';
        costs($key, 'none - - - -', 100, 'keeps it');
    }
    call($nginx, '/completions?key=gateway', $PLAIN, status => 504, reply => 'late');
    costs('gateway', 'none - - - -', 100, "so does the upstream's own");
    call($nginx, '/completions?key=unknown', $PLAIN, reply => '{"answer":"a"}');
    costs('unknown', 'none - - - -', 100, 'and a format that is not read');
    call($nginx, '/completions?key=packed', $STREAM, reply_headers => { 'Content-Encoding' => 'br' }, type => $EVENTS);
    costs('packed', 'none - - - -', 100, 'and a compressed reply');
    is scalar $nginx->error_log->lines(qr/\[warn\].*response is compressed/), 1, 'which is logged';
};

subtest 'a call that writes more than it reserved is charged in full' => sub {
    call($nginx, '/completions?key=more', $PLAIN, reply => completion(10, 4990));
    costs('more', 'reported 5000 10 4990 0', 5000, 'in full');
};

subtest 'the model and the estimate' => sub {
    my @cases = (
        [ '/completions',                           $PLAIN,                                            'small 100' ],
        [ '/completions',                           chat(),                                            'small 1034' ],
        [ '/completions',                           chat('"max_completion_tokens":5'),                 'small 15' ],
        [ '/completions',                           chat('"max_tokens":5', '"n":3'),                   'small 25' ],
        [ '/embeddings',                            chat(),                                            'small 10' ],
        [ '/bounded/completions',                   chat(),                                            'small 60' ],
        [ '/bounded/completions',                   chat('"max_tokens":5000'),                         'small 210' ],
        [ '/api/generate',                          chat('"options":{"num_predict":20}'),              'small 30' ],
        [ '/v1beta/models/gem-2.5:generateContent', chat('"generationConfig":{"maxOutputTokens":20}'), 'gem-2.5 30' ],
        [ '/model/vendor.big-v1%3A0/converse',      chat('"inferenceConfig":{"maxTokens":20}'),        'vendor.big-v1:0 30' ],
    );
    for (@cases) {
        my ($path, $body, $expected) = @$_;
        call($nginx, $path, $body);
        is logged('asked'), $expected, "$path: $expected";
    }
};

subtest 'prices' => sub {
    call($nginx, '/money/completions', $PLAIN, reply => "{$OPENAI}");
    is logged('spend'), '920 440', 'input, cached input and output each have one';
    call($nginx, '/money/flat/completions', $PLAIN, reply => "{$OPENAI}");
    is logged('spend'), '200 260', 'cached input costs the same as other input by default';
    call($nginx, '/money/flat/completions', $PLAIN =~ s/small/odd/r);
    is logged('spend'), '1 1', 'a spend is rounded up';
    is post($nginx, '/money/completions', $PLAIN =~ s/small/$_/r)->status, 500, "the model $_ is not free"
        for qw(unlisted words);
    is scalar $nginx->error_log->lines('invalid input price "cheap" from "$price"'), 1, 'and the log says why';

    is call($nginx, '/money/models?key=list', '', reply => '{"data":[]}')->{status}, 200,
        'a request without a body needs no price';

    is call($nginx, '/money/completions?key=a', $PLAIN, reply => completion(10, 6))->{status}, 200, 'a call spends 80 of 1000';
    is call($nginx, '/money/completions?key=a', $PLAIN, reply => completion(1,  0))->{status}, 200, 'so 920 still fit';
    is post($nginx, '/money/completions?key=a', $PLAIN)->status, 503, 'but not after 2 more';
};

sub metric {
    my %calls = $nginx->get('/limits/metrics')->{body} =~ /^limit_traffic_llm_requests_total\{usage="(\w+)"\} (\d+)$/mg;
    return \%calls;
}

subtest 'the metric' => sub {
    my %expected = %{ metric() };
    is_deeply [ sort keys %expected ], [qw(estimated none reported)], 'has three labels';
    for my $when ('at first', 'after a reload') {
        call($nginx, '/completions', $PLAIN) for 1 .. 3;
        call($nginx, '/completions', $STREAM, type   => $EVENTS, reply => text_event('a')) for 1 .. 2;
        call($nginx, '/completions', $PLAIN,  status => 500,     reply => 'no');
        is post($nginx, '/completions?key=big', chat('"max_tokens":99999'))->status, 503,
            'a refused call, which says nothing of the upstream';
        $expected{reported}  += 3;
        $expected{estimated} += 2;
        $expected{none}      += 1;
        is_deeply metric(), \%expected, "counts the calls that were made, $when";
        ok $nginx->reload, 'a reload';
        is_deeply metric(), \%expected, 'keeps the counts';
    }
};

$nginx->finish;
done_testing;

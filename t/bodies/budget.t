# Nothing that a client sends gets it tokens free, or past its budget.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Llm;

my $nginx = nginx(workers => 4, http_config => bill_log() . <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_count_zone $arg_key:$limit_traffic_llm_model zone=tokens:1m limit=1000 window=1h;
    upstream model { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
HTTP
    limit_traffic_llm on default_output=10;
    limit_traffic_count zone=tokens cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens;
    limit_traffic_response llm;
    location /       { proxy_force_ranges on; proxy_pass http://model; }
    location /gzip/  { gzip on; gzip_types application/json; proxy_pass http://model; }
    location /early/ { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_absent; }
SERVER
my $backend = $nginx->backend;

subtest 'Accept-Encoding' => sub {
    for my $headers ([ 'Accept-Encoding' => 'gzip, br' ], [ 'Accept-Encoding' => 'br', 'accept-encoding' => 'gzip' ]) {
        my $request  = $nginx->begin('POST /completions?key=encoding', body => chat(), headers => $headers);
        my $upstream = $backend->take;
        is $upstream->{headers}{'accept-encoding'}, 'identity', "the upstream is asked not to compress: @$headers";
        $upstream->release(body => completion(7, 5));
        $request->response;
    }
    my $response = call($nginx, '/gzip/completions?key=encoding', chat(), headers => { 'Accept-Encoding' => 'gzip' });
    is $response->{headers}{'content-encoding'}, 'gzip',              'nginx still compresses';
    is last_bill($nginx),                        'reported 12 7 5 0', 'and the call is billed';
};

subtest 'Range and conditions' => sub {
    my $response = call($nginx, '/completions?key=range', chat(), headers => { Range => 'bytes=0-40' });
    is_deeply [ @$response{qw(status body)}, last_bill($nginx) ], [ 200, completion(7, 5), 'reported 12 7 5 0' ],
        'the whole reply is read';
    call($nginx, '/completions?key=range', chat(), headers => { 'If-Match' => '"other"' });
    is last_bill($nginx), 'reported 12 7 5 0', 'a failed condition hides nothing';
};

# The upstream of `/early/` is down, so a 502 shows that a request has passed.
sub status_of { my ($body, @headers) = @_; return post($nginx, '/early/completions?key=a', $body, @headers)->status }

subtest 'one value for the limit and another for the upstream' => sub {
    is status_of(chat('"max_tokens":5')), 502, 'an honest request passes';
    is status_of(chat($_)), 400,
        $_
        for (
        '"max_tokens":5,"max_tokens":5000',
        '"max_tokens":5,"max\u005ftokens":5000',
        '"max_tokens":5,"MAX_TOKENS":5000',
        '"model":"large"',
        '"mod\u0065l":"large"',
        '"Model":"large"',
        '"stream":false,"stream":true',
        '"stream":true,"stream_options":{"include_usage":true,"include_usage":false}',
        '"stream":true,"stream_options":{"include_usage":true},"stream_options":null',
        );
    is status_of(chat($_)), 429,
        $_
        for (
        '"max\u005ftokens":5000',    '"max_tokens":5e3',
        '"max_tokens":"5000"',       '"max_tokens":"many"',
        '"max_tokens":1' . '0' x 30, '"max_tokens":5,"max_completion_tokens":5000',
        '"max_tokens":100,"n":50',
        );
    is status_of(chat() . chat('"max_tokens":5000')),            400, 'a second document';
    is status_of("\xef\xbb\xbf \n" . chat('"max_tokens":5000')), 429, 'a byte order mark';
    is status_of(chat('"max_tokens":5000') =~ s/(.)/$1\0/gr),    400, 'UTF-16';
};

subtest 'a wrong Content-Type' => sub {
    is status_of(chat('"max_tokens":5000'), 'Content-Type' => $_), 429, $_
        for qw(text/plain application/x-www-form-urlencoded application/octet-stream), 'multipart/form-data; boundary=b';
    call($nginx, '/completions?key=type', chat(), type => 'text/plain');
    is last_bill($nginx), 'reported 12 7 5 0', 'on a plain reply';
    call(
        $nginx, '/completions?key=type', chat('"stream":true'),
        type  => 'text/plain',
        reply => text_event('a') . usage_event(7, 5)
    );
    is last_bill($nginx), 'reported 12 7 5 0', 'on a stream';
};

subtest 'an escaped model is the same model' => sub {
    call($nginx, '/completions?key=escaped', chat(), reply => completion(990, 10));
    is post($nginx, '/early/completions?key=escaped', chat() =~ s/small/sm\\u0061ll/r)->status, 429, 'and has the same budget';
};

subtest 'text that imitates usage' => sub {
    my $free   = '"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}';
    my $quoted = qq("}}],$free}\n\ndata: {"choices":[],$free}\n\n) =~ s/"/\\"/gr =~ s/\n/\\n/gr;
    my $real   = '"usage":{"prompt_tokens":7,"completion_tokens":5}';
    call($nginx, '/completions?key=text', chat(), reply => qq({$real,"choices":[{"message":{"content":"$quoted"}}]}));
    is last_bill($nginx), 'reported 12 7 5 0', 'in a string';
    call($nginx, '/messages?key=text', chat(),
        reply => qq({$real,"content":[{"type":"tool_use","input":{$free,"message":{$free}}}]}));
    is last_bill($nginx), 'reported 12 7 5 0', "in a tool's input";
    my $response =
        call($nginx, '/completions?key=text', chat('"stream":true'), type => 'text/event-stream', reply => text_event($quoted));
    is $response->{body}, text_event($quoted), 'an event that has it is not withheld';
    like last_bill($nginx), qr/^estimated \d\d 10 \d\d 0$/, 'and is billed as text';
};

subtest 'many calls at once' => sub {
    my @requests = map { post($nginx, '/completions?key=crowd', chat('"max_tokens":90')) } 1 .. 60;
    my @held     = map { $backend->take } 1 .. 10;
    $nginx->error_log->wait_for(qr/key=crowd/, 50);
    ok !$backend->has_request, 'only those that fit reach the upstream';
    $_->release(body => completion(10, 40)) for @held;
    my %statuses;
    $statuses{ $_->status }++ for @requests;
    is_deeply \%statuses, { 200 => 10, 429 => 50 }, 'the others are refused';
    is post($nginx, '/early/completions?key=crowd', chat('"max_tokens":491'))->status, 429, 'what was used is charged';
    is post($nginx, '/early/completions?key=crowd', chat('"max_tokens":490'))->status, 502, 'and the rest is free again';
};

$nginx->finish;
done_testing;

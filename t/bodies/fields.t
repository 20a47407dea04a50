# Fields of requests and responses.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Connection;
use Test::Traffic::Llm;

my $FILE  = '{"padding":"' . 'p' x 200_000 . '","extensions":{"cost":42}}';
my $nginx = nginx(files => { 'html/file.json' => $FILE }, http_config => <<'HTTP', config => <<'SERVER')->start;
    log_format fields escape=none '$login|$inner|$cost';
    access_log logs/access.log fields;
    limit_traffic_request_field $login user.email;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
HTTP
    sendfile on;
    client_body_buffer_size 1k;
    location /          { proxy_pass http://app; }
    location /static    { empty_gif; }
    location /adds      { limit_traffic_request_field $inner name; proxy_pass http://app; }
    location /overrides { limit_traffic_request_field $login name; proxy_pass http://app; }
    location /cost      { limit_traffic_response_field $cost extensions.cost; proxy_pass http://app; }
    location /file.json { limit_traffic_response_field $cost extensions.cost; }
    location /returned  { limit_traffic_response_field $cost extensions.cost; return 200 '{"extensions":{"cost":1}}'; }
SERVER

my ($JSON, $FORM) = qw(application/json application/x-www-form-urlencoded);
sub logged { return ($nginx->access_log->lines)[-1] }

subtest 'a request field, in a configuration without zones' => sub {
    my @cases = (
        [ $JSON, '{"user":{"email":"a@b.c"}}',                          'a@b.c' ],
        [ $JSON, '{"us\u0065r":{"email":"\u00e9\"\ud83d\ude00"}}',      qq(\xc3\xa9"\xf0\x9f\x98\x80) ],
        [ $JSON, '{"user":{"email":-1.5e3}}',                           '-1.5e3' ],
        [ $JSON, '{"user":{"email":false}}',                            'false' ],
        [ $JSON, '{"pad":"' . 'p' x 90_000 . '","user":{"email":"z"}}', 'z' ],
        [ $JSON, '{"email":"a","other":{"user":{"email":"b"}}}',        '' ],
        (map { [ $JSON, qq({"user":{"email":$_}}), '' ] } 'null', '{"a":1}', '["a"]'),
        [ 'text/plain', '{"user":{"email":"a"}}',                'a' ],
        [ $FORM,        'x=1&user.email=a%40b+c&y=2',            'a@b c' ],
        [ $FORM,        'x=' . 'p' x 90_000 . '&us%65r.email=z', 'z' ],
        [ $FORM,        'email=a',                               '' ],
        [ 'image/png',  "\x89PNG\0\1",                           '' ],
        [ $JSON,        '',                                      '' ],
    );
    for (@cases) {
        my ($type, $body, $value) = @$_;
        my $upstream = call($nginx, '/', $body, headers => { 'Content-Type' => $type, 'Accept-Encoding' => 'br' })->{upstream};
        is_deeply [ logged(), $upstream->{body} eq $body, $upstream->{headers}{'accept-encoding'} ], [ "$value||", 1, 'br' ],
            "$type: " . substr($body, 0, 40) =~ s/[^ -~]/?/gr;
    }
    is $nginx->get('/static')->{status},      200, 'a request without a body';
    is post($nginx, '/static', '{}')->status, 405, 'a handler that wants none';
};

subtest 'fields are inherited' => sub {
    my $body = '{"name":"n","user":{"email":"e"}}';
    call($nginx, '/adds', $body);
    is logged(), 'e|n|', 'and add up';
    call($nginx, '/overrides', $body);
    is logged(), 'n||', 'and the nearest level decides';
};

subtest 'bodies that are refused' => sub {
    my @cases = (
        [ $JSON,        '{"user":{"email":"a","email":"b"}}',          'appears twice' ],
        [ $JSON,        '{"user":{"email":"a"},"user":{}}',            'appears twice' ],
        [ $JSON,        '{"user":{"email":"a","em\u0061il":"b"}}',     'appears twice' ],
        [ $JSON,        '{"user":{"email":"a","EMAIL":"b"}}',          qr/twice|letter case/ ],
        [ $FORM,        'user.email=a&user.%65mail=b',                 'appears twice' ],
        [ $FORM,        'x=1;user.email=a',                            'semicolon' ],
        [ $FORM,        '{"user":{"email":"a"},"x":"&user.email=b&"}', 'declared a form' ],
        [ $JSON,        '{"user":{"email":"a"},}',                     'malformed' ],
        [ 'text/plain', '{"user":',                                    'ends before' ],
        [ $JSON,        '{} {}',                                       'more text' ],
        [ $JSON,        '[' x 300 . ']' x 300,                         'nested more than 256' ],
        [ $JSON,        '{"user":{"email":"' . 'e' x 1025 . '"}}',     'longer than 1024' ],
        [ $JSON,        qq({"user":{"email":"\xff"}}),                 'not UTF-8' ],
    );
    for (@cases) {
        my ($type, $body, $cause) = @$_;
        my $log = $nginx->error_log->from_now;
        is post($nginx, '/static', $body, 'Content-Type' => $type)->status, 400, $cause;
        like $log->text, qr/\[info\].*invalid request body: .*$cause/, 'and the log says so';
    }
    is post($nginx, '/static', 'packed', 'Content-Encoding' => $_)->status, 415, $_ for 'gzip', 'identity, br';
    is call($nginx, '/', '{}', headers => { 'Content-Encoding' => 'Identity' })->{status}, 200, 'identity is no encoding';
};

subtest 'a response field' => sub {
    my @costs = map { qq({"extensions":{"cost":$_}}) } 1, 2;
    my @cases = (
        [ $JSON,                  $costs[0],                              1 ],
        [ $JSON,                  '{"extensions":{"cost":1,"cost":"3"}}', 3 ],
        [ $JSON,                  '{"data":{"cost":1}}',                  '' ],
        [ 'text/event-stream',    events(@costs, '{}', '[DONE]'),         2 ],
        [ 'application/x-ndjson', join("\n", @costs),                     2 ],
        [ 'text/html',            '<p>cost</p>',                          '' ],
    );
    for (@cases) {
        my ($type, $reply, $cost) = @$_;
        my $response = call($nginx, '/cost', '', type => $type, reply => $reply);
        is_deeply [ logged(), $response->{body}, $response->{headers}{'content-length'} ],
            [ "||$cost", $reply, length $reply ], "$type: $cost";
    }
    for my $headers ([], [ Range => 'bytes=0-9' ]) {
        ok $nginx->get('/file.json', @$headers)->{body} eq $FILE, "a file is sent whole: @$headers";
        is logged(), '||42', 'and is read in spite of sendfile';
    }
    is $nginx->request('HEAD /file.json')->{headers}{'content-length'}, length $FILE, 'HEAD';
    is $nginx->get('/returned')->{status},                              200,          'a response from return';
    is logged(),                                                        '||',         'is not read';
};
$nginx->finish;

subtest 'fields in limits' => sub {
    my $limited = nginx(http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_req_zone   $login zone=logins:1m rate=1r/h normalize;
    limit_traffic_count_zone all    zone=points:1m limit=100 window=1h;
HTTP
    proxy_set_header X-Login $login;
    location /login {
        limit_traffic_request_field $login user.email;
        limit_traffic_req zone=logins;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
        location /login/trial { limit_traffic_dry_run on; empty_gif; }
    }
    location /graphql {
        limit_traffic_response_field $cost extensions.cost;
        limit_traffic_count zone=points cost=10 settle=$cost;
        limit_traffic_headers on;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
    }
SERVER
    is call($limited, '/login', '{"user":{"email":"a@b.c"}}')->{upstream}{headers}{'x-login'}, 'a@b.c', 'one attempt passes';
    is post($limited, '/login', 'user.email=A%40b.c', 'Content-Type' => $FORM)->status, 503,
        'the next does not, in another format either';
    is call($limited, '/login', '{"user":{"email":"d@b.c"}}')->{status}, 200, 'another user does';
    is post($limited, '/login/trial', '{]')->status,                     400, 'a dry run refuses a malformed body too';

    my @left =
        map { call($limited, '/graphql', '{]', reply => $_)->{headers}{'x-ratelimit-remaining'} } '{"extensions":{"cost":42}}',
        '{}', '{}';
    is "@left", '90 48 38', 'a response field settles, and without one the reservation stands';
    $limited->finish;
};

subtest 'the error page inherits a field' => sub {
    my $site = nginx(files => { 'html/page' => 'our page' }, config => <<'SERVER')->start;
    limit_traffic_request_field $login email;
    client_max_body_size 100;
    client_body_timeout 50ms;
    error_page 400 413 415 /page;
    location /form { empty_gif; }
SERVER
    my $answer = sub { my (@request) = @_; return [ @{ post($site, '/form', @request)->response }{qw(status body)} ] };
    is_deeply $answer->('{]'),                              [ 400, 'our page' ], 'a malformed body';
    is_deeply $answer->('a', 'Content-Encoding' => 'gzip'), [ 415, 'our page' ], 'a compressed body';
    is_deeply $answer->('a' x 200),                         [ 413, 'our page' ], 'a large body';

    my $head = "POST /form HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n";
    for ([ chunks('{"a":"', 'a' x 200), 413, 'a large chunked body' ], [ chunks('{"a":"') . "zz\r\n", 400, 'a broken chunk' ]) {
        my ($chunks, $status, $name) = @$_;
        my $response = Test::Traffic::Connection->new(port => $site->port)->put($head . $chunks)->response;
        is_deeply [ @$response{qw(status body)} ], [ $status, 'our page' ], $name;
    }
    is $site->begin('POST /form', body => '{', content_length => 9)->status, 0, 'a body that stalls is dropped';
    like(($site->access_log->lines)[-1], qr/" 408 /, 'as a time-out');
    $site->finish;
};

done_testing;

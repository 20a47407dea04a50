# The forms of a refusal.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use JSON::PP qw(decode_json);
use Test::Traffic;
use Test::Traffic::Connection;
use Test::Traffic::Llm;

my @FORMS  = qw(problem llm grpc);
my @PHASES = qw(rewrite access precontent);

my $HOSTILE      = qq(a"b\\\\c%<\xc3\xa9);
my $HOSTILE_ZONE = "limit_traffic_count_zone \$uri 'zone=$HOSTILE:1m' limit=1 window=1h;";

sub locations {
    my ($form) = @_;
    return <<"END";
    location /$form/ {
        limit_traffic_response $form;
        location /$form/rewrite { limit_traffic_count zone=hour phase=rewrite; empty_gif; }
        location /$form/access  { limit_traffic_count zone=hour; empty_gif; }
        location /$form/precontent { limit_traffic_count zone=hour phase=precontent; empty_gif; }
        location /$form/any     { limit_traffic_count zone=hour; satisfy any; allow all; empty_gif; }
        location /$form/soon    { limit_traffic_count zone=soon; empty_gif; }
        location /$form/never   { limit_traffic_count zone=hour cost=9; empty_gif; }
        location /$form/status  { limit_traffic_count zone=hour status=403; empty_gif; }
        location /$form/silent  { limit_traffic_count zone=hour status=444; empty_gif; }
        location /$form/hostile { limit_traffic_count 'zone=$HOSTILE'; empty_gif; }
        location /$form/busy    { limit_traffic_conn zone=slots max=1; proxy_pass http://app; }
        location /$form/queue   { limit_traffic_conn zone=slots max=1 queue=5 queue_timeout=20ms; proxy_pass http://app; }
        location /$form/body    { limit_traffic_request_field \$name name; empty_gif; }
        location /$form/default { limit_traffic_response default; limit_traffic_count zone=hour; empty_gif; }
    }
END
}

my $LOCATIONS = join '', map { locations($_) } @FORMS;
my $nginx     = nginx(http_config => <<'HTTP' . $HOSTILE_ZONE, config => <<'SERVER' . $LOCATIONS)->start;
    log_format status $status;
    access_log logs/access.log status;
    limit_traffic_count_zone $request_uri zone=hour:1m limit=1 window=1h;
    limit_traffic_count_zone $request_uri zone=soon:1m limit=1 window=50s;
    limit_traffic_conn_zone  $request_uri zone=slots:1m;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
HTTP
    error_page 400 403 415 429 503 /page;
    add_header X-Always yes always;
    location = /page { return 200 'our page'; }
SERVER
my $backend = $nginx->backend;

sub refusal { my ($path) = @_; $nginx->get($path); return $nginx->get($path) }
sub logged  { return ($nginx->access_log->lines)[-1] }

sub message {
    my ($form, $response) = @_;
    return $response->{headers}{'grpc-message'} =~ s/%(..)/chr hex $1/ger if $form eq 'grpc';
    my $json = JSON::PP->new->decode($response->{body});
    return $form eq 'llm' ? $json->{error}{message} : $json->{detail};
}

subtest problem => sub {
    my $response = refusal('/problem/access?own');
    my $problem  = decode_json($response->{body});
    my $wait     = delete $problem->{retry_after};
    ok $wait > 3500 && $wait <= 3600, 'has the wait';
    is_deeply $problem,
        {
        type   => 'about:blank',
        title  => 'Too Many Requests',
        status => 429,
        limit  => 'hour',
        detail => qq(The limit "hour" has been reached. Try again in $wait s.)
        },
        'and the members of RFC 9457';
    ok !exists decode_json(refusal('/problem/never')->{body})->{retry_after}, 'a wait that is not known is left out';
    is decode_json(refusal('/problem/status?own')->{body})->{status}, 403, "the status is the limit's";
};

subtest llm => sub {
    my ($soon, $late, $never) = map { refusal("/llm/$_?own") } qw(soon access never);
    my $json = decode_json($soon->{body});
    is_deeply [ $json->{type}, @{ $json->{error} }{qw(type code)} ], [qw(error rate_limit_error rate_limit_exceeded)],
        'the envelope';
    my $wait = $soon->{headers}{'retry-after-ms'};
    ok $wait > 20_000 && $wait <= 50_000, 'a short wait is in milliseconds';
    is $soon->{headers}{'x-should-retry'},  undef,   'and may be retried';
    is $late->{headers}{'x-should-retry'},  'false', 'a long one may not';
    is $never->{headers}{'x-should-retry'}, 'false', 'nor what can never pass';
    is $never->{headers}{'retry-after-ms'}, undef,   'which has no wait';
};

subtest grpc => sub {
    my $headers = refusal('/grpc/soon?own')->{headers};
    is $headers->{'grpc-status'}, 8, 'RESOURCE_EXHAUSTED';
    ok $headers->{'grpc-retry-pushback-ms'} > 20_000 && $headers->{'grpc-retry-pushback-ms'} <= 50_000, 'with the wait';
    is refusal('/grpc/never')->{headers}{'grpc-retry-pushback-ms'}, -1, 'or without a retry';
    like refusal('/grpc/hostile')->{headers}{'grpc-message'}, qr/\A[ -~]+\z/, 'the message is ASCII';
    is post($nginx, '/grpc/body', '{]')->response->{headers}{'grpc-status'}, 3, 'a bad body is INVALID_ARGUMENT';
};

my %TYPES = (problem => 'application/problem+json', llm => 'application/json', grpc => 'application/grpc');
for my $form (@FORMS) {
    my $is_refusal = sub {
        my ($response, $status, $message, $name) = @_;
        local $Test::Builder::Level = $Test::Builder::Level + 1;
        is_deeply [ $response->{status}, logged(), @{ $response->{headers} }{qw(content-type x-always)} ],
            [ $form eq 'grpc' ? 200 : $status, $status, $TYPES{$form}, 'yes' ], $name;
        return like message($form, $response), $message, 'with its message';
    };

    subtest "$form: each refusal has the form" => sub {
        $is_refusal->(refusal("/$form/$_"),      429, qr/^The limit "hour" has been reached/, $_) for @PHASES, 'any';
        $is_refusal->(refusal("/$form/status"),  403, qr/"hour"/,                             'a status of its own');
        $is_refusal->(refusal("/$form/never"),   429, qr/needs 9, .* is 1, so it can never/,  'what can never pass');
        $is_refusal->(refusal("/$form/hostile"), 429, qr/"a"b\\c%<\xc3\xa9"/,                 'a hostile name');
        for my $place (qw(busy queue)) {
            my $holder = $nginx->begin("GET /$form/$place");
            my $held   = $backend->take;
            $is_refusal->($nginx->get("/$form/$place"), 429, qr/"slots"/, $place);
            $held->release;
            $holder->response;
        }
        $is_refusal->(post($nginx, "/$form/body", '{]')->response, 400, qr/malformed/, 'a malformed body');
        $is_refusal->(
            post($nginx, "/$form/body", 'a', 'Content-Encoding' => 'br')->response,
            415, qr/compressed/, 'a compressed body'
        );
        is refusal("/$form/silent")->{status}, 0, '444 still sends nothing';
        is_deeply [ @{ refusal("/$form/default") }{qw(status body)} ], [ 503, 'our page' ],
            'default brings back error_page and 503';
    };

    subtest "$form: the connection stays usable" => sub {
        my $status = $form eq 'grpc' ? 200 : 429;
        for my $phase (@PHASES) {
            my $connection = Test::Traffic::Connection->new(port => $nginx->port);
            my $rest       = "/$form/$phase HTTP/1.1\r\nHost: localhost\r\n";
            like $connection->put("HEAD $rest\r\n")->take(qr/\r\n\r\n/), qr{\AHTTP/1.1 $status }, "$phase: HEAD";
            like $connection->put("POST ${rest}Content-Length: 50000\r\n\r\nabc")->take(qr/\A.{12}/s), qr{\AHTTP/1.1 $status},
                'has no body';
            is $connection->response->{headers}{'content-type'}, $TYPES{$form}, 'a request is refused before its body has come';
            $connection->put('b' x 49_997 . "POST ${rest}Transfer-Encoding: chunked\r\n\r\n" . chunks('abc', ''));
            is $connection->response->{status},   $status,    'so is one with a chunked body';
            is $connection->get('/page')->{body}, 'our page', 'and the next request is served';
        }
    };
}

$nginx->finish;
done_testing;

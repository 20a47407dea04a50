# LLM calls beside nginx's other features, and the module's.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../store/lib";
use Test::Store;
use Test::Traffic;
use Test::Traffic::Llm;

my $RULES = '{"rules":[{"name":"small","when":{"model":"small"},"per":["user"],"limits":[{"limit":1000,"window":"1h"}]}]}';
my $redis = redis();
my $nginx =
    machine($redis->url, files => { 'rules.json' => $RULES }, http_config => bill_log() . <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $arg_key zone=tokens:1m limit=1000 window=1h;
    limit_traffic_count_zone $arg_key zone=stored:1m limit=1000 window=1h store=s;
    limit_traffic_count_zone $arg_key zone=once:1m   limit=1 window=1h;
    limit_traffic_req_zone   $arg_key zone=paced:1m  rate=20r/s;
    limit_traffic_conn_zone  all      zone=gpu:1m;
    limit_traffic_rules_zone zone=plans:1m file=rules.json { model $limit_traffic_llm_model; user $arg_key; }
    proxy_cache_path cache keys_zone=cache:1m;
    upstream model { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
HTTP
    limit_traffic_headers on;
    client_body_buffer_size 1k;
    location /limits/     { limit_traffic_api; }
    location /left/tokens { limit_traffic_count zone=tokens cost=0; empty_gif; }
    location /left/stored { limit_traffic_count zone=stored cost=0; empty_gif; }
    location /bare        { proxy_pass http://model; }
    location @bare        { proxy_pass http://model; }
    location = /copy      { proxy_pass http://model/copy; }
    location = /auth {
        proxy_pass_request_body off;
        proxy_set_header Content-Length '';
        proxy_set_header X-Model $limit_traffic_llm_model;
        proxy_pass http://model;
    }
    location /entry/ { try_files /absent /m/completions$is_args$args; }
    location /m/ {
        limit_traffic_llm on;
        limit_traffic_count zone=tokens cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens;
        proxy_pass http://model;
        location /m/auth/     { auth_request /auth; proxy_pass http://model; }
        location /m/late/     { auth_request /auth; limit_traffic_count zone=tokens phase=precontent cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens; proxy_pass http://model; }
        location /m/mirror/   { mirror /copy; proxy_pass http://model; }
        location /m/named/    { try_files /absent @bare; }
        location /m/bare/     { try_files /absent /bare$is_args$args; }
        location /m/again/    { try_files /absent /m/completions$is_args$args; }
        location /m/fallback/ { proxy_intercept_errors on; error_page 500 = @bare; proxy_pass http://model; }
        location /m/page/     { proxy_intercept_errors on; error_page 500 413 400 /index.html; client_max_body_size 4k; proxy_pass http://model; }
        location /m/cache/    { proxy_cache cache; proxy_cache_methods POST; proxy_cache_valid 1h; proxy_pass http://model; }
        location /m/queue/    { limit_traffic_conn zone=gpu max=1 queue=9; proxy_pass http://model; }
        location /m/paced/    { limit_traffic_req zone=paced burst=9; proxy_pass http://model; }
        location /m/shielded/ { limit_traffic_count zone=once phase=rewrite; proxy_pass http://model; }
    }
    location /stored/ {
        limit_traffic_llm on;
        limit_traffic_count zone=stored cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens;
        limit_traffic_response llm;
        proxy_pass http://model;
    }
    location /rules/ {
        limit_traffic_llm on;
        limit_traffic_rules zone=plans cost=$limit_traffic_llm_estimate settle=$limit_traffic_llm_tokens;
        limit_traffic_response llm;
        proxy_pass http://model;
    }
SERVER
my $backend = $nginx->backend;

# The spaces put the body in a file.
my $STREAM = chat('"max_tokens":90', ' ' x 3000 . '"stream":true');
my $SEEN   = text_event('Hello') . events('[DONE]');

sub stream { my ($path) = @_; return post($nginx, $path, $STREAM, 'Accept-Encoding' => 'gzip') }

sub used {
    my ($key, $zone) = @_;
    return 1000 - $nginx->get('/left/' . ($zone // 'tokens') . "?key=$key")->{headers}{'x-ratelimit-remaining'};
}

sub serve {
    my ($upstream) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    ok $upstream->{body} eq asking($STREAM), 'the upstream gets the body, edited once' or diag substr $upstream->{body}, -100;
    is $upstream->{headers}{'accept-encoding'}, 'identity', 'and is asked not to compress';
    return end_stream(start_stream($upstream), text_event('Hello'), usage_event(7, 5), events('[DONE]'));
}

sub is_billed {
    my ($request, $key) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    is $request->response->{body}, $SEEN, 'the client gets the stream without the usage';
    return is used($key), 12, 'and is billed once';
}

for my $path (qw(entry m/named m/bare m/again)) {
    subtest "an internal redirect: $path" => sub {
        my $request = stream("/$path/completions?key=$path");
        serve($backend->take);
        is_billed($request, $path);
    };
}

subtest 'error_page leads to another upstream' => sub {
    my $request = stream('/m/fallback/completions?key=fallback');
    $backend->take->release(status => 500);
    serve($backend->take);
    is_billed($request, 'fallback');
};

subtest 'error_page leads to a page' => sub {
    my $page = $nginx->get('/index.html')->{body};
    is_deeply [ @{ call($nginx, '/m/page/completions?key=page', $STREAM, status => 500) }{qw(status body)} ], [ 500, $page ],
        "an upstream's error";
    is_deeply [ @{ post($nginx, '/m/page/completions?key=page', $STREAM x 2)->response }{qw(status body)} ], [ 413, $page ],
        'a large body';
    is_deeply [ @{ post($nginx, '/m/page/completions?key=page', '{]')->response }{qw(status body)} ], [ 400, $page ],
        'a malformed body';
    is used('page'), 0, 'none of which costs anything';
};

subtest 'auth_request' => sub {
    my $request = stream('/m/auth/completions?key=auth');
    my $auth    = $backend->take;
    is $auth->{headers}{'x-model'}, 'small', 'knows the model';
    $auth->release(body => completion(900, 0));
    serve($backend->take);
    is_billed($request, 'auth');

    $request = stream('/m/auth/completions?key=denied');
    $backend->take->release(status => 403);
    is $request->status, 403, 'a call that it denies';
    is used('denied'),   0,   'costs nothing';
};

subtest 'phase=precontent' => sub {
    my $request = stream('/m/late/completions?key=late');
    $backend->take->release;
    serve($backend->take);
    is_billed($request, 'late');
};

subtest 'X-Accel-Redirect' => sub {
    my $request = stream('/m/completions?key=accel');
    $backend->take->release(headers => { 'X-Accel-Redirect' => '@bare' });
    serve($backend->take);
    is_billed($request, 'accel');
};

subtest 'mirror' => sub {
    my $request = stream('/m/mirror/completions?key=mirror');
    my ($copy, $main) = sort { $a->{path} cmp $b->{path} } map { $backend->take } 1 .. 2;
    ok $copy->{body} eq asking($STREAM), 'gets the body too';
    $copy->release(body => completion(900, 0));
    serve($main);
    is_billed($request, 'mirror');
};

subtest 'proxy_cache' => sub {
    call($nginx, '/m/cache/completions?key=cache', chat('"max_tokens":90'));
    my $response = post($nginx, '/m/cache/completions?key=cache', chat('"max_tokens":90'), Range => 'bytes=0-9')->response;
    is $response->{body}, completion(7, 5), 'a hit is whole';
    is used('cache'),     24,               'and is billed';
};

subtest 'a queue' => sub {
    my $first = stream('/m/queue/completions?key=first');
    my $held  = $backend->take;
    my ($waiter, $quitter) = map { stream("/m/queue/completions?key=$_") } qw(waiter quitter);
    wait_until('two calls to wait', sub { $nginx->get('/limits/v1/zones/gpu')->{body} =~ /"waiting": ?2\b/ });
    $quitter->abort;
    is used('quitter'), 0, 'a call that leaves it costs nothing';
    serve($held);
    is_billed($first, 'first');
    serve($backend->take);
    is_billed($waiter, 'waiter');
};

subtest 'a delay' => sub {
    my @requests = map { stream('/m/paced/completions?key=paced') } 1 .. 2;
    serve($backend->take) for @requests;
    is $_->response->{body}, $SEEN, 'a stream arrives' for @requests;
    is used('paced'), 24, 'both are billed';
};

subtest 'phase=rewrite shields the body' => sub {
    is call($nginx, '/m/shielded/completions?key=shield', chat('"max_tokens":90'))->{status}, 200, 'one call passes';
    my $request = $nginx->begin('POST /m/shielded/completions?key=shield', content_length => 2);
    ok wait_for_text($request, 'HTTP/1.1 503'), 'the next is refused before its body comes';
    $request->send_body('{}')->response;
};

subtest 'a store' => sub {
    my $request = stream('/stored/completions?key=a');
    my $held    = $backend->take;
    is used('a', 'stored'), 100, 'has the reservation';
    serve($held);
    is $request->response->{body}, $SEEN, 'the stream arrives';
    ok wait_until('the true cost', sub { used('a', 'stored') == 12 }), 'the store has the true cost';
    my $response = post($nginx, '/stored/completions?key=a', chat('"max_tokens":980'))->response;
    is $response->{status}, 429, 'its refusal';
    like $response->{body}, qr/"The limit \\"stored\\" has been reached\. Try again in \d+ s\."/, 'has the form';
    like post($nginx, '/stored/completions?key=a', chat('"max_tokens":1990'))->response->{body}, qr/needs 2000, .* is 1000,/,
        'and both numbers if it can never pass';
};

subtest 'a rules file' => sub {
    my $request = stream('/rules/completions?key=a');
    serve($backend->take);
    is $request->response->{body},                                                   $SEEN, 'the stream arrives';
    is post($nginx, '/rules/completions?key=a', chat('"max_tokens":979'))->status,   429,   'the true cost is charged';
    is call($nginx, '/rules/completions?key=a', chat('"max_tokens":978'))->{status}, 200,   'and no more';
    like post($nginx, '/rules/completions?key=a', chat('"max_tokens":1990'))->response->{body},
        qr/needs 2000, .*small.* is 1000,/,
        'a refusal names the rule';
    is call($nginx, '/rules/completions?key=a', chat('"max_tokens":1990') =~ s/small/large/r)->{status}, 200,
        'which is chosen by the model';
};

$nginx->finish;
done_testing;

# nginx-conf/llm-gateway.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use JSON::PP qw(decode_json encode_json);
use Test::Api;
use Test::Traffic;
use Test::Traffic::Queue;

my $CHAT   = '/v1/chat/completions';
my %KEY_OF = (ada => 'key-1', bob => 'key-2', eve => 'key-3', stranger => 'key-0');

my $nginx   = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/llm-gateway.conf")->start;
my $gateway = $nginx->client(port => $nginx->port(18080));

sub headers_of { my ($account) = @_; return [ Authorization => "Bearer $KEY_OF{$account}" ] }

# The prompt is empty, so a call reserves only its output.
sub ask {
    my ($account, $path, %body) = @_;
    return $gateway->begin("POST $path", headers => headers_of($account), body => encode_json({ model => 'small', %body }));
}

sub policy_of { my ($account) = @_; return ask($account, $CHAT)->response->{headers}{'ratelimit-policy'} }

sub refusal {
    my (@call) = @_;
    my $response = ask(@call)->response;
    return "$response->{status} " . decode_json($response->{body})->{error}{message};
}

# The tokens and the money.
sub used {
    my ($account) = @_;
    return join ' ', map { api($nginx, "GET $_/keys?key=$account")->{limits}[0]{used} } qw(tokens money);
}

is ask('stranger', $CHAT)->status,    401, 'an unknown key is turned away';
is ask('eve', '/api/delete')->status, 404, 'so is a route that manages the server';
like policy_of('ada'), qr/"tokens";q=10000;w=60, "money";q=50000;w=86400/,     'the free plan';
like policy_of('eve'), qr/"tokens";q=200000;w=60, "money";q=20000000;w=86400/, 'the pro plan';
is ask('eve', $CHAT, model => 'large')->status, 200, 'the pro plan has the large model';
like refusal('ada', $CHAT, model => 'large'), qr/^403 .*"model"/, 'the free plan does not';
like refusal('eve', $CHAT, model => 'other'), qr/^403 .*"model"/, 'and no plan has an unlisted one';

# From here the test is the model server, the API shows the counts, and no window turns.
my %REPLACE = (
    'window=1m'               => 'window=300d',
    'window=1d'               => 'window=365d',
    'algorithm=aligned'       => 'algorithm=fixed',
    'algorithm=sliding'       => 'algorithm=fixed',
    'server 127.0.0.1:18081'  => 'server 127.0.0.1:$TEST_NGINX_BACKEND_PORT',
    'listen 127.0.0.1:18080;' => 'listen 127.0.0.1:18080; listen 127.0.0.1:$TEST_NGINX_SERVER_PORT; location /limits/ { limit_traffic_api; }',
);
$nginx->stop->configure(replace => \%REPLACE)->start;

sub reply {
    my ($call, $held, $type, $body) = @_;
    $held->release(headers => { 'Content-Type' => $type }, body => $body);
    return $call->response;
}

sub usage { my ($input, $output) = @_; return qq({"choices":[],"usage":{"prompt_tokens":$input,"completion_tokens":$output}}) }

my $call = ask('ada', $CHAT);
my $held = $nginx->backend->take;
is used('ada'),                     '4000 2400', 'a call that names no maximum reserves the default, in tokens and money';
is $held->{headers}{authorization}, undef,       'the model server does not see the key';
reply($call, $held, 'application/json', usage(1000, 500));
is used('ada'), '1500 500', 'and is settled from the reply';

my $events = qq(data: {"choices":[{"delta":{"content":"Hi"}}]}\n\ndata: @{[ usage(100, 200) ]}\n\ndata: [DONE]\n\n);
$call = ask('eve', $CHAT, model => 'large', stream => \1);
like reply($call, $nginx->backend->take, 'text/event-stream', $events)->{body}, qr/"Hi".*\[DONE\]/s, "vLLM's stream arrives";
is used('eve'), '300 1800', "and is billed at its model's prices";

my $lines = qq({"message":{"content":"Hi"},"done":false}\n{"done":true,"prompt_eval_count":50,"eval_count":150}\n);
$call = ask('bob', '/api/chat');
is reply($call, $nginx->backend->take, 'application/x-ndjson', $lines)->{body}, $lines, "Ollama's stream arrives";
is used('bob'), '200 100', 'and is billed';

$call = ask('bob', $CHAT);
$nginx->backend->take->release(status => 500);
is $call->status . ' ' . used('bob'), '500 200 100', 'a call that the server fails is free';

like refusal('ada', $CHAT, max_tokens => 9000), qr/^429 The limit "tokens" has been reached/, 'a call must fit in the tokens left';
is used('ada'), '1500 500', 'and its refusal costs nothing';

subtest 'the queue' => sub {
    my @calls   = map { ask('ada', $CHAT, max_tokens => 1, user => 'ada') } 1 .. 20;
    my @running = map { $nginx->backend->take } 1 .. 4;
    queue_is $nginx, { in_progress => 4, waiting => 16 }, 'four calls run';

    my $upload = $gateway->begin("POST $CHAT", headers => headers_of('ada'), body => '{', content_length => 1000);
    like $upload->response->{body}, qr/calls.* has too many requests in progress/, 'a 21st call is refused before its body is read';

    push @calls, map { ask($_, $CHAT, max_tokens => 1, user => $_) } qw(bob eve);
    queue_is $nginx, { waiting => 18 }, 'two other accounts wait';
    my @order;
    my $latest = shift @running;
    for (1 .. 18) {
        $latest->release(body => usage(1, 1));
        $latest = $nginx->backend->take;
        push @order, decode_json($latest->{body})->{user};
    }
    is "@order", 'eve bob' . ' ada' x 16, 'the pro plan goes first, and then the account with nothing running';
    $_->release(body => usage(1, 1)) for $latest, @running;
    is statuses_of(@calls), join(' ', (200) x 22), 'all are served';
};

$nginx->stop->configure(replace => { %REPLACE, 'free 10000;' => 'free 900000;' })->start;
$call = ask('ada', $CHAT);
reply($call, $nginx->backend->take, 'application/json', usage(0, 80_000));
is used('ada'), '80000 48000', 'a call that writes more than it reserved is charged in full';
like refusal('ada', $CHAT), qr/^429 The limit "money" has been reached/, 'and then the money runs out';

$nginx->stop->configure(replace => { %REPLACE, 'rate=50r/s' => 'rate=1r/h', 'burst=100' => 'burst=1' })->start;
is join(' ', map { ask('stranger', $CHAT)->status } 1 .. 3), '401 401 429', 'guesses at a key are limited';

$nginx->finish;
done_testing;

# When a queue's slot is taken and freed: upstreams, slow readers, redirects and subrequests.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;
use Test::Traffic::Queue;

my $nginx = nginx(http_config => <<'HTTP', config => <<'SERVER')->configure(files => { 'html/page.html' => <<'PAGE' })->start;
    limit_traffic_conn_zone all zone=gpu:1m;
    limit_traffic_conn_zone all zone=busy:1m;
    upstream app   { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT max_fails=0; }
    upstream twice { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT max_fails=0; server 127.0.0.1:$TEST_NGINX_BACKEND_PORT backup; }
    proxy_cache_path cache keys_zone=cache:1m;
HTTP
    limit_traffic_conn zone=gpu max=1 queue=5;
    location /limits/   { limit_traffic_api; }
    location /          { proxy_pass http://app; }
    location /probe     { limit_traffic_conn zone=busy max=1; empty_gif; }
    location /both {
        limit_traffic_conn zone=gpu max=1 queue=5;
        limit_traffic_conn zone=busy max=1;
        limit_rate 1k;
        proxy_pass http://app;
    }
    location /unbuffered { proxy_buffering off; proxy_pass http://app; }
    location /cached     { proxy_cache cache; proxy_cache_valid 1h; limit_rate $arg_rate; proxy_cache_key $uri; proxy_pass http://app; }
    location /large      { limit_rate 1k; }
    location /down       { proxy_pass http://127.0.0.1:$TEST_NGINX_PORT_closed; }
    location /late       { proxy_read_timeout 20ms; proxy_pass http://app; }
    location /retried    { proxy_next_upstream http_503; proxy_pass http://twice; }
    location /try        { try_files /absent @app; }
    location /fallback   { proxy_intercept_errors on; error_page 500 = @app; proxy_pass http://app; }
    location @app        { proxy_pass http://app; }
    location /guarded    { auth_request /auth; proxy_pass http://app; }
    location /page.html  { ssi on; }
    location /mirrored   { mirror /copy; proxy_pass http://app; }
    location /followed   { post_action @after; proxy_pass http://app; }
    location @after      { limit_traffic_conn off; proxy_pass http://app; }
SERVER
<!--# include virtual="/one" wait="yes" --><!--# include virtual="/two" -->
PAGE
my $backend = $nginx->backend;
my $LARGE   = 'x' x 1_000_000;

sub case {
    my ($name, $test) = @_;
    return subtest $name => sub {
        $test->();
        queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';
    };
}

sub is_still_held {
    my ($name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return is_deeply [ @{ figures($nginx) }{qw(waiting in_progress)}, $backend->has_request ], [ 1, 1, 0 ], $name;
}

case 'a slow reader' => sub {
    my $held = occupy($nginx, '/both');
    my $next = enqueue($nginx, '/next');
    $held->release(body => $LARGE);
    is serve($nginx, 1), 'next', 'the slot is free once the response has been read from the upstream';
    is $nginx->statuses('/probe'), 503, 'while a limit without a queue is held until the client has it';
    my $third = occupy($nginx, '/third');
    $held->{client}->abort;
    is figures($nginx)->{in_progress}, 1, "the request's end frees nothing more";
    $third->release;
};

for my $path (qw(/buffered /unbuffered)) {
    case "a stream, $path" => sub {
        my $held = occupy($nginx, $path);
        print { $held->{socket} } "HTTP/1.0 200 OK\r\n\r\n", 'x' x 40_000;
        $held->{client}{connection}{socket}->recv(my $first, 1, Socket::MSG_PEEK());
        my $next = enqueue($nginx, '/next');
        is_still_held 'the slot is held after the header';
        close $held->{socket};
        is serve($nginx, 1), 'next', 'until the last byte';
        is length $held->{client}->response->{body}, 40_000, 'which the client gets';
    };
}

case 'a cache hit' => sub {
    my $miss = occupy($nginx, '/cached?rate=0');
    my ($hit, $next) = enqueue($nginx, '/cached?rate=1k', '/next');
    $miss->release(body => $LARGE);
    is $miss->{client}->status, 200, 'a miss fills the cache';
    is serve($nginx, 1), 'next', 'a slow reader of a hit holds no slot';
    $hit->abort;
};

case 'no upstream' => sub {
    $nginx->configure(files => { 'html/large' => $LARGE });
    my $slow = $nginx->begin('GET /large');
    queue_is $nginx, { in_progress => 1 }, 'a file is being sent';
    my $next = enqueue($nginx, '/next');
    is_still_held 'it keeps the slot';
    $slow->abort;
    is serve($nginx, 1), 'next', 'until the request ends';
};

case "an upstream's failure" => sub {
    my $held    = occupy($nginx, '/cut');
    my @waiters = enqueue($nginx, qw(/down /late /next));
    print { $held->{socket} } "HTTP/1.0 200 OK\r\nContent-Length: 100\r\n\r\ncut short";
    close $held->{socket};
    is $backend->take->{path}, '/late', 'a broken response and a refused connection free the slot';
    is serve($nginx, 1),       'next',  'so does a time-out';
    is statuses_of(@waiters), '502 504 200', 'each has its answer';
};

for (
    [ 'proxy_next_upstream', '/retried',  status  => 503 ],
    [ 'error_page',          '/fallback', status  => 500 ],
    [ 'X-Accel-Redirect',    '/accel',    headers => { 'X-Accel-Redirect' => '/target' } ],
    [ 'auth_request',        '/guarded' ],
    [ 'ssi',                 '/page.html' ],
    )
{
    my ($name, $path, %response) = @$_;
    case "a second call to the upstream, by $name" => sub {
        my $held = occupy($nginx, $path);
        my $next = enqueue($nginx, '/next');
        $held->release(%response);
        my $again = $backend->take;
        isnt $again->{path}, '/next', 'it does not queue again';
        is_still_held 'and is made in the same slot';
        $again->release;
        is $held->{client}->status, 200,    'the client is served';
        is serve($nginx, 1),        'next', 'and then the next';
    };
}

case 'a mirror' => sub {
    my $client = $nginx->begin("POST /mirrored\nbody");
    my %held   = map { $_->{path} => $_ } $backend->take, $backend->take;
    my $next   = enqueue($nginx, '/next');
    $held{'/mirrored'}->release;

    # `status` would wait for nginx to let go of the request, which the copy prevents.
    is +($client->{connection}->receive($client->{stream}))[0], 200, 'the client is served';
    is_still_held 'and the slot is held for the copy';
    $held{'/copy'}->release;
    is serve($nginx, 1), 'next', 'until that is answered too';
};

case 'a client that leaves for a post_action' => sub {
    my $held = occupy($nginx, '/');
    my ($leaver, $next) = enqueue($nginx, qw(/followed /next));

    # `abort` would wait for nginx to let go of the request, which the action prevents.
    close $leaver->{connection}{socket};
    my $after = $backend->take;
    $held->release;
    is serve($nginx, 1), 'next', 'its turn goes to the next waiter';
    $after->release;
};

case 'a redirect after the wait' => sub {
    my $held = occupy($nginx, '/');
    my @waiters = enqueue($nginx, qw(/try /next));
    $held->release;
    is serve($nginx, 2), 'try next', 'it keeps its turn';
};

$nginx->finish;
done_testing;

# Retry-After, X-RateLimit-* and the IETF fields. The harness joins repeated headers with commas.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   all zone=rate:1m  rate=1r/1000s;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_count_zone all zone=one:1m   limit=1 window=100s;
    limit_traffic_count_zone all zone=five:1m  limit=5 window=1h;
    limit_traffic_count_zone all zone=ten:1m   limit=10 window=1d;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
END

__DATA__

=== TEST 1: by default a refusal has Retry-After, and there is nothing else
--- config
    location / { limit_traffic_count zone=one; empty_gif; }
--- request eval
["GET /", "GET /"]
--- error_code eval
[200, 503]
--- response_headers
!X-RateLimit-Limit
!RateLimit
--- response_headers_like eval
['Retry-After: ', 'Retry-After: 100|[89]\d']

=== TEST 2: each setting sends its own headers, and the nearest wins
--- config
    limit_traffic_count zone=one;
    limit_traffic_headers on;
    location /inherited   { empty_gif; }
    location /off         { limit_traffic_headers off; }
    location /retry_after { limit_traffic_headers retry_after; }
    location /x_ratelimit { limit_traffic_headers x_ratelimit; }
    location /draft       { limit_traffic_headers draft10 retry_after; }
--- scenario
my $x = 'x-ratelimit-limit x-ratelimit-remaining x-ratelimit-reset';
my $names = sub { join ' ', sort grep { /retry|ratelimit/ } keys %{ $nginx->get(shift)->{headers} } };
is $names->('/inherited'),   $x,                                       'on, passed';
is $names->('/inherited'),   "retry-after $x",                         'on, refused';
is $names->('/off'),         '',                                       'off';
is $names->('/retry_after'), 'retry-after',                            'retry_after';
is $names->('/x_ratelimit'), $x,                                       'x_ratelimit';
is $names->('/draft'),       'ratelimit ratelimit-policy retry-after', 'a list';

=== TEST 3: Retry-After is for the slowest limit that refuses, and X-RateLimit for the first
--- config
    limit_traffic_headers on;
    location / {
        limit_traffic_req   zone=rate;
        limit_traffic_count zone=five cost=5;
        limit_traffic_count zone=ten;
        empty_gif;
    }
--- request eval
["GET /", "GET /"]
--- error_code eval
[200, 503]
--- response_headers_like eval
["", "Retry-After: 3600|35\\d\\d\nX-RateLimit-Limit: 1\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1000|9\\d\\d"]

=== TEST 4: Retry-After is at least 1
--- http_config
    limit_traffic_req_zone all zone=rate:1m rate=5r/s;
--- config
    location / { limit_traffic_req zone=rate; empty_gif; }
--- scenario
my $refusal = wait_until('a refusal', sub { my $r = $nginx->get('/'); $r->{status} == 503 && $r });
is $refusal->{headers}{'retry-after'}, 1, 'seconds';

=== TEST 5: it is left out where no time is known
--- config
    location /busy { limit_traffic_conn zone=busy max=1; proxy_pass http://app; }
    location /dear { limit_traffic_req zone=rate; limit_traffic_count zone=five cost=6; }
    location /rate { limit_traffic_req zone=rate; empty_gif; }
--- scenario
my $holder = $nginx->begin('GET /busy');
$backend->take;
my $answer = sub { my $r = $nginx->get(shift); join ' ', $r->{status}, $r->{headers}{'retry-after'} // () };
is $answer->('/busy'), 503, 'concurrency';
is $answer->('/dear'), 503, 'a cost above the limit';
is $answer->('/rate'), 200, 'a pass';
is $answer->('/dear'), 503, 'that cost, though the rate that refuses first has a time';

=== TEST 6: a pass shows the quota with the fewest units left, else a rate, and never concurrency
--- config
    limit_traffic_headers on;
    limit_traffic_conn zone=busy max=1;
    location /quotas {
        limit_traffic_req   zone=rate burst=3 nodelay;
        limit_traffic_count zone=ten cost=$arg_c;
        limit_traffic_count zone=five;
        empty_gif;
    }
    location /rate  { limit_traffic_req zone=rate burst=3 nodelay; empty_gif; }
    location /queue { limit_traffic_req zone=rate burst=unlimited nodelay; empty_gif; }
    location /busy  { empty_gif; }
--- request eval
["GET /quotas", "GET /quotas?c=7", "GET /rate", "GET /queue", "GET /busy"]
--- response_headers_like eval
[
    map { "X-RateLimit-Limit: $_->[0]\nX-RateLimit-Remaining: $_->[1]\nX-RateLimit-Reset: $_->[2]" }
        [ 5, 4, '3600|35\d\d' ], [ 10, 2, '86400|863\d\d' ], [ 4, 1, '3000|29\d\d' ], ([ '', '', '' ]) x 2
]

=== TEST 7: x_ratelimit_epoch gives the reset as Unix time
--- config
    location / { limit_traffic_count zone=five; limit_traffic_headers x_ratelimit_epoch; empty_gif; }
--- scenario
my $before = time;
my $reset  = $nginx->get('/')->{headers}{'x-ratelimit-reset'};
cmp_ok $reset, '>=', $before + 3600, 'not early';
cmp_ok $reset, '<=', time + 3602,    'not late';

=== TEST 8: the drafts list every limit, in the order of the decisions
--- config
    limit_traffic_count zone=one phase=precontent;
    limit_traffic_count zone=five;
    limit_traffic_conn  zone=busy max=2;
    limit_traffic_req   zone=rate burst=2 nodelay;
    location /12 { limit_traffic_headers draft12; empty_gif; }
    location /10 { limit_traffic_headers draft10; empty_gif; }
--- request eval
["GET /12", "GET /10"]
--- error_code eval
[200, 503]
--- response_headers
RateLimit-Policy: "rate";q=3;w=3000, "busy";q=2;qu="concurrent-requests", "five";q=5;w=3600, "one";q=1;w=100
--- response_headers_like eval
[
    'RateLimit: "rate";a=2;w=(1000|9\d\d), "busy";a=1, "five";a=4;w=(3600|35\d\d), "one";a=0;w=(100|[89]\d)',
    'RateLimit: "rate";r=1;t=(2000|19\d\d), "busy";r=1, "five";r=3;t=(3600|35\d\d), "one";r=0;t=(100|[89]\d)',
]

=== TEST 9: a zone's name stays one string in those fields
--- http_config eval
qq{limit_traffic_count_zone all 'zone=a"b\\\\c\xc3\xa9\\n:1m' limit=5 window=1h;}
--- config eval
qq{location / { limit_traffic_count 'zone=a"b\\\\c\xc3\xa9\\n'; limit_traffic_headers draft12; empty_gif; }}
--- response_headers
RateLimit-Policy: "a\"b\\c%C3%A9%0A";q=5;w=3600

=== TEST 10: headers survive error_page, once, by the setting of the limit's location
--- config
    limit_traffic_headers off;
    location / {
        limit_traffic_count zone=one;
        limit_traffic_headers retry_after x_ratelimit draft12;
        error_page 404 /page/index.html;
        error_page 503 = @page;
    }
    location /page/ { alias $TEST_NGINX_HTML_DIR/; }
    location @page  { return 429 "It works"; }
--- request eval
["GET /absent", "GET /absent"]
--- error_code eval
[404, 429]
--- response_body_like: It works
--- response_headers
X-RateLimit-Limit: 1
RateLimit-Policy: "one";q=1;w=100
--- response_headers_like eval
['Retry-After: ', 'Retry-After: \d+']

=== TEST 11: they are sent once when a filter fails after ours has run, and with subrequests
--- config
    limit_traffic_count zone=five;
    limit_traffic_headers on;
    ssi on;
--- user_files
>>> page.html
<!--# include virtual="/index.html" --><!--# include virtual="/index.html" -->
--- request eval
["GET /page.html", "GET /index.html", "GET /index.html"]
--- more_headers eval
["", 'If-Match: "other"', "If-Modified-Since: Thu, 01 Jan 1970 00:00:00 GMT"]
--- error_code eval
[200, 412, 200]
--- response_headers eval
[map { "X-RateLimit-Remaining: $_" } 4, 3, 2]

=== TEST 12: they replace an upstream's, and leave those that are not ours to send
--- config
    location /on  { limit_traffic_count zone=five; limit_traffic_headers retry_after x_ratelimit draft12; proxy_pass http://app; }
    location /off { limit_traffic_count zone=five; proxy_pass http://app; }
--- scenario
my $through = sub {
    my $request = $nginx->begin("GET $_[0]");
    my %headers = map { $_ => 77 } qw(x-ratelimit-LIMIT X-RateLimit-Limit RateLimit-Policy Retry-After);
    $backend->take->release(status => 429, headers => \%headers);
    return [ @{ $request->response->{headers} }{qw(x-ratelimit-limit ratelimit-policy retry-after)} ];
};
is_deeply $through->('/on'),  [ 5, '"five";q=5;w=3600', 77 ], 'on';
is_deeply $through->('/off'), [ '77, 77', 77, 77 ], 'by default';

=== TEST 13: Retry-After replaces that of a proxied error page
--- config
    location /      { limit_traffic_count zone=one; error_page 503 /sorry; empty_gif; }
    location /sorry { proxy_pass http://app; }
--- scenario
$nginx->get('/');
my $request = $nginx->begin('GET /');
$backend->take->release(headers => { 'Retry-After' => 7777 });
like $request->response->{headers}{'retry-after'}, qr/^(?:100|[89]\d)$/, 'ours alone';

=== TEST 14: the reset counts from the response, not from the decision
--- config
    location / { limit_traffic_count zone=one; limit_traffic_headers on; proxy_pass http://app; }
--- scenario
my $request = $nginx->begin('GET /');
my $held    = $backend->take;
my $taken   = now();
wait_until('a second to pass', sub { now() > $taken + 1.05 });
$held->release;
like $request->response->{headers}{'x-ratelimit-reset'}, qr/^[89]\d$/, 'less than the window';

=== TEST 15: the limits of subrequests neither hide the client's figures nor are shown as its own
--- config
    limit_traffic_headers x_ratelimit_epoch draft12;
    add_header X-Reset $limit_traffic_reset;
    location /auth   { limit_traffic_count zone=five; auth_request /check; empty_gif; }
    location /check  { limit_traffic_req zone=rate; limit_traffic_headers off; empty_gif; }
    location /mirror { limit_traffic_count zone=five; mirror /check; proxy_pass http://127.0.0.1:$TEST_NGINX_SERVER_PORT/index.html; }
--- request eval
["GET /auth", "GET /mirror"]
--- response_headers eval
[map { qq{X-RateLimit-Remaining: $_\nRateLimit-Policy: "five";q=5;w=3600} } 4, 3]
--- response_headers_like
X-Reset: \d{10}
--- error_log
limiting requests

=== TEST 16: requests within one millisecond each take one from what remains of a rate
--- config
    location / { limit_traffic_req zone=rate burst=99 nodelay; limit_traffic_headers on; empty_gif; }
--- scenario
is_deeply [ map { $nginx->get('/')->{headers}{'x-ratelimit-remaining'} } 1 .. 50 ], [ reverse 50 .. 99 ], 'no figure is skipped';

=== TEST 17: a rate's policy states the rate, however short its burst
--- http_config
    limit_traffic_req_zone $arg_rate zone=z:1m rate=$arg_rate;
--- config
    location / { limit_traffic_req zone=z burst=20 nodelay; limit_traffic_headers draft10 x_ratelimit; empty_gif; }
--- request eval
[map { "GET /?rate=$_" } qw(100r/s 10r/s 1r/s 8r/m)]
--- response_headers eval
[map { qq{RateLimit-Policy: "z";$_\nX-RateLimit-Limit: 21} } 'q=100;w=1', 'q=30;w=3', 'q=21;w=21', 'q=22;w=165']

=== TEST 18: on a refusal, every reset of the refusing limit is Retry-After
--- http_config
    limit_traffic_req_zone all zone=rate:1m rate=1r/1000s;
--- config
    limit_traffic_req zone=rate burst=20 nodelay;
    location /10 { limit_traffic_headers retry_after x_ratelimit draft10; empty_gif; }
    location /12 { limit_traffic_headers retry_after x_ratelimit draft12; empty_gif; }
--- scenario
is $nginx->admitted('/10'), 21, 'the burst is spent';
for my $path (qw(/10 /12)) {
    my $headers = $nginx->get($path)->{headers};
    my @resets  = ($headers->{'x-ratelimit-reset'}, $headers->{ratelimit} =~ /=0;[tw]=(\d+)$/);
    is_deeply \@resets, [ ($headers->{'retry-after'}) x 2 ], $path;
}

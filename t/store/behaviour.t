# One suite of behaviours, on a zone alone and on a store alike. $STORED stands for the zone option.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use Time::Local;

use Test::Traffic::Block;
use Test::Traffic::Spec;

my @blocks = Test::Traffic::Spec::parse( do { local $/ = undef; readline DATA } );

sub reads_of { my ($store) = @_; return $store->calls('get') + $store->calls('zcount') }

sub run_suite {
    my ( $protocol, $store ) = @_;
    local $ENV{TEST_NGINX_USE_HTTP2} = $protocol eq 'HTTP/2';
    for my $number ( 0 .. $#blocks ) {
        my ( $name, $sections ) = @{ $blocks[$number] };
        my $http = $sections->{http_config} =~ s/\$STORED/$store ? 'store=s' : ''/ger;
        $http .= sprintf 'limit_traffic_store s %s prefix=%d: timeout=%s on_error=reject;', $store->url, $number,
          scaled(6)
          if $store;
        subtest $name => sub {
            my $reads = $store && reads_of($store);
            Test::Traffic::Block->new( %$sections, http_config => $http )->run;
            cmp_ok reads_of($store), '>', $reads, 'the store was used' if $store;
        };
    }
    return;
}

side_by_side(
    'a zone alone, HTTP/1.1' => sub { run_suite('HTTP/1.1') },
    'a zone alone, HTTP/2'   => sub { run_suite('HTTP/2') },
    'a store, HTTP/1.1'      => sub { run_suite( 'HTTP/1.1', redis() ) },
    'a store, HTTP/2'        => sub { run_suite( 'HTTP/2',   redis() ) },
    'a cluster, HTTP/1.1'    => sub { run_suite( 'HTTP/1.1', cluster() ) },
);
done_testing;

# A refund or a release reaches the store after the response. Blocks with one worker see it first all the same.

__DATA__

=== TEST 1: a rate admits its burst, for each key
--- http_config
    limit_traffic_req_zone $arg_k zone=z:1m rate=1r/h $STORED;
--- config
    limit_traffic_req zone=z burst=2 nodelay;
    location = / { empty_gif; }
--- request eval
[("GET /?k=a") x 4, "GET /?k=b", ("GET /") x 4]
--- error_code eval
[200, 200, 200, 503, 200, (200) x 4]
--- error_log eval
qr/limiting requests, excess: (?:3\.000|2\.9\d\d) by zone "z"/

=== TEST 2: a rate delays in order
--- http_config
    limit_traffic_req_zone all zone=z:1m rate=1r/s $STORED;
--- config
    limit_traffic_req zone=z burst=5;
    add_header X-Status $limit_traffic_status;
    location = / { empty_gif; }
--- scenario
    my $began = now();
    is $nginx->get('/')->{headers}{'x-status'}, 'PASSED', 'the first passes';
    is_deeply [ map { $_->status } map { $nginx->begin('GET /') } 1, 2 ], [ 200, 200 ], 'two more are served';
    cmp_ok now() - $began, '>', 1.99, 'a second apart';

=== TEST 3: there is one bucket for each rate, and a limit may be off
--- http_config
    limit_traffic_req_zone all zone=z:1m rate=$arg_r $STORED;
--- config
    limit_traffic_req zone=z;
    location = / { empty_gif; }
--- request eval
[map { "GET /?r=$_" } qw(1r/h 1r/h 2r/h 2r/h off fast)]
--- error_code eval
[200, 503, 200, 503, 200, 500]

=== TEST 4: each algorithm admits its limit, also of simultaneous requests
--- http_config
    limit_traffic_count_zone all zone=fixed:1m   limit=3 window=1h $STORED;
    limit_traffic_count_zone all zone=aligned:1m limit=3 window=1y algorithm=aligned $STORED;
    limit_traffic_count_zone all zone=sliding:1m limit=3 window=1h algorithm=sliding $STORED;
    limit_traffic_count_zone all zone=log:1m     limit=3 window=1h algorithm=log $STORED;
--- config
    location /fixed   { limit_traffic_count zone=fixed;   empty_gif; }
    location /aligned { limit_traffic_count zone=aligned; empty_gif; }
    location /sliding { limit_traffic_count zone=sliding; empty_gif; }
    location /log     { limit_traffic_count zone=log;     empty_gif; }
--- scenario
    my $new_year = timegm(0, 0, 0, 1, 0, 1901 + (gmtime)[5]);
    my %retry    = (fixed => 3600, aligned => $new_year - time, sliding => 4800, log => 3600);
    for my $name (sort keys %retry) {
        is join(' ', sort map { $_->status } map { $nginx->begin("GET /$name") } 1 .. 5), '200 200 200 503 503', $name;
        cmp_ok abs($nginx->get("/$name")->{headers}{'retry-after'} - $retry{$name}), '<', 100, "$name: Retry-After";
    }
--- error_log
limiting quota by zone "log"

=== TEST 5: a client that waits as told passes
--- http_config
    limit_traffic_req_zone   all zone=rate:1m    rate=1r/s $STORED;
    limit_traffic_count_zone all zone=fixed:1m   limit=1 window=1s $STORED;
    limit_traffic_count_zone all zone=aligned:1m limit=1 window=1s algorithm=aligned $STORED;
    limit_traffic_count_zone all zone=sliding:1m limit=1 window=1s algorithm=sliding $STORED;
    limit_traffic_count_zone all zone=log:1m     limit=1 window=1s algorithm=log $STORED;
--- config
    limit_traffic_req   zone=rate;
    limit_traffic_count zone=fixed;
    limit_traffic_count zone=aligned;
    limit_traffic_count zone=sliding;
    limit_traffic_count zone=log;
    location = / { empty_gif; }
--- scenario
    my $retry = wait_until('a refusal', sub { $nginx->get('/')->{headers}{'retry-after'} });
    sleep_until(now() + $retry);
    is $nginx->statuses('/'), 200, "after ${retry}s";

=== TEST 6: conn slots are held, refused and released
--- http_config
    limit_traffic_conn_zone all zone=z:1m $STORED;
--- config
    location /     { limit_traffic_conn zone=z max=2; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    location /gif  { limit_traffic_conn z 2; empty_gif; }
    location /busy { limit_traffic_conn zone=z max=1 burst=5 unit_delay=100ms; empty_gif; }
    add_header X-Delay $limit_traffic_delay;
--- workers: 1
--- scenario
    my @requests = map { $nginx->begin('GET /') } 1, 2;
    my @held     = map { $backend->take } 1, 2;
    my $refused  = $nginx->get('/gif');
    is_deeply [ $refused->{status}, $refused->{headers}{'retry-after'} ], [ 503, undef ], 'the third is refused';
    is $nginx->get('/busy')->{headers}{'x-delay'}, '0.200', 'or waits, with a burst';
    $requests[0]->abort;
    is $nginx->statuses(('/gif') x 3), '200 200 200', 'a client that leaves frees its slot';
    $_->release for @held;
    is $requests[1]->status, 200, 'the other ends';
    is $nginx->get('/busy')->{headers}{'x-delay'}, '0.000', 'and frees its own';
--- error_log
limiting connections by zone "z"

=== TEST 7: the cost of a quota
--- http_config
    limit_traffic_count_zone all zone=z:1m limit=10 window=1h $STORED;
--- config
    limit_traffic_count zone=z cost=$arg_c;
    limit_traffic_headers on;
    location = / { empty_gif; }
--- request eval
[map { "GET /?c=$_" } 11, 6, 5, 0, '', 3, 0]
--- error_code eval
[503, 200, 503, 200, 200, 200, 503]
--- response_headers eval
["!Retry-After", map { "X-RateLimit-Remaining: $_" } 4, 4, 4, 3, 0, 0]

=== TEST 8: a cost above a rate's burst passes once, and leaves a debt
--- http_config
    limit_traffic_req_zone all zone=z:1m rate=1r/h $STORED;
--- config
    limit_traffic_req zone=z burst=2 nodelay cost=$arg_c;
    location = / { empty_gif; }
--- request eval
["GET /?c=5", "GET /"]
--- error_code eval
[200, 503]
--- response_headers_like eval
["", 'Retry-After: 10[78]\d\d']

=== TEST 9: settling refunds, or charges past the limit
--- http_config
    limit_traffic_req_zone   all zone=rate:1m    rate=1r/d $STORED;
    limit_traffic_count_zone all zone=fixed:1m   limit=100 window=1h $STORED;
    limit_traffic_count_zone all zone=aligned:1m limit=100 window=1y algorithm=aligned $STORED;
    limit_traffic_count_zone all zone=sliding:1m limit=100 window=1h algorithm=sliding $STORED;
--- config
    limit_traffic_headers on;
    location /rate    { limit_traffic_req   zone=rate burst=99 nodelay cost=10 settle=$arg_s; empty_gif; }
    location /fixed   { limit_traffic_count zone=fixed   cost=10 settle=$arg_s; empty_gif; }
    location /aligned { limit_traffic_count zone=aligned cost=10 settle=$arg_s; empty_gif; }
    location /sliding { limit_traffic_count zone=sliding cost=10 settle=$arg_s; empty_gif; }
--- workers: 1
--- scenario
    for my $name (qw(rate fixed aligned sliding)) {
        my @left = map { $nginx->get("/$name?s=$_")->{headers}{'x-ratelimit-remaining'} } 3, 0, 25, 'junk', 500;
        is "@left", '90 87 87 62 52', $name;
        is $nginx->statuses("/$name?s=0", "/$name"), '503 503', "$name: a refusal settles nothing";
    }

=== TEST 10: only failures are counted
--- http_config
    map $status $failed { 404 1; default 0; }
    limit_traffic_count_zone all zone=z:1m limit=2 window=1h $STORED;
--- config
    limit_traffic_count zone=z cost=0 settle=$failed;
--- workers: 1
--- request eval
[map { "GET /$_" } qw(index.html missing index.html index.html missing index.html)]
--- error_code eval
[200, 404, 200, 200, 404, 503]

=== TEST 11: a refusal charges no other limit, stored or local, on the same key or another
--- http_config
    limit_traffic_req_zone   one zone=rate:1m   rate=1r/h $STORED;
    limit_traffic_conn_zone  two zone=conn:1m   $STORED;
    limit_traffic_count_zone six zone=log:1m    limit=3 window=1h algorithm=log $STORED;
    limit_traffic_count_zone one zone=local:1m  limit=3 window=1h;
    limit_traffic_count_zone $arg_s zone=stored_gate:1m limit=0 window=1h $STORED;
    limit_traffic_count_zone $arg_l zone=local_gate:1m  limit=0 window=1h;
--- config
    limit_traffic_req   zone=rate burst=2 nodelay;
    limit_traffic_conn  zone=conn max=1;
    limit_traffic_count zone=log;
    limit_traffic_count zone=local;
    limit_traffic_count zone=stored_gate status=429;
    limit_traffic_count zone=local_gate  status=403;
    location = / { empty_gif; }
--- workers: 1
--- request eval
[(map { ("GET /?s=$_", "GET /?l=$_") } qw(one two six ten)), ("GET /") x 4]
--- error_code eval
[(429, 403) x 4, 200, 200, 200, 503]

=== TEST 12: of several that refuse the first speaks, and the slowest sets Retry-After
--- http_config
    limit_traffic_req_zone   all zone=rate:1m  rate=1r/h $STORED;
    limit_traffic_count_zone all zone=quota:1m limit=1 window=1d $STORED;
--- config
    limit_traffic_count zone=quota status=403;
    limit_traffic_req   zone=rate  status=429;
    location = / { empty_gif; }
--- request eval
[("GET /") x 3]
--- error_code eval
[200, 429, 429]
--- response_headers_like eval
["", ('Retry-After: 86[34]\d\d') x 2]
--- no_error_log
limiting quota

=== TEST 13: refusals earn a ban, which is logged once
--- http_config
    limit_traffic_count_zone $arg_k zone=z:1m limit=2 window=1h ban=1d ban_after=3 $STORED;
--- config
    limit_traffic_count zone=z cost=$arg_c;
    location = / { empty_gif; }
--- request eval
[map { "GET /?$_" } qw(k=a&c=3 k=a&c=3 k=a k=a&c=2 k=a k=b)]
--- error_code eval
[503, 503, 200, 503, 503, 200]
--- response_headers_like eval
["", "", "", ('Retry-After: 86[34]\d\d') x 2, ""]
--- grep_error_log: banning key for 86400s by zone "z"
--- grep_error_log_out
banning key for 86400s by zone "z"

=== TEST 14: a ban ends, and tries neither extend it nor are charged
--- http_config
    limit_traffic_count_zone all zone=z:1m limit=2 window=1h ban=1s $STORED;
--- config
    limit_traffic_count zone=z cost=$arg_c;
    location = / { empty_gif; }
--- scenario
    my $began = now();
    is $nginx->statuses('/?c=3'), 503, 'banned';
    eventually(sub { $nginx->statuses('/?c=0') }, 200, 'and let in again');
    cmp_ok now() - $began, '>', 0.99, 'after a second';
    is $nginx->statuses('/?c=2'), 200, 'with its whole quota';

=== TEST 15: a limit on trial keeps its books and logs, and affects nothing
--- http_config
    limit_traffic_count_zone all zone=tried:1m limit=1 window=1h ban=1h $STORED;
    limit_traffic_count_zone all zone=real:1m  limit=3 window=1h $STORED;
--- config
    limit_traffic_count zone=tried dry_run;
    limit_traffic_count zone=real;
    limit_traffic_headers on;
    add_header X-Status $limit_traffic_status always;
    location = / { empty_gif; }
--- request eval
[("GET /") x 4]
--- error_code eval
[200, 200, 200, 503]
--- response_headers eval
[map { "X-RateLimit-Limit: 3\nX-Status: $_" } qw(PASSED REJECTED_DRY_RUN REJECTED_DRY_RUN REJECTED)]
--- error_log
limiting quota, dry run, by zone "tried"
--- no_error_log
banning

=== TEST 16: the dry run setting rehearses all or nothing, on the real books
--- http_config
    limit_traffic_count_zone one zone=small:1m limit=1 window=1h $STORED;
    limit_traffic_count_zone two zone=large:1m limit=3 window=1h $STORED;
--- config
    add_header X-Status $limit_traffic_status always;
    location /dry {
        limit_traffic_dry_run on;
        limit_traffic_count zone=large;
        limit_traffic_count zone=small;
        empty_gif;
    }
    location /real { limit_traffic_count zone=large; empty_gif; }
--- workers: 1
--- request eval
[("GET /dry") x 3, ("GET /real") x 3]
--- error_code eval
[(200) x 5, 503]
--- response_headers eval
[map { "X-Status: $_" } qw(PASSED REJECTED_DRY_RUN REJECTED_DRY_RUN PASSED PASSED REJECTED)]

=== TEST 17: headers and variables
--- http_config
    limit_traffic_req_zone   all zone=r:1m rate=1r/d $STORED;
    limit_traffic_conn_zone  all zone=c:1m $STORED;
    limit_traffic_count_zone all zone=q:1m limit=2 window=1h $STORED;
--- config
    limit_traffic_req   zone=r burst=4 nodelay;
    limit_traffic_conn  zone=c max=9;
    limit_traffic_count zone=q;
    limit_traffic_headers retry_after x_ratelimit draft12;
    add_header X-State "$limit_traffic_state_r $limit_traffic_state_c $limit_traffic_state_q" always;
    add_header X-Zone $limit_traffic_zone always;
    location = / { empty_gif; }
--- workers: 1
--- request eval
[("GET /") x 3]
--- error_code eval
[200, 200, 503]
--- response_headers eval
["X-RateLimit-Limit: 2\nX-RateLimit-Remaining: 1\nX-State: 0.000 1 1\n!X-Zone\n!Retry-After",
 "X-RateLimit-Limit: 2\nX-RateLimit-Remaining: 0\nX-State: 1.000 1 0",
 "X-RateLimit-Limit: 2\nX-RateLimit-Remaining: 0\nX-Zone: q"]
--- response_headers_like eval
[map { qq{X-RateLimit-Reset: 3[56]\\d\\d\nRateLimit: "r";a=$_->[0];w=\\d+, .*"q";a=$_->[1];w=3[56]\\d\\d} }
    [4, 1], [3, 0], [3, 0]]

=== TEST 18: each phase is a decision, and a redirect is not charged again
--- http_config
    limit_traffic_count_zone all zone=early:1m limit=4 window=1h $STORED;
    limit_traffic_count_zone all zone=usual:1m limit=3 window=1h $STORED;
    limit_traffic_count_zone all zone=late:1m  limit=2 window=1h $STORED;
--- config
    limit_traffic_count zone=early phase=rewrite    status=401;
    limit_traffic_count zone=usual                  status=402;
    limit_traffic_count zone=late  phase=precontent status=403;
--- request eval
[("GET /") x 5]
--- error_code eval
[200, 200, 403, 402, 401]

=== TEST 19: keys of any length and any bytes are told apart
--- http_config
    limit_traffic_count_zone $binary_remote_addr$http_x_key zone=z:1m limit=1 window=1h $STORED;
--- config
    limit_traffic_count zone=z;
    location = / { empty_gif; }
--- request eval
[("GET /") x 6]
--- more_headers eval
[map { "X-Key: $_" } (("k" x 4000) . "a", ("k" x 4000) . "b", "{a} \"*\xff") x 2]
--- error_code eval
[200, 200, 200, 503, 503, 503]

=== TEST 20: a reload keeps the counts, under the new limit
--- http_config
    limit_traffic_count_zone all zone=z:1m limit=$arg_l window=1h $STORED;
--- config
    limit_traffic_count zone=z;
    location = / { empty_gif; }
--- request eval
[map { "GET /?l=$_" } 2, 2, 2, 3, 3]
--- signal eval
["", "HUP", "", "HUP", ""]
--- error_code eval
[200, 200, 503, 200, 503]

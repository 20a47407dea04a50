# Variables in rate, burst, limit and max.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_req_zone   $arg_k zone=rate:1m rate=$http_x_value;
    limit_traffic_req_zone   $arg_k zone=slow:1m rate=1r/d;
    limit_traffic_conn_zone  $arg_k zone=busy:1m;
    limit_traffic_count_zone $arg_k zone=quota:1m limit=$http_x_value window=1h;
    limit_traffic_count_zone $arg_k zone=other:1m limit=9 window=1h;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
HTTP
    location /rate  { limit_traffic_req   zone=rate; empty_gif; }
    location /burst { limit_traffic_req   zone=slow burst=$http_x_value nodelay; empty_gif; }
    location /limit { limit_traffic_count zone=quota; empty_gif; }
    location /max   { limit_traffic_conn  zone=busy max=$http_x_value; empty_gif; }
    location /band  { limit_traffic_conn  zone=busy max=1 burst=$http_x_value unit_delay=1ms; empty_gif; }
    location /hold  { limit_traffic_conn  zone=busy max=9; proxy_pass http://app; }
    location /both  { limit_traffic_count zone=other; limit_traffic_count zone=quota; empty_gif; }
    add_header X-Status $limit_traffic_status always;
    add_header X-Other  $limit_traffic_state_other;
SERVER

__DATA__

=== TEST 1: each rate has its own bucket, however it is written
--- request eval
[("GET /rate?k=a") x 5]
--- more_headers eval
[map { "X-Value: $_" } qw(1r/h 1r/h 2r/h 24r/d 2r/h)]
--- error_code eval
[200, 503, 200, 503, 503]

=== TEST 2: a burst changes on the same bucket, and an empty one is 0
--- request eval
[("GET /burst?k=a") x 6]
--- more_headers eval
["", "", "X-Value: 1", "X-Value: 1", "X-Value: unlimited", "X-Value: 2"]
--- error_code eval
[200, 503, 200, 503, 200, 503]

=== TEST 3: a changed limit keeps what was used
--- request eval
[("GET /limit?k=a") x 6]
--- more_headers eval
[map { "X-Value: $_" } 1, 1, 2, 2, 0, 50_000_000_000]
--- error_code eval
[200, 503, 200, 503, 503, 200]

=== TEST 4: max and burst of a concurrency limit
--- scenario
my $holder = $nginx->begin('GET /hold?k=a');
$backend->take;
my $status_with = sub { $nginx->get("/$_[0]?k=a", 'X-Value' => $_[1])->{headers}{'x-status'} };
is $status_with->(max  => $_->[0]), $_->[1], "max=$_->[0]"   for [ 0, 'REJECTED' ], [ 1, 'REJECTED' ], [ 2, 'PASSED' ];
is $status_with->(band => $_->[0]), $_->[1], "burst=$_->[0]" for [ '', 'REJECTED' ], [ 1, 'DELAYED' ];

=== TEST 5: off skips the limit
--- request eval
[map { ("GET /$_?k=a") x 2 } qw(rate limit max)]
--- more_headers
X-Value: off
--- response_headers
!X-Status

=== TEST 6: and no other
--- request
GET /both?k=a
--- more_headers
X-Value: off
--- response_headers
X-Other: 8

=== TEST 7: a value that is empty or does not parse is a 500, with a line that names it
--- scenario
my @never = qw(-1 many 1.5x OFF);
for my $case (
    [ rate  => rate  => rate  => @never, '', qw(0 0r/s 1r/x 1r/2y) ],
    [ limit => limit => quota => @never, '', qw(1.5 50000000001), '9' x 30 ],
    [ max   => max   => busy  => @never, '', 'unlimited', '9' x 30 ],
    [ burst => burst => slow  => @never, 'off', '9' x 30 ],
    [ band  => burst => busy  => @never, 'off', 'unlimited' ],
    )
{
    my ($path, $name, $zone, @values) = @$case;
    for my $value (@values) {
        my $log = $nginx->error_log->from_now;
        is $nginx->get("/$path?k=a", 'X-Value' => $value)->{status}, 500, "$path: \"$value\"";
        like $log->text, qr/\[error\] .* invalid $name "\Q$value\E" from "\$http_x_value" for zone "$zone"/, 'logged';
    }
}

=== TEST 8: such a request is charged nothing
--- request eval
["GET /both?k=a", "GET /both?k=a"]
--- more_headers eval
["", "X-Value: 5"]
--- error_code eval
[500, 200]
--- response_headers eval
["", "X-Other: 8"]

=== TEST 9: an empty key skips the limit before its value is read
--- request eval
[map { "GET /$_" } qw(rate limit max)]
--- no_error_log
invalid

=== TEST 10: a gap in a map is a 500 with its own error page, and text may surround a variable
--- http_config
    map $arg_plan $per_hour { free 1; }
    limit_traffic_req_zone all zone=rate:1m rate=${per_hour}r/h;
--- config
    limit_traffic_req zone=rate;
    error_page 500 /index.html;
    location = /gif { empty_gif; }
--- request eval
["GET /gif?plan=free", "GET /gif?plan=free", "GET /gif?plan=gold"]
--- error_code eval
[200, 503, 500]
--- response_body_like eval
["GIF", "503", "It works"]
--- error_log
invalid rate "r/h" from "${per_hour}r/h" for zone "rate"

=== TEST 11: a bad value is logged escaped, and cut short
--- request
GET /limit?k=a
--- more_headers eval
qq{X-Value: "\xff} . 'x' x 500
--- error_code: 500
--- error_log eval
qr/invalid limit "\\"\\xffx{62}" from/

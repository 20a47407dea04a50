# Which limits a level inherits.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests(http_config => <<'END');
    limit_traffic_req_zone   $uri zone=outer:1m rate=1r/h;
    limit_traffic_req_zone   $uri zone=inner:1m rate=1r/h;
    limit_traffic_conn_zone  all  zone=busy:1m;
    limit_traffic_count_zone $uri zone=three:1m limit=3 window=1h;
    limit_traffic_req zone=outer;
END

__DATA__

=== TEST 1: a level's limits replace inherited ones of their kind only
--- config
    location /plain { empty_gif; }
    location /own   { empty_gif; limit_traffic_req zone=inner burst=1 nodelay; }
    location /other { empty_gif; limit_traffic_count zone=three; }
--- scenario
is $nginx->statuses(('/plain') x 2), '200 503',     'from http';
is $nginx->statuses(('/own') x 3),   '200 200 503', 'replaced';
is $nginx->statuses(('/other') x 2), '200 503',     'kept beside another kind';

=== TEST 2: off drops one kind, for nested levels too
--- config
    limit_traffic_count zone=three;
    location /req  { empty_gif; limit_traffic_req off; location /req/nested { empty_gif; } }
    location /both { empty_gif; limit_traffic_req off; limit_traffic_count off; }
--- scenario
is $nginx->statuses(('/req') x 4),        '200 200 200 503', 'the quota stays';
is $nginx->statuses(('/req/nested') x 4), '200 200 200 503', 'nested';
is $nginx->statuses(('/both') x 4),       '200 200 200 200', 'nothing stays';

=== TEST 3: off drops concurrency limits
--- config
    limit_traffic_req off;
    limit_traffic_conn busy 1;
    location /hold { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    location /free { empty_gif; limit_traffic_conn off; }
--- scenario
my $holder = $nginx->begin('GET /hold');
$backend->take;
is $nginx->statuses('/hold', '/free'), '503 200', 'statuses';

=== TEST 4: merge adds a level's limits to the inherited ones
--- config
    limit_traffic_inherit merge;
    location /added { empty_gif; limit_traffic_req zone=inner burst=5 nodelay; }
    location /same  { empty_gif; limit_traffic_req zone=outer burst=2 nodelay; }
    location /off   { empty_gif; limit_traffic_req off; }
    location /on    { empty_gif; limit_traffic_req zone=inner burst=1 nodelay; limit_traffic_inherit on; }
--- scenario
is $nginx->statuses(('/added') x 2), '200 503',         'the inherited limit still refuses';
is $nginx->statuses(('/same') x 4),  '200 200 200 503', 'one of the same zone is replaced';
is $nginx->statuses(('/off') x 2),   '200 200',         'off still drops';
is $nginx->statuses(('/on') x 3),    '200 200 503',     'on restores replacing';

=== TEST 5: if and limit_except blocks keep their location's limits and settings
--- config
    location / {
        limit_traffic_req zone=inner burst=1 nodelay;
        limit_traffic_status 429;
        if ($arg_if) { add_header X-If 1; }
        limit_except POST { allow all; }
    }
--- user_files
>>> a.txt
a
--- scenario
is $nginx->statuses(('/index.html?if=1') x 3), '200 200 429', 'if';
is $nginx->statuses(('/a.txt') x 3),           '200 200 429', 'limit_except';

=== TEST 6: under merge, such blocks are charged once
--- config
    limit_traffic_req off;
    limit_traffic_inherit merge;
    location / {
        limit_traffic_count zone=three;
        if ($arg_if) { add_header X-If 1; }
    }
--- request eval
[("GET /index.html?if=1") x 4]
--- error_code eval
[200, 200, 200, 503]

# The harness itself, on stock directives only.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

run_tests();

__DATA__

=== TEST 1: requests, headers, files and logs
--- config
    add_header X-Echo $http_x_in always;
--- user_files
>>> a.txt
first
--- request eval
["GET /a.txt", "GET /missing"]
--- more_headers
X-In: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~ XYZ
--- error_code eval
[200, 404]
--- response_headers
X-Echo: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~ XYZ
!X-Absent
--- response_body_like eval
[qr/^first$/, 'Not Found']
--- error_log
/missing" failed

=== TEST 2: a configuration that must not load
--- config
    nonsense;
--- must_die
--- error_log
unknown directive "nonsense"

=== TEST 3: each signal brings new workers
--- scenario
my %seen = map { $_ => 1 } $nginx->workers;
for my $step (qw(reload upgrade kill_workers)) {
    $nginx->$step;
    is scalar(grep { !$seen{$_}++ } $nginx->workers), 2, $step;
    is $nginx->statuses('/'), 200, "serves after $step";
}
is $nginx->stop('KILL')->start->statuses('/'), 200, 'serves after a crash';

=== TEST 4: a failed reload is reported, and counts as trouble
--- scenario
ok $nginx->reload(config => 'return 204;'), 'a good configuration';
ok !$nginx->reload(config => 'nonsense;'), 'a bad one';
is $nginx->statuses('/'), 204, 'the good one stays';
like join('', $nginx->troubles), qr/unknown directive/, 'trouble';
$nginx->allow_log('unknown directive');

=== TEST 5: the backend holds a request
--- config
    location / { proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
--- scenario
my $exchange = $nginx->begin('POST /upload', body => 'x' x 300_000);
my $held     = $backend->take;
is length $held->{body}, 300_000, 'the body arrives';
$held->release(status => 201, body => 'done');
is_deeply [ @{ $exchange->response }{qw(status body)} ], [ 201, 'done' ], 'the response returns';

my $leaver = $nginx->begin('GET /');
$backend->take;
$leaver->abort;
is scalar $nginx->access_log->lines('" 499 '), 1, 'an abort has been logged when it returns';

=== TEST 6: load is counted per key, and drops are accounted for
--- config
    keepalive_requests 100;
    location / { if ($http_x_key = 1) { return 403; } return 204; }
--- scenario
my $result = $nginx->load(requests => 90, key => sub { shift() % 3 })->run;
is_deeply $result->{by_key}, { 0 => { 204 => 30 }, 1 => { 403 => 30 }, 2 => { 204 => 30 } }, 'per key';

my $total = $nginx->load(requests => 500, connections => 1, tolerate_drops => 1)->start->result->{total};
ok $total->{dropped}, 'connections were dropped';
is $total->{204} + $total->{dropped}, 500, 'every request is counted';

=== TEST 7: a whole configuration file
--- user_files
>>> whole.conf
events {}
http {
    server { listen 8080; location / { proxy_pass http://127.0.0.1:8081; } }
    server { listen 127.0.0.1:8081; return 204; }
}
--- scenario
my $whole = nginx(conf_file => $nginx->path('html/whole.conf'))->start;
is $whole->client(port => $whole->port(8080))->statuses('/'), 204, 'its ports are moved';
$whole->finish;

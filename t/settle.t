# settle=: the true cost, read when the request is logged.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

sub left {
    my ($nginx, $path) = @_;
    return $nginx->get("/left$path")->{headers}{'x-left'};
}

my %USE = (
    fixed   => 'count zone=fixed',
    aligned => 'count zone=aligned',
    sliding => 'count zone=sliding',
    rate    => 'req zone=rate burst=99 nodelay',
);
my $LOCATIONS = join '', map { <<"END" } sort keys %USE;
    location /$_      { limit_traffic_$USE{$_} cost=10 settle=\$arg_s; empty_gif; }
    location /left/$_ { limit_traffic_$USE{$_} cost=0; empty_gif; }
END

run_tests(http_config => <<'HTTP', config => $LOCATIONS . <<'SERVER');
    limit_traffic_req_zone   all zone=rate:1m    rate=1r/d;
    limit_traffic_count_zone all zone=fixed:1m   limit=100 window=1h;
    limit_traffic_count_zone all zone=aligned:1m limit=100 window=1y algorithm=aligned;
    limit_traffic_count_zone all zone=sliding:1m limit=100 window=1h algorithm=sliding;
    limit_traffic_count_zone all zone=brief:1m   limit=100 window=1s;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    add_header X-Left $limit_traffic_remaining always;
HTTP
    location /proxy { limit_traffic_count zone=fixed cost=60 settle=$upstream_http_x_used; proxy_pass http://app; }
    location /brief { limit_traffic_count zone=brief cost=60 settle=$upstream_http_x_used; proxy_pass http://app; }
    location /left/brief { limit_traffic_count zone=brief cost=$arg_c; empty_gif; }
    location /moved { limit_traffic_count zone=fixed cost=10 settle=3; try_files /absent /index.html; }
    location /after { limit_traffic_count zone=fixed cost=0 settle=$arg_s; empty_gif; }
    location /trial { limit_traffic_count zone=fixed cost=10 settle=$arg_s dry_run; empty_gif; }
    location /waits {
        limit_traffic_req   zone=rate burst=9;
        limit_traffic_count zone=fixed cost=10 settle=0;
        empty_gif;
    }
    location /slow     { limit_traffic_req zone=rate burst=9; empty_gif; }
    location /mirrored { limit_traffic_count zone=fixed cost=10 settle=30; mirror /slow; proxy_pass http://app; }
    location /mirrors  { mirror /waits; proxy_pass http://app; }
    location /followed {
        limit_traffic_req   zone=rate burst=9;
        limit_traffic_count zone=fixed cost=10 settle=0;
        post_action /left/fixed;
        empty_gif;
    }
    location /phases {
        limit_traffic_count zone=fixed cost=10 settle=1 phase=rewrite;
        limit_traffic_count zone=sliding cost=$arg_c settle=50;
        empty_gif;
    }
    location /header { limit_traffic_count zone=fixed cost=10 settle=$http_x_used; empty_gif; }
SERVER

__DATA__

=== TEST 1: the difference is refunded or charged
--- scenario
for my $path (qw(/fixed /aligned /sliding /rate)) {
    is join(' ', map { $nginx->get("$path?s=$_"); left($nginx, $path) } 3, 10, 25, 0), '97 87 62 62', $path;
}

=== TEST 2: a value that is empty, negative or not a number leaves the charge
--- scenario
for my $path (qw(/fixed /aligned /sliding /rate)) {
    is $nginx->statuses(map { "$path?s=$_" } '', qw(-5 many 1.5 off)), '200 200 200 200 200', "$path: statuses";
    is left($nginx, $path), 50, "$path: remaining";
}

=== TEST 3: a huge value exhausts the limit and does not wrap around
--- scenario
for my $path (qw(/fixed /aligned /sliding /rate)) {
    is $nginx->statuses("$path?s=18446744073709551617", "$path?s=0", "/left$path"), '200 503 503', $path;
}

=== TEST 4: a reservation holds while the request runs, and an upstream header settles it
--- scenario
my $first = $nginx->begin('GET /proxy');
my $held  = $backend->take;
is $nginx->statuses('/proxy'), 503, 'no room for a second';
$held->release(headers => { 'X-Used' => 7 });
is $first->response->{headers}{'x-left'}, 40, 'the response shows the reservation';
is left($nginx, '/fixed'), 93, 'settled';

=== TEST 5: a client that leaves before the upstream answers keeps the charge
--- scenario
my $request = $nginx->begin('GET /proxy');
$backend->take;
$request->abort;
is left($nginx, '/fixed'), 40, 'remaining';

=== TEST 6: so does one that leaves while it waits
--- scenario
$nginx->get('/waits');
my $waiter = $nginx->begin('GET /waits');
$nginx->error_log->wait_for('delaying request');
$waiter->abort;
is left($nginx, '/fixed'), 90, 'remaining';

=== TEST 7: the limits that refuse a request settle nothing
--- scenario
is $nginx->statuses('/fixed?s=95', '/fixed?s=0', '/fixed?s=50'), '200 503 503', 'statuses';
is left($nginx, '/fixed'), 5, 'remaining';

=== TEST 8: a refund never reaches a later window
--- scenario
my $request = $nginx->begin('GET /brief');
my $held    = $backend->take;
my $opened  = wait_until('a new window', sub { my $t = now(); $nginx->statuses('/left/brief?c=50') == 200 && $t });
$held->release(headers => { 'X-Used' => 0 });
$request->response;
ok left($nginx, '/brief?c=0') == 50 || now() > $opened + 0.99, 'the later charge stands until its own window ends';

=== TEST 9: a limit settles once after a redirect, with no reservation, and in a dry run
--- scenario
is join(' ', map { $nginx->get($_); left($nginx, '/fixed') } qw(/moved /after?s=7 /trial?s=20)), '97 90 70', 'remaining';

=== TEST 10: a map of $status counts only failures
--- http_config
    map $status $failed { 200 0; default 1; }
    limit_traffic_count_zone all zone=failures:1m limit=2 window=1h;
--- config
    limit_traffic_count zone=failures settle=$failed;
--- request eval
[("GET /index.html") x 3, "GET /absent", "GET /index.html", "GET /absent", "GET /index.html"]
--- error_code eval
[200, 200, 200, 404, 200, 404, 503]

=== TEST 11: those of an earlier phase do settle
--- scenario
is $nginx->statuses('/phases?c=101'), 503, 'the later phase refuses';
is left($nginx, '/fixed') . ' ' . left($nginx, '/sliding'), '99 100', 'remaining';

=== TEST 12: a request settles though its mirror still waits
--- scenario
$nginx->get('/slow');
my $request = $nginx->begin('GET /mirrored');
my $held    = $backend->take;
$nginx->error_log->wait_for('delaying request');
$request->abort;
is left($nginx, '/fixed'), 70, 'remaining';

=== TEST 13: the limits of the mirror that waits do not
--- scenario
$nginx->get('/slow');
my $request = $nginx->begin('GET /mirrors');
my $held    = $backend->take;
$nginx->error_log->wait_for('delaying request');
$request->abort;
is left($nginx, '/fixed'), 90, 'remaining';

=== TEST 14: a post_action with limits gives no refund to a client that left while it waited
--- scenario
$nginx->get('/slow');
my $waiter = $nginx->begin('GET /followed');
$nginx->error_log->wait_for('delaying request');
$waiter->abort;
is left($nginx, '/fixed'), 90, 'remaining';

=== TEST 15: a value that is meant as a cost but is none is logged, once a minute
--- workers: 1
--- scenario
$nginx->get('/header', 'X-Used' => $_) for '', 'off', '-', '-, -', '- : -', 3;
is scalar $nginx->error_log->lines('invalid'), 0, 'the ways to give no cost are not';
$nginx->get('/header', 'X-Used' => $_) for '2.001', 'many', '-5';
$nginx->get('/sliding?s=1e3');
is_deeply [ map { /\[error\].* (invalid .*), client/ } $nginx->error_log->lines ],
    [ 'invalid settle "2.001" from "$http_x_used" for zone "fixed"', 'invalid settle "1e3" from "$arg_s" for zone "sliding"' ],
    'one line for each directive';

# The aligned, sliding and log quotas. Their arithmetic is tested in the core, with a given clock.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Time::Local qw(timegm_modern);
use Test::Traffic;

sub end_of_month {
    my ($month, $year) = (gmtime shift)[ 4, 5 ];
    return timegm_modern(0, 0, 0, 1, ($month + 1) % 12, 1900 + $year + ($month == 11));
}

sub end_of_year { return timegm_modern(0, 0, 0, 1, 0, 1901 + (gmtime shift)[5]) }
sub end_of_day  { return 86_400 * (1 + int shift() / 86_400) }
sub end_of_week { my ($time) = @_; return end_of_day($time) + 86_400 * ((7 - (gmtime $time)[6]) % 7) }

run_tests(config => <<'END');
    location / { limit_traffic_count zone=quota; empty_gif; }
    limit_traffic_headers on;
END

__DATA__

=== TEST 1: each algorithm gives simultaneous requests across workers exactly the limit, per key
--- workers: 4
--- http_config eval
"keepalive_requests 10000;\n" . CORE::join '',
    map { "limit_traffic_count_zone \$http_x_key zone=$_:1m limit=25 window=1y algorithm=$_;\n" } qw(aligned sliding log)
--- config eval
CORE::join '', map { "location /$_ { limit_traffic_count zone=$_; limit_traffic_log_level info; empty_gif; }\n" }
    qw(aligned sliding log)
--- log_level: notice
--- scenario
for my $algorithm (qw(aligned sliding log)) {
    my $result = $nginx->load(path => "/$algorithm", requests => 1000, key => sub { 'k' . shift() % 5 })->run;
    is_deeply $result->{by_key}, { map { ("k$_" => { 200 => 25, 503 => 175 }) } 0 .. 4 }, $algorithm;
}

=== TEST 2: aligned windows end on the UTC calendar, whatever the time zone
--- main_config
    env TZ=XXX-5:30;
--- http_config eval
CORE::join '', map { "limit_traffic_count_zone all zone=z$_:1m limit=9 window=$_ algorithm=aligned;\n" } qw(1d 1w 1M 1y)
--- config eval
"limit_traffic_headers x_ratelimit_epoch;\n" . CORE::join '',
    map { "location /$_ { limit_traffic_count zone=z$_; empty_gif; }\n" } qw(1d 1w 1M 1y)
--- scenario
my %end_of = ('1d' => \&end_of_day, '1w' => \&end_of_week, '1M' => \&end_of_month, '1y' => \&end_of_year);
for my $window (sort keys %end_of) {
    my $before = time;
    my $reset  = $nginx->get("/$window")->{headers}{'x-ratelimit-reset'};
    ok scalar(grep { $reset == $end_of{$window}->($_) } $before, time), "$window ends at " . gmtime $reset;
}

=== TEST 3: an aligned window turns, and brings the whole limit
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=3 window=300ms algorithm=aligned;
--- scenario
wait_until('a refusal', sub { $nginx->statuses('/') == 503 });
my $response = wait_until('a pass', sub { my $r = $nginx->get('/'); $r->{status} == 200 && $r });
is $response->{headers}{'x-ratelimit-remaining'}, 2, 'remaining';

=== TEST 4: a sliding quota still counts the window before
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=100 window=500ms algorithm=sliding;
--- config
    location / { limit_traffic_count zone=quota cost=100; empty_gif; }
--- scenario
my $began = now();
is $nginx->statuses('/'), 200, 'the whole limit';
wait_until('a pass', sub { $nginx->statuses('/') == 200 });
cmp_ok now() - $began, '>', 0.95, 'the whole limit again takes two windows';

=== TEST 5: its Retry-After and reset reach into the next window
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=2 window=1000s algorithm=sliding;
--- request eval
[("GET /") x 3]
--- error_code eval
[200, 200, 503]
--- response_headers_like eval
["X-RateLimit-Reset: 1000|9\\d\\d", "X-RateLimit-Remaining: 0", "Retry-After: 1500|14\\d\\d\nX-RateLimit-Reset: 1500|14\\d\\d"]

=== TEST 6: no span of a log's window holds more than the limit
--- http_config
    limit_traffic_count_zone all zone=quota:1m limit=3 window=300ms algorithm=log;
--- scenario
my (@sent, @answered);
wait_until('ten passes', sub {
    my $began = now();
    return 0 if $nginx->statuses('/') != 200;
    push @answered, now();
    return push(@sent, $began) == 10;
});
cmp_ok $answered[ $_ + 3 ] - $sent[$_], '>', 0.29, "passes $_ and three later" for 0 .. 6;

=== TEST 7: the longest log is exact
--- http_config
    keepalive_requests 10000;
    limit_traffic_count_zone all zone=quota:1m limit=1000 window=1h algorithm=log;
--- scenario
is_deeply $nginx->load(requests => 1100)->run->{total}, { 200 => 1000, 503 => 100 }, 'statuses';

=== TEST 8: a refusal by another limit leaves no charge in any algorithm
--- http_config eval
"limit_traffic_count_zone \$arg_stop zone=none:1m limit=0 window=1h;\n" . CORE::join '',
    map { "limit_traffic_count_zone all zone=$_:1m limit=5 window=1y algorithm=$_;\n" } qw(aligned sliding log)
--- config
    location / {
        limit_traffic_count zone=aligned;
        limit_traffic_count zone=sliding;
        limit_traffic_count zone=log;
        limit_traffic_count zone=none;
        add_header X-Left "$limit_traffic_state_aligned $limit_traffic_state_sliding $limit_traffic_state_log" always;
        empty_gif;
    }
--- request eval
["GET /", "GET /?stop=1", "GET /"]
--- error_code eval
[200, 503, 200]
--- response_headers eval
["X-Left: 4 4 4", "X-Left: 4 4 4", "X-Left: 3 3 3"]

=== TEST 9: a client that waits exactly Retry-After passes
--- http_config eval
"limit_traffic_req_zone all zone=rate:1m rate=1r/1500ms;\n" . CORE::join '',
    map { "limit_traffic_count_zone all zone=$_:1m limit=1 window=900ms algorithm=$_;\n" } qw(fixed aligned sliding log)
--- config eval
"location /rate { limit_traffic_req zone=rate; empty_gif; }\n" . CORE::join '',
    map { "location /$_ { limit_traffic_count zone=$_; empty_gif; }\n" } qw(fixed aligned sliding log)
--- scenario
my %due;
for my $path (qw(/rate /fixed /aligned /sliding /log)) {
    my $seconds = wait_until('a refusal', sub { $nginx->get($path)->{headers}{'retry-after'} });
    $due{$path} = now() + $seconds;
}
for my $path (sort { $due{$a} <=> $due{$b} } keys %due) {
    wait_until('the time to retry', sub { now() >= $due{$path} });
    is $nginx->statuses($path), 200, $path;
}

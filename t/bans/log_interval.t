# limit_traffic_log_interval.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Traffic;

sub start {
    my (@backend) = @_;
    return site(@backend, workers => 4, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $arg_k zone=z:1m      limit=0 window=1h KEPT;
    limit_traffic_count_zone $arg_k zone=second:1m limit=0 window=1h KEPT;
    limit_traffic_count_zone $arg_k zone=ban:1m    limit=0 window=1h ban=1h ban_after=3 KEPT;
    limit_traffic_req_zone   $arg_k zone=rate:1m   rate=1r/h KEPT;
    limit_traffic_req_zone   $arg_k zone=slow:1m   rate=10r/s KEPT;
    limit_traffic_log_interval 1h;
HTTP
    location /       { limit_traffic_count zone=z; }
    location /second { limit_traffic_count zone=second; }
    location /ban    { limit_traffic_count zone=ban; }
    location /dry    { limit_traffic_count zone=z dry_run; empty_gif; }
    location /off    { limit_traffic_count zone=z; limit_traffic_log_interval off; }
    location /short  { limit_traffic_count zone=z; limit_traffic_log_interval 200ms; }
    location /rate   { limit_traffic_req zone=rate; empty_gif; }
    location /slow   { limit_traffic_req zone=slow burst=2; empty_gif; }
SERVER
}

# The first words of the lines that these requests write.
sub lines_of {
    my ($nginx, @paths) = @_;
    my $log = $nginx->error_log->from_now;
    $nginx->statuses(@paths);
    return join '; ', map { /\*\d+ (\w+ \w+(?:, dry run)?)/ } $log->lines('by zone');
}

sub once_for_each {
    my $nginx = start(@_);
    is_deeply $nginx->load(path => '/?k=a', requests => 2000, connections => 40)->run->{total}, { 503 => 2000 }, 'a flood over all workers';
    is scalar $nginx->error_log->lines('by zone "z"'),                1,    'writes one line';
    is metrics($nginx)->{'requests_total{zone="z",result="rejected"}'}, 2000, 'and is counted in full';

    my $quota = 'limiting quota';
    is lines_of($nginx, ('/?k=b') x 3),              $quota,                    'another key has its own line';
    is lines_of($nginx, ('/second?k=a') x 3),        $quota,                    'as has another zone';
    is lines_of($nginx, ('/rate?k=a') x 4),          'limiting requests',       'and a rate';
    is lines_of($nginx, ('/dry?k=c', '/?k=c') x 2),  "$quota, dry run; $quota", "a dry run's line hides no refusal";
    is lines_of($nginx, ('/off?k=a') x 2),           "$quota; $quota",          'off logs each';

    my $log = $nginx->error_log->from_now;
    $nginx->load(path => '/slow?k=a', requests => 20, connections => 20, pipeline => 1)->run;
    is_deeply [ sort map { /(\w+) request/ } $log->lines('by zone') ], [qw(delaying limiting)], 'delays and refusals get a line each';

    for my $ban (1, 2) {
        $nginx->statuses(('/ban?k=a') x 4);
        is scalar(() = $log->wait_for('banning key', $ban)), $ban, "the start of ban $ban is logged";
        api($nginx, 'DELETE ban/bans?key=a');
    }
    return $nginx->finish;
}

sub again_later {
    my $nginx = start();
    my $began = now();
    wait_until('a third line', sub { $nginx->get('/short?k=a'); $nginx->error_log->lines('by zone') >= 3 });
    cmp_ok now() - $began, '>', 0.35, 'three lines take two intervals';
    return $nginx->finish;
}

local_and_stored('once for each key' => \&once_for_each);
subtest 'again after the interval' => \&again_later;
done_testing;

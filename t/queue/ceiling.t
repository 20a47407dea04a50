# Four workers never let an upstream see more than max, through kills, reloads, time-outs and clients that leave.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Queue;

use List::Util qw(sum0);

use Test::Traffic::Crowd;
use Test::Traffic::Gauge;

my $MAX   = 3;
my $gauge = Test::Traffic::Gauge->new(hold => 0.01)->start;

sub zone {
    my ($size) = @_;
    return (http_config => <<"END");
    limit_traffic_conn_zone \$arg_k zone=gpu:$size;
    upstream gauge { server 127.0.0.1:@{[ $gauge->port ]} max_fails=0; }
    log_format outcome '\$uri \$status \$limit_traffic_status';
    access_log logs/access.log outcome;
END
}

# A patient request never times out, so its crowd fails if it is stranded.
my $nginx = nginx(workers => 4, log_level => 'notice', zone('1m'), config => <<"END")->start;
    proxy_set_header X-Key \$arg_k;
    location /limits/ { limit_traffic_api; access_log off; }
    location /patient {
        limit_traffic_conn zone=gpu max=$MAX queue=100 queue_timeout=1h priority=\$arg_p fair=\$arg_f;
        proxy_pass http://gauge;
    }
    location /hasty {
        limit_traffic_conn zone=gpu max=$MAX queue=100 queue_timeout=10ms fair=\$arg_f;
        proxy_request_buffering off;
        proxy_pass http://gauge;
    }
    location /short { limit_traffic_conn zone=gpu max=$MAX queue=3 priority=\$arg_p order=adaptive; proxy_pass http://gauge; }
END

my @paths = (
    (map { ("/patient?k=a&f=$_", "/patient?k=a&f=$_&p=1", "/hasty?k=a&f=$_") } 1 .. 3),
    (map { "/short?k=b&p=$_" } 1 .. 6),
);
my @crowds = map { Test::Traffic::Crowd->new(client => $nginx->client(http2 => $_), paths => \@paths)->start } 0, 0, 1, 1;

sub let_load_run { return $nginx->access_log->from_now->wait_for('/patient 200 DELAYED', 15) }

for my $size (qw(1m 2m 64k 64k)) {
    let_load_run();
    $nginx->kill_workers(($nginx->workers)[ 0, 1 ]);
    let_load_run();
    ok $nginx->reload(zone($size)), "reloaded with a zone of $size";
}
let_load_run();
my @results = map { $_->stop } @crowds;

sub total {
    my ($location, $status) = @_;
    return sum0 map { $_->{$status} // 0 } map { @$_{ grep { /^$location/ } @paths } } @results;
}

is_deeply $gauge->stop, { a => $MAX, b => $MAX }, 'the upstream saw max of each key at once, and no more';
is total('/patient', 503), 0, 'no patient request was refused';
is_deeply [ grep { !/^(?:0|200|503|left)$/ } map { keys %$_ } map { values %$_ } @results ], [], 'no request failed';
cmp_ok total(@$_), '>', 0, "the load met @$_" for [ '/hasty', 503 ], [ '/short', 503 ], [ '/', 'left' ], [ '/', 0 ];
queue_is $nginx, { waiting => 0, in_progress => 0 }, 'nothing is left';

$nginx->stop('QUIT')->finish;
done_testing;

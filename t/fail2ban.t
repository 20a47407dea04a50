# fail2ban's nginx-limit-req filter must match what rates and conn limits refuse or delay, and no other line.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use POSIX ();
use Test::Traffic;
use Test::Traffic::Queue;

# What each version of the filter asks of a line, after its date. The later one matches all that the earlier does.
my %WORDS = (
    '1.1.0' => qr/(limiting requests), excess: [\d.]+/,
    '1.1.1' => qr/((?:limit|delay)ing (?:requests?|connections?))(?:, excess: [\d.]+,?)?/,
);

my $SMALLEST   = 8 * POSIX::sysconf(POSIX::_SC_PAGESIZE());
my $SMALL_ZONE = "limit_traffic_req_zone \$http_x_key zone=small:$SMALLEST rate=1r/d on_full=reject;\n";

my $nginx = nginx(http_config => $SMALL_ZONE . <<'HTTP', config => <<'SERVER')->start;
    keepalive_requests 10000;
    limit_traffic_req_zone   all zone=rate:1m  rate=1r/d ban=1h;
    limit_traffic_req_zone   all zone=trial:1m rate=1r/d;
    limit_traffic_req_zone   all zone=bad:1m   rate=$http_x_rate;
    limit_traffic_req_zone   all zone=queue:1m rate=10r/s;
    limit_traffic_conn_zone  all zone=busy:1m;
    limit_traffic_conn_zone  all zone=gpu:1m;
    limit_traffic_count_zone all zone=none:1m  limit=0 window=1h ban=1h;
HTTP
    location /rate  { limit_traffic_req zone=rate; empty_gif; }
    location /trial { limit_traffic_req zone=trial burst=1 dry_run; empty_gif; }
    location /bad   { limit_traffic_req zone=bad; }
    location /small { limit_traffic_req zone=small; access_log off; empty_gif; }
    location /busy  { limit_traffic_conn zone=busy max=$arg_max; }
    location /wait  {
        limit_traffic_conn zone=busy max=1 phase=rewrite;
        limit_traffic_conn zone=busy max=1 burst=1 unit_delay=1ms;
        empty_gif;
    }
    location /line  {
        limit_traffic_conn zone=gpu max=1 queue=$arg_queue queue_timeout=1h;
        proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT;
    }
    location /brief { limit_traffic_conn zone=gpu max=1 queue=1 queue_timeout=1ms; }
    location /test  { limit_traffic_conn zone=gpu max=1 queue=$arg_queue dry_run; empty_gif; }
    location /limits/ { limit_traffic_api; }
    location /queue { limit_traffic_req zone=queue burst=1; empty_gif; }
    location /paid  { limit_traffic_req zone=queue cost=0 burst=1 nodelay settle=$http_x_rate; empty_gif; }
    location /quota { limit_traffic_count zone=none; }
    location /dry   { limit_traffic_count zone=none dry_run; empty_gif; }
SERVER

$nginx->statuses(('/rate') x 3, ('/trial') x 3, qw(/busy?max=0 /wait /dry /quota /quota));
$nginx->get($_, 'X-Rate' => 'limiting requests, excess: 1.0 by zone "x", client: 192.0.2.1,') for qw(/bad /paid);
wait_until('a delay', sub { $nginx->get('/queue'); $nginx->error_log->lines(qr/delaying request, excess/) });
$nginx->load(path => '/small', requests => $SMALLEST / 16, key => sub { 'k' . shift })->run;

my $held = occupy($nginx, '/line');
$nginx->statuses(qw(/line /brief /test /test?queue=1));
my $waiter = enqueue($nginx, '/line?queue=1');
$held->release;
serve($nginx, 1);

my $log = $nginx->error_log;
ok scalar $log->wait_for($_), "the log has \"$_\"" for (
    'banning key',          'delaying request, dry run', 'limiting requests, dry run', 'limiting connections',
    'delaying connection',  'limiting quota, dry run',   'limiting quota by',          'invalid rate',
    'no room for a new key', 'is full', 'invalid settle',
    'the queue is full', 'the wait timed out', 'queued for',
);

sub matched_by {
    my ($version) = @_;
    my $filter = qr/^\S+ \S+ \[\w+\] \d+#\d+: \*\d+\s+$WORDS{$version} by zone "([^"]+)", client: ([^,]+),/;
    return [ map { $_ =~ $filter ? "$1: $2 $3" : () } $log->lines ];
}
is_deeply matched_by('1.1.0'), ['limiting requests: rate 127.0.0.1'], 'up to 1.1.0 only the refusal of the rate matches';
is_deeply matched_by('1.1.1'),
    [ map { "$_ 127.0.0.1" } 'limiting requests: rate', 'limiting connections: busy', 'delaying connection: busy', 'delaying request: queue' ],
    'from 1.1.1 four lines do';

$nginx->finish;
done_testing;

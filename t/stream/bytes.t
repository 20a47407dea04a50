# Bandwidth, and quotas of bytes, for TCP. Times have only lower bounds.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use Test::Api;
use Test::Traffic;
use Test::Traffic::Env qw(time_scale);
use Test::Traffic::Stream;

my $BODY  = pack 'N*', 1 .. 65_536;
my $SIZE  = length $BODY;
my $RATE  = 1024 * 1024;
my $BRIEF = 400 * time_scale() . 'ms';
my $WEB   = 'proxy_pass 127.0.0.1:$TEST_NGINX_SERVER_PORT;';
my $ZONES = <<'END';
limit_traffic_bandwidth_zone $server_port zone=link:1m    rate=1m;
limit_traffic_bandwidth_zone $server_port zone=counted:1m rate=1m;
limit_traffic_bandwidth_zone $server_port zone=crawl:1m   rate=300k;
limit_traffic_bandwidth_zone $server_port zone=slow:1m    rate=1k;
limit_traffic_count_zone     all          zone=bytes:1m   limit=12 window=1h;
limit_traffic_count_zone     all          zone=volume:1m  limit=300000 window=1h;
limit_traffic_conn_zone      all          zone=open:1m;
END

my $nginx = nginx(
    workers       => 4,
    files         => { 'html/file' => $BODY },
    config        => 'location /limits/ { limit_traffic_api; }',
    stream_config => $ZONES . servers(
        link    => "limit_traffic_bandwidth zone=link; $WEB",
        small   => "limit_traffic_bandwidth zone=link; proxy_buffer_size 1k; $WEB",
        large   => "limit_traffic_bandwidth zone=link; proxy_buffer_size 1m; $WEB",
        stock   => "limit_traffic_bandwidth zone=link; proxy_download_rate 10m; $WEB",
        brisk   => "limit_traffic_bandwidth zone=crawl; proxy_timeout $BRIEF; proxy_buffer_size 1m; $WEB",
        half    => "limit_traffic_bandwidth zone=link; proxy_half_close on; $WEB",
        counted => "limit_traffic_bandwidth zone=counted; $WEB",
        burst   => "limit_traffic_bandwidth zone=slow burst=1m; $WEB",
        dry     => "limit_traffic_bandwidth zone=slow dry_run; $WEB",
        slow    => "limit_traffic_bandwidth zone=slow; limit_traffic_conn zone=open max=1; $WEB",
        upload  => "limit_traffic_bandwidth zone=slow; $TO_BACKEND",
        greeter => 'limit_traffic_bandwidth zone=slow; return ' . 'x' x 300 . ';',
        probe   => 'limit_traffic_conn zone=open max=1;',
        bytes   => 'limit_traffic_count zone=bytes settle=$bytes_sent; return "<$limit_traffic_remaining>";',
        volume  => "limit_traffic_count zone=volume settle=\$bytes_sent; $WEB",
    ),
)->start;

sub download { my ($server) = @_; return ask($nginx, $server, get => '/file') }
sub is_whole { my ($client) = @_; return $client->rest =~ s/\A.*?\r\n\r\n//sr eq $BODY }

for my $case ([ link => 1 ], [ link => 4 ], [ small => 1 ], [ large => 1 ], [ stock => 1 ]) {
    my ($server, $count) = @$case;
    my $start   = now();
    my @clients = map { download($server) } 1 .. $count;
    is scalar(grep { is_whole($_) } @clients), $count, "$server: $count arrive whole";

    # The first 64 kB of each may count as a small response.
    cmp_ok now() - $start, '>', 0.9 * ($count * $SIZE - 65_536) / $RATE, "$server: together no faster than the rate";
}

ok is_whole(download('brisk')), 'pacing that lasts longer than proxy_timeout does not trip it';
ok download('half')->hang_up =~ s/\A.*?\r\n\r\n//sr eq $BODY,
    'with proxy_half_close, a client that has finished sending gets all';

# At the rate of 1k, each of these would take minutes.
ok is_whole(download('burst')), 'a burst goes at full speed';
ok is_whole(download('dry')),   'a dry run paces nothing';
my $uploader = dial($nginx, 'upload')->put("POST / HTTP/1.0\r\nContent-Length: 60000\r\n\r\n" . 'x' x 60_000);
is length $nginx->backend->take->{body}, 60_000, 'nor is an upload paced';

is visit($nginx, 'greeter'), 'x' x 300, 'what `return` says arrives whole';

my $client = download('counted');
my $total  = length $client->rest;
is metrics($nginx)->{'bytes_total{zone="counted"}'}, $total, 'the metrics count each byte';

$client = download('slow');
$client->take(qr/./s);
is visit($nginx, 'probe'), '-', 'a paced session holds its slot';
$client->abort;
ok eval { wait_until('the slot', sub { visit($nginx, 'probe') eq 'hello' }) }, 'and ends when its client leaves';

is visits(5, $nginx, 'bytes'), '<11> <7> <4> <1> -', 'settle=$bytes_sent charges what was sent';
is join(' ', map { is_whole(download('volume')) ? 'whole' : '-' } 1 .. 3), 'whole whole -',
    'the session that exhausts a quota of bytes ends whole';

$nginx->finish;
done_testing;

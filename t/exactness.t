# Under contention a rate and a quota together admit exactly their limit, and refusals spend nothing.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use Test::Traffic;

use Test::Traffic::Env qw(is_emulated);

my $REQUESTS = is_emulated() ? 8_000 : 200_000;
my $SPARE    = 3;

# `/both` is bound by the tighter limit. What the looser one has left is then
# drawn through a location of its own: exactly $SPARE, unless refusals spent some.
sub holds_exactly {
    my (%case) = @_;
    my ($keys, $limit, $looser) = @case{qw(keys limit looser)};
    my $burst = $limit - 1 + ($looser eq 'rate' ? $SPARE : 0);
    my $quota = $limit + ($looser eq 'quota' ? $SPARE : 0);

    # Too slow to refill during the test, yet the burst stays under the five-year cap on its span.
    my $nginx = nginx(workers => 4, log_level => 'notice', http_config => <<"HTTP", config => <<"SERVER")->start;
    limit_traffic_req_zone   \$http_x_key zone=rate:10m  rate=1r/20m;
    limit_traffic_count_zone \$http_x_key zone=quota:10m limit=$quota window=1d;
    log_format worker \$pid;
    map \$status \$admitted { 200 1; }
    access_log logs/access.log worker if=\$admitted buffer=64k;
HTTP
    keepalive_requests 1000000;
    limit_traffic_log_level info;
    location /both  { empty_gif; limit_traffic_req zone=rate burst=$burst nodelay; limit_traffic_count zone=quota; }
    location /rate  { empty_gif; limit_traffic_req zone=rate burst=$burst nodelay; access_log off; }
    location /quota { empty_gif; limit_traffic_count zone=quota; access_log off; }
SERVER

    # Consecutive batches carry the same keys on different connections, which race to create them.
    my ($pipeline, $tries) = (25, $REQUESTS / $keys);
    my $racing_key = sub { my ($n) = @_; return ($n % $pipeline + $pipeline * int($n / ($pipeline * $tries))) % $keys };
    my $both = $nginx->load(path => '/both', requests => $REQUESTS, pipeline => $pipeline, key => $racing_key)->run;
    is_deeply $both->{by_key}, { map { $_ => { 200 => $limit, 503 => $tries - $limit } } 0 .. $keys - 1 },
        'each key got exactly its limit';

    my $rest = $nginx->load(path => "/$looser", requests => $keys * ($SPARE + 2), key => sub { shift() % $keys })->run;
    is_deeply $rest->{by_key}, { map { $_ => { 200 => $SPARE, 503 => 2 } } 0 .. $keys - 1 },
        "refusals spent none of the $looser";

    $nginx->stop('QUIT')->finish;
    my %workers = map { $_ => 1 } $nginx->access_log->lines;
    return cmp_ok scalar keys %workers, '>', 1, 'several workers admitted requests';
}

for my $looser (qw(rate quota)) {
    subtest "one hot key, spare $looser" => sub {
        holds_exactly(keys => 1, limit => $REQUESTS / 2, looser => $looser);
    };
    subtest "many new keys, spare $looser" => sub {
        holds_exactly(keys => $REQUESTS / 40, limit => 5, looser => $looser);
    };
}

done_testing;

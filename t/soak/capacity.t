# A 100m zone holds three million keys.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $KEYS = 3_000_000;

sub zone { my ($size) = @_; return "limit_traffic_req_zone \$arg_key zone=z:$size rate=1r/d;\naccess_log off;" }

my $nginx = nginx(log_level => 'notice', http_config => zone('100m'), config => <<'END')->start;
    keepalive_requests 10000000;
    limit_traffic_log_level info;
    location / { limit_traffic_req zone=z; empty_gif; }
END

sub send_keys {
    return $nginx->load(requests => $KEYS, timeout => 600, path => sub { '/?key=' . shift })->run->{total};
}

is_deeply send_keys(), { 200 => $KEYS }, 'each is admitted once';
ok $nginx->reload(http_config => zone('101m')), 'resized';
is_deeply send_keys(), { 503 => $KEYS }, 'and none is forgotten';
$nginx->finish;

done_testing;

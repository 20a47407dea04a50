# time_zone= and anchor=, in a zone and in a store.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use POSIX qw(strftime tzset);
use Test::Api;
use Test::Store;
use Test::Traffic;

my $redis = redis();

# What the zone's clocks will show after so many seconds, to the nearest minute.
sub clock_after {
    my ($seconds, $zone) = @_;
    local $ENV{TZ} = $zone;
    tzset;
    return strftime '%d %H:%M', localtime 60 * int((time + $seconds + 30) / 60);
}

for my $store ('', 'store=s') {
    my $nginx = machine($redis->url, http_config => <<"HTTP", config => <<'SERVER');
    limit_traffic_count_zone all    zone=day:1m limit=1 window=1d algorithm=aligned time_zone=Asia/Kathmandu $store;
    limit_traffic_count_zone \$arg_k zone=own:1m limit=\$arg_n window=1M algorithm=aligned time_zone=\$arg_z anchor=\$arg_a $store;
HTTP
    location /day     { limit_traffic_count zone=day; empty_gif; }
    location /own     { limit_traffic_count zone=own; empty_gif; }
    location /limits/ { limit_traffic_api write=on; }
SERVER
    my $turn = sub {
        my ($path, $zone) = @_;
        $nginx->get($path);
        return clock_after($nginx->get($path)->{headers}{'retry-after'}, $zone);
    };
    like $turn->('/day', 'Asia/Kathmandu'), qr/ 00:00/, "$store: Retry-After ends at midnight in the time zone";
    is $turn->('/own?n=1&k=a&z=america/new_york&a=2020-01-03',    'America/New_York'), '03 00:00', 'both from variables';
    is $turn->('/own?n=1&k=a&z=Asia/Tokyo&a=2020-01-20',          'America/New_York'), '03 00:00', 'an open window keeps its end';
    is $turn->('/own?n=1&k=b&z=&a=2099-05-17T09:30:00Z', 'UTC'), '17 09:30', 'a time, in the future';
    is $turn->('/own?n=1&k=c', 'UTC'), '01 00:00', 'empty values are the defaults';

    my $log = $nginx->error_log->from_now;
    is $nginx->statuses('/own?n=1&k=d&z=Mars/Olympus', '/own?n=1&k=d&a=2026-02-30', '/own?n=1&k=d'), '500 500 200', 'bad values charge nothing';
    is scalar $log->lines(qr{invalid time zone "Mars/Olympus" from "\$arg_z"|invalid anchor "2026-02-30" from "\$arg_a"}), 2, 'and are logged';

    my $limit = sub { api($nginx, $_[0])->{limits}[0] };
    is_deeply [ @{ $limit->('GET own/keys?key=a&limit=10') }{qw(used limit remaining)} ], [ 1, 10, 9 ], 'the API is told a variable limit';
    is_deeply [ @{ $limit->('GET own/keys?key=new') }{qw(limit reset)} ], [ undef, undef ], 'and does not guess what it is not told';
    like fault($nginx, 'POST own/keys?key=new&cost=1'), qr/^400 .*no open window.*"time_zone" and "anchor"/, 'nor open a window by a guess';
    is clock_after($limit->('POST own/keys?key=new&cost=1&time_zone=Asia/Tokyo&anchor=2020-01-09')->{reset}, 'Asia/Tokyo'), '09 00:00', 'it opens one by what it is given';
    is $limit->('POST own/keys?key=new&cost=4')->{used}, 5, 'an open one needs neither';
    like fault($nginx, "GET own/keys?key=a&$_"), qr/^400 "\w+" must be/, $_ for qw(limit=many time_zone=Mars anchor=soon);
    like fault($nginx, 'GET day/keys?key=all&limit=5'), qr/^400 .*limit/, 'a constant limit cannot be overruled';
    $nginx->finish;
}

done_testing;

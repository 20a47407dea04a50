# The limits in `stream`, over TCP and UDP. t/stream/ has what needs only one nginx.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib", "$FindBin::Bin/store/lib";
use Test::Store qw(redis scaled);
use Test::Traffic;
use Test::Traffic::Stream;

my $redis = redis();
my $ZONES = <<"END";
limit_traffic_store s @{[ $redis->url ]} timeout=@{[ scaled(6) ]} on_error=reject;
limit_traffic_req_zone   \$server_port\$remote_addr zone=rate:1m   rate=1r/h;
limit_traffic_req_zone   \$server_port              zone=paced:1m  rate=10r/s;
limit_traffic_count_zone \$server_port              zone=quota:1m  limit=5 window=1h;
limit_traffic_count_zone \$limit_traffic_addr       zone=strict:1m limit=1 window=1h ban=1h ban_after=2;
limit_traffic_count_zone \$server_port              zone=stored:1m limit=3 window=1h store=s;
limit_traffic_conn_zone  \$limit_traffic_addr       zone=open:1m;
limit_traffic_count_zone \$ssl_preread_server_name  zone=names:1m  limit=2 window=1h;
limit_traffic_count_zone \$ssl_preread_server_name  zone=stored_names:1m limit=1 window=1h store=s;
END

sub both { my ($name, $directives) = @_; return $name => $directives, "udp_$name udp" => $directives }

my $SAY_NAME = 'ssl_preread on; return "<$ssl_preread_server_name>";';
my $nginx    = nginx(
    workers       => 4,
    stream_config => $ZONES . servers(
        both(rate   => 'limit_traffic_req zone=rate burst=2 nodelay;'),
        both(paced  => 'limit_traffic_req zone=paced burst=10;'),
        both(quota  => 'limit_traffic_count zone=quota cost=2;'),
        both(ban    => 'limit_traffic_ban zone=strict;'),
        both(stored => 'limit_traffic_count zone=stored;'),
        crowd        => 'limit_traffic_req zone=rate burst=19 nodelay;',
        strict       => 'limit_traffic_count zone=strict;',
        open         => "limit_traffic_conn zone=open max=2; $TO_BACKEND",
        names        => "limit_traffic_count zone=names phase=preread; $SAY_NAME",
        stored_names => "limit_traffic_count zone=stored_names phase=preread; $SAY_NAME",
    ),
)->start;

subtest 'a rate' => sub {
    is visits(4, $nginx, 'rate'), 'hello hello hello -', 'TCP: the burst passes, and the next is closed';
    is visit($nginx, 'rate', from => '127.0.0.3'), 'hello', 'another key has its own';
    is exchanges(4, $nginx, 'udp_rate'), 'hello hello hello -', 'UDP: the next is dropped';
    is $nginx->log_file('rate.log')->text, "200 PASSED -\n" x 3 . "503 REJECTED rate\n200 PASSED -\n", 'the access log';
    is scalar $nginx->error_log->lines(qr/\[error\].* limiting requests, excess: [\d.]+ by zone "rate", (?:udp )?client: /),
        2, 'the error log';

    my @crowd = map { dial($nginx, 'crowd') } 1 .. 60;
    is scalar(grep { $_->rest eq 'hello' } @crowd), 20, 'the workers share it exactly';
};

subtest 'a delay' => sub {
    my $start   = now();
    my @clients = map { dial($nginx, 'paced') } 1 .. 4;
    is join(' ', map { $_->rest } @clients), 'hello hello hello hello', 'TCP: all are served';
    cmp_ok now() - $start, '>', 0.28, 'no faster than the rate';

    $start   = now();
    @clients = map { datagram($nginx, 'udp_paced') } 1 .. 4;
    is join(' ', map { reply_to($_) } @clients), 'hello hello hello hello', 'UDP: all are served';
    cmp_ok now() - $start, '>', 0.28, 'no faster than the rate';
};

subtest 'a quota' => sub {
    is visits(3, $nginx, 'quota'),        'hello hello -', 'TCP';
    is exchanges(3, $nginx, 'udp_quota'), 'hello hello -', 'UDP';
};

subtest 'open connections' => sub {
    my @held = map { hold($nginx, 'open') } 1, 2;
    is visit($nginx, 'open'), '-', 'one more than max is closed';
    is release(shift @held), "released\n", 'the others go on';
    push @held, hold($nginx, 'open');
    is visit($nginx, 'open'), '-', 'one that ends makes room for one';
    release($_) for @held;
};

subtest 'a ban' => sub {
    my @offender = (from => '127.0.0.9');
    is visits(2, $nginx, 'strict', @offender), 'hello -', 'one refusal';
    is visit($nginx, 'ban', @offender),        'hello',   'starts no ban';
    is visit($nginx, 'strict', @offender),     '-',       'the second';
    is scalar $nginx->error_log->lines('banning key for 3600s by zone "strict"'), 1, 'does';
    is visit($nginx, 'ban', @offender),        '-', 'which closes another TCP port';
    is exchange($nginx, 'udp_ban', @offender), '-', 'and a UDP port';
    is visit($nginx, 'ban') . exchange($nginx, 'udp_ban'), 'hellohello', 'to nobody else';
};

subtest 'a key from SNI' => sub {
    is visits(3, $nginx, 'names', prefix => client_hello('a.test')), '<a.test> <a.test> -', 'a name has a quota';
    is visit($nginx, 'names', prefix => client_hello('b.test')), '<b.test>', 'another has its own';
    is visits(3, $nginx, 'names', prefix => "This is not TLS.\n"), '<> <> <>', 'no name is an empty key';
};

subtest 'a store' => sub {
    my @name = (prefix => client_hello('a.test'));
    is visits(2, $nginx, 'stored'),           'hello hello', 'TCP';
    is exchanges(2, $nginx, 'udp_stored'),    'hello hello', 'UDP';
    is visit($nginx, 'stored_names', @name),  '<a.test>',    'SNI';
    is $redis->count(stored => $nginx->port('stored')), 2, 'Redis has the count';

    $nginx->stop->start;
    is visits(2, $nginx, 'stored'),           'hello -', 'TCP: a new nginx goes on from there';
    is exchanges(2, $nginx, 'udp_stored'),    'hello -', 'UDP';
    is visit($nginx, 'stored_names', @name),  '-',       'SNI';
};

$nginx->finish;
done_testing;

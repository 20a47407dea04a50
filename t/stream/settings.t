# Variables, settings and inheritance in `stream`.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Stream;

my @VARIABLES = qw(status req_status conn_status count_status zone delay max retry_after limit remaining state_two
    state_open addr addr_24_56);
my $FORMAT = join ' ', map { "$_=\$limit_traffic_$_" } @VARIABLES;
my $ZONES  = <<"END";
log_format all '$FORMAT';
map \$remote_addr \$plan { 127.0.0.2 off; 127.0.0.3 fast; default 1; }
limit_traffic_count_zone \$server_port zone=one:1m   limit=1 window=1h;
limit_traffic_count_zone \$server_port zone=two:1m   limit=2 window=1h;
limit_traffic_count_zone \$remote_addr zone=plans:1m limit=\$plan window=1h;
limit_traffic_count_zone \$limit_traffic_addr zone=nets:1m limit=1 window=1h;
limit_traffic_req_zone   \$server_port zone=rate:1m  rate=2r/s;
limit_traffic_conn_zone  \$server_port zone=open:1m;
limit_traffic_count zone=one;
END

my $nginx = nginx(
    stream_config => $ZONES . servers(
        logged    => 'limit_traffic_count zone=two; limit_traffic_conn zone=open max=7; access_log logs/logged.log all;',
        delayed   => 'limit_traffic_count off; limit_traffic_req zone=rate burst=5; access_log logs/delayed.log all;',
        inherited => '',
        replaced  => 'limit_traffic_count zone=two;',
        merged    => 'limit_traffic_count zone=two; limit_traffic_inherit merge;',
        off       => 'limit_traffic_count off;',
        dry       => 'limit_traffic_dry_run on;',
        quiet     => 'limit_traffic_log_level notice; limit_traffic_log_interval 1h;',
        plans     => 'limit_traffic_count zone=plans;',
        nets      => 'limit_traffic_count zone=nets; limit_traffic_addr_prefix 24 56;',
    ),
)->start;

sub logged {
    my ($name) = @_;
    return map { +{ map { split /=/ } split ' ' } } $nginx->log_file("$name.log")->lines;
}

subtest 'variables' => sub {
    visits(3, $nginx, 'logged');
    my ($passed, undef, $refused) = logged('logged');
    is "@$passed{qw(status req_status conn_status count_status zone)}", 'PASSED - PASSED PASSED -', 'the statuses';
    is "@$passed{qw(limit remaining state_two state_open max)}", '2 1 1 1 7', 'the figures';
    is "@$passed{qw(addr addr_24_56)}", '127.0.0.1 127.0.0.0/24', 'the addresses';
    is "@$refused{qw(status count_status zone remaining)}", 'REJECTED REJECTED two 0', 'a refusal';
    like $refused->{retry_after}, qr/^(?:3600|35\d\d)$/, 'and its wait';

    $_->rest for map { dial($nginx, 'delayed') } 1 .. 2;
    my $delayed = (logged('delayed'))[-1];
    like "@$delayed{qw(status req_status zone delay)}", qr/^DELAYED DELAYED rate 0\.\d{3}$/, 'a delay';
};

is visits(3, $nginx, 'inherited'), 'hello - -',         'a server inherits the limits of stream';
is visits(3, $nginx, 'replaced'),  'hello hello -',     'unless it has its own';
is visits(3, $nginx, 'merged'),    'hello - -',         'which merge adds to them';
is visits(3, $nginx, 'off'),       'hello hello hello', 'off drops them';

is visits(2, $nginx, 'dry'), 'hello hello', 'a dry run closes nothing';
is $nginx->log_file('dry.log')->text, "200 PASSED -\n200 REJECTED_DRY_RUN one\n", 'and is logged';

my $log = $nginx->error_log->from_now;
is visits(4, $nginx, 'quiet'), 'hello - - -', 'three refusals';
is join(' ', map { /\[(\w+)\]/ } $log->lines('limiting quota')), 'notice', 'are logged once, at the chosen level';

is visits(2, $nginx, 'plans'), 'hello -', 'a limit from a map';
is visits(2, $nginx, 'plans', from => '127.0.0.2'), 'hello hello', 'may be off';
is visit($nginx, 'plans', from => '127.0.0.3'), '-', 'one that is invalid closes the connection';
like $nginx->log_file('plans.log')->text, qr/^500 .*\n\z/m, 'with 500';
is scalar $log->lines('invalid limit "fast" from "$plan" for zone "plans"'), 1, 'and says why';

is join(' ', map { visit($nginx, 'nets', from => $_) } qw(127.0.1.1 127.0.1.2 127.0.2.1)), 'hello - hello',
    'a prefix makes a network one client';

$nginx->finish;
done_testing;

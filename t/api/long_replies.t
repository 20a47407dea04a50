# Replies that are made in steps arrive whole, and their callers may leave.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Api;
use Test::Traffic;

my $RULES = 3000;
my $nginx = nginx(
    files       => { 'rules.json' => rules_text(map { { name => "r$_", when => { user => "u$_" } } } 1 .. $RULES) },
    workers     => 1,
    log_level   => 'notice',
    http_config => <<'HTTP', config => <<'SERVER')->start;
    access_log off;
    keepalive_requests 1000000;
    limit_traffic_log_level info;
    limit_traffic_count_zone $http_x_key zone=closed:16m limit=0 window=1h ban=1h;
    limit_traffic_rules_zone zone=plans:1m file=rules.json { user $arg_user; }
HTTP
    location /limits/ { limit_traffic_api write=on; }
    location /closed  { limit_traffic_count zone=closed; }
    location /inside  { auth_request /limits/metrics; empty_gif; }
SERVER

sub rules_in { my ($response) = @_; return scalar(() = $response->{body} =~ /^limit_traffic_rule_cost_total/mg) }

$nginx->load(path => '/closed', requests => 21_000, connections => 4, key => sub { $_[0] })->run;
api($nginx, "PUT closed/bans?key=long$_&for=1y") for 1 .. 20;
my $bans = $nginx->get('/limits/v1/zones/closed/bans')->{body};
like $bans, qr/\A\{"total":21020,"bans":\[\n.*\}\n\]\}\n\z/s, 'every ban is counted';
my @lengths = $bans =~ /"banned_for":([\d.]+)/g;
is scalar @lengths,                                10_000, 'and 10,000 are listed';
is scalar(grep { $_ > 3600 } @lengths[ 0 .. 19 ]), 20, 'which are the longest';

is scalar @{ api($nginx, 'GET plans/rules')->{rules} }, $RULES, 'every rule is listed';
is rules_in($nginx->request("GET /limits/metrics\nan unread body")), $RULES, 'and has its metrics';
is $nginx->statuses('/inside'), 200, 'a subrequest may ask';

my @streams = $nginx->client(http2 => 1)->begin_streams(('HEAD /limits/metrics') x 3);
$streams[1]->abort;
is $_->status, 200, 'a stream outlives a cancelled one' for @streams[ 0, 2 ];
@streams = ();
$nginx->begin("GET /limits/$_")->abort for qw(metrics v1/zones/closed/bans v1/zones/plans/rules);

# The one worker has accepted the first connection by the time that it answers the second.
my $during_reload = $nginx->begin('GET /limits/metrics');
$nginx->get('/');
my ($old) = $nginx->workers;
$nginx->reload;
is rules_in($during_reload->response), $RULES, 'an exiting worker finishes its reply';
$nginx->error_log->wait_for("worker process $old exited with code 0");

$nginx->finish;
done_testing;

# The runbook of docs/operations.md, run as written on the page's own configuration; and its table of metrics.

use strict;
use warnings;
use feature qw(state);

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use Test::Api;
use Test::Traffic;
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(read_file write_file);

my $ROOT    = "$FindBin::Bin/../..";
my %SECTION = map { /\A(.*)\n/ => $_ } split /^#+ /m, "Top\n" . read_file("$ROOT/docs/operations.md");

sub block {
    my ($title, $language) = @_;
    my %blocks = $SECTION{$title} =~ /^```(\w*)\n(.*?)^```$/msg;
    return $blocks{$language} // die "\"$title\" has no $language block\n";
}

my $nginx = nginx(files => { 'plans.json' => block('Enabling it', 'json') });
write_file($nginx->path('site.conf'), <<"END");
worker_processes 2;
events {}
http {
    set_real_ip_from 127.0.0.1;
    real_ip_header   X-Key;
    keepalive_requests 100000;
    upstream app { server 127.0.0.1:8082; }
    server { listen 8082; return 200; location /v1/ { limit_traffic_llm on; } }
@{[ block('Enabling it', 'nginx') ]}
}
END

# So slow a rate that the flood's debt outlasts the test.
$nginx->configure(conf_file => $nginx->path('site.conf'), replace => { '100r/s' => '1r/h' })->start;
my ($site, $api) = map { $nginx->client(port => $nginx->port($_)) } 8080, 8081;
my @workers = $nginx->workers;

sub follow {
    my ($title) = @_;
    my $script = (block('Runbook', 'sh') . block($title, 'sh')) =~ s/:8081/':' . $nginx->port(8081)/er;
    my ($status, $output) = run({ no_proxy => '*', CURL_HOME => $nginx->dir }, 'sh', '-ec', $script);
    die "\"$title\" failed: $output\n" if $status;
    return $output;
}

sub status_of { my ($address) = @_; return $site->get('/', 'X-Key' => $address)->{status} }

# Each request comes from an address of its own, so that only the plan limits it.
sub admitted {
    my ($user) = @_;
    state $sent = 0;
    my $count = 0;
    $count++ while $count < 1000 && $site->get('/', 'X-User' => $user, 'X-Key' => sprintf '2001:db8:%x::1', ++$sent)->{status} == 200;
    return $count;
}

sub shape { my ($text) = @_; return $text =~ s/"id":"\w+"/"id":ID/gr =~ s/(?<="cost":|"refusals":)\d+/N/gr }

$nginx->load(port => $nginx->port(8080), key => '203.0.113.7', requests => 1500, connections => 2)->run;
is admitted('acme'), 100, 'a customer has run out, in the middle of a flood';

my $shown = shape(block('Who is hammering the site?', ''));
like shape(follow('Who is hammering the site?')), qr/\A\Q$shown\E/, 'the flood is first, as the page shows';

api($api, 'DELETE ip/keys?key=203.0.113.7');
is status_of('203.0.113.7'), 200, 'were it to slow down, it would pass';
like follow('Block them'), qr/"total":1,"bans":\[\n\{"key":"203\.0\.113\.7"/, 'it is banned';
is join(' ', map { status_of("203.0.113.$_") } 7, 8), '503 200', 'and refused, unlike its neighbour';

api($api, 'PUT plans/bans?rule=standard&user=acme&for=1h');
like follow('Unblock a customer'), qr/"banned_for": \d.*"used": 100,.*"banned_for": null.*"used": 0,/s, 'the customer is shown and reset';
is admitted('acme'), 100, 'and has a whole quota again';

write_file($nginx->path('plans.json'), block("Raise one customer's limit", 'json'));
like wait_until('the new rule', sub { my $rules = follow("Raise one customer's limit"); $rules =~ /"acme"/ && $rules }),
    qr/"error":null/, 'their own rule is listed';

# A worker may be a moment behind the one that answered.
my $raised = 0;
wait_until('the raised limit', sub { ($raised += admitted('acme')) >= 500 });
is $raised,           500, 'and raises their limit';
is admitted('other'), 100, "but nobody else's";

follow('Lift the block');
is status_of('203.0.113.7'), 200, 'the ban is lifted';
is_deeply [ $nginx->workers ], \@workers, 'all with no reload';

my @served = call($api, 'GET metrics')->{body} =~ /^# TYPE limit_traffic_(\w+)/mg;
is_deeply [ sort map { /`(\w+)`/g } $SECTION{Metrics} =~ /^\|([^|]*)/mg ], [ sort @served ], 'the table has the metrics that are served';

write_file($nginx->path('alerts.yml'),     read_file("$ROOT/monitoring/alerts.yml"));
write_file($nginx->path('prometheus.yml'), block('Metrics', 'yaml'));
my ($status, $output) = run({}, qw(promtool check config), $nginx->path('prometheus.yml'));
is $status, 0, "Prometheus takes the page's configuration" or diag $output;

$nginx->finish;
done_testing;

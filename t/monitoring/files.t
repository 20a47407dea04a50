# The alerts and the dashboard in monitoring/, against promtool and against what nginx serves.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use JSON::PP qw(decode_json encode_json);
use List::Util qw(uniq);
use Test::Traffic;
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(read_file write_file);

my $MONITORING = "$FindBin::Bin/../../monitoring";

sub promtool_accepts {
    my ($name,   @arguments) = @_;
    my ($status, $output)    = run({}, 'promtool', @arguments);
    return is($status, 0, $name) || diag $output;
}

my $nginx = nginx(
    files       => { 'rules.json' => '{"rules": [{"name": "all"}]}' },
    http_config => <<'END',
    limit_traffic_store absent redis://127.0.0.1:$TEST_NGINX_PORT_absent;
    limit_traffic_count_zone $uri zone=stored:1m limit=1 window=1h store=absent;
    limit_traffic_rules_zone zone=plans:1m file=rules.json { user $arg_user; }
    limit_traffic_conn_zone  $uri zone=gpu:1m;
    limit_traffic_bandwidth_zone $uri zone=files:1m rate=1m;
END
    config => <<'END',
    location /limits/ { limit_traffic_api; }
    location /gpu     { limit_traffic_conn zone=gpu max=1 queue=1; empty_gif; }
END
)->start;

# A queue has no max to report before its first request.
$nginx->get('/gpu');

my $alerts = read_file("$MONITORING/alerts.yml");
my $cases  = read_file("$FindBin::Bin/alerts.yml");
promtool_accepts('the alerts are valid', qw(check rules --lint-fatal), "$MONITORING/alerts.yml");
promtool_accepts('they fire when they should', qw(test rules), "$FindBin::Bin/alerts.yml");
like $cases, qr/alertname: $_\n\s+exp_alerts:/, "$_ fires in some case" for $alerts =~ /- alert: (\w+)/g;

my $dashboard = decode_json(read_file("$MONITORING/grafana.json"));
my @variables = @{ $dashboard->{templating}{list} };
my @lookups   = grep { $_->{type} eq 'query' } @variables;
my @targets   = map  { @{ $_->{targets} } } @{ $dashboard->{panels} };
my @queries   = ((map { $_->{expr} } @targets), map { $_->{query} =~ s/^label_values\((.*), (\w+)\)$/sum by ($2) ($1)/r } @lookups);

is_deeply [ map { $_->{name} } grep { $_->{type} eq 'datasource' } @variables ], ['datasource'], 'the data source is a variable';
is_deeply [ uniq map { $_->{datasource}{uid} } @lookups, @{ $dashboard->{panels} } ], ['${datasource}'], 'which everything uses';
is_deeply [ sort(uniq(map { /\$(\w+)/g } @queries)) ], [ sort '__rate_interval', map { $_->{name} } @lookups ],
    'the queries use the variables that exist';

my (%panels_at, %panels_of_id);
for my $panel (@{ $dashboard->{panels} }) {
    my ($x, $y, $width, $height) = @{ $panel->{gridPos} }{qw(x y w h)};
    $panels_of_id{ $panel->{id} }++;
    for my $row ($y .. $y + $height - 1) {
        $panels_at{"$_,$row"}++ for $x .. $x + $width - 1;
    }
}
is_deeply [ uniq values %panels_of_id, values %panels_at ], [1], 'no two panels share an id or a place';

# JSON is YAML too.
my @rules = map { { record => "query_$_", expr => $queries[$_] =~ s/\$__rate_interval/1m/gr } } 0 .. $#queries;
write_file($nginx->path('queries.yml'), encode_json({ groups => [ { name => 'dashboard', rules => \@rules } ] }));
promtool_accepts('every query of the dashboard parses', qw(check rules), $nginx->path('queries.yml'));

# Prometheus adds the last two labels.
my $metrics = $nginx->get('/limits/metrics')->{body};
my %labels_of;
while ($metrics =~ /^(\w+)\{(.*)\} /mg) {
    my ($metric, $labels) = ($1, $2);
    $labels_of{$metric}{$_} = 1 for $labels =~ /(\w+)="/g, qw(instance job);
}

my @queue_metrics = sort grep { /^limit_traffic_queue_/ } keys %labels_of;
is_deeply [ sort(uniq(map { /\b(limit_traffic_queue_\w+)/g } @queries)) ], \@queue_metrics, 'the dashboard shows every metric of a queue';

# An alert's text, or a query with its legend, may name only the labels of its own metrics.
my (undef, @each_alert) = split /- alert: /, $alerts;
for my $text (@each_alert, (map { "$_->{expr} $_->{legendFormat}" } @targets), map { $_->{query} } @lookups) {
    my @named  = uniq $text =~ /\b(limit_traffic_\w+)/g;
    my @labels = (
        $text =~ /(\w+)=~?"/g, $text =~ /\$labels\.(\w+)/g, $text =~ /\{\{(\w+)\}\}/g,
        map { split /, / } $text =~ /\bby \((.*?)\)/g
    );
    my @unknown = grep { index($metrics, $_) < 0 } $text =~ /(result="\w+")/g;
    for my $metric (@named) {
        push @unknown, $labels_of{$metric} ? map { "$metric\{$_}" } grep { !$labels_of{$metric}{$_} } @labels : $metric;
    }
    ok(@named && !@unknown, "nginx serves @named, with the labels used") || diag "unknown: @unknown, in $text";
}

$nginx->finish;
done_testing;

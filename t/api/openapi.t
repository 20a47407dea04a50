# docs/openapi.json is valid, and has exactly the routes, statuses and fields that nginx answers with.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib", "$FindBin::Bin/../store/lib";
use List::Util qw(uniq);
use Test::Api;
use Test::OpenApi;
use Test::Store;
use Test::Traffic;
use Test::Traffic::Util qw(read_file);

my $ROOT    = "$FindBin::Bin/../..";
my $openapi = strict_openapi();
is_deeply [ map { "$_" } @{ $openapi->errors } ], [], 'it is an OpenAPI 3.0 document';

my @LIMITS = ({ limit => 5, window => '1h' }, { rate => '1r/h' }, { max => 2 });
my $redis  = redis();
my $nginx  = machine($redis->url, files => { 'rules.json' => rules_text({ name => 'each', per => ['user'], limits => \@LIMITS }) },
    http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_req_zone   $arg_key zone=rate:1m rate=$arg_rate top=5;
    limit_traffic_conn_zone  $arg_key zone=conn:1m;
    limit_traffic_conn_zone  $arg_key zone=queued:1m;
    limit_traffic_conn_zone  $arg_key zone=unused:1m;
    limit_traffic_count_zone $arg_key zone=stored:1m limit=1 window=1h store=s;
    limit_traffic_count_zone $http_x_key zone=full:32k limit=1 window=1h on_full=reject;
    limit_traffic_rules_zone zone=plans:1m file=rules.json top=5 { user $arg_key; }
HTTP
    location /limits/ { limit_traffic_api write=on; }
    location /full    { limit_traffic_count zone=full; empty_gif; }
    location /queued  { limit_traffic_conn zone=queued max=1 queue=1; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    location /unused  { limit_traffic_conn zone=unused max=auto; }
    location /        { limit_traffic_req zone=rate; limit_traffic_rules zone=plans; empty_gif; }
SERVER
$nginx->get('/?key=a&rate=1r/h');
my $in_progress = $nginx->begin('GET /queued?key=busy');
$nginx->backend->take;
$nginx->load(path => '/full', requests => 20_000, connections => 2, key => sub { $_[0] })->run;

my %is_seen;

# Makes a call, and holds its parameters and its reply against the description.
sub conforms {
    my ($status, $call, %headers) = @_;
    my ($method, $path, $query) = $call =~ /^(\w+) ([^?]*)\??(.*)/;
    my @operation = (lc $method, "/$path" =~ s{^/v1/zones/\K[^/]+}{{zone}}r);
    my $response  = call($nginx, $call, %headers);
    my ($type)    = split /;/, $response->{headers}{'content-type'};

    my $body   = sub { { exists => 1, content_type => $type, value => $response->{json} // $response->{body} } };
    my @faults = $openapi->validate_response([ @operation, $status ], { body => $body });
    my %is_described = map { $_->{name} => 1 } @{ $openapi->parameters_for_request(\@operation) };
    push @faults, grep { $status == 200 && !$is_described{s/^user$/attributes/r} } $query =~ /(\w+)=/g;
    $is_seen{"@operation $status"} = 1;
    return is join("\n", $response->{status}, @faults), $status, "$call: $status";
}

# Every call that names a zone, given the parameters that name a key.
sub calls {
    my ($zone, $key) = @_;
    return map { s{ }{ v1/zones/$zone/}r } "PUT bans?$key&for=1h", "GET keys?$key", 'GET bans', "POST keys?$key&cost=1",
        "DELETE bans?$key", "DELETE keys?$key";
}

my @GENERAL  = ('GET ', 'GET metrics', 'GET v1/zones');
my @IN_PLANS = ((map { "GET v1/zones/plans$_" } '', qw(/top /rules)), calls('plans', 'rule=each&user=a'));
my $id       = api($nginx, 'GET rate/top')->{top}[0]{id};

conforms(200, $_) for @GENERAL, @IN_PLANS, calls('rate', "id=$id&rate=1r/h"), calls('stored', 'key=a'), 'GET v1/zones/conn/keys?key=a';
conforms(200, "GET v1/zones/$_") for qw(queued unused queued/keys?key=busy queued/keys?key=idle);
$in_progress->abort;
conforms(400, $_ . (/\?/ ? '&' : '?') . 'typo=1') for @IN_PLANS;
conforms(403, $_, Forwarded => 'for=192.0.2.1') for @GENERAL, @IN_PLANS;
conforms(404, s/plans/nope/r) for @IN_PLANS;
conforms(507, $_) for grep { /^P/ } calls('full', 'key=new');
$redis->stop;
conforms(503, $_) for calls('stored', 'key=a');

my $paths = $openapi->data->{paths};
my @described;
for my $path (sort keys %$paths) {
    my @methods = grep { $_ ne 'parameters' } keys %{ $paths->{$path} };
    for my $method (@methods) {
        push @described, map { "$method $path $_" } keys %{ $paths->{$path}{$method}{responses} };
    }
    my $refusal = call($nginx, 'PATCH ' . substr $path =~ s/\{zone\}/plans/r, 1);
    is_deeply [ $refusal->{status}, sort split /, /, lc $refusal->{headers}{allow} ], [ 405, sort 'head', @methods ],
        "$path takes no other method";
}
is_deeply [ sort keys %is_seen ], [ sort @described ], 'the statuses described are those that were seen';

my @in_source = read_file("$ROOT/crates/engine/src/api/routes.rs") =~ m{\(b"/?([a-z][\w/]*)"[^()]*, b"[A-Z]+"\)}g;
is_deeply [ sort(uniq(@in_source)) ], [ sort map { m{^/(?:v1/zones/\{zone\}/)?([\w/]+)$} } keys %$paths ], 'the router has no other path';

$nginx->finish;
done_testing;

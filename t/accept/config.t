# nginx -t names every mistake with phase=accept.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $ZONES = <<'END';
    limit_traffic_store s redis://127.0.0.1:$TEST_NGINX_PORT_store;
    limit_traffic_req_zone   $limit_traffic_addr zone=rate:1m rate=1r/s;
    limit_traffic_conn_zone  $limit_traffic_addr zone=open:1m;
    limit_traffic_count_zone $limit_traffic_addr zone=quota:1m limit=1 window=1s;
    limit_traffic_req_zone   $limit_traffic_addr zone=stored_req:1m rate=1r/s store=s;
    limit_traffic_conn_zone  $limit_traffic_addr zone=stored_conn:1m store=s;
    limit_traffic_count_zone $limit_traffic_addr zone=stored_count:1m limit=9 window=1s store=s lease=3;
    limit_traffic_rules_zone zone=rules:1m file=rules.json { client $limit_traffic_addr; }
    geo $class { default 1; }
    map $class $mapped { default 1; }
    split_clients $remote_addr $split { * 1; }
END

my $nginx = nginx(files => { 'rules.json' => '{"rules": []}' });

# The text is for the level of `http`.
sub complaint_about {
    my ($text) = @_;
    my ($is_valid, $output) = $nginx->configure(http_config => $ZONES . $text)->check_config;
    return $is_valid ? 'accepted' : $output =~ /\[emerg\] (.*) in \S+nginx\.conf:\d+$/m ? $1 : "no line: $output";
}

sub server { my ($text, $listen) = @_; return 'server { listen 127.0.0.1:$TEST_NGINX_PORT_' . ($listen // 'a') . "; $text }" }

sub keyed_by {
    my ($key, $directive) = @_;
    return "limit_traffic_req_zone $key zone=z:1m rate=1r/s; limit_traffic_" . ($directive // 'req') . ' zone=z phase=accept;';
}

my $RATE  = 'limit_traffic_req zone=rate phase=accept';
my $CONN  = 'limit_traffic_conn zone=open phase=accept';
my $QUOTA = 'limit_traffic_count zone=quota phase=accept';
my $BAN   = 'limit_traffic_ban zone=rate phase=accept';

# Each mistake, and the words that its message must have.
for (
    (map { [ server("location / { $_; }"), 'phase=accept', 'location' ] } $RATE, "$CONN max=1", $QUOTA, $BAN),
    [ server("location \@named { $RATE; }"), 'phase=accept', 'location' ],
    (map { [ server('') . server("server_name b; $_;"), 'phase=accept', 'default server' ] } $RATE, $BAN),
    [ server("$RATE;") . server('server_name b;', 'a default_server'), 'phase=accept', 'default server' ],
    (map { [ "$RATE $_;",       'phase=accept', 'nodelay' ] } 'burst=5', 'burst=5 delay=2', 'burst=$class'),
    (map { [ "$CONN max=1 $_;", 'phase=accept', 'burst' ] } 'burst=5',   'burst=$class'),
    [ "$CONN max=1 queue=5;", 'phase=accept', 'queue=5' ],
    [ "$CONN max=auto;",      'phase=accept', 'max=auto' ],
    [ "$QUOTA settle=1;",     'phase=accept', 'settle=1' ],
    (map { [ "$_ status=429;", 'phase=accept', 'status=429' ] } $RATE, $BAN),
    (map { [ "limit_traffic_$_ zone=stored_$_ phase=accept;", 'store', qq{"stored_$_"} ] } qw(req count)),
    [ 'limit_traffic_conn zone=stored_conn max=1 phase=accept;', 'store', '"stored_conn"' ],
    (map { [ "limit_traffic_$_ zone=rules phase=accept;", 'phase=accept', 'rules' ] } qw(rules ban)),
    (
        map { [ keyed_by($_), 'phase=accept', qq{"$_"} ] }
            qw($http_user_agent $uri $host $arg_key $cookie_id $remote_user $ssl_server_name $request_id)
    ),
    [ keyed_by('$remote_addr:${uri}x'), '"$uri"' ],
    [ keyed_by('$uri', 'ban'),          '"$uri"' ],
    [ "$CONN max=\$arg_max;",           '"$arg_max"' ],
    [ "$QUOTA cost=\$arg_cost;",        '"$arg_cost"' ],
    [ "$RATE burst=\$arg_b nodelay;",   '"$arg_b"' ],
    [ 'limit_traffic_req_zone a zone=z:1m rate=$arg_r; limit_traffic_req zone=z phase=accept;', '"$arg_r"' ],
    (
        map { [ "limit_traffic_count_zone a zone=z:1m window=1s $_; limit_traffic_count zone=z phase=accept;", '"$arg_v"' ] }
            'limit=$arg_v', 'limit=1 distinct=$arg_v'
    ),
    [ server('set $own $remote_addr;') . keyed_by('$own'),       'phase=accept', '"$own"' ],
    [ keyed_by('$own') . server('set $own $remote_addr;'),       'phase=accept', '"$own"' ],
    [ server('server_name ~^(?<name>.+)$;') . keyed_by('$name'), 'phase=accept', '"$name"' ],
    [ "$RATE; $RATE;", 'duplicate' ],
    )
{
    my ($text, @words) = @$_;
    my $complaint = complaint_about($text);
    ok $complaint !~ /^(?:accepted|no line)/ && !grep({ index($complaint, $_) < 0 } @words), $text or diag $complaint;
}

is complaint_about($_), 'accepted', "accepted: $_" for (
    "$RATE burst=5 nodelay dry_run; $CONN max=\$mapped; $QUOTA cost=\$class; $BAN;",
    "$RATE; limit_traffic_req zone=rate burst=5; limit_traffic_status 429;",
    "$RATE;" . server('') . server('server_name b;'),
    server('') . server("server_name b; $RATE;", 'a default_server'),
    server('') . server("server_name b; listen 127.0.0.1:\$TEST_NGINX_PORT_b; $RATE;"),
    join('', map { "limit_traffic_ban zone=stored_$_ phase=accept;" } qw(req conn count)),
    keyed_by('$binary_remote_addr$remote_port$server_addr$server_port$proxy_protocol_addr$limit_traffic_addr_24_56'),
    keyed_by('$class$mapped$split'),
    keyed_by('$later') . 'map $remote_addr $later { default 1; }',
);

done_testing;

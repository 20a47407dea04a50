# nginx -t names every mistake in a queue or in max=auto.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

my $nginx = nginx(http_config => <<'END');
    limit_traffic_store s redis://127.0.0.1:$TEST_NGINX_PORT_store;
    limit_traffic_conn_zone  $uri zone=gpu:1m;
    limit_traffic_conn_zone  $uri zone=cpu:1m;
    limit_traffic_conn_zone  $uri zone=shared:1m store=s;
    limit_traffic_req_zone   $uri zone=rate:1m rate=1r/s;
    limit_traffic_count_zone $uri zone=quota:1m limit=1 window=1s;
END

sub complaint_about {
    my ($text) = @_;
    my ($is_valid, $output) = $nginx->configure(config => $text)->check_config;
    return $is_valid ? 'accepted' : $output =~ /\[emerg\] (.*) in \S+nginx\.conf:\d+$/m ? $1 : "no line: $output";
}

my $GPU = 'limit_traffic_conn zone=gpu';
my $TWO = 'limit_traffic_conn zone=cpu max=1 queue=1';

# Each mistake, and the words that its message must have.
for (
    (map { [ "$GPU max=1 $_;", qq{"$_"} ] } qw(queue= queue=-1 queue=x queue=1.5 queue=100001)),
    (
        map { [ "$GPU max=1 queue=1 $_;", qq{"$_"} ] }
            qw(queue_timeout= queue_timeout=0 queue_timeout=soon queue_timeout=$arg_t order= order=lifo order=$arg_o),
        qw(priority=high priority=1.5 priority=99999999999999999999 fair=)
    ),
    (map { [ "$GPU max=auto $_;", qq{"$_"} ] } qw(floor=0 floor=x floor=$arg_f ceiling=0 ceiling=-1)),
    [ "$GPU max=auto floor=5 ceiling=4;", 'floor', 'ceiling' ],
    [ "$GPU max=auto floor=1001;",        'floor', 'ceiling' ],
    (map { [ "$GPU max=1 $_;",         qq{"$_"}, 'queue' ] } qw(priority=1 fair=$uri order=fifo queue_timeout=1s)),
    (map { [ "$GPU max=1 queue=1 $_;", qq{"$_"}, 'auto' ] } qw(floor=1 ceiling=9)),
    (map { [ "$GPU max=1 queue=1 $_;", s/=.*//r, 'queue' ] } qw(burst=1 unit_delay=1s)),
    (map { [ "$GPU max=auto $_;",      s/=.*//r, 'auto' ] } qw(burst=1 unit_delay=1s)),
    [ 'limit_traffic_conn zone=shared max=auto;', 'auto', 'store' ],
    [ "$GPU queue=1;",                            'max' ],
    [ 'limit_traffic_req zone=rate queue=1;',     '"queue=1"' ],
    [ 'limit_traffic_count zone=quota queue=1;',  '"queue=1"' ],
    [ "$GPU max=1 queue=1; $TWO;",                'queue' ],
    [ "$GPU max=1 queue=1; location / { limit_traffic_inherit merge; $TWO; }", 'queue' ],
    )
{
    my ($text, @words) = @$_;
    my $complaint = complaint_about($text);
    ok $complaint !~ /^(?:accepted|no line)/ && !grep({ index($complaint, $_) < 0 } @words), $text or diag $complaint;
}

is complaint_about($_), 'accepted', "accepted: $_" for (
    "$GPU max=1 queue=0;",
    "$GPU max=1 queue=100000 queue_timeout=1h30m priority=-7 fair=a\$uri order=adaptive status=429 dry_run;",
    "$GPU priority=\$arg_p queue=\$arg_q max=\$arg_m;",
    "$GPU max=auto; location / { $GPU max=auto floor=3 ceiling=3 queue=1; }",
    "$GPU max=1 queue=1 phase=rewrite; $TWO;",
    "$GPU max=1 queue=1; location / { $TWO; }",
    "$GPU max=1 burst=1; $TWO;",
    'limit_traffic_conn zone=shared max=1 queue=1 fair=$uri;',
);

done_testing;

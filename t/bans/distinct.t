# distinct=.

use strict;
use warnings;

use FindBin;
use lib map { "$FindBin::Bin/$_" } qw(../lib ../api/lib ../store/lib lib);
use Test::Api;
use Test::Bans;
use Test::Store;
use Test::Traffic;

sub start {
    my ($parameters, @options) = @_;
    return site(
        http_config => "limit_traffic_count_zone \$arg_k zone=z:1m distinct=\$arg_v $parameters KEPT;",
        config      => 'limit_traffic_headers on; location / { limit_traffic_count zone=z; empty_gif; }',
        @options,
    );
}

# Each value's status, and what then remains.
sub send_values {
    my ($nginx, $query, @values) = @_;
    my @responses = map { $nginx->get("/?$query&v=$_") } @values;
    return join ' ', map { "$_->{status}:" . ($_->{headers}{'x-ratelimit-remaining'} // '') } @responses;
}

sub used { my ($nginx, $key) = @_; return api($nginx, "GET z/keys?key=$key")->{limits}[0]{used} }

sub counting {
    my ($algorithm, @backend) = @_;
    my $nginx = start("limit=2 window=1y algorithm=$algorithm", @backend);
    is send_values($nginx, 'k=a', qw(x x y x)), '200:1 200:1 200:0 200:0', 'a value counts once';
    is send_values($nginx, 'k=a', qw(z y z X x), ''), '503:0 200:0 503:0 503:0 200:0 200:', 'at the limit only known and empty ones pass';
    is send_values($nginx, 'k=b', qw(z x y)), '200:1 200:0 503:0', 'another key has its own values';
    is used($nginx, 'a'), 2, 'the API shows their number';

    my $ends = time + $nginx->get('/?k=a&v=z')->{headers}{'retry-after'};
    is join(' ', (gmtime $ends + 60)[ 2, 3, 4 ]), '0 1 0', 'Retry-After is the new year' if $algorithm eq 'aligned';
    cmp_ok abs($ends - time - 365 * 86_400), '<', 60, 'Retry-After is a year' if $algorithm eq 'fixed';

    for my $round (1, 2) {
        is api($nginx, 'DELETE z/keys?key=a')->{limits}[0]{used}, 0, "reset $round";
        is send_values($nginx, 'k=a', qw(x z y x)), '200:1 200:0 503:0 200:0', 'makes every value new';
    }
    like fault($nginx, 'POST z/keys?key=a&cost=1'), qr/^400 .*takes a cost/, 'the API cannot charge it';
    ok $nginx->reload(http_config => $nginx->{options}{http_config} =~ s/z:1m/z:2m/r), 'resized';
    is send_values($nginx, 'k=a', qw(y x z)), '503:0 200:0 200:0', 'the values are kept';
    return $nginx->finish;
}

sub next_window {
    my (@backend) = @_;
    my $nginx = start('limit=1 window=1s', @backend);
    is send_values($nginx, 'k=a', 'x'), '200:0', 'one value';
    wait_until('the window to end', sub { used($nginx, 'a') == 0 });
    is send_values($nginx, 'k=a', qw(y x)), '200:0 503:0', 'is new in the next window';
    return $nginx->finish;
}

sub variable_limit {
    my (@backend) = @_;
    my $nginx = start('limit=$arg_l window=1h', @backend);
    is send_values($nginx, 'k=a&l=1',   qw(x y)),   '200:0 503:0',       'one limit';
    is send_values($nginx, 'k=a&l=3',   qw(y x)),   '200:1 200:1',       'a higher one keeps the values';
    is send_values($nginx, 'k=a&l=1',   qw(x y z)), '200:0 200:0 503:0', 'and under a lower one they stay free';
    is send_values($nginx, 'k=a&l=off', qw(z)),     '200:',              'off skips it';
    is send_values($nginx, 'k=a&l=',    qw(x)),     '500:',              'and a gap does not';
    is send_values($nginx, 'k=b&l=0',   qw(x)),     '503:0',             '0 refuses all';
    is used($nginx, 'a'), 2, 'only those that passed the limit are counted';
    return $nginx->finish;
}

sub beside_other_limits {
    my (@backend) = @_;
    my $nginx = site(@backend, http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone $arg_k zone=z:1m     limit=2 window=1h distinct=$arg_v KEPT;
    limit_traffic_count_zone all    zone=here:1m  limit=0 window=1h;
    limit_traffic_count_zone all    zone=there:1m limit=0 window=1h KEPT;
    limit_traffic_conn_zone  all    zone=queue:1m;
HTTP
    limit_traffic_headers on;
    location /      { limit_traffic_count zone=z; empty_gif; }
    location /here  { limit_traffic_count zone=z; limit_traffic_count zone=here status=429; }
    location /there { limit_traffic_count zone=z; limit_traffic_count zone=there status=429; }
    location /queue { limit_traffic_count zone=z; limit_traffic_conn zone=queue max=$arg_max queue=1 status=429; }
    location /dry   { limit_traffic_count zone=z dry_run; add_header X-Seen $limit_traffic_status; empty_gif; }
SERVER

    # A queue decides after the others have been charged, so its refusal is a true refund.
    for my $other (qw(here there queue)) {
        send_values($nginx, "k=$other", 'x');
        is $nginx->statuses(map { "/$other?max=0&k=$other&v=$_" } qw(x y)), '429 429', "$other refuses a known value and a new one";
        eventually(sub { used($nginx, $other) }, 1, 'only the known one is counted');
        is send_values($nginx, "k=$other", qw(z y x)), '200:0 503:0 200:0', 'and only it is free';
    }
    is join(' ', map { $nginx->get("/dry?k=dry&v=$_")->{headers}{'x-seen'} } qw(x y z x)), 'PASSED PASSED REJECTED_DRY_RUN PASSED',
        'a dry run counts likewise';
    return $nginx->finish;
}

sub with_a_ban {
    my (@backend) = @_;
    my $nginx = start('limit=1 window=1h ban=1h', @backend);
    is $nginx->statuses(map { "/?k=a&v=$_" } qw(x x y x)), '200 200 503 503', 'one value too many bans the known ones too';
    return $nginx->finish;
}

sub across_workers {
    my (@backend) = @_;
    my $nginx = start('limit=10 window=1h', @backend, workers => 4, log_level => 'crit');
    my $load  = $nginx->load(requests => 1000, connections => 20, key => sub { $_[0] % 50 }, path => sub { '/?k=a&v=' . $_[0] % 50 });
    is scalar(grep { $_->{200} } values %{ $load->run->{by_key} }), 10, 'exactly ten of fifty values pass';
    is used($nginx, 'a'),                                           10, 'and are counted';
    return $nginx->finish;
}

local_and_stored(
    'a fixed window'      => sub { counting('fixed',   @_) },
    'an aligned window'   => sub { counting('aligned', @_) },
    'a variable limit'    => \&variable_limit,
    'beside other limits' => \&beside_other_limits,
    'with a ban'          => \&with_a_ban,
);
local_and_stored('the next window' => \&next_window, 'across workers' => \&across_workers);
done_testing;

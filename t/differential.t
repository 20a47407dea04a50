# The migration promise: renaming the stock directives changes no status, variable or log line.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";
use POSIX ();
use Test::Traffic;

my $HTTP = <<'END';
    limit_req_zone  $arg_k zone=first:1m  rate=1r/m;
    limit_req_zone  $arg_j zone=second:1m rate=1r/m;
    limit_conn_zone $arg_k zone=busy:1m;
    limit_conn_zone $arg_j zone=crowd:1m;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    log_format outcome '$request_uri $status $limit_req_status $limit_conn_status';
    access_log logs/access.log outcome;
END

my $SERVER = <<'END';
    location /plain  { empty_gif; limit_req zone=first; }
    location /burst  { empty_gif; limit_req zone=first burst=3 nodelay; limit_req_status 429; }
    location /pair   { empty_gif; limit_req zone=first burst=4 nodelay; limit_req zone=second burst=2 nodelay; }
    location /dry    { empty_gif; limit_req zone=first burst=5 delay=2; limit_req_dry_run on; }
    location /quiet  { empty_gif; limit_req zone=second burst=3; limit_req_dry_run on; limit_req_log_level notice; }
    location /page   { empty_gif; limit_req zone=first; error_page 503 =200 /plain; }
    location /try    { limit_req zone=first burst=1 nodelay; try_files /absent /plain; }
    location /denied { empty_gif; limit_req zone=first burst=1 nodelay; satisfy any; deny all; }
    location /wait   { empty_gif; limit_req zone=first burst=1; }

    location /hold   { proxy_pass http://app; limit_conn busy 9; limit_conn crowd 9; }
    location /one    { empty_gif; limit_conn busy 1; }
    location /two    { empty_gif; limit_conn busy 2; limit_conn crowd 2; limit_conn_status 429; }
    location /trial  { empty_gif; limit_conn busy 1; limit_conn_dry_run on; limit_conn_log_level warn; }
    location /mixed  { empty_gif; limit_conn busy 2; limit_req zone=first burst=2 nodelay; }
END

sub renamed { my ($text) = @_; return $text =~ s/\blimit_(req|conn)/limit_traffic_$1/gr }

# The excess is rounded, since it drains while the test runs.
sub log_lines {
    my ($nginx) = @_;
    return map { s/^\S+ \S+ (\S+) \d+#\d+: \*\d+/$1/r =~ s/excess: (\d+\.\d{3})\b/'excess: ' . POSIX::ceil($1)/er }
        $nginx->error_log->lines('by zone');
}

sub compare {
    my ($name, $outcomes, $story) = @_;
    return subtest $name => sub {
        my $stock = nginx(http_config => $HTTP,          config => $SERVER);
        my $ours  = nginx(http_config => renamed($HTTP), config => renamed($SERVER));
        for my $nginx ($stock, $ours) {
            $story->($nginx->start);
            $nginx->finish;
        }
        ok scalar $stock->access_log->lines(qr/ $_\b/), "stock saw $_" for @$outcomes;
        is_deeply [ $ours->access_log->lines ], [ $stock->access_log->lines ], 'statuses and variables';
        is_deeply [ log_lines($ours) ],         [ log_lines($stock) ],         'log lines';
    };
}

# The same paths for a given seed, on keys that include the empty one.
sub random_paths {
    my ($seed, $count, @locations) = @_;
    srand $seed;
    my @keys = ('', 'a' .. 'e');
    return map { "/$locations[rand @locations]?k=$keys[rand @keys]&j=$keys[rand @keys]" } 1 .. $count;
}

for my $seed (1 .. 3) {
    my @paths = random_paths($seed, 80, qw(plain burst pair dry quiet page try denied));
    compare(
        "rates, seed $seed",
        [qw(PASSED REJECTED DELAYED_DRY_RUN REJECTED_DRY_RUN)],
        sub { shift->statuses(@paths) }
    );
}

compare(
    'a delay that the client abandons',
    [qw(DELAYED 499 REJECTED)],
    sub {
        my ($nginx) = @_;
        $nginx->get('/wait?k=a');
        my $waiter = $nginx->begin('GET /wait?k=a');
        $nginx->error_log->wait_for('delaying request');
        $waiter->abort;
        $nginx->get('/wait?k=a');
    }
);

compare(
    'concurrency, as requests come and go',
    [qw(PASSED REJECTED REJECTED_DRY_RUN)],
    sub {
        my ($nginx) = @_;
        my @paths = random_paths(4, 30, qw(one two trial mixed));
        my @holders = map { [ $nginx->begin("GET /hold?$_"), $nginx->backend->take ] } qw(k=a&j=a k=a&j=b k=b&j=b);
        $nginx->statuses(@paths);
        for my $holder (@holders) {
            my ($exchange, $held) = @$holder;
            $held->release;
            $exchange->response;
            $nginx->statuses(@paths);
        }
    }
);

done_testing;

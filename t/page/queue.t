# The status page shows a queue's waiters, its slots in use and its max.

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin, "$FindBin::Bin/../lib";
use Page;
use Test::Traffic;

my $LOCATIONS = <<'END';
    location /limits/ { limit_traffic_api; }
    location /gpu     { limit_traffic_conn zone=gpu max=$arg_max queue=5 queue_timeout=1h; proxy_pass http://app; }
    location /hurried { limit_traffic_conn zone=gpu max=2 queue=5 queue_timeout=1ms; proxy_pass http://app; }
    location /auto    { limit_traffic_conn zone=auto max=auto floor=7 ceiling=7; empty_gif; }
    location /plain   { limit_traffic_conn zone=plain max=2; empty_gif; }
END
my $nginx = nginx(config => $LOCATIONS, http_config => <<'END')->start;
    upstream app { server 127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
    limit_traffic_conn_zone all zone=gpu:1m;
    limit_traffic_conn_zone all zone=auto:1m;
    limit_traffic_conn_zone all zone=plain:1m;
END
my ($GPU, $AUTO, $PLAIN) = map { ".zone[data-zone=$_] .queue" } qw(gpu auto plain);
my $browser = open_browser($nginx);

visit('/limits/');

subtest 'before any request' => sub {
    shows $GPU, qr/^0 waiting 0 slots in use \x{2013} max for each key 0 queued in all \S 0 timed out$/, 'max is not known';
    is $browser->text($PLAIN), '', 'a zone without a queue shows none';
};

subtest 'under load' => sub {
    my @requests = map { $nginx->begin('GET /gpu?max=2') } 1 .. 5;
    my @held     = map { $nginx->backend->take } 1 .. 2;
    shows $GPU,         qr/^3 waiting 2 slots in use 2 max for each key /, 'the card has the waiters, the slots and max';
    shows 'nav button', qr{^gpu \S+/s, 3 waiting$}m,                       'and the index has the waiters';

    $browser->resize(360, 700);
    is $browser->evaluate('document.documentElement.scrollWidth - document.documentElement.clientWidth'), 0, 'they fit a phone';
    $browser->resize(1300, 1600);

    is $nginx->get('/hurried')->{status}, 503, 'a wait times out';
    shows $GPU, qr/^3 waiting .* 1 timed out$/, 'and is counted';

    $_->release for @held;
    $nginx->backend->take->release for 1 .. 2;
    my $final = $nginx->backend->take;
    shows $GPU, qr/^0 waiting 1 slot in use 2 max for each key 4 queued in all \S 1 timed out$/, 'the queue drains';
    unlike $browser->text('nav'), qr/waiting/, 'and leaves the index';
    $final->release;
    $_->response for @requests;
};

subtest 'max' => sub {
    my $request = $nginx->begin('GET /gpu?max=1200');
    $nginx->backend->take->release;
    $request->response;
    shows $GPU, qr/^0 waiting 0 slots in use 1,200 max /, 'follows a variable';
    $nginx->get('/auto');
    shows $AUTO, qr/^0 waiting 0 slots in use 7 max /, 'and an estimate, with no queue=';
};

subtest 'a reload' => sub {
    $nginx->reload(config => $LOCATIONS =~ s/max=auto[^;]*/max=7/r =~ s/zone=plain max=2/$& queue=1/r);
    shows $PLAIN, qr/^0 waiting /, 'adds a queue to a card';
    shows $AUTO,  qr/^$/,          'and takes one away';
};

is_deeply $browser->evaluate('seen.faults'), [], 'no error, breach of policy or overlapping call';
undef $browser;
$nginx->finish;
done_testing;

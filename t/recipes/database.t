# nginx-conf/database.conf

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Stream;

my $nginx = nginx(conf_file => "$FindBin::Bin/../../nginx-conf/database.conf")->start;

is visits(21, $nginx, 18080), "Ready\n " x 20 . '-', 'a client gets 20 new connections at once';
visits(18, $nginx, 18080);
is scalar $nginx->error_log->lines('banning key'), 0, '19 refusals start no ban';
visit($nginx, 18080);
is scalar $nginx->error_log->lines('banning key for 3600s by zone "new"'), 1, 'the next does';
is visit($nginx, 18080, from => '127.0.0.2'), "Ready\n", 'other clients are served';

# The stand-in hangs up at once, so the backend takes its place to keep connections open.
$nginx->stop->configure(replace => { 'server 127.0.0.1:18081' => 'server 127.0.0.1:$TEST_NGINX_BACKEND_PORT' })->start;
my @held = map { hold($nginx, 18080) } 1 .. 5;
is visit($nginx, 18080), '-', 'a client may keep 5 open';

push @held, map { hold($nginx, 18080, from => '127.0.0.2') } 1 .. 3;
my $waiter = ask($nginx, 18080, from => '127.0.0.3');
ok !$nginx->backend->has_request(0.2), 'the database gets no ninth connection';
release(shift @held);
$nginx->backend->take->release;
is $waiter->response->{status}, 200, 'until one ends';

$nginx->finish;
done_testing;

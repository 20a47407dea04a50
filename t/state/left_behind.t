# A reload that cannot keep a zone's counts and bans says so.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../store/lib";
use Test::Store;
use Test::Traffic;
use Test::Traffic::Util qw(read_file);

my $WARNING = qr/\[warn\].* zone "z" leaves its counts and bans behind: /;

sub zone { my ($options) = @_; return "limit_traffic_count_zone \$arg_key zone=z:1m limit=1 window=1h $options;" }

sub start {
    my ($http_config) = @_;
    return nginx(http_config => $http_config, config => <<'END')->start;
    location /     { limit_traffic_count zone=z; empty_gif; }
    location /api/ { limit_traffic_api write=on; }
END
}

# The causes that the reload gives.
sub reload {
    my ($nginx, $http_config) = @_;
    my $log = $nginx->error_log->from_now;
    ok $nginx->reload(http_config => $http_config), 'reloaded';
    return join '; ', $log->text =~ /$WARNING(.*)/g;
}

subtest 'store= is added, changed and removed' => sub {
    my $redis  = redis();
    my $stores = join '', map { "limit_traffic_store $_ " . $redis->url . " prefix=$_ timeout=6s;" } qw(one two);
    my $nginx  = start($stores . zone(''));
    is $nginx->request('PUT /api/v1/zones/z/bans?key=a&for=1h')->{status}, 200, 'a key is banned';
    is reload($nginx, $stores . zone('store=one')), '"store=" was added', 'added';
    unlike $nginx->get('/api/v1/zones/z/bans')->{body}, qr/"a"/, 'the ban is not listed';
    is $nginx->admitted('/?key=a'), 1, 'nor in force';
    is reload($nginx, $stores . zone('store=one on_full=allow')), '', 'another option changes';
    like reload($nginx, $stores . zone('store=two')), qr/^"store=" changed/, 'changed';
    is reload($nginx, $stores . zone('')), '"store=" was removed', 'removed';
    is $nginx->admitted('/?key=a'),        1,                      'the old ban does not come back';
    $nginx->finish;
};

subtest 'a state file of another run is given' => sub {
    my $nginx = start(zone('state_file=old'));
    $nginx->stop->configure(http_config => zone(''))->start;
    is reload($nginx, zone('state_file=new')), '',                                     'a new file keeps the counts';
    is reload($nginx, zone('state_file=old')), 'it takes those of another state file', 'an old one has its own';
    $nginx->finish;
};

subtest 'a state file that was moved away and truncated' => sub {
    my $nginx = start(zone('state_file=file'))->allow_log(qr/exited on signal 7/);
    my $log   = $nginx->error_log->from_now;
    kill 'STOP', my @workers = $nginx->workers;
    rename $nginx->path('file'), $nginx->path('moved') or die "rename: $!\n";
    truncate $nginx->path('moved'), 0 or die "truncate: $!\n";
    $nginx->signal('HUP');
    ok $log->wait_for(qr/${WARNING}its state file was truncated/), 'the master lives to tell';
    kill 'CONT', @workers;
    wait_until('the old workers to go', sub { !kill 0, @workers });
    is $nginx->admitted('/?key=a'), 1, 'counting goes on';

    # valgrind also reports the signal that the old workers were expected to die of. An error would come before it.
    unlink grep { -e && read_file($_) =~ /\A[=\d\s]*Process terminating with default action of signal 7 / }
        map { $nginx->path("logs/valgrind.$_") } @workers;
    $nginx->finish;
};

done_testing;

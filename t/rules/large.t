# The largest file is loaded beside the event loop, whatever happens to the workers meanwhile.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib";
use List::Util qw(all);
use Test::Api;
use Test::Traffic;
use Test::Traffic::Env qw(use_valgrind);
use Test::Traffic::Util qw(read_file);

my $COUNT = use_valgrind() ? 4096 : 65_536;

# The limit tells the editions apart.
sub edition {
    my ($limit, $count) = @_;
    my $rule = '{"name": "r%d", "when": {"user": "u%d"}, "limits": [{"limit": %d, "window": "1h"}]}';
    return '{"rules": [' . join(',', map { sprintf $rule, $_, $_, $limit } 1 .. $count) . ']}';
}

my $nginx = nginx(files => { 'rules.json' => edition(1, 1) }, http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_rules_zone zone=z:1m file=rules.json { user $arg_user; }
    add_header X-Worker $pid always;
HTTP
    location / { limit_traffic_rules zone=z cost=0; limit_traffic_headers on; empty_gif; }
SERVER

sub edit { my (@edition) = @_; return replace_file($nginx->path('rules.json'), edition(@edition)) }

sub takes_effect {
    my ($limit, $name) = @_;
    return ok in_every_worker($nginx, '/?user=u1', sub { $_[0]{headers}{'x-ratelimit-limit'} == $limit }), $name;
}

# Clock ticks of CPU time, from a process's or a thread's directory.
sub ticks {
    my ($directory) = @_;
    my @fields = split ' ', read_file("$directory/stat") =~ s/.*\) //sr;
    return $fields[11] + $fields[12];
}

sub is_loading { my ($pid) = @_; return scalar grep { read_file($_) eq "rules\n" } glob "/proc/$pid/task/*/comm" }

sub wait_for_loading {
    my @workers = $nginx->workers;
    return wait_until('a thread that loads', sub { grep { is_loading($_) } @workers });
}

my %before = map { $_ => [ ticks("/proc/$_"), ticks("/proc/$_/task/$_") ] } $nginx->workers;
edit(2, $COUNT);
for my $pid (keys %before) {
    my ($all, $loop) = @{ $before{$pid} };
    ok wait_until('the work', sub { ticks("/proc/$pid") - $all > 3 * (1 + ticks("/proc/$pid/task/$pid") - $loop) }),
        "most of a worker's time is spent off its event loop";
}
takes_effect(2, 'the edit reaches every worker');
my @workers = $nginx->workers;
ok wait_until('idle workers', sub { all { !is_loading($_) } @workers }), 'and the threads end';

edit(3, $COUNT);
wait_for_loading();
$nginx->kill_workers;
takes_effect(3, 'an edit outlasts workers that are killed while they load it');

edit(4, $COUNT);
wait_for_loading();
@workers = $nginx->workers;
kill 'QUIT', @workers;
ok $nginx->error_log->wait_for("worker process $_ exited with code 0"), 'a worker exits cleanly meanwhile' for @workers;
wait_until('new workers', sub { $nginx->workers == @workers });
takes_effect(4, 'and the next ones load the edit');

replace_file($nginx->path('rules.json'), edition(5, 1) =~ s/"limit":/"cost": 6, "limit":/r);
ok $nginx->error_log->wait_for(qr/\[warn\].* cost 6 can never pass the limit of 5 of rule "r1" in \S+rules\.json/),
    'an edit is checked for costs that can never pass';

$nginx->finish;
done_testing;

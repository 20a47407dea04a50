# Limits hold on any steady clock, and state files pass from one to another.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use File::Temp;

use Test::Traffic::StateFile;
use Test::Traffic::Util qw(write_file);

my ($HOUR, $DAY) = (3600, 86_400);
my $YEAR = 365 * $DAY;

# Namespaces need privileges and a suspend needs hardware, so a library shows nginx what they would.
my $BUILD   = File::Temp->newdir;
my $LIBRARY = "$BUILD/machine.so";
chmod 0755, $BUILD;
system('cc', qw(-shared -fPIC -o), $LIBRARY, "$FindBin::Bin/fixtures/machine.c") == 0 or die "cc failed\n";

# Offsets are in seconds. A namespace's are also reported in /proc.
sub set_machine {
    my ($nginx, %machine) = @_;
    my @clocks = map { $machine{$_} // $machine{namespace} // 0 } qw(monotonic boottime);
    write_file($nginx->path('clocks.new'), join ' ', $machine{wall} // 0, @clocks);
    rename $nginx->path('clocks.new'), $nginx->path('clocks') or die "rename: $!\n";
    write_file($nginx->path('timens_offsets'), sprintf "monotonic %d 0\nboottime %1\$d 0\n", $machine{namespace} // 0);
    write_file($nginx->path('boot_id'),        'b' x 36);
    unlink $nginx->path('boot_id') if $machine{hides_boot_id};
    return $nginx;
}

sub start {
    my (%machine) = @_;
    my $nginx = nginx(main_config => 'env LD_PRELOAD; env MACHINE_DIRECTORY;', http_config => <<'HTTP', config => <<'SERVER');
    limit_traffic_count_zone all zone=saved:32k limit=5 window=1d state_file=saved;
    limit_traffic_count_zone all zone=today:32k limit=5 window=1d algorithm=aligned;
    limit_traffic_req_zone   all zone=rate:32k rate=1r/h;
    limit_traffic_req_zone   all zone=paced:32k rate=10r/s;
HTTP
    location /saved { empty_gif; limit_traffic_count zone=saved; }
    location /today { empty_gif; limit_traffic_count zone=today; }
    location /rate  { empty_gif; limit_traffic_req zone=rate; }
    location /paced { empty_gif; limit_traffic_req zone=paced burst=9; }
SERVER
    set_machine($nginx, %machine)->configure(env => { LD_PRELOAD => $LIBRARY, MACHINE_DIRECTORY => $nginx->dir });
    is $nginx->start->statuses('/saved', '/saved'), '200 200', 'two are used';
    return $nginx;
}

sub file { my ($nginx) = @_; return Test::Traffic::StateFile->new($nginx->path('saved')) }

sub has_history {
    my ($nginx, $elapsed) = @_;
    is $nginx->admitted('/saved'), 3, 'three are left';
    my $wait = $nginx->get('/saved')->{headers}{'retry-after'};
    cmp_ok abs($wait - $DAY + ($elapsed // 0)), '<', 600, 'the window keeps its end';
    is $nginx->admitted('/rate'),        1,             'a rate holds';
    is $nginx->statuses(('/paced') x 3), '200 200 200', 'delays end';
    return $nginx->finish;
}

# An upgrade shares the file only if the new master maps the same one.
sub upgrade_in_place {
    my ($nginx) = @_;
    my $inode = file($nginx)->inode;
    $nginx->upgrade;
    is file($nginx)->inode, $inode, 'old and new workers share the file';
    return $nginx;
}

my %FAKETIME = (monotonic => 56 * $YEAR, boottime => 56 * $YEAR);
my %MACHINES = (
    'a plain machine'             => {},
    'a clock that shows 56 years' => \%FAKETIME,
    'a namespace'                 => { namespace     => 10 * $DAY },
    'a namespace 40 years ahead'  => { namespace     => 40 * $YEAR },
    'a machine without a boot id' => { hides_boot_id => 1 },
);

for my $name (grep { !/plain/ } sort keys %MACHINES) {
    my %machine = %{ $MACHINES{$name} };
    subtest "an upgrade on $name" => sub { has_history(upgrade_in_place(start(%machine))) };
    subtest "a move to $name"     => sub { has_history(set_machine(start()->stop, %machine)->start) };
    subtest "a move from $name"   => sub { has_history(set_machine(start(%machine)->stop)->start) };
}

subtest 'a step of the wall clock does not mislead a move to a namespace' => sub {
    has_history(set_machine(start()->stop, namespace => 10 * $DAY, wall => 2 * $DAY)->start);
};

subtest 'nor a reload without a boot id' => sub {
    my $nginx = set_machine(start(hides_boot_id => 1), hides_boot_id => 1, wall => 2 * $DAY);
    ok $nginx->reload, 'reloaded';
    has_history($nginx);
};

subtest 'a reboot without a boot id' => sub {
    my $nginx = start(hides_boot_id => 1)->stop;
    has_history(set_machine($nginx, hides_boot_id => 1, wall => 5 * $HOUR)->start, 5 * $HOUR);
};

subtest 'a suspend counts as time' => sub {
    my $evening = 22 * $HOUR - time % $DAY;
    my $nginx   = start(wall => $evening);
    is $nginx->admitted('/today'), 5, "the day's quota is used up";
    set_machine($nginx, wall => $evening + 3 * $HOUR, boottime => 3 * $HOUR);
    is $nginx->statuses(('/paced') x 3), '200 200 200', 'a delay is not longer by it';
    is $nginx->admitted('/today'),       5,             'midnight has passed';
    has_history(upgrade_in_place($nginx), 3 * $HOUR);
};

my %OLD_FILES = (
    'on a machine that was once suspended' => [ { boottime  => $DAY },      { boottime  => $DAY },      1 ],
    'in its own namespace'                 => [ { namespace => 10 * $DAY }, { namespace => 10 * $DAY }, 1 ],
    'in another namespace'                 => [ {},                         { namespace => 10 * $DAY }, 0 ],
);
for my $name (sort keys %OLD_FILES) {
    my ($before, $after, $is_shared) = @{ $OLD_FILES{$name} };
    subtest "a file that is on CLOCK_MONOTONIC, $name" => sub {
        my $nginx = start(%$before)->stop;
        my $inode = file($nginx)->forget_boot_lead->inode;
        set_machine($nginx, %$after)->start;
        is 0 + (file($nginx)->inode == $inode), $is_shared, $is_shared ? 'is used in place' : 'is copied';
        has_history($nginx);
    };
}

done_testing;

# With state_file=, counts and bans outlast every process, and the machine.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use Test::Traffic::StateFile;

my @ALGORITHMS = qw(fixed aligned sliding log);
my @FIVES      = ('rate', @ALGORITHMS);
my ($HOUR, $DAY) = (3600, 86_400);

sub zones {
    my ($size) = @_;
    my %zones = (
        rate => [ req   => 'rate=1r/d',                                     'burst=4 nodelay' ],
        ban  => [ count => 'limit=$arg_limit window=1h ban=1d ban_after=2', '' ],
        map { $_ => [ count => "limit=5 algorithm=$_ window=" . ($_ eq 'aligned' ? '1y' : '1d'), '' ] } @ALGORITHMS,
    );
    my %text;
    for my $name (sort keys %zones) {
        my ($kind, $zone, $use) = @{ $zones{$name} };
        $text{http_config} .= "limit_traffic_${kind}_zone \$arg_key zone=$name:$size $zone state_file=$name.state;\n";
        $text{config}      .= "location /$name { limit_traffic_$kind zone=$name $use; empty_gif; }\n";
    }
    return %text;
}

sub file { my ($nginx, $name) = @_; return Test::Traffic::StateFile->new($nginx->path("$name.state")) }

sub files {
    my ($nginx) = @_;
    return map { file($nginx, $_) } @FIVES, 'ban';
}

sub retry_after { my ($nginx, $path) = @_; return $nginx->get($path)->{headers}{'retry-after'} }

sub is_about {
    my ($seconds, $wanted, $name) = @_;
    return ok(abs($seconds - $wanted) < 600, $name) || diag "got $seconds, expected about $wanted";
}

sub start_with_history {
    my $nginx = nginx(zones('64k'))->start;
    is $nginx->statuses(("/$_?key=a") x 2), '200 200', "$_: two are used" for @FIVES;
    is $nginx->statuses(map { "/ban?key=$_&limit=0" } qw(banned banned struck)), '503 503 503', 'a ban and a strike';
    return $nginx;
}

sub has_history {
    my ($nginx, $elapsed) = @_;
    is $nginx->admitted("/$_?key=a"), 3, "$_: three are left" for @FIVES;
    is_about(retry_after($nginx, "/$_?key=a"), $DAY - $elapsed, "$_: time is kept") for qw(rate fixed log);
    is_about(retry_after($nginx, '/ban?key=banned&limit=9'), $DAY - $elapsed, 'the ban keeps its end');
    is $nginx->statuses(map { "/ban?key=struck&limit=$_" } 9, 0, 9), '200 503 503', 'the strike counts';
    is $nginx->admitted('/fixed?key=b'),                             5,             'another key has all its own';
    is_deeply [ glob $nginx->path('*.state?*') ], [], 'no temporary file is left';
    return;
}

my %EVENTS = (
    'a stop'                    => sub { shift->stop->start },
    'a graceful stop'           => sub { shift->stop('QUIT')->start },
    'SIGKILL of every process'  => sub { shift->stop('KILL')->start },
    'a binary upgrade'          => sub { shift->upgrade },
    'a resize at a restart'     => sub { shift->stop->configure(zones('1m'))->start },
    'a resize at an upgrade'    => sub { shift->configure(zones('32k'))->upgrade },
    'a resize and then a crash' => sub { my $nginx = shift; $nginx->reload(zones('1m')); $nginx->stop('KILL')->start },
    'removal before a reload'   => sub {
        my $nginx = shift;
        unlink map { $_->path } files($nginx);
        $nginx->reload;
        $nginx->stop->start;
    },
    'a reload under other names' => sub {
        my $nginx = shift;
        $nginx->reload(map { s/(zone=\w+)/$1_renamed/gr } zones('64k'));
    },
    'a move to other files' => sub {
        my $nginx = shift;
        $nginx->reload(map { s/\.state/.moved/gr } zones('64k'));
        $nginx->stop->start;
    },
);

for my $event (sort keys %EVENTS) {
    subtest "everything survives $event" => sub {
        my $nginx = start_with_history();
        $EVENTS{$event}->($nginx);
        has_history($nginx, 0);
        $nginx->finish;
    };
}

# `ahead` is how much further on the old boot's steady clock was than this one's.
my %REBOOTS = (
    'a reboot after a long uptime'              => { ahead => 400 * $DAY, down => $HOUR, elapsed => $HOUR },
    'a reboot with a resize'                    => { ahead => $DAY, down => $HOUR, elapsed => $HOUR, size => '1m' },
    'a reboot after a short uptime'             => { ahead => 0,    down => $HOUR,        elapsed => $HOUR },
    'a reboot into a wall clock that went back' => { ahead => $DAY, down => -3650 * $DAY, elapsed => 0 },
);

for my $event (sort keys %REBOOTS) {
    my %case = %{ $REBOOTS{$event} };
    subtest "everything survives $event" => sub {
        my $nginx = start_with_history()->stop('KILL');

        # The turn of the year must not fall within the time that the machine was down.
        file($nginx, $_)->advance_clock($case{ahead})->reboot(down => $_ eq 'aligned' ? 0 : $case{down})
            for @FIVES, 'ban';
        $nginx->configure(zones($case{size} // '64k'))->start;

        # Were the time taken off at each start, it would now be taken twice.
        $nginx->stop('KILL')->start;
        has_history($nginx, $case{elapsed});
        $nginx->finish;
    };
}

subtest 'what ends while the machine is down is over' => sub {
    my $nginx = start_with_history()->stop;
    $_->advance_clock($DAY)->reboot(down => 367 * $DAY) for files($nginx);
    $nginx->start;
    is $nginx->admitted("/$_?key=a"),               5,   "$_: afresh" for @FIVES;
    is $nginx->statuses('/ban?key=banned&limit=9'), 200, 'the ban has ended';
    $nginx->finish;
};

subtest 'a steady clock that went back is a reboot, even under the same boot id' => sub {
    my $nginx = start_with_history()->stop;
    $_->advance_clock(30 * $DAY) for files($nginx);
    has_history($nginx->start, 0);
    $nginx->finish;
};

subtest 'the time of last use keeps up while nginx idles' => sub {
    my $nginx   = nginx(zones('64k'))->start;
    my $started = now();
    ok wait_until('a later stamp', sub { file($nginx, 'rate')->field('last_used') / 1e9 > $started }), 'stamped';
    $nginx->finish;
};

subtest 'during an upgrade the old and the new workers spend one quota' => sub {
    my $nginx = nginx(http_config => <<'HTTP', config => <<'SERVER')->start;
    limit_traffic_count_zone all zone=z:1m limit=10 window=1h state_file=z.state;
HTTP
    location /      { limit_traffic_count zone=z; empty_gif; }
    location /later { limit_traffic_count zone=z settle=7; proxy_pass http://127.0.0.1:$TEST_NGINX_BACKEND_PORT; }
SERVER
    my $client = $nginx->begin('GET /later');
    my $held   = $nginx->backend->take;
    is $nginx->upgrade->statuses('/'), 200, 'a new worker spends one';
    $held->release;
    is $client->status,       200, 'an old one then spends seven';
    is $nginx->admitted('/'), 2,   'two are left';
    $nginx->finish;
};

subtest 'a file is private, whole on disk, and written where its link points' => sub {
    my $nginx = nginx(zones('64k'), files => { 'disk/keep' => '' })->start->stop;
    my ($link, $target) = map { $nginx->path($_) } 'fixed.state', 'disk/fixed';
    rename $link, $target or die "rename: $!\n";
    symlink $target, $link or die "symlink: $!\n";
    $nginx->configure(zones('1m'))->start;
    ok -l $link, 'the link stays';
    my ($mode, $size, $blocks) = (stat $target)[ 2, 7, 12 ];
    is $size, 4096 + 2**20, 'a header page and the size of the zone';
    cmp_ok $blocks * 512, '>=', $size, 'with no holes';
    is sprintf('%o', $mode & oct 777), 600, 'for its owner alone';
    $nginx->finish;
};

subtest 'a copy with holes has them filled before any worker writes there' => sub {
    my $nginx = nginx(zones('1m'))->start;
    is $nginx->statuses('/fixed?key=a'), 200, 'one is used';
    my $path = file($nginx->stop, 'fixed')->path;
    is system('cp', '--sparse=always', $path, "$path.copy"), 0, 'copied';
    rename "$path.copy", $path or die "rename: $!\n";
    is $nginx->start->admitted('/fixed?key=a'), 4, 'four are left';
    cmp_ok 512 * (stat $path)[12], '>=', -s $path, 'no holes';
    $nginx->finish;
};

subtest "a zone that is given another zone's file takes it as it is" => sub {
    my $with = sub {
        my (%file) = @_;
        return (
            http_config => join('', map { "limit_traffic_count_zone \$arg_key zone=$_:64k limit=5 window=1d state_file=$file{$_};" } keys %file),
            config      => 'location / { limit_traffic_count zone=a; empty_gif; }',
        );
    };
    my $nginx = nginx($with->(a => 'a.state', b => 'b.state'))->start;
    is $nginx->admitted('/?key=k'), 5, 'the first file has a spent quota';
    ok $nginx->reload($with->(a => 'b.state')), 'reloaded';
    is $nginx->admitted('/?key=k'), 5, 'the second has none';
    $nginx->finish;
};

done_testing;

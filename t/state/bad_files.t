# A state file that cannot be used gets a clear error and is left as it was.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use Fcntl qw(LOCK_EX);
use POSIX qw(mkfifo);

use Test::Traffic::StateFile;

sub zone {
    my ($name, $size, $file) = @_;
    return "limit_traffic_count_zone all zone=$name:$size limit=5 window=1h state_file=$file;\n";
}

# A stopped nginx whose file `good` holds two of five.
sub with_history {
    my $nginx = nginx(http_config => zone(qw(z 64k good)), config => 'limit_traffic_count zone=z;')->start;
    is $nginx->statuses('/', '/'), '200 200', 'two are used';
    return ($nginx->stop, Test::Traffic::StateFile->new($nginx->path('good')));
}

sub fails_with {
    my ($nginx, $method, $message) = @_;
    my ($succeeded, $output) = $nginx->allow_log($message)->$method;
    ok !$succeeded, "$method fails";
    return like $output, qr/\[emerg\] .*\Q$message\E.* in \S+nginx\.conf:\d+$/m, 'with the cause and the line';
}

sub reload_fails_with {
    my ($nginx, $zones, $message) = @_;
    my $log = $nginx->allow_log($message)->error_log->from_now;
    ok !$nginx->reload(http_config => $zones), 'a reload fails';
    return is scalar $log->lines($message), 1, 'with the cause';
}

my $SIZE    = 4096 + 65_536;
my $FOREIGN = 'is not a state file of this module';
my %DAMAGE  = (
    'an empty file' => [ sub { $_[0]->overwrite('') }, 'is truncated: it has 0 bytes, less than a header' ],
    'half a header' =>
        [ sub { $_[0]->overwrite(substr $_[0]->bytes, 0, 20) }, 'is truncated: it has 20 bytes, less than a header' ],
    'a missing byte' => [
        sub { $_[0]->overwrite(substr $_[0]->bytes, 0, -1) },
        'is truncated or damaged: it has ' . ($SIZE - 1) . " bytes and should have $SIZE"
    ],
    'an extra byte' => [
        sub { $_[0]->overwrite($_[0]->bytes . 'x') },
        'is truncated or damaged: it has ' . ($SIZE + 1) . " bytes and should have $SIZE"
    ],
    'an impossible size' => [ sub { $_[0]->set_field(table_size => ~0) }, 'is truncated or damaged' ],
    'no table'    => [ sub { $_[0]->overwrite(substr $_[0]->set_field(table_size => 0)->bytes, 0, 4096) }, $FOREIGN ],
    'a text file' => [ sub { $_[0]->overwrite("precious\n") },                                             $FOREIGN ],
    'a file of zeroes' => [ sub { $_[0]->overwrite("\0" x $SIZE) }, $FOREIGN ],
    'a newer format'   =>
        [ sub { $_[0]->set_field(version => 2) }, 'has format version 2, and this module reads only version 1' ],
);

subtest 'a damaged, foreign or newer file' => sub {
    my ($nginx, $good) = with_history();
    my $running = nginx(http_config => zone(qw(z 64k own)), config => 'limit_traffic_count zone=z;')->start;
    is $running->statuses('/'), 200, 'another nginx uses one';
    for my $name (sort keys %DAMAGE) {
        subtest $name => sub {
            my $bad = Test::Traffic::StateFile->new($nginx->path('bad'))->overwrite($good->bytes);
            $DAMAGE{$name}[0]->($bad);
            my ($before, $message) = ($bad->snapshot, sprintf 'state file "%s" %s', $bad->path, $DAMAGE{$name}[1]);
            fails_with($nginx->configure(http_config => zone(qw(z 64k bad))), $_, $message)
                for qw(check_config try_start);
            reload_fails_with($running, zone('z', '1m', $bad->path), $message);
            is $bad->snapshot, $before, 'the file is as it was';
        };
    }
    is $running->admitted('/'), 4, 'the nginx that refused them has its count';
    $_->finish for $nginx, $running;
};

subtest 'a name that cannot be a file' => sub {
    my $nginx = nginx();
    mkfifo $nginx->path('pipe'), oct 600 or die "mkfifo: $!\n";
    my %causes = (
        'pipe'              => 'is not a regular file',
        'html'              => 'is not a regular file',
        'absent/z'          => 'could not be created (No such file or directory',
        'html/index.html/z' => 'could not be opened (Not a directory',
    );
    for my $file (sort keys %causes) {
        $nginx->configure(http_config => zone('z', '64k', $file));
        fails_with($nginx, $_, "$file\" $causes{$file}") for qw(check_config try_start);
    }
    $nginx->finish;
};

subtest 'one file in two zones, under any name' => sub {
    my ($nginx, $file) = with_history();
    symlink 'good', $nginx->path('soft') or die "symlink: $!\n";
    link $file->path, $nginx->path('hard') or die "link: $!\n";
    my $before = $file->snapshot;
    for my $pair ((map { [ 'good', $_ ] } 'good', $file->path, qw(html/../good soft hard)), [qw(new ./new)]) {
        $nginx->configure(http_config => zone('z', '64k', $pair->[0]) . zone('other', '1m', $pair->[1]));
        fails_with($nginx, $_, "\"$pair->[1]\" is already the state file of zone \"z\"") for qw(check_config try_start);
    }
    is $file->snapshot, $before, 'the file is as it was';
    ok !-e $nginx->path('new'), 'and none was made';
    $nginx->finish;
};

# A limit on the size of files fails the same call as a full disk does, and needs no root.
subtest 'no room on the disk' => sub {
    my ($nginx, $file) = with_history();
    my $before  = $file->snapshot;
    my $message = 'could not be allocated (File too large';
    $nginx->configure(wrapper => [ 'bash', '-c', 'trap "" XFSZ; ulimit -f 512; exec "$@"', 'bash' ]);

    fails_with($nginx->configure(http_config => zone(qw(z 1m new))), 'try_start', $message);
    is_deeply [ glob $nginx->path('new*') ], [], 'no part of a new file is left';
    fails_with($nginx->configure(http_config => zone(qw(z 1m good))), 'try_start', $message);
    is $file->snapshot, $before, 'one that was to grow is as it was';

    $nginx->configure(http_config => zone(qw(z 64k good)))->start;
    reload_fails_with($nginx, zone(qw(z 1m good)), $message);
    is $nginx->admitted('/'), 3, 'and keeps its count';
    is_deeply [ glob $nginx->path('good*') ], [ $file->path ], 'with nothing beside it';
    $nginx->finish;
};

subtest 'a file that another master is rewriting' => sub {
    my ($nginx, $file) = with_history();
    my $before = $file->snapshot;
    open my $lock, '<', $file->path or die "open: $!\n";
    flock $lock, LOCK_EX or die "flock: $!\n";
    fails_with($nginx, 'try_start', 'is being rewritten by another nginx');
    close $lock;
    is $file->snapshot,              $before, 'the file is as it was';
    is $nginx->start->admitted('/'), 3,       'and opens afterwards';
    $nginx->finish;
};

subtest 'a file that another master is creating' => sub {
    my $first  = nginx(http_config => zone('z', '1m', 'z.state'), config => 'limit_traffic_count zone=z;')->allow_log('[emerg]');
    my $path   = $first->path('z.state');
    my $second = nginx(http_config => zone('z', '1m', $path), config => 'limit_traffic_count zone=z;');
    open my $lock, '>', "$path.0.new" or die "open: $!\n";
    flock $lock, LOCK_EX or die "flock: $!\n";
    my ($has_started, $output) = $first->try_start;
    close $lock;
    ok !$has_started, 'the start fails';
    like $output, qr/is being rewritten by another nginx/, 'and says why';
    ok !-e $path, 'no file was made';
    is $first->start->admitted('/'),  5, 'the claim of a master that has died stops nobody';
    is $second->start->admitted('/'), 0, 'a second master shares the file';
    is_deeply [ glob "$path?*" ], [], 'the claim is gone';
    $_->finish for $first, $second;
};

subtest 'nginx -t writes nothing' => sub {
    my ($nginx, $file) = with_history();
    my $passes = sub {
        my ($passed, $output) = $nginx->configure(http_config => zone('z', @_))->check_config;
        return $passed || diag $output;
    };
    for my $is_rebooted (0, 1) {
        $file->reboot(down => 60) if $is_rebooted;
        my $before = $file->snapshot;
        ok $passes->($_, 'good'), "size $_ passes" for qw(64k 1m);
        is $file->snapshot, $before, 'the file is as it was';
    }
    ok $passes->(qw(64k new)), 'a new name passes';
    is_deeply [ glob $nginx->path('new*') ], [], 'and gets no file';

    $nginx->configure(http_config => zone(qw(z 64k good)))->start;
    my $inode = $file->inode;
    ok $passes->(qw(1m good)), 'another size passes beside a running nginx';
    is $file->inode,          $inode, 'which keeps its file';
    is $nginx->admitted('/'), 3,      'and its count';
    $nginx->finish;
};

subtest 'a second nginx that cannot bind leaves the first its file' => sub {
    my ($first, $file) = with_history();
    my $inode = $file->inode;
    my $port  = $first->configure(config => 'limit_traffic_count zone=z; listen 127.0.0.1:$TEST_NGINX_PORT_taken;')
        ->start->port('taken');
    my $second = nginx(http_config => zone('z', '1m', $file->path), config => "listen 127.0.0.1:$port;");
    my ($started) = $second->allow_log('bind()')->try_start;
    ok !$started, 'it does not start';
    is_deeply [ $file->inode, glob $file->path . '.*' ], [$inode], 'the file was not replaced';
    is $first->admitted('/'), 3, 'the first has its count';
    $_->finish for $first, $second;
};

done_testing;

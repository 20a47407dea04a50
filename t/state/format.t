# Every release opens a state file of format version 1 with all that it holds.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use IO::Compress::Gzip     qw(gzip);
use IO::Uncompress::Gunzip qw(gunzip);

use Test::Traffic::StateFile;

# Written by `write_history`, and never to be written again. For a new format, add a new file:
# TEST_NGINX_SAVE_STATE_FILE=FILE keeps what today's module wrote.
my $FIXTURE = "$FindBin::Bin/fixtures/version-1.state.gz";
my $KEYS    = 20;

# One zone takes each of these forms in turn, so that one file has records of every kind.
my @FORMS = (
    [ req => 'rate=1r/d', 'burst=4 nodelay' ],
    (map { [ count => "limit=5 window=30d algorithm=$_", '' ] } qw(fixed aligned sliding log)),
    [ count => 'limit=5 window=1y algorithm=aligned', '' ],
);
my $BANS = [ count => 'limit=$arg_limit window=1h ban=30d ban_after=2', '' ];

sub settings {
    my ($kind, $zone, $use) = @{ shift() };
    return (
        http_config => "limit_traffic_${kind}_zone \$http_x_key zone=z:32k $zone state_file=z.state;",
        config      => "limit_traffic_$kind zone=z $use;",
    );
}

sub ban_statuses {
    my ($nginx, $key, @limits) = @_;
    return join ' ', map { $nginx->get("/?limit=$_", 'X-Key' => $key)->{status} } @limits;
}

sub used_by { my ($key) = @_; return 1 + $key % 4 }

sub write_history {
    my $nginx = nginx(settings($BANS))->start;
    is ban_statuses($nginx, 'banned', 0, 0) . ' ' . ban_statuses($nginx, 'struck', 0), '503 503 503', 'refused';
    my @keys = map { ($_) x used_by($_) } 1 .. $KEYS;
    for my $form (@FORMS) {
        $nginx->reload(settings($form));
        my $sent = $nginx->load(requests => scalar @keys, connections => 1, key => sub { $keys[shift] })->run;
        is_deeply $sent->{total}, { 200 => scalar @keys }, "$form->[1]: used";
    }
    $nginx->finish;
    return Test::Traffic::StateFile->new($nginx->path('z.state'))->reboot(down => 0)->bytes;
}

sub holds_history {
    my ($bytes) = @_;
    my $nginx = nginx(settings($BANS), files => { 'z.state' => $bytes });
    Test::Traffic::StateFile->new($nginx->path('z.state'))->reboot(down => 0);
    is ban_statuses($nginx->start, 'banned', 9), 503, 'the ban';
    is ban_statuses($nginx, 'struck', 9, 0, 9), '200 503 503', 'the strike';
    for my $form (@FORMS) {
        $nginx->reload(settings($form));
        my $sent = $nginx->load(requests => 5 * $KEYS, connections => 1, key => sub { 1 + shift() % $KEYS })->run;
        is_deeply $sent->{by_key}, { map { $_ => { 200 => 5 - used_by($_), 503 => used_by($_) } } 1 .. $KEYS },
            "$form->[1]: every count";
    }
    return $nginx->finish;
}

subtest 'a file written today' => sub {
    my $bytes = write_history();
    holds_history($bytes);
    my $copy = $ENV{TEST_NGINX_SAVE_STATE_FILE}    or return;
    gzip(\$bytes, $copy, Minimal => 1, Level => 9) or die "cannot write $copy\n";
};

subtest 'a file of version 1' => sub {
    gunzip($FIXTURE, \my $bytes) or die "cannot read $FIXTURE\n";
    is unpack('x16 Q<', $bytes), 1, 'is what the fixture is';
    holds_history($bytes);
};

done_testing;

# A step of the wall clock neither locks clients out nor refills them. libfaketime makes the steps.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use Time::Piece;

use Test::Traffic::StateFile;
use Test::Traffic::Util qw(write_file);

my ($LIBRARY) = grep { -e } glob '/usr/{,local/}{lib,lib64,lib/*}/faketime/libfaketime.so.1'
    or die "libfaketime is not installed\n";
my @ZONES = qw(rate fixed aligned sliding log);
my $DAY   = 86_400;

sub step_clock {
    my ($nginx, $seconds) = @_;
    write_file($nginx->path('clock.new'), sprintf "%+d\n", $seconds);
    rename $nginx->path('clock.new'), $nginx->path('clock') or die "rename: $!\n";
    return $nginx;
}

# Starts at noon by nginx's clock, far from the turn of an aligned day.
my $NOON = $DAY / 2 - time % $DAY;

sub start {
    my %text;
    for my $name (@ZONES) {
        my ($kind, $zone, $use) =
            $name eq 'rate'
            ? ('req', 'rate=1r/d', 'burst=4 nodelay')
            : ('count', "limit=5 window=1d algorithm=$name", '');
        $text{http_config} .= "limit_traffic_${kind}_zone all zone=$name:64k $zone state_file=$name.state;\n";
        $text{config}      .= "location /$name { limit_traffic_$kind zone=$name $use; empty_gif; }\n";
    }
    my $nginx = nginx(%text);
    my %env   = (
        LD_PRELOAD                   => $LIBRARY,
        FAKETIME_TIMESTAMP_FILE      => $nginx->path('clock'),
        FAKETIME_NO_CACHE            => 1,
        FAKETIME_DONT_FAKE_MONOTONIC => 1,
    );
    step_clock($nginx, $NOON)->configure(env => \%env)->start;
    is $nginx->statuses(("/$_") x 2), '200 200', "$_: two are used" for @ZONES;
    return $nginx;
}

sub is_unmoved {
    my ($nginx, $step) = @_;
    my $date = Time::Piece->strptime($nginx->get('/')->{headers}{date}, '%a, %d %b %Y %T GMT');
    cmp_ok abs($date->epoch - time - $NOON - $step), '<', 600, 'nginx sees the step';
    is $nginx->admitted("/$_"), 3, "$_: three are left" for @ZONES;
    my %waits = (rate => $DAY, fixed => $DAY, log => $DAY, aligned => $DAY / 2);
    cmp_ok abs($nginx->get("/$_")->{headers}{'retry-after'} - $waits{$_}), '<', 1800, "$_: the wait is the same"
        for sort keys %waits;
    return $nginx->finish;
}

for my $step (-400 * $DAY, 400 * $DAY) {
    my $direction = $step < 0 ? 'back' : 'forward';
    subtest "a step $direction while nginx runs" => sub {
        is_unmoved(step_clock(start(), $NOON + $step), $step);
    };
    subtest "a step $direction while it is stopped" => sub {
        is_unmoved(step_clock(start()->stop('KILL'), $NOON + $step)->start, $step);
    };
    subtest "a step $direction before a reboot is not taken for time down" => sub {
        my $nginx   = step_clock(start(), $NOON + $step);
        my $stepped = now();
        my @files   = map { Test::Traffic::StateFile->new($nginx->path("$_.state")) } @ZONES;
        for my $file (@files) {
            wait_until('a stamp after the step', sub { $file->field('last_used') / 1e9 > $stepped });
        }
        $nginx->stop;
        $_->set_field(boot_id => 'another') for @files;
        is_unmoved($nginx->start, $step);
    };
}

done_testing;

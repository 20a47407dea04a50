# What the other files rely on: a failure in any process of `side_by_side` fails the file.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::More;

use Test::Traffic::Process qw(run);

my $tests =
  'side_by_side(passes => sub { ok 1 }, fails => sub { ok 0; ok 1 }, dies => sub { ok 1; die }, empty => sub { })';
my ( $status, $output ) = run(
    {}, $^X, "-I$FindBin::Bin/../lib", "-I$FindBin::Bin/lib",
    qw(-MTest::Store -MTest::More -e),
    "$tests; done_testing"
);
is_deeply [ $output =~ /^((?:not )?ok) \d - \w+$/mg ], [ 'ok', ('not ok') x 3 ], 'each is reported';
isnt $status, 0, 'and the file fails';

done_testing;

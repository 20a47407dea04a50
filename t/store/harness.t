# What the other files rely on: a failure in any process of `side_by_side` fails the file, and a link is slow but whole.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::More;
use Test::Store;

use Test::Traffic::Process qw(run);
use Test::Traffic::Util    qw(connect_to now read_more);

my $tests =
  'side_by_side(passes => sub { ok 1 }, fails => sub { ok 0; ok 1 }, dies => sub { ok 1; die }, empty => sub { })';
my ( $status, $output ) = run(
    {}, $^X, "-I$FindBin::Bin/../lib", "-I$FindBin::Bin/lib",
    qw(-MTest::Store -MTest::More -e),
    "$tests; done_testing"
);
is_deeply [ $output =~ /^((?:not )?ok) \d - \w+$/mg ], [ 'ok', ('not ok') x 3 ], 'each is reported';
isnt $status, 0, 'and the file fails';

sub echo {
    my ( $socket,   $text )  = @_;
    my ( $expected, $reply ) = ( '$' . length($text) . "\r\n$text\r\n", '' );
    print {$socket} "*2\r\n\$4\r\nECHO\r\n$expected";
    while ( length $reply < length $expected ) { read_more( $socket, \$reply ) or last }
    return $reply eq $expected;
}

my $redis  = redis();
my $link   = slow_link( $redis, 0.08 );
my $socket = connect_to( $link->port );
ok echo( $socket, pack 'N*', 1 .. 2_000_000 ), 'a link carries 8 MB each way, in order';
my $began = now();
echo( $socket, 'a' );
cmp_ok now() - $began, '>=', 0.08, 'and takes its round trip';
$link->cut;
ok !read_more( $socket, \( my $rest = '' ) ), 'a cut closes its connections';
my $late = eval { connect_to( $link->port ) };
ok !$late, 'and refuses new ones';
ok echo( connect_to( $link->mend->port ), 'b' ), 'until it is mended';

done_testing;

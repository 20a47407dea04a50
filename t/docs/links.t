# Every link within the manual leads to a file, and to a heading if it names one.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use File::Basename qw(dirname);
use Test::More;
use Test::Traffic::Util qw(read_file);

sub prose_of { my ($path) = @_; return read_file($path) =~ s/^```.*?^```$//msgr }

# The heading in lower case, without punctuation and with dashes for spaces.
sub anchors_of { my ($path) = @_; return map { lc($_) =~ s/[^\w -]//gr =~ tr/ /-/r } prose_of($path) =~ /^#+ (.*)/mg }

sub is_broken {
    my ($page, $link)   = @_;
    my ($file, $anchor) = split /#/, $link;
    my $target = length $file ? dirname($page) . "/$file" : $page;
    return !-e $target || (defined $anchor && !grep { $_ eq $anchor } anchors_of($target));
}

chdir "$FindBin::Bin/../.." or die "cannot enter the project: $!\n";
for my $page (glob '{README,t/README,t/*/README,docs/*,docs/reference/*}.md') {
    is_deeply [ grep { is_broken($page, $_) } prose_of($page) =~ /\]\((?!https?:)([^)\s]+)\)/g ], [], $page;
}
ok is_broken('README.md', $_), "$_ would be found" for 'docs/none.md', 'docs/cli.md#none';

done_testing;

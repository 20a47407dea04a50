# What docs/recipes.md quotes of a file in nginx-conf/ is in that file.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;
use Test::Traffic::Util qw(read_file);

my $ROOT = "$FindBin::Bin/../..";

sub lines_of {
    my ($text) = @_;
    return map { join ' ', split ' ' } grep { /\S/ } split /\n/, $text;
}

for my $section (split /^## /m, read_file("$ROOT/docs/recipes.md")) {
    my ($name, $quoted) = $section =~ m{\]\(\.\./nginx-conf/([\w-]+)\.conf\).*?^```nginx\n(.*?)^```$}ms or next;
    my %is_in_file = map { $_ => 1 } lines_of(read_file("$ROOT/nginx-conf/$name.conf"));
    is_deeply [ grep { !$is_in_file{$_} } lines_of($quoted) ], [], "$name: quoted as it is";
    ok -f "$ROOT/t/recipes/$name.t", "$name: has a test";

    my %shown = $section =~ /^<!-- file: (\S+) -->\n```\w*\n(.*?)^```$/msg;
    is $shown{$_}, read_file("$ROOT/nginx-conf/$_"), "$_: shown whole" for sort keys %shown;
}

done_testing;

# docs/reference/ has every directive, parameter and variable that the source knows.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use File::Find qw(find);
use List::Util qw(uniq);
use Test::Traffic;
use Test::Traffic::Util qw(read_file);

my $ROOT = "$FindBin::Bin/../..";

sub source_of {
    my ($path) = @_;
    my $source = '';
    find({ no_chdir => 1, wanted => sub { $source .= read_file($_) if /\.rs$/ } }, "$ROOT/$path");
    return $source;
}

# `$known` shows that the search of the source still finds what it should.
sub has_all {
    my ($what, $known, $names, $is_documented) = @_;
    my %is_found = map { $_ => 1 } @$names;
    is_deeply [ grep { !$is_found{$_} } @$known ],             [], "the source's $what are found";
    is_deeply [ grep { !$is_documented->($_) } uniq @$names ], [], "all $what are documented";
    return;
}

my $page   = join '', map { read_file($_) } glob "$ROOT/docs/reference/*.md";
my $syntax = join '', $page =~ /^    Syntax: (.*(?:\n {5,}.*)*\n)    Default: \S.*\n    Context: \S/mg;
my $code   = join "\n", $syntax, $page =~ s/^```.*?^```$//msgr =~ /`([^`\n]+)`/g;
my ($module, $config) = map { source_of($_) } 'crates/config/src', 'crates/config/src/read';

has_all(
    'directives', [qw(limit_traffic_req_zone limit_traffic_count_dry_run)],
    [ $module =~ /\bc"(limit_traffic_\w+)"/g ],
    sub { $syntax =~ /^ +$_[0]\b/m },
);

my $index = read_file("$ROOT/docs/directives.md");
for my $section (grep { /^limit_traffic_/ } split /^#+ /m, $page) {
    my ($name) = $section =~ /^(\w+)/;
    like $section, qr/\A.*\n\n[A-Z].*?^```nginx\n.*?^    Syntax:/ms, "$name has its purpose, an example, and then its syntax";
    like $index,   qr/#$name\)/,                                      'and is in the index';
}

# Names with `=`, the flags listed beside them, and the words that values are compared with.
my @parameters = (
    $config =~ /"([a-z_]+=)"/g,
    (map { /"([a-z_]+)"/g } grep { /="/ } $config =~ /&\[((?:\s*"[a-z_]+=?",?)+)\s*\]/g),
    $config =~ /\boptional\(&\["([a-z_]+)"\]/g,
    $config =~ /\bb"([a-z][a-z0-9_]*)"/g,
    source_of('crates/core/src/limiter/quota.rs') =~ /Self::\w+ => "(\w+)"/g,
    source_of('crates/core/src/parameters.rs') =~ /: &str = "(\w+)"/g,
);
has_all(
    'parameters', [qw(rate= ban_after= nodelay dry_run unlimited draft12 sliding)],
    \@parameters, sub { $code =~ /\b$_[0](?:(?<==)|\b)/ },
);

has_all(
    'variables', [qw(limit_traffic_addr limit_traffic_state_)],
    [ map { source_of($_) =~ /"(limit_traffic_\w+)/g } 'src/variables.rs', 'crates/engine/src/report/variables.rs' ],
    sub { $page =~ /^\|[^|]*`\$$_[0](?:NAME|V4_V6)?`/m },
);

done_testing;

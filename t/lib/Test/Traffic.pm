package Test::Traffic;

# What a test file imports; see t/README.md.

use strict;
use warnings;

use Exporter 'import';
use Test::More;

use Test::Traffic::Block;
use Test::Traffic::Server;
use Test::Traffic::Spec;
use Test::Traffic::Util qw(now wait_until);

our @EXPORT = (@Test::More::EXPORT, qw(run_tests nginx now wait_until));

sub nginx {
    my (%options) = @_;
    return Test::Traffic::Server->new(%options);
}

# Runs the blocks after __DATA__. The arguments are defaults for their sections.
sub run_tests {
    my (%defaults) = @_;
    my $spec = do { local $/ = undef; readline *main::DATA };
    for my $block (Test::Traffic::Spec::parse($spec)) {
        my ($name, $sections) = @$block;
        subtest $name => sub { Test::Traffic::Block->new(%defaults, %$sections)->run };
    }
    return done_testing;
}

1;

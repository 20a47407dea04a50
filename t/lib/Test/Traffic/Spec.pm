package Test::Traffic::Spec;

# Reads block syntax. Test::Base must be imported to work, and it exports
# rivals of Test::More's functions, so it is kept to this package.

use strict;
use warnings;

use Test::Base;

# Returns a [name, { section => value }] for each block.
sub parse {
    my ($text) = @_;
    return map { [ $_->name, _sections($_) ] } Test::Base->new->spec_string($text)->blocks;
}

sub _sections {
    my ($block) = @_;
    return { map { $_ => scalar($block->$_) // '' } keys %{ $block->original_values } };
}

1;

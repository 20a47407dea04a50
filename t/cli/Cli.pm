package Cli;

# Runs the `limit-traffic` command.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';

use Test::Traffic::Env qw(cli_path);

our @EXPORT = qw(limit_traffic);

# Returns its standard output.
sub limit_traffic {
    my (@arguments) = @_;
    open my $output, '-|', cli_path(), @arguments or croak "cannot run limit-traffic: $!";
    my $text = do { local $/ = undef; readline $output };
    close $output or croak "limit-traffic @arguments failed";
    return $text;
}

1;

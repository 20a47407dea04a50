package Test::Store;

# What a test of a store imports beside Test::Traffic; see t/store/README.md.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';
use File::Temp;
use List::Util qw(pairs sum0);
use Test::More;
use Time::HiRes qw(sleep);

use Test::Store::Cluster;
use Test::Store::Link;
use Test::Store::Redis;
use Test::Traffic::Env qw(time_scale);
use Test::Traffic::Server;
use Test::Traffic::Util qw(now read_file wait_until);

our @EXPORT = qw(redis cluster slow_link machine side_by_side eventually sleep_until total_of scaled library);

sub redis   { my (@options) = @_; return Test::Store::Redis->new(@options)->start }
sub cluster { my (@options) = @_; return Test::Store::Cluster->new(@options) }

sub slow_link {
    my ( $server, $round_trip ) = @_;
    return Test::Store::Link->new( to => $server, round_trip => $round_trip );
}

# A timeout of this many seconds, in nginx's syntax.
sub scaled { my ($seconds) = @_; return 1000 * $seconds * time_scale() . 'ms' }

# A running nginx with the store `s`. Unless `store` says otherwise it is patient, and a failure shows as a refusal.
sub machine {
    my ( $url, %options ) = @_;
    my $store = join ' ', $url, 'timeout=' . scaled(6), 'on_error=reject', delete $options{store} // ();
    $options{http_config} = "keepalive_requests 100000000; limit_traffic_store s $store;\n$options{http_config}";
    return Test::Traffic::Server->new(%options)->start;
}

# Runs each NAME => CODE as a subtest in a process of its own, so that their waits overlap.
sub side_by_side {
    my (@tests) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    for my $run ( map { _fork_test(@$_) } pairs @tests ) {
        waitpid $run->{pid}, 0;
        my ( $has_passed, $output ) = ( $? == 0, read_file( $run->{output}->filename ) );
        note $output;
        ok $has_passed, $run->{name} or diag $output;
    }
    return;
}

sub _fork_test {
    my ( $name, $test ) = @_;
    my $output = File::Temp->new;
    my $pid    = fork // croak "fork: $!";
    return { name => $name, pid => $pid, output => $output } if $pid;

    open STDERR, '>>', $output->filename or croak "$output: $!";
    my $builder = Test::More->builder;
    $builder->reset;
    $builder->$_( \*STDERR ) for qw(output failure_output todo_output);
    $test->();
    done_testing;

    # Test::More sets the exit status only in the process that loaded it.
    exit !$builder->is_passing;
}

# For what reaches the store only after the response.
sub eventually {
    my ( $observe, $expected, $name ) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $seen;
    return eval {
        wait_until( $name, sub { ( $seen = $observe->() ) eq $expected } );
    } ? pass $name : is $seen, $expected, $name;
}

# For promises that are about time itself.
sub sleep_until {
    my ($moment) = @_;
    sleep 0.02 while now() < $moment;
    return;
}

# How many requests of these loads got the status.
sub total_of {
    my ( $status, @results ) = @_;
    return sum0 map { $_->{total}{$status} // 0 } @results;
}

sub library {
    my ($name) = @_;
    my ($path) = grep { -e } glob "/usr/{,local/}{lib,lib64,lib/*}/$name" or croak "$name is not installed";
    return $path;
}

1;

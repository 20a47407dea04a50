package Test::Traffic::Process;

# Running commands, and following daemons through /proc.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';
use File::Temp;
use POSIX qw(WNOHANG _exit);

use Test::Traffic::Util qw(read_file wait_until);

our @EXPORT_OK = qw(run is_running children_of members_of private_kilobytes);

# Returns the wait status and the output. The output goes through a file,
# because a daemon would hold a pipe open.
sub run {
    my ($env, @command) = @_;
    my $output = File::Temp->new;
    my $pid    = fork // croak "fork: $!";
    if (!$pid) {
        local @ENV{ keys %$env } = values %$env;
        open STDOUT, '>>', $output->filename or _exit(126);
        open STDERR, '>&', \*STDOUT          or _exit(126);
        exec { $command[0] } @command or _exit(127);
    }
    if (!eval { wait_until("@command", sub { waitpid $pid, WNOHANG }) }) {
        kill 'KILL', $pid;
        waitpid $pid, 0;
        croak $@;
    }
    return ($?, read_file($output->filename));
}

sub is_running { my ($pid) = @_; return scalar _status($pid) }

sub children_of {
    my ($parent) = @_;
    return map { $_->{pid} } grep { $_->{parent} == $parent } _all();
}

sub members_of {
    my ($session) = @_;
    return map { $_->{pid} } grep { $_->{session} == $session } _all();
}

# Resident memory that is neither shared zones nor files: the heap and the stacks.
sub private_kilobytes {
    my ($pid) = @_;
    return read_file("/proc/$pid/status") =~ /^RssAnon:\s*(\d+)/m ? $1 : croak "process $pid is gone";
}

sub _all {
    return map { _status(m{(\d+)}) } glob '/proc/[0-9]*';
}

# A zombie counts as gone: a container's init may never reap it.
sub _status {
    my ($pid) = @_;
    my ($state, $parent, $session) = read_file("/proc/$pid/stat") =~ /.*\) (\S) (\d+) \d+ (\d+)/s or return;
    return if $state =~ /[ZX]/;
    return { pid => $pid, parent => $parent, session => $session };
}

1;

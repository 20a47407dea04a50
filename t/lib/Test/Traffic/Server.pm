package Test::Traffic::Server;

# One nginx in a directory of its own.

use strict;
use warnings;

use Carp qw(croak);
use Cwd qw(abs_path);
use File::Basename qw(dirname);
use File::Temp qw(tempdir);
use List::Util qw(all any none);
use Test::More ();

use Test::Traffic::Backend;
use Test::Traffic::Client;
use Test::Traffic::Config;
use Test::Traffic::Env qw(nginx_binary use_http2 use_valgrind);
use Test::Traffic::Load;
use Test::Traffic::Log;
use Test::Traffic::Process qw(children_of is_running members_of run);
use Test::Traffic::Util qw(read_file reserve_port wait_until write_file);

my $TROUBLE = qr/\[(?:alert|crit|emerg)\]|panic/;

# The session of each running nginx, and the test process that started it. A
# session holds one daemon's workers and upgraded masters, and nothing else.
my %started_by;

END {
    kill 'KILL', map { members_of($_) } grep { $started_by{$_} == $$ } keys %started_by;
}

## no critic (RequireLocalizedPunctuationVars)
$SIG{$_} = sub { exit 1 } for qw(HUP INT TERM);    # so that END runs
$SIG{PIPE} = sub { };                              # unlike IGNORE, not inherited by nginx
## use critic

sub new {
    my ($class, %options) = @_;
    my $self = bless {
        dir     => tempdir('limit-traffic-XXXXXX', TMPDIR => 1, CLEANUP => !$ENV{TEST_NGINX_NO_CLEAN}),
        options => { workers => 2, log_level => 'info', env => {}, wrapper => [] },
        ports   => {},
        allowed => [],
    }, $class;
    write_file($self->path('logs/error.log'),  '');
    write_file($self->path('html/index.html'), "It works\n");
    return $self->configure(%options);
}

sub configure {
    my ($self, %changes) = @_;
    my $files = delete $changes{files} // {};
    write_file($self->path($_), $files->{$_}) for keys %$files;
    $self->{options} = { %{ $self->{options} }, %changes };
    write_file($self->path('nginx.conf'), Test::Traffic::Config::render($self, $self->{options}));
    return $self;
}

sub dir  { my ($self) = @_; return $self->{dir} }
sub pid  { my ($self) = @_; return $self->{master} }
sub path { my ($self, $name) = @_; return "$self->{dir}/$name" }

sub port {
    my ($self, $name) = @_;
    return $self->{ports}{ $name // 'http1' } //= reserve_port();
}

sub backend { my ($self) = @_; return $self->{backend} //= Test::Traffic::Backend->new }

# Logs

sub log_file   { my ($self, $name) = @_; return Test::Traffic::Log->new($self->path("logs/$name")) }
sub error_log  { my ($self) = @_; return $self->log_file('error.log') }
sub access_log { my ($self) = @_; return $self->log_file('access.log') }

sub allow_log {
    my ($self, @patterns) = @_;
    push @{ $self->{allowed} }, map { Test::Traffic::Log::as_regex($_) } @patterns;
    return $self;
}

sub troubles {
    my ($self) = @_;
    my @lines = grep {
        my $line = $_;
        none { $line =~ $_ } @{ $self->{allowed} }
    } $self->error_log->lines($TROUBLE);
    return @lines, grep { length } map { read_file($_) } glob $self->path('logs/valgrind.*');
}

# Requests

sub client {
    my ($self, %options) = @_;
    my $http2 = $options{http2} // (use_http2() && !$options{port} && !$self->{options}{conf_file});
    return Test::Traffic::Client->new(
        port  => $options{port} // $self->port($http2 ? 'http2' : 'http1'),
        http2 => $http2,
    );
}

sub begin    { my ($self, @request) = @_; return $self->client->begin(@request) }
sub request  { my ($self, @request) = @_; return $self->client->request(@request) }
sub get      { my ($self, @request) = @_; return $self->client->get(@request) }
sub statuses { my ($self, @paths)   = @_; return $self->client->statuses(@paths) }

# How many requests pass before one is refused, which uses up a rate's burst or a quota.
sub admitted {
    my ($self, $path, %headers) = @_;
    for my $count (0 .. 1000) {
        my $status = $self->get($path, %headers)->{status};
        return $count if $status == 503;
        croak "$path answered $status" if $status != 200;
    }
    croak "$path refuses nothing";
}

sub load {
    my ($self, %options) = @_;
    return Test::Traffic::Load->new(port => $self->port, %options);
}

# Life cycle

sub check_config {
    my ($self) = @_;
    my ($status, $output) = $self->_nginx('-t');
    return ($status == 0, $output);
}

sub try_start {
    my ($self) = @_;
    croak 'nginx is already running' if $self->{master};
    unlink $self->path('logs/nginx.pid');
    my ($status, $output) = $self->_nginx;
    return (0, $output) if $status;

    $self->{session} = $self->{master} = wait_until('the pid file', sub { $self->_pid_on_file });
    $started_by{ $self->{session} } = $$;
    $self->_wait_for_workers;
    return (1, $output);
}

sub start {
    my ($self) = @_;
    my ($started, $output) = $self->try_start;
    croak "nginx did not start:\n$output" if !$started;
    return $self;
}

# TERM by default; QUIT lets requests finish; KILL is a crash of every process.
sub stop {
    my ($self, $signal) = @_;
    my $session = $self->{session} or return $self;
    $signal //= 'TERM';

    # The master kills workers that take over a second to exit, as they may under valgrind.
    $self->allow_log(qr/exited on signal 9/) if use_valgrind();
    $self->signal($signal);
    wait_until(
        'nginx to stop',
        sub {
            return 0 if is_running($self->{master});
            my @left = members_of($session);
            kill $signal, @left;
            return !@left;
        }
    );
    delete $started_by{$session};
    delete @$self{qw(session master)};
    return $self;
}

sub finish {
    my ($self) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my @troubles = $self->stop->troubles;
    return Test::More::ok(!@troubles, 'nginx reported no trouble') || Test::More::diag(join "\n", @troubles);
}

sub signal {
    my ($self, $signal) = @_;
    kill $signal, $self->{master} // croak 'nginx is not running';
    return $self;
}

# True once only new workers accept connections; false if nginx refused the configuration.
sub reload {
    my ($self, %changes) = @_;
    my @old    = $self->workers;
    my $log    = $self->error_log->from_now;
    my $failed = qr/\[emerg\] $self->{master}#/;
    $self->configure(%changes)->signal('HUP');
    wait_until('the reload', sub { $log->lines($failed) || $self->_have_retired(@old) });
    return $log->lines($failed) ? 0 : 1;
}

# Starts a new master with USR2, then retires the old one.
sub upgrade {
    my ($self) = @_;
    my ($old_master, @old) = ($self->{master}, $self->workers);
    $self->signal('USR2');
    $self->{master} = wait_until(
        'the new master',
        sub { my $pid = $self->_pid_on_file; return $pid != $old_master && $pid }
    );
    $self->_wait_for_workers;
    kill 'QUIT', $old_master;
    wait_until('the old workers to retire', sub { $self->_have_retired(@old) });
    return $self;
}

# Pids of the workers that accept connections, so not those draining after a reload, nor a cache's processes.
sub workers {
    my ($self) = @_;
    my @children  = children_of($self->{master});
    my %for_cache = map { $_ => 1 } $self->error_log->text =~ /: start cache \w+ process (\d+)$/mg;
    return grep { !$for_cache{$_} && !$self->_have_retired($_) } @children;
}

# Kills the given workers, or all, and waits for their replacements.
sub kill_workers {
    my ($self, @pids) = @_;
    my %children = map { $_ => 1 } children_of($self->{master});
    @pids = $self->workers if !@pids;
    croak "not all of @pids are workers of this nginx" if any { !$children{$_} } @pids;

    $self->allow_log(map { "worker process $_ exited on signal 9" } @pids);

    # Otherwise a worker that is killed later could first give a dead one's slot to its own waiter.
    kill 'STOP', @pids;
    kill 'KILL', @pids;
    $self->error_log->wait_for("worker process $_ exited on signal 9") for @pids;
    $self->_wait_for_workers;
    return $self;
}

sub _have_retired {
    my ($self, @pids) = @_;
    my $log = $self->error_log->text;
    return all { !is_running($_) || $log =~ /\] $_#\d+: gracefully shutting down/ } @pids;
}

sub _wait_for_workers {
    my ($self) = @_;
    my ($wanted) = read_file($self->path('nginx.conf')) =~ /^\s*worker_processes\s+(\d+)/m;
    return wait_until('the workers', sub { $self->workers >= ($wanted // 1) });
}

sub _pid_on_file {
    my ($self) = @_;
    return read_file($self->path('logs/nginx.pid')) =~ /^(\d+)\n/ ? $1 : 0;
}

sub _nginx {
    my ($self, @arguments) = @_;

    # nginx frees little at exit, so leak reports would be its own.
    my @valgrind = (
        qw(valgrind --quiet --trace-children=yes --leak-check=no --vgdb=no --num-callers=30),
        '--suppressions=' . abs_path(dirname(__FILE__) . '/../../valgrind.supp'),
        '--log-file=' . $self->path('logs/valgrind.%p'),
    );
    return run(
        $self->{options}{env}, @{ $self->{options}{wrapper} }, (use_valgrind() ? @valgrind : ()), nginx_binary(),
        '-p', "$self->{dir}/", '-c', 'nginx.conf', '-e', 'logs/error.log', @arguments,
    );
}

1;

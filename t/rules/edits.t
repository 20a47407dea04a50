# How edits of a rules file reach the workers, and what a bad one does.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/../api/lib", "$FindBin::Bin/../store/lib";
use Carp qw(croak);
use POSIX qw(mkfifo);
use Test::Api;
use Test::Store qw(side_by_side sleep_until);
use Test::Traffic;
use Test::Traffic::Env qw(nginx_binary time_scale use_valgrind);
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(write_file);

my $FILE = 'live/rules.json';

# The limit tells the editions apart.
sub edition { my ($limit) = @_; return rules_text({ name => 'all', limits => [ { limit => $limit, window => '1h' } ] }) }

sub server {
    my (%options) = @_;
    return nginx(workers => 3, files => { $FILE => edition(1000) }, http_config => <<"HTTP", config => <<'SERVER', %options);
    limit_traffic_rules_zone zone=plans:1m file=$FILE { user \$arg_user; }
HTTP
    add_header X-Worker $pid always;
    location /limits/ { limit_traffic_api; }
    location / { limit_traffic_rules zone=plans cost=0; limit_traffic_headers on; empty_gif; }
SERVER
}

sub takes_effect {
    my ($nginx, $limit, $name) = @_;
    my $began = now();
    in_every_worker($nginx, '/', sub { $_[0]{headers}{'x-ratelimit-limit'} == $limit });
    return cmp_ok now() - $began, '<', 2 * time_scale(), $name;
}

sub limits_in_force {
    my ($nginx) = @_;
    my %seen;
    in_every_worker($nginx, '/', sub { $seen{ $_[0]{headers}{'x-ratelimit-limit'} } = 1 });
    return join ' ', sort keys %seen;
}

sub point {
    my ($link, $target) = @_;
    symlink $target, "$link.new" or croak "$link: $!";
    rename "$link.new", $link or croak "$link: $!";
    return;
}

sub ways_to_edit {
    my $nginx = server()->start;
    my ($path, @workers) = ($nginx->path($FILE), $nginx->workers);

    write_file($path, edition(1001));
    takes_effect($nginx, 1001, 'a write in place');

    my @times = (stat $path)[ 8, 9 ];
    write_file($path, edition(1002));
    utime @times, $path;
    takes_effect($nginx, 1002, 'one that keeps the size and the time');

    replace_file($path, edition(1003));
    takes_effect($nginx, 1003, 'a rename');

    write_file($nginx->path("$_/rules.json"), edition($_)) for 1004, 1005;
    point($path, '../data/rules.json') if symlink '1004', $nginx->path('data');
    takes_effect($nginx, 1004, 'a link in place of the file');

    point($nginx->path('data'), '1005');
    takes_effect($nginx, 1005, 'a swap of the linked directory, as Kubernetes does');

    point($nginx->path('data'), '1004');
    takes_effect($nginx, 1004, 'a swap back to the older file');
    is_deeply [ $nginx->workers ], \@workers, 'all with the same workers';
    is scalar $nginx->error_log->lines('loaded 1 rules from'), 6, 'and one line for each';
    return $nginx->finish;
}

# `$spoil` is given the path, and `$cause` is what nginx should say of the result.
sub bad_file {
    my ($spoil, $cause) = @_;
    my $nginx = server()->start;
    my $path  = $nginx->path($FILE);
    replace_file($path, edition(2000));
    takes_effect($nginx, 2000, "the last good rules are not the master's");

    $spoil->($path);
    my $spoilt_at = now();
    like wait_until('the error', sub { api($nginx, 'GET plans/rules')->{error} }), $cause, 'the API has the cause';
    is metrics($nginx)->{'rules_last_load_successful{zone="plans"}'}, 0, 'the metrics have the fact';
    is limits_in_force($nginx),               2000, 'the last good rules stay';
    is limits_in_force($nginx->kill_workers), 2000, 'in respawned workers too';

    $nginx->allow_log(qr/\[emerg\].*rules file/);
    my ($is_valid, $output) = $nginx->check_config;
    ok !$is_valid, 'nginx -t fails';
    like $output, qr/rules file "\Q$path\E" .*nginx\.conf:\d+/, 'and names the file and the directive';
    like $output, $cause,                                       'and the cause';
    ok !$nginx->reload, 'a reload is refused';
    is limits_in_force($nginx), 2000, 'and changes nothing';

    # A file is read once more when it is a second old.
    sleep_until($spoilt_at + 1.6);
    my @lines = $nginx->error_log->lines(qr/\[error\].*keeps its last good rules/);
    is scalar @lines, 1, 'the error is logged once';
    like $lines[0], $cause, 'with the cause';

    replace_file($path, edition(3000));
    takes_effect($nginx, 3000, 'a good file is taken up again');
    is api($nginx, 'GET plans/rules')->{error}, undef, 'and ends the error';
    return $nginx->finish;
}

sub bad_text {
    my ($text, $cause) = @_;
    return sub { bad_file(sub { replace_file($_[0], $text) }, $cause) };
}

sub no_descriptors {
    my $nginx = server(workers => 1)->start;
    my $limit = sub { is((run({}, 'prlimit', '--pid', $nginx->workers, "--nofile=$_[0]:"))[0], 0, "the worker may have $_[0] files") };
    $limit->(3);
    write_file($nginx->path('old.json'), edition(4000));
    utime 1, 1, $nginx->path('old.json');
    rename $nginx->path('old.json'), $nginx->path($FILE) or croak $!;
    $nginx->error_log->wait_for('cannot be read (Too many open files');
    $limit->(1024);
    takes_effect($nginx, 4000, 'an edit that could not be read is tried again');
    return $nginx->finish;
}

sub stopping {
    my $nginx = server()->start;
    unlink $nginx->path($FILE);
    my ($status, $output) = run({}, nginx_binary(), '-p', $nginx->dir, qw(-c nginx.conf -e logs/error.log -s reopen));
    is $status, 0, 'nginx -s works without the file' or diag $output;
    return $nginx->finish;
}

side_by_side(
    'ways to edit'         => \&ways_to_edit,
    'a half-written file'  => bad_text(substr(edition(1), 0, 30), qr/line 1, column \d+/),
    'an empty file'        => bad_text('', qr/empty/),
    'an unknown attribute' => bad_text(qq({"rules": [\n{"name": "a", "per": ["usr"]}]}), qr/"usr" at line 2, column 23/),
    'a deleted file'       => sub { bad_file(sub { unlink $_[0] }, qr/cannot be read \(No such file/) },
    'a pipe'               => sub { bad_file(sub { mkfifo("$_[0].new", oct 600) && rename "$_[0].new", $_[0] }, qr/not a regular file/) },
    'signals'              => \&stopping,

    # valgrind keeps descriptors of its own above the limit.
    use_valgrind() ? () : ('a worker without descriptors' => \&no_descriptors),
);
done_testing;

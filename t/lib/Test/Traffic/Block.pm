package Test::Traffic::Block;

# Runs one `=== TEST` block against an nginx of its own.

use strict;
use warnings;

use Test::More;

use Test::Traffic::Log;
use Test::Traffic::Server;

# First in the file, so that a scenario sees none of this module's variables.
sub _compile_scenario {
    my $source = "package main; sub { my (\$nginx, \$backend) = \@_;\n#line 1 scenario\n" . shift() . "\n}";
    return eval $source // die $@;    ## no critic (ProhibitStringyEval)
}

my @SERVER_SECTIONS = qw(main_config http_config config workers log_level);
my %IS_SECTION      = map { $_ => 1 } @SERVER_SECTIONS, qw(
    user_files must_die request more_headers signal error_code response_headers response_headers_like
    response_body response_body_like response_body_unlike concurrent_requests status_counts scenario
    error_log no_error_log grep_error_log grep_error_log_out access_log ONLY LAST
);
my %ON_SIGNAL = (
    HUP  => sub { ok shift->reload, 'reloaded' },
    USR2 => sub { shift->upgrade },
    KILL => sub { shift->kill_workers },
    TERM => sub { shift->stop->start },
);

sub new {
    my ($class, %sections) = @_;
    my @unknown = grep { !$IS_SECTION{$_} } sort keys %sections;
    die "unknown sections: @unknown\n" if @unknown;
    return bless {%sections}, $class;
}

sub run {
    my ($self) = @_;
    my %options = map { $_ => $self->{$_} =~ s/\s+\z//r } grep { defined $self->{$_} } @SERVER_SECTIONS;
    my $nginx   = Test::Traffic::Server->new(%options, files => $self->_user_files);
    $nginx->allow_log(_list($self->{error_log}));

    my $finished = eval { $self->_exercise($nginx); 1 };
    if (!$finished) {
        my $error = $@;
        fail 'the block ran to its end';
        diag $error, join "\n", grep { !/\[notice\]/ } $nginx->error_log->lines;
    }
    $nginx->finish;
    $self->_check_logs($nginx);
    return;
}

sub _exercise {
    my ($self, $nginx) = @_;
    if (exists $self->{must_die}) {
        my ($started) = $nginx->allow_log('[emerg]')->try_start;
        return ok !$started, 'nginx refuses to start';
    }
    $nginx->start;

    my $has_other_work = $self->{concurrent_requests} || $self->{scenario};
    my $request        = $self->{request} // ($has_other_work ? [] : 'GET /');
    my @requests       = ref $request ? @$request : $request =~ s/\n\z//r;
    $self->_request($nginx, $requests[$_], $_) for 0 .. $#requests;

    $self->_concurrent_requests($nginx)                             if $self->{concurrent_requests};
    _compile_scenario($self->{scenario})->($nginx, $nginx->backend) if $self->{scenario};
    return;
}

# A section holds one value for all requests, or a list with one for each.
sub _nth {
    my ($self, $section, $index) = @_;
    my $value = $self->{$section};
    return $value if ref $value ne 'ARRAY';
    die "$section has no entry for request ", $index + 1, "\n" if $index > $#$value;
    return $value->[$index];
}

sub _begin {
    my ($self, $nginx, $request, $index) = @_;
    my @headers = map { split /:\s*/, $_, 2 } _list($self->_nth('more_headers', $index));
    return $nginx->begin($request, headers => \@headers);
}

sub _request {
    my ($self, $nginx, $request, $index) = @_;
    if (my $signal = $self->_nth('signal', $index)) {
        ($ON_SIGNAL{ $signal =~ s/\s+//r } // die "unknown signal $signal\n")->($nginx);
    }
    my $response = $self->_begin($nginx, $request, $index)->response;
    my $label    = sprintf 'request %d (%.40s)', $index + 1, $request =~ s/\n.*//sr;

    is $response->{status}, 0 + ($self->_nth('error_code', $index) // 200), "$label: status";
    $self->_check_headers($response->{headers}, $index, $label);

    my ($body, $like, $unlike) = map { $self->_nth("response_body$_", $index) } '', '_like', '_unlike';
    is $response->{body}, $body, "$label: body" if defined $body;
    like $response->{body},   qr/$like/s,   "$label: body" if defined $like;
    unlike $response->{body}, qr/$unlike/s, "$label: body" if defined $unlike;
    return;
}

sub _check_headers {
    my ($self, $headers, $index, $label) = @_;
    for my $line (_list($self->_nth('response_headers', $index))) {
        my ($name, $value) = $line =~ /^!\s*(\S+)/ ? ($1, '') : split /:\s*/, $line, 2;
        is $headers->{ lc $name } // '', $value, "$label: $name";
    }
    for my $line (_list($self->_nth('response_headers_like', $index))) {
        my ($name, $pattern) = split /:\s*/, $line, 2;
        like $headers->{ lc $name } // '', qr/^(?:$pattern)$/, "$label: $name";
    }
    return;
}

sub _concurrent_requests {
    my ($self, $nginx) = @_;
    my @requests  = _list($self->{concurrent_requests});
    my @exchanges = map { $self->_begin($nginx, $requests[$_], $_) } 0 .. $#requests;
    my %counts;
    $counts{ $_->status }++ for @exchanges;
    my $expected = $self->{status_counts} // '200=' . @requests;
    return is_deeply \%counts, { $expected =~ /(\d+)=(\d+)/g }, 'statuses of the concurrent requests';
}

sub _check_logs {
    my ($self, $nginx) = @_;
    my $log = $nginx->error_log;
    for my $pattern (_list($self->{error_log})) {
        ok scalar $log->lines($pattern), "error log has $pattern" or diag $log->text;
    }
    for my $pattern (_list($self->{no_error_log})) {
        is join("\n", $log->lines($pattern)), '', "error log lacks $pattern";
    }
    if (my ($pattern) = _list($self->{grep_error_log})) {
        my $regex = Test::Traffic::Log::as_regex($pattern);
        is join('', map { /($regex)/ && "$1\n" } $log->lines($regex)), $self->{grep_error_log_out}, 'error log matches';
    }
    is $nginx->access_log->text, $self->{access_log}, 'access log' if defined $self->{access_log};
    return;
}

sub _user_files {
    my ($self) = @_;
    my (undef, %files) = split /^>>> *(\S+)\n/m, $self->{user_files} // '', -1;
    return { map { ("html/$_" => $files{$_}) } keys %files };
}

# The lines of a text section, or the items of an `eval` one.
sub _list {
    my ($value) = @_;
    return         if !defined $value;
    return @$value if ref $value eq 'ARRAY';
    return $value  if ref $value;
    return grep { length } map { s/^\s+|\s+$//gr } split /\n/, $value;
}

1;

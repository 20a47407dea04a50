package Test::Api;

# Calls the API that a test has put at /limits/, and edits rules files.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';
use JSON::PP qw(decode_json);
use List::Util qw(all);

use Test::Traffic::Util qw(wait_until write_file);

our @EXPORT = qw(call api fault metrics escaped rules_text replace_file in_every_worker);

# `$call` is "METHOD route". The response gains `json`.
sub call {
    my ($nginx, $call, %headers) = @_;
    my $response = $nginx->request($call =~ s{ }{ /limits/}r, headers => [%headers]);
    my $is_json  = ($response->{headers}{'content-type'} // '') eq 'application/json' && length $response->{body};
    return { %$response, json => $is_json ? decode_json($response->{body}) : undef };
}

# The JSON of a call below v1/zones/ that must succeed.
sub api {
    my ($nginx, $call) = @_;
    my $response = call($nginx, $call =~ s{ }{ v1/zones/}r);
    croak "$call answered $response->{status}: $response->{body}" if $response->{status} != 200;
    return $response->{json};
}

# "STATUS message" of such a call that should fail.
sub fault {
    my ($nginx, $call) = @_;
    my $response = call($nginx, $call =~ s{ }{ v1/zones/}r);
    return join ' ', $response->{status}, $response->{json}{error} // ();
}

# Each sample by its name and labels, without the prefix.
sub metrics {
    my ($nginx) = @_;
    return { call($nginx, 'GET metrics')->{body} =~ /^limit_traffic_(.*) (\S+)$/mg };
}

sub escaped { my ($bytes) = @_; return $bytes =~ s/(\W)/sprintf '%%%02X', ord $1/gaer }

sub rules_text { my (@rules) = @_; return JSON::PP->new->canonical->encode({ rules => \@rules }) }

sub replace_file {
    my ($path, $text) = @_;
    write_file("$path.new", $text);
    rename "$path.new", $path or croak "$path: $!";
    return;
}

# Waits until each worker's latest answer to the path satisfies `$holds`. The server must add `X-Worker: $pid`.
sub in_every_worker {
    my ($nginx, $path, $holds) = @_;
    my %is_done = map { $_ => 0 } $nginx->workers;
    my $ask     = sub {
        my $response = $nginx->get($path);
        $is_done{ $response->{headers}{'x-worker'} } = $holds->($response);
        return all { $_ } values %is_done;
    };
    return wait_until("every worker's $path", $ask);
}

1;

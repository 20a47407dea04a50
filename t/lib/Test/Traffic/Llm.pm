package Test::Traffic::Llm;

# Calls to a language model, and a model server that a test steps through its reply.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';

use Test::Traffic::Util qw(read_more);

our @EXPORT = qw(
    bill_log last_bill chat asking post call events text_event usage_event completion
    chunks cut start_stream send_pieces end_stream wait_for_text
);

# For the `http` level. `last_bill` reads what it logs.
sub bill_log {
    my $format = join ' ', map { "\$limit_traffic_llm_$_" } qw(usage tokens input_tokens output_tokens cached_tokens);
    return "log_format bill '$format';\naccess_log logs/access.log bill;\n";
}

sub last_bill { my ($nginx) = @_; return ($nginx->access_log->lines)[-1] }

# A request whose prompt is estimated at 10 tokens, with these further members.
sub chat {
    my (@members) = @_;
    return '{' . join(',', '"model":"small"', '"prompt":"' . 'p' x 40 . '"', @members) . '}';
}

# The body as the upstream must get it, if it had no `stream_options`.
sub asking { my ($body) = @_; return $body =~ s/\}(\s*)\z/,"stream_options":{"include_usage":true}}$1/r }

sub post {
    my ($nginx, $path, $body, %headers) = @_;
    return $nginx->begin("POST $path", body => $body, headers => [ %{ { 'Content-Type' => 'application/json', %headers } } ]);
}

# One whole call. `reply`, `type` and `status` are the upstream's. The response also has `upstream`, the request there.
sub call {
    my ($nginx, $path, $body, %options) = @_;
    my $backend  = $nginx->backend;
    my $request  = post($nginx, $path, $body, %{ $options{headers} // {} });
    my $upstream = $backend->take;
    $upstream->release(
        status  => $options{status},
        body    => $options{reply} // completion(7, 5),
        headers => { 'Content-Type' => $options{type} // 'application/json', %{ $options{reply_headers} // {} } },
    );
    return { %{ $request->response }, upstream => $upstream };
}

sub events {
    my (@data) = @_;
    return join '', map { "data: $_\n\n" } @data;
}

sub text_event {
    my ($text) = @_;
    return events(qq({"id":"c","choices":[{"index":0,"delta":{"content":"$text"}}],"usage":null}));
}

sub _usage {
    my ($input, $output) = @_;
    return qq("usage":{"prompt_tokens":$input,"completion_tokens":$output,"total_tokens":) . ($input + $output) . '}';
}

sub usage_event { my (@tokens) = @_; return events('{"id":"c","choices":[],' . _usage(@tokens) . '}') }
sub completion  { my (@tokens) = @_; return '{"choices":[{"message":{"content":"Hello"}}],' . _usage(@tokens) . '}' }

sub cut { my ($text, $size) = @_; return unpack "(a$size)*", $text }

sub chunks {
    my (@pieces) = @_;
    return join '', map { sprintf "%x\r\n%s\r\n", length, $_ } @pieces;
}

sub start_stream {
    my ($upstream) = @_;
    print { $upstream->{socket} } "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
    return $upstream;
}

# Each piece is a chunk, which nginx hands to its filters as a buffer of its own.
sub send_pieces {
    my ($upstream, @pieces) = @_;
    print { $upstream->{socket} } chunks(@pieces);
    return;
}

sub end_stream {
    my ($upstream, @pieces) = @_;
    send_pieces($upstream, @pieces, '');
    return close $upstream->{socket};
}

# Waits until the client of a request in flight has this text, which must not span chunks or frames.
sub wait_for_text {
    my ($request, $text) = @_;
    my $connection = $request->{connection};
    while (index($connection->{input}, $text) < 0) {
        read_more($connection->{socket}, \$connection->{input}) or croak "the response ended without \"$text\"";
    }
    return 1;
}

1;

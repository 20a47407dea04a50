package Test::Traffic::Client;

# Sends each request on a connection of its own, over HTTP/1.1 or HTTP/2.

use strict;
use warnings;

use Carp qw(croak);

use Test::Traffic::Exchange;
use Test::Traffic::HTTP1;
use Test::Traffic::HTTP2;

sub new {
    my ($class, %options) = @_;
    return bless {%options}, $class;
}

# Sends a request and returns without waiting for the response.
sub begin {
    my ($self, $text, %options) = @_;
    my $protocol = $self->{http2} ? 'Test::Traffic::HTTP2' : 'Test::Traffic::HTTP1';
    return Test::Traffic::Exchange->new($protocol->new($self->{port}), _parse($text, %options), last => 1);
}

# Sends the requests as streams of one HTTP/2 connection.
sub begin_streams {
    my ($self, @texts) = @_;
    croak 'streams need an HTTP/2 client' if !$self->{http2};
    my $connection = Test::Traffic::HTTP2->new($self->{port});
    return map { Test::Traffic::Exchange->new($connection, _parse($_)) } @texts;
}

sub request { my ($self, @request) = @_; return $self->begin(@request)->response }

sub get {
    my ($self, $path, %headers) = @_;
    return $self->request("GET $path", headers => [%headers]);
}

sub statuses {
    my ($self, @paths) = @_;
    return join ' ', map { $self->get($_)->{status} } @paths;
}

# As in Test::Nginx: "METHOD /path", then the body on the following lines.
sub _parse {
    my ($text, %options) = @_;
    my ($method, $path, $body) = $text =~ /\A\s*([A-Z]+) (\S+)[ ]*(?:\n(.*))?\z/s
        or croak "cannot read the request \"$text\"";
    $body = $options{body} // $body // '';

    my ($host, @headers) = ('localhost');
    my @given = @{ $options{headers} // [] };
    while (my ($name, $value) = splice @given, 0, 2) {
        if (lc $name eq 'host') { $host = $value }
        else                    { push @headers, [ $name, $value ] }
    }
    my $length = $options{content_length} // length $body;
    push @headers, [ 'Content-Length', $length ] if $length;
    return { method => $method, path => $path, host => $host, headers => \@headers, body => $body, length => $length };
}

1;

package Test::Traffic::Held;

# A request that has reached the backend and awaits its response.

use strict;
use warnings;

use Carp qw(croak);

use Test::Traffic::Util qw(read_more);

sub new {
    my ($class, $socket) = @_;
    my $input = '';
    read_more($socket, \$input) or croak 'the request ended in its head' until $input =~ /\r\n\r\n/;

    my ($head,   $body) = split /\r\n\r\n/, $input, 2;
    my ($method, $path) = split ' ',        $head;
    my %headers = map { /^([^:\s]+): (.*)/ ? (lc $1, $2) : () } split /\r\n/, $head;
    read_more($socket, \$body) or croak 'the request ended in its body'
        while length $body < ($headers{'content-length'} // 0);

    return bless { socket => $socket, method => $method, path => $path, headers => \%headers, body => $body }, $class;
}

sub release {
    my ($self, %response) = @_;
    my $status  = $response{status} // 200;
    my $body    = $response{body}   // "released\n";
    my %headers = ('Content-Length' => length $body, %{ $response{headers} // {} });
    print { $self->{socket} } join "\r\n", "HTTP/1.0 $status Released",
        (map { "$_: $headers{$_}" } sort keys %headers), '', $body;
    close $self->{socket};
    return;
}

1;

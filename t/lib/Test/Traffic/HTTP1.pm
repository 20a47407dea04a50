package Test::Traffic::HTTP1;

# An HTTP/1.1 connection that carries one request.

use strict;
use warnings;

use Socket qw(SHUT_WR);

use Test::Traffic::Util qw(connect_to read_more);

sub new {
    my ($class, $port) = @_;
    return bless { socket => connect_to($port), input => '' }, $class;
}

sub send_head {
    my ($self, $request) = @_;
    print { $self->{socket} } join "\r\n", "$request->{method} $request->{path} HTTP/1.1",
        "Host: $request->{host}", 'Connection: close', (map { "$_->[0]: $_->[1]" } @{ $request->{headers} }), '', '';
    return;
}

sub send_body {
    my ($self, undef, $data) = @_;
    print { $self->{socket} } $data;
    return;
}

sub receive {
    my ($self) = @_;
    1 while read_more($self->{socket}, \$self->{input});
    my ($status, $head, $body) = $self->{input} =~ m{\AHTTP/1\.1 (\d+)(.*?\r\n)\r\n(.*)}s or return (0, [], '');
    $body = _unchunk($body) if $head =~ /^Transfer-Encoding: chunked/mi;
    return ($status, [ map { [ split /: ?/, $_, 2 ] } grep { /^\S+:/ } split /\r\n/, $head ], $body);
}

sub hang_up {
    my ($self) = @_;
    shutdown $self->{socket}, SHUT_WR;
    1 while read_more($self->{socket}, \$self->{input});
    return;
}

sub _unchunk {
    my ($chunks) = @_;
    my $body = '';
    while ($chunks =~ s/\A(?:\r\n)?([[:xdigit:]]+)\r\n//) {
        $body .= substr $chunks, 0, hex $1, '';
    }
    return $body;
}

1;

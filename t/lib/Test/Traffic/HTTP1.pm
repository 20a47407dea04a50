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

# After a body, `Connection: close` would have nginx linger: it ends its output before it logs the
# request and frees its slots. On a kept connection, the end comes only after `hang_up`.
sub send_head {
    my ($self, $request) = @_;
    my $connection = $request->{length} ? 'keep-alive' : 'close';
    print { $self->{socket} } join "\r\n", "$request->{method} $request->{path} HTTP/1.1",
        "Host: $request->{host}", "Connection: $connection",
        (map { "$_->[0]: $_->[1]" } @{ $request->{headers} }), '', '';
    return;
}

sub send_body {
    my ($self, undef, $data) = @_;
    print { $self->{socket} } $data;
    return;
}

sub receive {
    my ($self) = @_;
    1 while !_is_whole_and_kept($self->{input}) && read_more($self->{socket}, \$self->{input});
    my ($status, $head, $body) = $self->{input} =~ m{\AHTTP/1\.1 (\d+)(.*?\r\n)\r\n(.*)}s or return (0, [], '');
    $body = _unchunk($body) if $head =~ /^Transfer-Encoding: chunked/mi;
    return ($status, [ map { [ split /: ?/, $_, 2 ] } grep { /^\S+:/ } split /\r\n/, $head ], $body);
}

sub stop_sending {
    my ($self) = @_;
    return shutdown $self->{socket}, SHUT_WR;
}

sub hang_up {
    my ($self) = @_;
    $self->stop_sending;
    1 while read_more($self->{socket}, \$self->{input});
    return;
}

sub _is_whole_and_kept {
    my ($response) = @_;
    my ($head, $body) = split /\r\n\r\n/, $response, 2;
    return 0 if !defined $body || $head !~ /^Connection: keep-alive/mi;
    return $body =~ /(?:\A|\r\n)0\r\n\r\n\z/ if $head =~ /^Transfer-Encoding: chunked/mi;
    return length $body >= ($head =~ /^Content-Length: (\d+)/mi ? $1 : 0);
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

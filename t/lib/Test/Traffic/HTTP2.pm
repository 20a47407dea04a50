package Test::Traffic::HTTP2;

# A cleartext HTTP/2 connection: as much of RFC 9113 as a client of nginx needs.

use strict;
use warnings;

use Carp qw(croak);
use List::Util qw(min pairs);
use Protocol::HTTP2::Connection;
use Protocol::HTTP2::Constants qw(CLIENT);
use Protocol::HTTP2::HeaderCompression qw(headers_decode headers_encode);
use Socket qw(SHUT_WR);

use Test::Traffic::Util qw(connect_to read_more);

my ($DATA, $HEADERS, $RST_STREAM, $SETTINGS, $PING, $WINDOW_UPDATE, $CONTINUATION) = (0, 1, 3, 4, 6, 8, 9);
my ($END_STREAM, $ACK, $END_HEADERS) = (1, 1, 4);
my ($INITIAL_WINDOW_SIZE, $CANCEL) = (4, 8);
my ($MAX_FRAME, $DEFAULT_WINDOW, $WIDE_WINDOW) = (16_384, 65_535, 2**30);

sub new {
    my ($class, $port) = @_;
    my $self = bless { socket => connect_to($port), input => '', next_id => 1, streams => {} }, $class;
    print { $self->{socket} } "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    $self->_write($SETTINGS,      0, 0, pack 'nN', $INITIAL_WINDOW_SIZE, $WIDE_WINDOW);
    $self->_write($WINDOW_UPDATE, 0, 0, pack 'N', $WIDE_WINDOW);
    return $self;
}

sub send_head {
    my ($self, $request) = @_;
    my $stream = { id => $self->{next_id}, window => $DEFAULT_WINDOW, block => '', body => '' };
    $self->{streams}{ $stream->{id} } = $stream;
    $self->{next_id} += 2;

    my $block = encode_headers(
        [ ':method', $request->{method} ], [ ':scheme',    'http' ],
        [ ':path',   $request->{path} ],   [ ':authority', $request->{host} ],
        @{ $request->{headers} },
    );
    my ($type, $flags) = ($HEADERS, $request->{length} ? 0 : $END_STREAM);
    while (length $block) {
        my $piece = substr $block, 0, $MAX_FRAME, '';
        $self->_write($type, $flags | (length $block ? 0 : $END_HEADERS), $stream->{id}, $piece);
        ($type, $flags) = ($CONTINUATION, 0);
    }
    return $stream;
}

# nginx opens the connection's window fully, so only the stream's is tracked.
sub send_body {
    my ($self, $stream, $data, $is_last) = @_;
    while (length $data) {
        $self->_read_until(sub { $stream->{window} > 0 || $stream->{ended} });
        return if $stream->{window} <= 0;
        my $piece = substr $data, 0, min($MAX_FRAME, $stream->{window}), '';
        $stream->{window} -= length $piece;
        $self->_write($DATA, $is_last && !length $data ? $END_STREAM : 0, $stream->{id}, $piece);
    }
    return;
}

sub receive {
    my ($self, $stream) = @_;
    $self->_read_until(sub { $stream->{ended} });
    my ($status, @fields) = _decode_headers($stream->{block});
    return ($status ? $status->[1] : 0, \@fields, $stream->{body});
}

# The answer to the ping shows that nginx has seen the reset.
sub cancel {
    my ($self, $stream) = @_;
    $self->{pong} = 0;
    $self->_write($RST_STREAM, 0, $stream->{id}, pack 'N', $CANCEL);
    $self->_write($PING, 0, 0, "\0" x 8);
    return $self->_read_until(sub { $self->{pong} });
}

sub hang_up {
    my ($self) = @_;
    shutdown $self->{socket}, SHUT_WR;
    return $self->_read_until(sub { 0 });
}

# Each block starts from an empty dynamic table, so it is valid on any connection and in any order.
sub encode_headers {
    my (@fields) = @_;
    return headers_encode(Protocol::HTTP2::Connection->new(CLIENT)->encode_context, [ map { @$_ } @fields ]);
}

# nginx never refers to the dynamic table in a response, so none is kept between blocks.
sub _decode_headers {
    my ($block) = @_;
    my $decoder = Protocol::HTTP2::Connection->new(CLIENT);
    headers_decode($decoder, \$block, 0, length $block, 0) // croak 'nginx sent headers that cannot be decoded';
    return map { [@$_] } pairs @{ $decoder->decode_context->{emitted_headers} };
}

sub _write {
    my ($self, $type, $flags, $id, $payload) = @_;
    print { $self->{socket} } pack 'NCNa*', length($payload) << 8 | $type, $flags, $id, $payload;
    return;
}

sub _read_until {
    my ($self, $done) = @_;
    until ($done->()) {
        $self->_take_frame or read_more($self->{socket}, \$self->{input}) or last;
    }
    return;
}

sub _take_frame {
    my ($self) = @_;
    return 0 if length $self->{input} < 9;
    my ($word, $flags, $id) = unpack 'NCN', $self->{input};
    my ($size, $type) = (9 + ($word >> 8), $word & 0xff);
    return 0 if length $self->{input} < $size;
    my $payload = substr substr($self->{input}, 0, $size, ''), 9;

    $self->_write($SETTINGS, $ACK, 0, '') if $type == $SETTINGS && !($flags & $ACK);
    $self->{pong} = 1                     if $type == $PING;

    my $stream = $self->{streams}{$id} or return 1;
    $stream->{body}  .= $payload              if $type == $DATA;
    $stream->{block} .= $payload              if $type == $HEADERS || $type == $CONTINUATION;
    $stream->{window} += unpack 'N', $payload if $type == $WINDOW_UPDATE;
    $stream->{ended} = 1 if $type == $RST_STREAM || ($type == $DATA || $type == $HEADERS) && $flags & $END_STREAM;
    return 1;
}

1;

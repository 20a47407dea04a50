package Test::Traffic::Connection;

# One connection from a loopback address of the test's choice. It stays open between requests.

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IO::Socket::IP;
use IO::Socket::UNIX;
use Socket qw(IPPROTO_TCP SHUT_WR SOL_SOCKET SO_LINGER TCP_NODELAY);

use Test::Traffic::Util qw(patience read_more);

# Options are `path`, or `port`, `from` and `to`; and `prefix`, which is sent together with the first bytes.
sub new {
    my ($class, %options) = @_;
    my $socket = $options{path} ? IO::Socket::UNIX->new(Peer => $options{path}) : IO::Socket::IP->new(
        LocalHost => $options{from} // '127.0.0.1',
        PeerHost  => $options{to}   // '127.0.0.1',
        PeerPort  => $options{port},
        GetAddrInfoFlags => 0,    # Otherwise a machine needs an IPv6 address besides ::1.
    );
    $socket or croak "cannot connect: $!";
    setsockopt $socket, IPPROTO_TCP, TCP_NODELAY, 1 if !$options{path};
    return bless { socket => $socket, input => '', prefix => $options{prefix} // '' }, $class;
}

sub put {
    my ($self, $bytes) = @_;
    print { $self->{socket} } $self->{prefix} . ($bytes // '');
    $self->{prefix} = '';
    return $self;
}

# Waits for input that matches, and takes it. Returns nothing if nginx closes first.
sub take {
    my ($self, $pattern) = @_;
    until ($self->{input} =~ $pattern) {
        read_more($self->{socket}, \$self->{input}) or return;
    }
    $self->{input} =~ $pattern;
    return substr $self->{input}, 0, $+[0], '';
}

# Status 0 means that nginx closed without answering.
sub response {
    my ($self) = @_;
    my $head    = $self->take(qr/\r\n\r\n/) // return { status => 0, headers => {}, body => '' };
    my %headers = map { /^([^:\s]+): (.*)/ ? (lc $1, $2) : () } split /\r\n/, $head;
    my $length  = $headers{'content-length'} // 0;
    return { status => (split ' ', $head)[1], headers => \%headers, body => scalar $self->take(qr/\A.{$length}/s) };
}

sub get {
    my ($self, $path, %given) = @_;
    my %headers = (Host => 'localhost', %given);
    my @lines   = map { "$_: $headers{$_}" } sort keys %headers;
    return $self->put(join "\r\n", 'GET ' . ($path // '/') . ' HTTP/1.1', @lines, '', '')->response;
}

sub status { my ($self, @request) = @_; return $self->get(@request)->{status} }

# Lets curl make one request over this connection, with TLS, and closes it. Returns the status.
sub tls_status {
    my ($self, @options) = @_;
    my $relay = IO::Socket::IP->new(LocalHost => '127.0.0.1', Listen => 1) or croak "cannot listen: $!";
    my @curl  = (qw(curl -q --silent --insecure --noproxy * --output /dev/null --write-out %{http_code}), @options);
    open my $output, '-|', @curl, 'https://127.0.0.1:' . $relay->sockport or croak "cannot run curl: $!";
    $self->_relay($relay);
    my $status = readline $output;
    close $output;
    return 0 + $status;
}

sub _relay {
    my ($self, $relay) = @_;
    IO::Select->new($relay)->can_read(patience()) or croak 'timed out waiting for curl';
    my $curl = $relay->accept;
    while (1) {
        my ($ready) = IO::Select->new($curl, $self->{socket})->can_read(patience()) or croak 'timed out relaying';
        sysread $ready, my $bytes, 65_536 or last;
        if ($ready == $curl) { $self->put($bytes) }
        else                 { print {$curl} $bytes; $self->{input} .= $bytes }
    }
    close $_ for $curl, $self->{socket};
    return;
}

# What nginx has sent and the test has not taken.
sub received { my ($self) = @_; return $self->{input} }

# Does not wait, and is right only for a connection on which nginx has nothing to say.
sub is_closed { my ($self) = @_; return IO::Select->new($self->{socket})->can_read(0) ? 1 : 0 }

# Waits for nginx to close, and returns what it sent.
sub rest {
    my ($self) = @_;
    1 while read_more($self->{socket}, \$self->{input});
    return $self->{input};
}

sub hang_up {
    my ($self) = @_;
    shutdown $self->{socket}, SHUT_WR;
    return $self->rest;
}

# Ends the connection with a TCP reset.
sub abort {
    my ($self) = @_;
    setsockopt $self->{socket}, SOL_SOCKET, SO_LINGER, pack 'ii', 1, 0;
    return close $self->{socket};
}

1;

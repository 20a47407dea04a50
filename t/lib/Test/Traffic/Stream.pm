package Test::Traffic::Stream;

# Servers in `stream`, and their TCP and UDP clients. Each server has a name, which is also that of its port and its log.

use strict;
use warnings;

use Carp qw(croak);
use Exporter 'import';
use IO::Select;
use IO::Socket::IP;
use List::Util qw(pairmap);

use Test::Traffic::Connection;
use Test::Traffic::Util qw(patience);

our @EXPORT = qw(servers dial visit visits datagram reply_to exchange exchanges ask hold release client_hello $TO_BACKEND);

our $TO_BACKEND = 'proxy_pass 127.0.0.1:$TEST_NGINX_BACKEND_PORT;';

# The text of NAME => DIRECTIVES, where options of `listen` may follow the name. A server without content says "hello".
sub servers {
    my (@servers) = @_;
    return join "\n", q{log_format outcome '$status $limit_traffic_status $limit_traffic_zone';},
        pairmap { _server($a, $b) } @servers;
}

sub _server {
    my ($title, $directives) = @_;
    my ($name,  @options)    = split ' ', $title;
    $directives .= ' return hello;'                      if $directives !~ /\b(?:return|proxy_pass)\s/;
    $directives .= " access_log logs/$name.log outcome;" if $directives !~ /\baccess_log\s/;
    return "server { listen 127.0.0.1:\$TEST_NGINX_PORT_$name reuseport @options; $directives }";
}

# A TCP connection. The options are those of Test::Traffic::Connection.
sub dial {
    my ($nginx, $name, %options) = @_;
    return Test::Traffic::Connection->new(port => $nginx->port($name), %options);
}

# All that the server says on one connection, or "-" if it closes without a word.
sub visit {
    my (@where) = @_;
    return dial(@where)->put->rest || '-';
}

sub visits {
    my ($count, @where) = @_;
    return join ' ', map { visit(@where) } 1 .. $count;
}

# Only TCP ports are reserved, so a UDP client keeps off the servers' address.
sub datagram {
    my ($nginx, $name, %options) = @_;
    my %ends   = (LocalHost => $options{from} // '127.0.0.2', PeerHost => '127.0.0.1', PeerPort => $nginx->port($name));
    my $socket = IO::Socket::IP->new(Proto => 'udp', GetAddrInfoFlags => 0, %ends) or croak "no UDP socket: $!";
    $socket->send($options{text} // 'ping') or croak "cannot send: $!";
    return $socket;
}

# The next datagram, or "-" if none comes in that many seconds.
sub reply_to {
    my ($socket, $timeout) = @_;
    IO::Select->new($socket)->can_read($timeout // patience()) or return '-';
    defined $socket->recv(my $reply, 65_536) or croak "cannot receive: $!";
    return $reply;
}

# The reply to one datagram, or "-". Only the log can tell a refusal from a reply that is late.
sub exchange {
    my ($nginx, $name, %options) = @_;
    my $log    = $nginx->log_file("$name.log")->from_now;
    my $socket = datagram($nginx, $name, %options);
    my ($line) = $log->wait_for(qr/^\d+ /);
    return reply_to($socket, $line =~ /^200 / ? patience() : 0);
}

sub exchanges {
    my ($count, @where) = @_;
    return join ' ', map { exchange(@where) } 1 .. $count;
}

# A connection that has sent a request, since the harness's backend speaks HTTP.
sub ask {
    my ($nginx, $name, %options) = @_;
    my $path = delete $options{get} // '/';
    return dial($nginx, $name, %options)->put("GET $path HTTP/1.0\r\n\r\n");
}

# A session that has reached the backend. Returns it as the backend holds it, with its `client`.
sub hold {
    my ($nginx, @where) = @_;
    my $client = ask($nginx, @where);
    my $held   = $nginx->backend->take;
    $held->{client} = $client;
    return $held;
}

# Ends such a session from the backend. Returns the body that its client got.
sub release {
    my ($held, %response) = @_;
    $held->release(%response);
    return $held->{client}->rest =~ s/\A.*?\r\n\r\n//sr;
}

# The first record of a TLS handshake that asks for this server name.
sub client_hello {
    my ($name) = @_;
    my $extensions = pack 'n n/a', 0, pack 'n/a', pack 'C n/a', 0, $name;
    my $hello      = pack 'n x32 C/a n/a C/a n/a', 0x0303, '', "\x00\x2f", "\0", $extensions;
    return pack 'C n n/a', 22, 0x0301, pack 'C x n/a', 1, $hello;
}

1;

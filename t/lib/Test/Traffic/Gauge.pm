package Test::Traffic::Gauge;

# An upstream that answers each request after `hold` seconds, and notes for each X-Key the most
# that it had at once. It sees fewer than nginx does, never more.

use strict;
use warnings;

use parent 'Test::Traffic::Background';

use Carp qw(croak);
use IO::Select;
use IO::Socket::INET;
use List::Util qw(max);

use Test::Traffic::Util qw(now);

sub new {
    my ($class, %options) = @_;
    my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 512) or croak "cannot listen: $!";
    return bless { %options, listener => $listener }, $class;
}

sub port { my ($self) = @_; return $self->{listener}->sockport }

# Returns { KEY => N }.
sub run {
    my ($self) = @_;
    my (%peak, %input, @held);
    my $select = IO::Select->new($self->{listener});
    until ($self->{is_stopping} || getppid != $self->{parent}) {
        for my $socket ($select->can_read(0.002)) {
            if ($socket == $self->{listener}) {
                $select->add($socket->accept // ());
                next;
            }
            my $is_open = sysread $socket, my $piece, 65_536;
            next if $is_open && !_is_whole($input{$socket} .= $piece);
            $select->remove($socket);
            my $request = delete $input{$socket};
            next if !$is_open;
            my ($key) = $request =~ /^X-Key: (\S+)/mi or croak "no key in $request";
            push @held, { socket => $socket, key => $key, due => now() + $self->{hold} };

            # All that are open now were open together when the last of them arrived.
            $peak{$key} = max $peak{$key} // 0, scalar grep { $_->{key} eq $key && _is_open($_->{socket}) } @held;
        }
        while (@held && $held[0]{due} <= now()) {
            syswrite shift(@held)->{socket}, "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n";
        }
    }
    return \%peak;
}

sub _is_whole {
    my ($request) = @_;
    my ($head, $body) = split /\r\n\r\n/, $request, 2;
    return defined $body && length $body >= ($head =~ /^Content-Length: (\d+)/mi ? $1 : 0);
}

# nginx sends nothing after the request, so anything to read is its leaving.
sub _is_open {
    my ($socket) = @_;
    vec(my $wanted = '', fileno $socket, 1) = 1;
    return select($wanted, undef, undef, 0) == 0;
}

1;

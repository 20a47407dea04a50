package Test::Store::Relay;

# The process of a Test::Store::Link. Each line of its input names a method, and it ends with its input.

use strict;
use warnings;

use Carp qw(croak);
use IO::Socket::INET;
use List::Util qw(min);
use Socket     qw(IPPROTO_TCP SOMAXCONN TCP_NODELAY);

use Test::Traffic::Util qw(now);

my $READ_SIZE = 256 * 1024;

# A flow is one direction of a connection. Its queue holds [when due, bytes], and no bytes mark the end.
sub new {
    my ( $class, $port, $target ) = @_;
    return bless { port => $port, target => $target, delay => 0, flows => [] }, $class;
}

sub set_round_trip { my ( $self, $seconds ) = @_; $self->{delay} = $seconds / 2; return }

sub cut { my ($self) = @_; @$self{qw(listener fatal_text flows)} = ( undef, undef, [] ); return }

sub drop_replies_from { my ( $self, $text ) = @_; $self->{fatal_text} = $text; return }

sub mend {
    my ($self) = @_;
    my %address = ( LocalAddr => '127.0.0.1', LocalPort => $self->{port} );
    $self->{listener} //= IO::Socket::INET->new( %address, Listen => SOMAXCONN, ReuseAddr => 1, Blocking => 0 )
      // croak "cannot listen: $!";
    return;
}

sub run {
    my ($self) = @_;
    local $SIG{PIPE} = 'IGNORE';
    while (1) {
        my $readable = $self->_wait;
        for my $flow ( @{ $self->{flows} } ) {
            $self->_receive($flow) if vec $readable, fileno $flow->{from}, 1;
            _deliver($flow);
        }
        $self->{flows} = [ grep { !$_->{has_ended} || @{ $_->{queue} } } @{ $self->{flows} } ];
        $self->_accept if $self->{listener} && vec $readable, fileno $self->{listener}, 1;
        next if !vec $readable, fileno STDIN, 1;

        sysread STDIN, my $line, 100 or last;
        my ( $method, @arguments ) = split ' ', $line;
        $self->$method(@arguments);
        syswrite STDOUT, "done\n";
    }
    return;
}

# Returns the bits of the descriptors that can be read.
sub _wait {
    my ($self) = @_;
    my ( $readable, $writable, $now, @waits ) = ( '', '', now() );
    vec( $readable, fileno $_, 1 ) = 1 for \*STDIN, $self->{listener} // ();
    for my $flow ( @{ $self->{flows} } ) {
        vec( $readable, fileno $flow->{from}, 1 ) = 1 if !$flow->{has_ended};
        my $next = $flow->{queue}[0] or next;
        if ( $next->[0] > $now ) { push @waits, $next->[0] - $now }
        else                     { vec( $writable, fileno $flow->{to}, 1 ) = 1 }
    }
    return select( $readable, $writable, undef, min @waits ) > 0 ? $readable : '';
}

sub _accept {
    my ($self) = @_;
    my $client = $self->{listener}->accept                or return;
    my $server = IO::Socket::INET->new( $self->{target} ) or return;
    for my $socket ( $client, $server ) {
        $socket->blocking(0);
        setsockopt $socket, IPPROTO_TCP, TCP_NODELAY, 1;
    }
    my $replies = { from => $server, to => $client, queue => [] };
    push @{ $self->{flows} }, { from => $client, to => $server, queue => [], replies => $replies }, $replies;
    return;
}

sub _receive {
    my ( $self, $flow ) = @_;
    my $length = sysread $flow->{from}, my ($bytes), $READ_SIZE;
    return if !defined $length && $!{EAGAIN};
    $flow->{has_ended} = !$length;
    return if $length && $flow->{is_dropped};
    if ( $length && $flow->{replies} && defined $self->{fatal_text} && index( $bytes, $self->{fatal_text} ) >= 0 ) {
        $flow->{replies}{is_dropped} = 1;
    }
    push @{ $flow->{queue} }, [ now() + $self->{delay}, $length ? "$bytes" : '' ];
    return;
}

sub _deliver {
    my ($flow) = @_;
    my $queue = $flow->{queue};
    while ( @$queue && $queue->[0][0] <= now() ) {
        my $bytes = \$queue->[0][1];
        if ( length $$bytes ) {
            my $written = syswrite $flow->{to}, $$bytes;
            return if !defined $written && $!{EAGAIN};

            # What cannot be written to a closed peer is lost.
            substr $$bytes, 0, $written // length $$bytes, '';
            return if length $$bytes;
        }
        else { shutdown $flow->{to}, 1 }
        shift @$queue;
    }
    return;
}

1;

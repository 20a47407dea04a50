package Test::Store::Redis;

# One Redis or Valkey server on loopback. The test reaches it through a unix socket.

use strict;
use warnings;

use Carp        qw(croak);
use Digest::SHA qw(sha256_hex);
use File::Temp  qw(tempdir);
use IO::Select;
use IO::Socket::UNIX;
use List::Util qw(sum0);
use POSIX      qw(WNOHANG _exit);

use Test::Traffic::Util qw(read_file reserve_port wait_until write_file);

my %started_by;

END {
    kill 'KILL', grep { $started_by{$_} == $$ } keys %started_by;
}

# `config` is added to its file, in which $PORT stands for its port. `arguments` go on its command line.
sub new {
    my ( $class, %options ) = @_;
    my $dir  = tempdir( 'limit-traffic-XXXXXX', TMPDIR => 1, CLEANUP => !$ENV{TEST_NGINX_NO_CLEAN} );
    my $self = bless { dir => $dir, host => '127.0.0.1', config => '', arguments => [], %options }, $class;
    $self->{port} //= reserve_port();
    my @lines =
      ( "bind $self->{host}", 'port $PORT', "unixsocket $dir/socket", "dir $dir", 'save ""', $self->{config} );
    push @lines, "requirepass \"$self->{password}\"" if defined $self->{password};
    write_file( "$dir/redis.conf", join( "\n", @lines, '' ) =~ s/\$PORT\b/$self->{port}/gr );
    return $self;
}

sub port        { my ($self) = @_; return $self->{port} }
sub address     { my ($self) = @_; return "$self->{host}:$self->{port}" }
sub url         { my ($self) = @_; return 'redis://' . $self->address }
sub socket_path { my ($self) = @_; return "$self->{dir}/socket" }

sub start {
    my ($self) = @_;
    my $binary = $ENV{TEST_REDIS_SERVER} // 'redis-server';
    my $pid    = $self->{pid} = fork     // croak "fork: $!";
    if ( !$pid ) {
        open STDOUT, '>>', "$self->{dir}/log" or _exit(126);
        open STDERR, '>&', \*STDOUT           or _exit(126);
        exec {$binary} $binary, "$self->{dir}/redis.conf", @{ $self->{arguments} } or _exit(127);
    }
    $started_by{$pid} = $$;
    my $is_ready = sub {
        return eval { $self->command('PING') } if !waitpid $pid, WNOHANG;
        delete $started_by{$pid};
        croak "$binary did not start:\n", read_file("$self->{dir}/log");
    };
    wait_until( $binary, $is_ready );
    return $self;
}

# A crash, which loses all that was not saved.
sub stop {
    my ($self) = @_;
    kill 'KILL', $self->{pid};
    waitpid $self->{pid}, 0;
    delete $started_by{ delete $self->{pid} };
    delete $self->{connection};
    return $self;
}

sub stall {
    my ($self) = @_;
    kill 'STOP', $self->{pid};
    wait_until( 'the stall', sub { read_file("/proc/$self->{pid}/stat") =~ /\) T / } );
    return $self;
}

sub resume { my ($self) = @_; kill 'CONT', $self->{pid}; return $self }

sub command {
    my ( $self, @words ) = @_;

    # A failover closes the connections of all clients.
    if ( !$self->{connection} || IO::Select->new( $self->{connection} )->can_read(0) ) {
        $self->{connection} = IO::Socket::UNIX->new( Peer => $self->socket_path ) or croak "cannot connect: $!";
        $self->command( AUTH => $self->{password} ) if defined $self->{password};
    }
    print { $self->{connection} } join "\r\n", '*' . @words, ( map { ( '$' . length, $_ ) } @words ), '';
    return $self->_reply;
}

sub _reply {
    my ($self) = @_;
    my ( $type, $text ) = ( readline $self->{connection} // '' ) =~ /\A(.)(.*)\r\n/ or croak 'the server has gone';
    croak $text                                        if $type eq '-';
    return [ map { scalar $self->_reply } 1 .. $text ] if $type eq '*';
    return $text                                       if $type ne '$';
    return                                             if $text < 0;
    read $self->{connection}, my $bytes, $text + 2;
    return substr $bytes, 0, $text;
}

sub info {
    my ( $self, $section ) = @_;
    return { $self->command( INFO => $section ) =~ /^([^:\s]+):(.*?)\r$/mg };
}

sub names { my ( $self, $pattern ) = @_; return @{ $self->command( KEYS => $pattern // '*' ) } }

sub digest { my ( undef, $key ) = @_; return substr sha256_hex($key), 0, 32 }

sub names_of { my ( $self, $zone, $key ) = @_; return $self->names( '*{' . $self->digest($key) . "}:*:$zone" ) }

# The count of a key's latest window.
sub count {
    my ( $self, @whose ) = @_;
    return sum0 map { ( unpack 'd<3', $self->command( GET => $_ ) // pack 'x24' )[1] } $self->names_of(@whose);
}

# A key's conn slots or log entries, lapsed or not.
sub entries {
    my ( $self, @whose ) = @_;
    return sum0 map { $self->command( ZCARD => $_ ) } $self->names_of(@whose);
}

# How often a command has run. Each call about a rate or a quota runs one GET for each of its keys.
sub calls {
    my ( $self, $command ) = @_;
    return ( $self->info('commandstats')->{"cmdstat_$command"} // '' ) =~ /^calls=(\d+)/ ? $1 : 0;
}

# Redis 5 has neither users nor TLS.
sub is_version_5 { my ($self) = @_; return $self->info('server')->{redis_version} =~ /^5\./ }

1;

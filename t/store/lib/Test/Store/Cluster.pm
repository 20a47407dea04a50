package Test::Store::Cluster;

# Three masters, each with a third of the slots.

use strict;
use warnings;

use IO::Socket::INET;
use List::Util qw(all first sum0);
use Socket     qw(SOL_SOCKET SO_REUSEADDR);

use Test::Store::Redis;
use Test::Traffic::Env  qw(time_scale);
use Test::Traffic::Util qw(reserve_port wait_until);

my $SLOTS  = 16_384;
my $CONFIG = sprintf "cluster-enabled yes\ncluster-node-timeout %d\n", 60_000 * time_scale();

my @reserved;

sub new {
    my ( $class, %options ) = @_;
    my $self = bless {}, $class;
    $options{config} = $CONFIG . ( $options{config} // '' );
    my @nodes = map { Test::Store::Redis->new( %options, port => reserve_node_port() )->start } 1 .. 3;
    for my $index ( 0 .. 2 ) {
        $nodes[$index]->command( qw(CLUSTER SET-CONFIG-EPOCH), $index + 1 );
        $nodes[$index]->command( qw(CLUSTER ADDSLOTS),         grep { _first_owner($_) == $index } 0 .. $SLOTS - 1 );
    }
    $nodes[$_]->command( qw(CLUSTER MEET 127.0.0.1), $nodes[ $_ - 1 ]->port ) for 0 .. 2;
    $self->{nodes} = \@nodes;
    return $self->wait_until_whole;
}

sub wait_until_whole {
    my ($self) = @_;
    wait_until(
        'the cluster',
        sub {
            all { $_->command(qw(CLUSTER INFO)) =~ /cluster_state:ok/ } $self->nodes;
        }
    );
    return $self;
}

# Nodes talk to each other 10,000 ports up.
sub reserve_node_port {
    my ( $port, $bus );
    until ($bus) {
        $port = reserve_port();
        $bus =
          $port + 10_000 < 65_536 && IO::Socket::INET->new( LocalAddr => '127.0.0.1', LocalPort => $port + 10_000 );
    }
    setsockopt $bus, SOL_SOCKET, SO_REUSEADDR, 1;
    push @reserved, $bus;
    return $port;
}

sub _first_owner { my ($slot) = @_; return int 3 * $slot / $SLOTS }

sub nodes { my ($self) = @_; return @{ $self->{nodes} } }
sub node  { my ( $self, $index ) = @_; return $self->{nodes}[$index] }
sub url   { my ($self) = @_; return $self->node(0)->url . ' cluster' }

sub names {
    my ( $self, @pattern ) = @_;
    return map { $_->names(@pattern) } $self->nodes;
}

sub count {
    my ( $self, @whose ) = @_;
    return sum0 map { $_->count(@whose) } $self->nodes;
}

sub entries {
    my ( $self, @whose ) = @_;
    return sum0 map { $_->entries(@whose) } $self->nodes;
}

sub calls { my ($self, $command) = @_; return sum0 map { $_->calls($command) } $self->nodes }

sub slot_of {
    my ( $self, $key ) = @_;
    return $self->node(0)->command( qw(CLUSTER KEYSLOT), $self->node(0)->digest($key) );
}

# A key that begins with `$stem`, and that the node has until a slot is moved.
sub key_on {
    my ( $self, $index, $stem ) = @_;
    return first { _first_owner( $self->slot_of($_) ) == $index } map { ( $stem // 'key' ) . $_ } 1 .. 100;
}

# Moves a key's slot in the steps of `redis-cli --cluster reshard`, and calls `$between` after each but a receipt's.
sub migrate {
    my ( $self,      $key,    $from, $to, $between ) = @_;
    my ( $slot,      $source, $target ) = ( $self->slot_of($key), map { $self->node($_) } $from, $to );
    my ( $source_id, $target_id ) = map { $_->command(qw(CLUSTER MYID)) } $source, $target;
    $target->command( qw(CLUSTER SETSLOT), $slot, IMPORTING => $source_id );
    $source->command( qw(CLUSTER SETSLOT), $slot, MIGRATING => $target_id );
    $between->();
    for my $name ( @{ $source->command( qw(CLUSTER GETKEYSINSLOT), $slot, 100 ) } ) {
        $source->command( MIGRATE => '127.0.0.1', $target->port, $name, 0, 20_000 );
        $between->() if $name !~ /:receipt:/;
    }
    $_->command( qw(CLUSTER SETSLOT), $slot, NODE => $target_id ) for $target, grep { $_ != $target } $self->nodes;
    $between->();
    return;
}

1;

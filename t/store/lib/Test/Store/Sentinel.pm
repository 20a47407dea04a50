package Test::Store::Sentinel;

# A master named `main`, its replica and a sentinel. The sentinel and the servers have passwords of their own.

use strict;
use warnings;

use Test::Store::Redis;
use Test::Traffic::Util qw(wait_until);

sub new {
    my ( $class, %passwords ) = @_;
    my $config = "masterauth $passwords{master}\nrepl-diskless-sync-delay 0\n";
    my $master = Test::Store::Redis->new( password => $passwords{master}, config => $config )->start;
    my $port   = $master->port;
    my $replica =
      Test::Store::Redis->new( password => $passwords{master}, config => "${config}replicaof 127.0.0.1 $port" )->start;
    wait_until( 'the replica', sub { $replica->info('replication')->{master_link_status} eq 'up' } );

    # It fails over only when told to, however slow the machine is.
    my $sentinel =
      Test::Store::Redis->new( password => $passwords{sentinel}, arguments => ['--sentinel'], config => <<"END");
sentinel monitor main 127.0.0.1 $port 1
sentinel auth-pass main $passwords{master}
sentinel down-after-milliseconds main 600000
END
    my $self = bless { master => $master, replica => $replica, sentinel => $sentinel->start }, $class;
    $self->{url} = "redis://:$passwords{sentinel}\@" . $sentinel->address;
    wait_until( 'the sentinel to know the replica', sub { $self->_knows_replica } );
    return $self;
}

sub _knows_replica {
    my ($self) = @_;
    return grep { +{@$_}->{'master-link-status'} eq 'ok' } @{ $self->{sentinel}->command(qw(SENTINEL SLAVES main)) };
}

sub url      { my ($self) = @_; return $self->{url} }
sub master   { my ($self) = @_; return $self->{master} }
sub sentinel { my ($self) = @_; return $self->{sentinel} }
sub count    { my ( $self, @whose ) = @_; return $self->master->count(@whose) }

# Returns once the replica has all that was written before.
sub replicate {
    my ($self) = @_;
    $self->master->command(qw(INCR replicated));
    $self->master->command(qw(WAIT 1 20000));
    return $self;
}

sub fail_over {
    my ($self) = @_;
    wait_until(
        'a failover',
        sub {
            eval { $self->sentinel->command(qw(SENTINEL FAILOVER main)) }
        }
    );
    @$self{qw(master replica)} = @$self{qw(replica master)};
    my $port = $self->master->port;
    wait_until( 'its end', sub { $self->sentinel->command(qw(SENTINEL GET-MASTER-ADDR-BY-NAME main))->[1] == $port } );
    return $self;
}

1;

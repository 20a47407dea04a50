package Test::Store::Authority;

# A certificate authority that lasts for one test.

use strict;
use warnings;

use Carp       qw(croak);
use File::Temp qw(tempdir);

use Test::Traffic::Process qw(run);

sub new {
    my ($class) = @_;
    my $self    = bless { dir => tempdir( 'limit-traffic-XXXXXX', TMPDIR => 1, CLEANUP => 1 ), issued => 0 }, $class;
    $self->_make( 'authority', '-addext', 'basicConstraints=critical,CA:TRUE' );
    return $self;
}

sub file { my ($self) = @_; return "$self->{dir}/authority.pem" }

# Configuration for a server that speaks only TLS, with a certificate for these names: `IP:…` or `DNS:…`.
sub server_config {
    my ( $self, @names ) = @_;
    my ( $dir,  $name )  = ( $self->{dir}, 'server' . ++$self->{issued} );
    $self->_make(
        $name,                        '-CA',     $self->file,                 '-CAkey',
        "$dir/authority.key",         '-addext', 'basicConstraints=CA:FALSE', '-addext',
        'subjectAltName=' . join ',', @names,
    );
    return <<"END";
port 0
tls-port \$PORT
tls-cert-file $dir/$name.pem
tls-key-file $dir/$name.key
tls-ca-cert-file $dir/authority.pem
tls-auth-clients no
END
}

sub _make {
    my ( $self, $name, @options ) = @_;
    my ( $status, $output ) =
      run( {}, qw(openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2),
        '-subj', "/CN=$name", '-keyout', "$self->{dir}/$name.key", '-out', "$self->{dir}/$name.pem", @options, );
    croak "openssl failed:\n$output" if $status;
    return;
}

1;

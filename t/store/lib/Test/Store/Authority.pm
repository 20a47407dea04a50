package Test::Store::Authority;

# A certificate authority that lasts for one test.

use strict;
use warnings;

use Carp       qw(croak);
use File::Temp qw(tempdir);

use Test::Traffic::Process qw(run);
use Test::Traffic::Util    qw(write_file);

my @NEW_KEY = qw(-config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes);

sub new {
    my ($class) = @_;
    my $self    = bless { dir => tempdir( 'limit-traffic-XXXXXX', TMPDIR => 1, CLEANUP => 1 ), issued => 0 }, $class;
    _openssl(
        qw(req -x509 -days 2 -subj /CN=authority -addext),
        'basicConstraints=critical,CA:TRUE',
        @NEW_KEY, '-keyout', "$self->{dir}/authority.key", '-out', $self->file
    );
    return $self;
}

sub file { my ($self) = @_; return "$self->{dir}/authority.pem" }

# Returns the files of a new certificate and of its key. `days => -1` makes one that has expired.
sub issue {
    my ( $self, %options ) = @_;
    my ( $dir,  $name )    = ( $self->{dir}, "$self->{dir}/issued" . ++$self->{issued} );
    write_file( "$name.ext", join '', map { "$_\n" } @{ $options{extensions} // [] } );
    _openssl( qw(req -new), @NEW_KEY, '-subj', '/CN=issued', '-keyout', "$name.key", '-out', "$name.csr" );
    _openssl(
        qw(x509 -req),        '-in',
        "$name.csr",          '-out',
        "$name.pem",          '-days',
        $options{days} // 2,  '-CA',
        $self->file,          '-CAkey',
        "$dir/authority.key", '-set_serial',
        $self->{issued},      $options{extensions} ? ( '-extfile', "$name.ext" ) : (),
    );
    return "$name.pem", "$name.key";
}

# Configuration for a server that speaks only TLS, with a certificate for this name: `IP:…` or `DNS:…`.
sub server_config {
    my ( $self, $name, %options ) = @_;
    my ( $certificate, $key ) =
      $self->issue( %options, extensions => [ "subjectAltName=$name", @{ $options{extensions} // [] } ] );
    return <<"END";
port 0
tls-port \$PORT
tls-cert-file $certificate
tls-key-file $key
tls-ca-cert-file $self->{dir}/authority.pem
tls-auth-clients no
END
}

# The parameters of a store that signs in with a new certificate.
sub client_parameters {
    my ( $self, %options ) = @_;
    return sprintf 'cert_file=%s key_file=%s', $self->issue(%options);
}

sub _openssl {
    my (@arguments) = @_;
    my ( $status, $output ) = run( {}, openssl => @arguments );
    croak "openssl failed:\n$output" if $status;
    return;
}

1;

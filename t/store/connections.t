# Ways to reach a store and to sign in. Redis 5 runs only those that it has.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use Test::Store::Authority;
use Test::Store::Sentinel;
use Test::Traffic::Util qw(read_file write_file);

my %SITE = (
    http_config => 'limit_traffic_count_zone $arg_k zone=z:1m limit=2 window=1h store=s;',
    config      => 'limit_traffic_count zone=z; location = / { empty_gif; }',
);
my $DENIED   = qr/NOAUTH|WRONGPASS|password/i;
my $last_key = 0;

sub works {
    my ( $name, $url, %options ) = @_;
    my $nginx = machine( $url, %SITE, %options );
    is $nginx->statuses( ( '/?k=' . ++$last_key ) x 3 ), '200 200 503', $name or diag $nginx->error_log->lines('store');
    return $nginx->finish;
}

sub fails {
    my ( $name, $reason, $url, %options ) = @_;
    my $nginx = machine( $url, %SITE, %options );
    is $nginx->statuses('/?k=refused'), 503, $name;
    like join( '', $nginx->error_log->wait_for('store "s" is down') ), $reason,    'and the log says why';
    unlike $nginx->error_log->text,                                    qr/secret/, 'without a password';
    return $nginx->finish;
}

# An environment in which the name `store.test` is looked up in a file.
sub hosts {
    my ( $file, $address ) = @_;
    write_file( $file, "$address store.test\n" );
    utime time, time + ++$last_key, $file;
    return { LD_PRELOAD => library('libnss_wrapper.so'), NSS_WRAPPER_HOSTS => $file };
}

sub sockets_and_databases {
    my $redis = redis();
    works( 'a unix socket', 'unix://' . $redis->socket_path );
    is $redis->count( z => $last_key ), 2, 'in database 0';
    works( 'a database', $redis->url . '/3' );
    is $redis->count( z => $last_key ), 0, 'is apart from it';
    $redis->command(qw(SELECT 3));
    return is $redis->count( z => $last_key ), 2, 'and has the count';
}

sub passwords {
    my $redis   = redis( password => 'a secret@/#' );
    my $address = $redis->address;
    works( 'in the URL',       "redis://:a%20secret%40%2F%23\@$address" );
    works( 'of a unix socket', 'unix://' . $redis->socket_path . '?pass=a%20secret%40%2F%23' );
    works(
        'in a file', $redis->url,
        store => 'password_file=password',
        files => { password => "a secret\@/#\r\nmore\n" }
    );
    fails( 'none',        $DENIED, $redis->url );
    fails( 'a wrong one', $DENIED, "redis://:wrong-secret\@$address" );

    # Such a server quotes the command back.
    my $quoting = redis( config => 'rename-command AUTH ""' );
    return fails(
        'one that the server has no command for',
        qr/authentication|AUTH/i,
        'redis://:my-secret@' . $quoting->address
    );
}

sub sentinels {
    my $group = Test::Store::Sentinel->new( master => 'master-secret', sentinel => 'sentinel-secret' );
    my %login = ( files => { password => 'master-secret' } );
    works( 'each has its password', $group->url, store => 'sentinel=main password_file=password', %login );
    fails( "the sentinel's is not the master's", $DENIED, $group->url, store => 'sentinel=main' );
    fails( 'nor the reverse', $DENIED, $group->sentinel->url, store => 'sentinel=main password_file=password', %login );
    return fails( 'an unknown master', qr/knows no master of that name/, $group->url, store => 'sentinel=other' );
}

sub host_names {
    my $first  = redis();
    my $second = redis( host => '127.0.0.2', port => $first->port );
    my $file   = $first->socket_path . '.hosts';
    my $nginx =
      machine( 'redis://store.test:' . $first->port, %SITE, env => hosts( $file, '127.0.0.1' ), workers => 1 );
    is $nginx->statuses('/?k=a') . ' ' . $first->count( z => 'a' ), '200 1', 'a name is resolved';
    hosts( $file, '127.0.0.2' );
    $first->stop;
    eventually( sub { $nginx->statuses('/?k=b') }, 200, 'and again when the connection is lost' );
    is $second->count( z => 'b' ), 1, 'to its new address';
    return $nginx->finish;
}

sub tls {
    my ( $ours,       $theirs )  = map { Test::Store::Authority->new } 1, 2;
    my ( $by_address, $by_name ) = map { redis( config => $ours->server_config($_) ) } qw(IP:127.0.0.1 DNS:store.test);
    my ( $url,        $trust )   = ( 'rediss://' . $by_address->address, 'ca_file=' . $ours->file );
    my $hosts = hosts( $by_name->socket_path . '.hosts', '127.0.0.1' );
    works( 'a certificate for the address', $url, store => $trust );
    works( 'one for the name',         'rediss://store.test:' . $by_name->port, store => $trust, env => $hosts );
    works( "the system's authorities", $url, env => { SSL_CERT_FILE => $ours->file } );
    my ( $other_name, $name_advice ) = ( 'rediss://' . $by_name->address, qr/not valid for name.*set "tls_name="/ );
    fails( 'one for another name', $name_advice, $other_name, store => $trust );
    works( 'unless that is the TLS name', $other_name, store => "$trust tls_name=store.test" );
    fails( "which takes the host's place", $name_advice, $url, store => "$trust tls_name=store.test" );

    my $issuer_advice = qr/invalid peer certificate.*its issuer in "ca_file="/;
    fails( 'another issuer',                     $issuer_advice, $url, store => 'ca_file=' . $theirs->file );
    fails( 'one that the system does not trust', $issuer_advice, $url, env   => { SSL_CERT_FILE => $theirs->file } );
    fails(
        'a server without TLS',
        qr/speaks TLS on this port/,
        'rediss://' . redis()->address,
        store => "$trust timeout=100ms"
    );
    return fails( 'no TLS', qr/\(127\.0\.0\.1:/, $by_address->url );
}

sub unfit_server_certificates {
    my $authority = Test::Store::Authority->new;
    my %options   = (
        'renew the server'  => [ days       => -1 ],
        'with CA:FALSE'     => [ extensions => ['basicConstraints=CA:TRUE'] ],
        'allows serverAuth' => [ extensions => ['extendedKeyUsage=clientAuth'] ],
    );
    for my $advice ( sort keys %options ) {
        my $redis = redis( config => $authority->server_config( 'IP:127.0.0.1', @{ $options{$advice} } ) );
        fails(
            "one that needs \"$advice\"",
            qr/$advice/,
            'rediss://' . $redis->address,
            store => 'ca_file=' . $authority->file
        );
    }
    return;
}

# Tests may run as root, who can open any file, so these cannot be read for other reasons.
sub unreadable_system_certificates {
    my $authority = Test::Store::Authority->new;
    my $redis     = redis( config => $authority->server_config('IP:127.0.0.1') );
    my ( $url, $dir ) = ( 'rediss://' . $redis->address, $redis->socket_path . '.certificates' );
    my %system = ( env => { SSL_CERT_DIR => $dir, SSL_CERT_FILE => "$dir/missing.pem" } );
    write_file( "$dir/damaged.pem", "-----BEGIN CERTIFICATE-----\n!\n-----END CERTIFICATE-----\n" );
    works( 'ca_file= needs none of them', $url, %system, store => 'ca_file=' . $authority->file );
    fails( 'without it one is needed', qr/no readable authorities.*missing\.pem.*"ca_file="/, $url, %system );
    write_file( "$dir/authority.pem", read_file( $authority->file ) );
    return works( 'and one is enough', $url, %system );
}

sub client_certificates {
    my ($version) = @_;
    my ( $ours, $theirs ) = map { Test::Store::Authority->new } 1, 2;
    my $config = $ours->server_config('IP:127.0.0.1') . "tls-auth-clients yes\ntls-protocols $version\n";
    my ( $open, $guarded ) = ( redis( config => $config ), redis( config => $config, password => 'secret' ) );
    my $trust = ' ca_file=' . $ours->file;
    my ( $url, $with_password ) =
      ( 'rediss://' . $open->address . $trust, 'rediss://:secret@' . $guarded->address . $trust );
    works( 'one that the server trusts',
        $with_password, store => $ours->client_parameters( extensions => ['extendedKeyUsage=clientAuth'] ) );
    works( 'one without extensions', $url, store => $ours->client_parameters );
    fails( 'none', qr/set "cert_file=" and "key_file="/, $_ ) for $url, $with_password;
    fails( 'one of another issuer', qr/server trusts its issuer/, $url, store => $theirs->client_parameters );
    return fails( 'an old one', qr/"cert_file=" has not expired/, $url,
        store => $ours->client_parameters( days => -1 ) );
}

sub cluster_that_announces_addresses {
    my $authority = Test::Store::Authority->new;
    my $config    = $authority->server_config('DNS:store.test') . "tls-cluster yes\ntls-auth-clients yes\n";
    my $cluster   = cluster( config => $config );
    my $url       = join ' ', 'rediss://store.test:' . $cluster->node(0)->port, 'cluster ca_file=' . $authority->file,
      $authority->client_parameters;
    my $hosts = hosts( $cluster->node(0)->socket_path . '.hosts', '127.0.0.1' );
    fails( 'its certificate lacks them', qr/\(127\.0\.0\.1:.*set "tls_name="/, $url, env => $hosts );
    my $nginx = machine( "$url tls_name=store.test", %SITE, env => $hosts );
    is $nginx->statuses( map { '/?k=' . $cluster->key_on($_) } 0 .. 2 ), '200 200 200', 'a TLS name serves every node';
    return $nginx->finish;
}

# The user is the one that the manual gives, and the requests run every command of the scripts.
sub cluster_with_tls_and_user {
    my ($rules) = read_file("$FindBin::Bin/../../docs/clusters.md") =~ /^\s+ACL SETUSER nginx (.*?)\n\n/ms
      or die 'no ACL';
    my $authority = Test::Store::Authority->new;
    my $config    = $authority->server_config('IP:127.0.0.1') . "tls-cluster yes\ntls-replication yes\n";
    my $cluster   = cluster( password => 'admin', config => $config );
    $_->command( qw(ACL SETUSER nginx), split ' ', $rules =~ s/PASSWORD/user-secret/r ) for $cluster->nodes;

    my ( $address, $store ) = ( $cluster->node(0)->address, 'cluster ca_file=' . $authority->file );
    fails( 'a wrong user', $DENIED, "rediss://other:user-secret\@$address", store => $store );
    $_->command(qw(ACL LOG RESET)) for $cluster->nodes;
    my $nginx = machine(
        "rediss://nginx\@$address",
        store       => "$store password_file=password",
        files       => { password => 'user-secret' },
        workers     => 1,
        http_config => <<'END',
    limit_traffic_req_zone   $arg_k zone=r:1m rate=1r/h store=s;
    limit_traffic_conn_zone  $arg_k zone=c:1m store=s;
    limit_traffic_count_zone $arg_k zone=l:1m limit=3 window=1h algorithm=log ban=1h ban_after=2 store=s;
END
        config => <<'END',
    limit_traffic_req   zone=r burst=9 nodelay;
    limit_traffic_conn  zone=c max=9;
    limit_traffic_count zone=l;
    location = / { empty_gif; }
END
    );
    my @keys = map { $cluster->key_on($_) } 0 .. 2;
    is $nginx->statuses( map { "/?k=$_" } @keys ), '200 200 200',     'every node takes the user over TLS';
    is $nginx->statuses( ("/?k=$keys[1]") x 4 ),   '200 200 503 503', 'a key earns a ban';
    wait_until( 'the ban', sub { $cluster->names('*ban-details*') } );
    my $moving = $cluster->key_on( 0, 'moving' );
    my $step   = 0;
    $cluster->migrate( $moving, 0, 1, sub { $nginx->statuses("/?k=$moving") if !$step++ } );
    is_deeply [ map { @{ $_->command(qw(ACL LOG)) } } $cluster->nodes ], [], 'nothing was denied';
    my %is_allowed = map { $_ => 1 } $rules =~ /\+(\w+)/g;
    my @called = map { read_file($_) =~ /redis\.call\('(\w+)'/g } glob "$FindBin::Bin/../../crates/redis/src/lua/*.lua";
    is_deeply [ grep { !$is_allowed{ lc() } } @called ],          [], 'nor would any command of the scripts be';
    is_deeply [ $nginx->error_log->lines(qr/store "s"|secret/) ], [], 'the store was never down';
    return $nginx->finish;
}

side_by_side(
    'sockets and databases' => \&sockets_and_databases,
    'passwords'             => \&passwords,
    'sentinels'             => \&sentinels,
    'host names'            => \&host_names,
);
side_by_side(
    'TLS'                                => \&tls,
    'unfit server certificates'          => \&unfit_server_certificates,
    'unreadable system certificates'     => \&unreadable_system_certificates,
    'client certificates in TLS 1.2'     => sub { client_certificates('TLSv1.2') },
    'client certificates in TLS 1.3'     => sub { client_certificates('TLSv1.3') },
    'a cluster that announces addresses' => \&cluster_that_announces_addresses,
    'a cluster with TLS and a user'      => \&cluster_with_tls_and_user,
) if !redis()->is_version_5;
done_testing;

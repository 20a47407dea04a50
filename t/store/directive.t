# The store directive: its defaults and errors, and that nginx never waits for a store to start or stop.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib", "$FindBin::Bin/lib";
use Test::Store;
use Test::Traffic;

use Test::Store::Authority;
use Test::Traffic::Env     qw(time_scale);
use Test::Traffic::Process qw(is_running);
use Test::Traffic::Util    qw(read_file);

my $URL  = 'redis://:my-secret@127.0.0.1:1';
my $TLS  = 'rediss://127.0.0.1:1';
my $ZONE = 'limit_traffic_count_zone all zone=z:1m limit=5 window=1h';
my $USE  = 'limit_traffic_count zone=z; location = / { empty_gif; }';

my @STORE_ERRORS = (
    ''                                    => 'invalid number of arguments in "limit_traffic_store" directive',
    $URL                                  => '"limit_traffic_store" must have "name" parameter',
    's'                                   => 'store "s" needs a URL',
    "s $URL; limit_traffic_store s $URL"  => 'store "s" is already declared',
    "s $URL $URL"                         => 'store "s" has several URLs, which needs "cluster" or "sentinel="',
    "s $URL http://:my-secret\@h cluster" => 'store "s" has an invalid URL in place 2',
    "s $URL/my-secret"                    => 'store "s" has an invalid URL in place 1',
    "s $URL?protocol=my-secret"           => 'store "s" has an invalid URL in place 1',
    's redis://:my-secret@'               => 'store "s" has an invalid URL in place 1',
    's redis://user:my/secret@h'          => 'store "s" has an invalid URL in place 1',
    's my-secret@127.0.0.1:1'             => 'it must be "redis://", "rediss://" or "unix://"',
    's unix:///s?pass=my-secret&db=x'     => 'store "s" has an invalid URL in place 1',
    "s '$TLS/#insecure'"                  => 'store "s" cannot turn off certificate checks',
    "s $URL/1 cluster"                    => 'store "s" cannot use a database other than 0 with "cluster"',
    "s $URL cluster sentinel=m"           => '"cluster" cannot be used with "sentinel=m"',
    "s $URL sentinel="                    => 'invalid master name "sentinel="',
    "s $URL password=my-secret"           => 'invalid parameter "password="',
    "s $URL clustered"                    => 'invalid parameter "clustered"',
    (
        map { ( "s $URL timeout=$_" => "invalid timeout \"timeout=$_\", it must be a time from 1ms to 1m" ) }
          qw(0 61s soon)
    ),
    "s $URL on_error=deny" => 'invalid policy "on_error=deny", it must be "local", "allow" or "reject"',
    (
        map { ( "s $URL 'prefix=$_'" => "invalid prefix \"prefix=$_\", it must be without braces or variables" ) }
          qw({a} $host)
    ),
    "s $URL password_file=password" => 'store "s" has a password both in a URL and in "password_file="',
    "s $TLS password_file=missing"  => '/missing" (No such file or directory',
    "s $TLS password_file=empty"    =>
      'invalid file "password_file=empty", it must be one with a password on its first line',
    "s $TLS password_file=binary" => '/binary" (stream did not contain valid UTF-8',
    "s $TLS ca_file=missing"      => '/missing" (No such file or directory',
    "s $TLS ca_file=password"     => 'store "s" has no valid PEM certificate in its "ca_file="',
    "s $TLS ca_file=damaged"      => 'store "s" has no valid PEM certificate in its "ca_file="',
    "s $URL ca_file=authority"    => 'store "s" needs "rediss://" URLs for "ca_file="',
    "s $URL tls_name=store.test"  => 'store "s" needs "rediss://" URLs for "tls_name="',
    ( map { ( "s $TLS tls_name=$_" => 'store "s" has an invalid "tls_name="' ) } '', qw(*.test store.test:6379 $host) ),
    "s $TLS cert_file=cert"                           => '"cert_file=cert" needs the "key_file" parameter',
    "s $TLS key_file=key"                             => '"key_file=key" needs the "cert_file" parameter',
    "s $TLS $URL cluster cert_file=cert key_file=key" => 'store "s" needs "rediss://" URLs for "cert_file="',
    "s $TLS cert_file=cert key_file=missing"          => '/missing" (No such file or directory',
    "s $TLS cert_file=key key_file=key"               => 'store "s" has no valid PEM certificate in its "cert_file="',
    "s $TLS cert_file=damaged key_file=key"           => 'store "s" has no valid PEM certificate in its "cert_file="',
    "s $TLS cert_file=cert key_file=password"         => 'store "s" has no PEM private key in its "key_file="',
    "s $TLS cert_file=cert key_file=damaged_key"      => 'store "s" has an unusable key in its "key_file="',
    "s $TLS cert_file=authority key_file=key" => 'store "s" has a "key_file=" that does not belong to the first',
);
my @ZONE_ERRORS = (
    "$ZONE store=other"              => 'unknown store "other"',
    "$ZONE lease=5"                  => '"lease=5" needs the "store" parameter',
    "$ZONE store=s state_file=state" => '"state_file=state" cannot be used with "store=s"',
    (
        map { ( "$ZONE store=s lease=$_" => "invalid lease \"lease=$_\", it must be from 1 to 1000000000" ) }
          qw(0 x 1000000001)
    ),
    (
        map { ( "$ZONE store=s lease=5 $_" => "\"lease=5\" cannot be used with \"$_\"" ) }
          qw(algorithm=sliding algorithm=log limit=$host)
    ),
    "$ZONE store=s lease=5; limit_traffic_count zone=z settle=1"      => '"lease=5" cannot be used with "settle=1"',
    'limit_traffic_req_zone all zone=z:1m rate=$host store=s lease=5' => '"lease=5" cannot be used with "rate=$host"',
    'limit_traffic_conn_zone all zone=z:1m store=s lease=5'           =>
      '"lease=5" cannot be used with "limit_traffic_conn_zone"',
);

sub errors {
    my $authority = Test::Store::Authority->new;
    my ( $cert, $key ) = map { read_file($_) } $authority->issue;
    my $nginx = nginx(
        files => {
            password    => "my-secret\n",
            empty       => "\nmy-secret\n",
            binary      => "my-secret\xff",
            damaged     => "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
            authority   => read_file( $authority->file ),
            cert        => $cert,
            key         => $key,
            damaged_key => $key =~ s/\n.*\n(?=-)/\nAAAA\n/sr,
        }
    );
    my $is_refused = sub {
        my ( $message,  @sections ) = @_;
        my ( $is_valid, $output )   = $nginx->configure( http_config => '', config => '', @sections )->check_config;
        my $is_clear =
          !$is_valid && $output =~ /\[emerg\].*\Q$message\E.* in \S+nginx\.conf:\d+/ && $output !~ /secret/;
        ok $is_clear, $message or diag "@sections\n$output";
    };
    while ( my ( $words, $message ) = splice @STORE_ERRORS, 0, 2 ) {
        $is_refused->( $message, http_config => "limit_traffic_store $words;" );
    }
    while ( my ( $zone, $message ) = splice @ZONE_ERRORS, 0, 2 ) {
        $is_refused->( $message, http_config => "limit_traffic_store s $URL; $zone;" );
    }
    $is_refused->( '"limit_traffic_store" directive is not allowed here', config => "limit_traffic_store s $URL;" );
    return unlike $nginx->error_log->text, qr/secret/, 'no password is in the log';
}

sub checking_connects_to_nothing {
    my $redis  = redis();
    my $before = $redis->info('stats')->{total_connections_received};
    my $nginx  = nginx( http_config => "$ZONE store=s; limit_traffic_store s @{[ $redis->url ]};", config => $USE );
    ok + ( $nginx->check_config )[0], 'a store may be declared after its zone';
    return is $redis->info('stats')->{total_connections_received}, $before, 'nginx -t does not reach it';
}

sub defaults {
    my $redis = redis()->stall;
    my $nginx =
      nginx( http_config => "$ZONE store=s; limit_traffic_store s @{[ $redis->url ]};", config => $USE )->start;
    my $first = $nginx->get('/');
    cmp_ok $first->{elapsed}, '<', 2 * time_scale(), 'the timeout is short';
    is $first->{status} . ' ' . $nginx->admitted('/'), '200 4', 'the limit holds locally';
    $nginx->error_log->wait_for('so on_error=local applies');
    $redis->resume;
    wait_until( 'a key', sub { $redis->names } );
    is_deeply [ grep { !/^lt:/ } $redis->names ], [], 'the prefix is "lt:"';
    return $nginx->finish;
}

sub what_is_shared {
    my ( $redis, $elsewhere ) = map { redis() } 1, 2;
    my %site  = ( http_config => "$ZONE store=s;", config => $USE );
    my $first = machine( $redis->url, %site );
    is $first->statuses( ('/') x 3 ), '200 200 200', 'three of five are used';
    my %machines = (
        'another prefix'                => [ 5, $redis->url,     %site, store => 'prefix=other:' ],
        'another zone'                  => [ 5, $redis->url,     map { s/zone=z/zone=y/r } %site ],
        'another window'                => [ 5, $redis->url,     map { s/window=1h/window=2h/r } %site ],
        'another server'                => [ 5, $elsewhere->url, %site ],
        'another key variable and size' =>
          [ 2, $redis->url, map { s/all zone=z:1m/\${arg_none}all zone=z:2m/r } %site ],
    );
    for my $name ( sort keys %machines ) {
        my ( $left, @machine ) = @{ $machines{$name} };
        my $nginx = machine(@machine);
        is $nginx->admitted('/'), $left, "$name: $left are left";
        $nginx->finish;
    }
    return $first->finish;
}

sub two_stores_in_one_decision {
    my ( $one, $other ) = map { redis() } 1, 2;
    my $nginx = machine(
        $one->url,
        http_config => "$ZONE store=s; limit_traffic_store t @{[ $other->url ]} timeout=@{[ scaled(6) ]};"
          . 'limit_traffic_count_zone all zone=y:1m limit=2 window=1h store=t;',
        config => "limit_traffic_count zone=y; $USE",
    );
    is $nginx->admitted('/'), 2, 'the smaller limit holds';
    eventually( sub { $one->count( z => 'all' ) . ' ' . $other->count( y => 'all' ) },
        '2 2', 'and the refusal is charged to neither' );
    return $nginx->finish;
}

sub threads_of {
    my (@pids) = @_;
    return join ' ', map { read_file("/proc/$_/status") =~ /^Threads:\s*(\d+)/m } @pids;
}

sub threads {
    my $plain = nginx( http_config => "$ZONE;", config => $USE )->start;
    is $plain->admitted('/'),                      5,       'without a store';
    is threads_of( $plain->pid, $plain->workers ), '1 1 1', 'no thread is started';
    my $stored = machine( redis()->url, http_config => "$ZONE store=s;", config => $USE );
    is $stored->admitted('/'), 5, 'with one';
    eventually( sub { threads_of( $stored->pid, $stored->workers ) },
        '1 2 2', 'each worker has one, and the master none' );
    return map { $_->finish } $plain, $stored;
}

# The timeout is a minute, far above what any of these waits may take.
sub life_cycle {
    my ($redis) = @_;
    my $nginx = machine(
        $redis->url,
        store       => 'timeout=1m',
        http_config => "$ZONE store=s;",
        config      => 'location = / { empty_gif; }'
    );
    my $is_prompt = sub {
        my ( $name,  $step ) = @_;
        my ( $began, @old )  = ( now(), $nginx->pid ? $nginx->workers : () );
        $step->();
        wait_until(
            'the old workers to exit',
            sub {
                !grep { is_running($_) } @old;
            }
        );
        is $nginx->statuses('/'), 200, "$name: nginx serves" if $nginx->pid;
        cmp_ok now() - $began, '<', 5 * time_scale(), "$name: promptly";
        sleep_until( now() + 0.6 );
    };
    sleep_until( now() + 0.6 );
    $is_prompt->( reload          => sub { $nginx->reload } );
    $is_prompt->( upgrade         => sub { $nginx->upgrade } );
    $is_prompt->( 'graceful stop' => sub { $nginx->stop('QUIT') } );
    $is_prompt->( start           => sub { $nginx->start } );
    $is_prompt->( stop            => sub { $nginx->stop } );
    return $nginx->finish;
}

side_by_side(
    'errors'                       => \&errors,
    'checking connects to nothing' => \&checking_connects_to_nothing,
    'defaults'                     => \&defaults,
    'what machines share'          => \&what_is_shared,
    'two stores in one decision'   => \&two_stores_in_one_decision,
    'threads'                      => \&threads,
    'while the store is down'      => sub { life_cycle( redis()->stop ) },
    'while the store is stalled'   => sub { life_cycle( redis()->stall ) },
);
done_testing;

# A reload keeps the counts that still mean something, and never fails because a zone changed.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use Test::Traffic;

use Test::Traffic::Util qw(read_file);

# Each admits five.
my %FIVE = (
    rate => { kind => 'req', zone => 'rate=1r/h', use => 'burst=4 nodelay' },
    map { $_ => { kind => 'count', zone => "limit=5 window=1y algorithm=$_" } } qw(fixed aligned sliding log),
);

sub settings {
    my (%zone) = (key => '$arg_a', size => '1m', use => '', options => '', @_);
    return (
        http_config => "limit_traffic_$zone{kind}_zone $zone{key} zone=z:$zone{size} $zone{zone} $zone{options};",
        config      => "limit_traffic_$zone{kind} zone=z $zone{use}; keepalive_requests 100000;",
    );
}

# Spends two units of a new key, reloads, and tells what the key has left.
my $keys = 0;

sub left_after_reload {
    my ($nginx, @zone) = @_;
    my $path = '/?a=' . ++$keys;
    is $nginx->statuses($path, $path), '200 200', 'two are used';
    ok $nginx->reload(settings(@zone)), 'reloaded';
    return $nginx->admitted($path);
}

for my $name (sort keys %FIVE) {
    subtest "$name: any change of size, limit or options keeps what was used" => sub {
        my %five  = %{ $FIVE{$name} };
        my $limit = sub {
            my ($units) = @_;
            return $name eq 'rate' ? (use => 'nodelay burst=' . ($units - 1)) : (zone => $five{zone} =~ s/=5/=$units/r);
        };
        my $nginx = nginx(settings(%five))->start;
        is left_after_reload($nginx, %five), 3, 'no change';
        is left_after_reload($nginx, %five, size => $_),  3, "size $_" for qw(10m 32k 1m);
        is left_after_reload($nginx, %five, $limit->(1)), 0, 'a limit below what was used';
        $nginx->reload(settings(%five));
        is left_after_reload($nginx, %five, $limit->(8)),                     6, 'a higher limit';
        is left_after_reload($nginx, %five, $limit->(3), size => '2m'),       1, 'limit and size together';
        is left_after_reload($nginx, %five, options => 'on_full=allow'),      3, 'on_full';
        is left_after_reload($nginx, %five, options => 'state_file=z.state'), 3, 'gaining a state file';
        is left_after_reload($nginx, %five),                                  3, 'losing it';
        $nginx->finish;
    };
}

subtest 'a new key expression keeps the counts of the same text' => sub {
    my $nginx = nginx(settings(%{ $FIVE{fixed} }))->start;
    is $nginx->statuses('/?a=x', '/?a=x'), '200 200', 'two are used';
    ok $nginx->reload(settings(%{ $FIVE{fixed} }, key => '$arg_b')), 'reloaded';
    is $nginx->admitted('/?a=y&b=x'), 3, 'the same text';
    is $nginx->admitted('/?a=x&b=y'), 5, 'another text';
    $nginx->finish;
};

for my $is_resized (0, 1) {
    subtest 'another kind, algorithm, window or rate counts apart' . ($is_resized ? ', across resizes' : '') => sub {
        my @zones = (
            @FIVE{ sort keys %FIVE },
            { %{ $FIVE{fixed} }, zone => 'limit=5 window=1h' },
            { %{ $FIVE{rate} },  zone => 'rate=2r/h' },
        );
        my $conn    = { kind => 'conn', zone => '', use => 'max=1' };
        my $nginx   = nginx(settings(%$conn))->start;
        my $reloads = 0;
        my $become  = sub {
            ok $nginx->reload(settings(%{ shift() }, size => 1 + $is_resized * (++$reloads % 2) . 'm')), 'reloaded';
        };
        for my $zone (@zones) {
            $become->($zone);
            is $nginx->statuses(('/?a=x') x 4), '200 200 200 200', "$zone->{zone} starts afresh";
        }
        $become->($conn);
        is $nginx->statuses('/?a=x', '/?a=x'), '200 200', 'as does conn';
        for my $zone (@zones) {
            $become->($zone);
            is $nginx->admitted('/?a=x'), 1, "$zone->{zone} finds its own count again";
        }
        $nginx->finish;
    };
}

subtest 'bans and strikes outlast a resize and a change of kind' => sub {
    my %conn  = (kind => 'conn', zone => '', options => 'ban=1h ban_after=2');
    my $nginx = nginx(settings(%conn, use => 'max=$arg_max'))->start;
    is $nginx->statuses(map { "/?a=$_&max=0" } qw(banned banned struck)), '503 503 503', 'three refusals';
    ok $nginx->reload(settings(%conn, use => 'max=$arg_max', size => '2m')), 'resized';
    is $nginx->statuses('/?a=banned&max=1'),                  503,           'still banned';
    is $nginx->statuses(map { "/?a=struck&max=$_" } 1, 0, 1), '200 503 503', 'one more refusal bans the other';
    ok $nginx->reload(settings(%{ $FIVE{rate} })), 'now a rate';
    is $nginx->statuses('/?a=banned', '/?a=other'), '503 200', 'still banned';
    $nginx->finish;
};

subtest 'a zone that is dropped starts afresh when it returns' => sub {
    my $nginx = nginx(settings(%{ $FIVE{fixed} }))->start;
    is $nginx->admitted('/?a=x'), 5, 'used up';
    ok $nginx->reload(http_config => '', config => ''), 'dropped';
    ok $nginx->reload(settings(%{ $FIVE{fixed} })),     'back';
    is $nginx->admitted('/?a=x'), 5, 'afresh';
    $nginx->finish;
};

subtest "a zone passes to and from stock nginx's module under one name" => sub {
    my @stock = (http_config => 'limit_req_zone $arg_a zone=z:1m rate=1r/m;', config => 'limit_req zone=z;');
    my $nginx = nginx(@stock)->start;
    is $nginx->admitted('/?a=x'), 1, 'stock';
    ok $nginx->reload(settings(%{ $FIVE{rate} })), 'reloaded';
    is $nginx->admitted('/?a=x'), 5, 'this module';
    ok $nginx->reload(@stock), 'reloaded';
    is $nginx->admitted('/?a=x'), 1, 'stock again';
    $nginx->finish;
};

subtest 'a zone made too small keeps refused keys, and says how many it forgot' => sub {
    my %one   = (kind => 'count', zone => 'limit=1 window=1h', key => '$http_x_key');
    my $nginx = nginx(settings(%one))->start;
    is $nginx->admitted('/', 'X-Key' => 'refused'), 1, 'used up';
    is_deeply $nginx->load(requests => 5000, key => sub { shift })->run->{total}, { 200 => 5000 }, 'filled';
    ok $nginx->reload(settings(%one, size => '32k')), 'shrunk';
    my ($lost) = $nginx->error_log->text =~ /\[warn\].* zone "z" is too small for its old keys: (\d+) were forgotten/;
    is $nginx->admitted('/', 'X-Key' => 'refused'), 0, 'still refused';
    ok $nginx->reload(settings(%one)), 'grown again';
    is $nginx->load(requests => 5000, key => sub { shift })->run->{total}{200}, $lost, 'the number is right';
    $nginx->finish;
};

# nginx reads directives, opens zones, and binds ports, in that order.
my %FAILURES = (
    'an unknown directive' => { config      => 'no_such_directive;' },
    'a later zone'         => { http_config => 'limit_traffic_req_zone a zone=later:1m rate=1r/s state_file=no/dir;' },
    'a port in use'        => { config      => 'listen 127.0.0.1:$TEST_NGINX_BACKEND_PORT;' },
);

for my $cause (sort keys %FAILURES) {
    subtest "a reload that fails on $cause harms nothing" => sub {
        my %zones = (same => '1m', resized => '1m', saved => '1m state_file=saved', both => '1m state_file=both');
        my $write = sub {
            my ($limit, %sizes) = @_;
            return (
                http_config => join('',
                    map { "limit_traffic_count_zone a zone=$_:$sizes{$_} limit=$limit window=1h;\n" } sort keys %sizes),
                config => join('', map { "location /$_ { limit_traffic_count zone=$_; empty_gif; }\n" } keys %sizes),
            );
        };
        my @paths = map { "/$_" } sort keys %zones;
        my $nginx = nginx($write->(3, %zones))->allow_log('[emerg]')->start;
        my @files = map { (stat $nginx->path($_))[ 1, 7 ] } qw(saved both);
        is $nginx->statuses(@paths), '200 200 200 200', 'one is used';

        my %broken = $write->(9, %zones, resized => '2m', both => '2m state_file=both', new => '1m state_file=new');
        $broken{$_} .= $FAILURES{$cause}{$_} for keys %{ $FAILURES{$cause} };
        ok !$nginx->reload(%broken), 'the reload is refused';
        $nginx->error_log->wait_for('still could not bind') if $cause =~ /port/;
        is $nginx->statuses(@paths), '200 200 200 200', 'the old workers use another';
        ok wait_until('the new files to go', sub { !(() = glob $nginx->path('{new,saved.,both.}*')) }),
            'nothing is left behind';
        is_deeply [ map { (stat $nginx->path($_))[ 1, 7 ] } qw(saved both) ], \@files, 'no file was replaced';

        ok $nginx->reload($write->(3, %zones, resized => '3m', both => '3m state_file=both')), 'a later reload works';
        is $nginx->admitted($_), 1, "$_ has one left" for @paths;
        $nginx->finish;
    };
}

subtest 'the master lets go of old memory and files' => sub {
    my $zones = sub {
        my ($size) = @_;
        return (http_config => <<"END");
    limit_traffic_conn_zone  a zone=busy:$size;
    limit_traffic_count_zone a zone=same:1m limit=1 window=1h state_file=same;
    limit_traffic_count_zone a zone=grows:$size limit=1 window=1h state_file=grows;
END
    };
    my $nginx = nginx($zones->('1m'))->start;
    my $held  = sub {
        my $master = '/proc/' . $nginx->pid;
        my @files  = grep { (readlink($_) // '') =~ /same|grows/ } glob "$master/fd/*";
        return [ scalar @files, scalar(() = read_file("$master/maps") =~ m{ rw-s .*(?:/dev/zero|same|grows)}g) ];
    };
    my $before = $held->();
    ok $nginx->reload($zones->("${_}m")), 'reloaded' for 2 .. 4;
    is_deeply $held->(), $before, 'as many descriptors and shared mappings as at the start';
    $nginx->finish;
};

done_testing;

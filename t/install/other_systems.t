# `make module` and `make install` for other vendors' nginx, with BusyBox as the only shell tools.
# nginx, its source, cargo and the compiler are stand-ins. So this checks the scripts, and builds no module.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../lib";
use File::Temp qw(tempdir);
use Test::More;
use Test::Traffic::Process qw(run);
use Test::Traffic::Util qw(read_file write_file);

my $ROOT   = "$FindBin::Bin/../..";
my $MODULE = 'ngx_http_limit_traffic_module.so';

sub output_of {
    my (@command) = @_;
    my ($status, $output) = run({}, @command);
    die "@command: $output\n" if $status;
    return $output =~ s/\n\z//r;
}

sub write_script {
    my ($path, $text) = @_;
    write_file($path, "#!/bin/sh\n$text");
    return chmod oct 755, $path;
}

my $bin = tempdir(CLEANUP => 1);
my ($busybox, $bash) = map { output_of('sh', '-c', "command -v $_") } qw(busybox bash);
symlink $busybox, "$bin/$_" for split ' ', output_of($busybox, '--list');
symlink $bash,    "$bin/bash";
write_script("$bin/$_", "cat >/dev/null\n") for qw(cc make);
write_script("$bin/cargo", <<"END");
[ "\$1" != --version ] || exec echo 'cargo 1.100.0'
echo "flags:\${RUSTFLAGS:-}" >lib$MODULE
echo "[\\"\$PWD/lib$MODULE\\"]"
END

# Like nginx's own, it stops at an option that it does not know.
my $OPTIONS = <<'END';
for option; do
    case "$option" in
        --prefix=*)             ;;
        --build=*)              ;;
        --with-compat)          ;;
        --with-http_ssl_module) ;;
        --with-cc-opt=*)        ;;
        --add-module=*)         ;;
        *) echo "invalid option $option"; exit 1 ;;
    esac
    echo "$option" >>flags
done
END

# Runs both commands in a copy of the project, for an nginx with this `nginx -V` and the source of 1.27.1.
sub build {
    my ($version, $flags, %env) = @_;
    my $dir = tempdir(CLEANUP => 1);
    output_of('cp', '-R', (map { "$ROOT/$_" } qw(scripts .cargo Cargo.toml Cargo.lock build.rs)), $dir);
    write_file("$dir/$_", '') for qw(src/lib.rs crates/core/Cargo.toml crates/core/src/lib.rs bundle/echo/config);
    write_file("$dir/bundle/nginx/configure",        ". ./auto/options\n");
    write_file("$dir/bundle/nginx/auto/options",     $OPTIONS);
    write_file("$dir/bundle/nginx/src/core/nginx.h", qq{#define NGINX_VERSION      "1.27.1"\n});
    write_script("$dir/nginx", qq{echo "nginx version: $version" >&2\n[ "\$1" != -V ] || echo "configure arguments: $flags" >&2\n});

    %env = (PATH => $bin, LIBCLANG_PATH => $bin, NGINX => "$dir/nginx", NGINX_SOURCE => 'bundle/nginx', %env);
    my ($status, $output) = run({ %env, DESTDIR => "$dir/stage", MODULES_DIR => '' },
        'sh', '-c', '"$1/module.sh" </dev/null && "$1/install.sh" </dev/null', 'sh', "$dir/scripts");
    return {
        dir       => $dir,
        succeeds  => !$status,
        output    => $output,
        flags     => [ split /\n/, read_file("$dir/build/nginx-src/flags") ],
        installed => read_file("$dir/stage/opt/modules/$MODULE"),
    };
}

my $built = build('nginx/1.27.1', q{--prefix=/opt --with-cc-opt='-O2 -g'}, RUSTFLAGS => '-g');
ok $built->{succeeds}, 'the scripts run under BusyBox' or diag $built->{output};
is_deeply $built->{flags}, [ '--prefix=/opt', '--with-cc-opt=-O2 -g' ], "configure gets nginx's flags";
is scalar(() = $built->{output} =~ /Building the module/g), 1, 'installing does not build again';
like $built->{installed}, qr/^flags:-g -Ctarget-feature=-crt-static/, "the module is installed, and RUSTFLAGS keeps musl's flag";

$built = build('openresty/1.27.1.2', '--prefix=/opt --add-module=../echo');
ok $built->{succeeds}, "OpenResty's version has a fourth part" or diag $built->{output};
like $built->{flags}[1], qr{^--add-module=/.*/bundle/echo$}, 'and its modules lie beside the source';
like build('openresty/1.27.11.2', '')->{output}, qr/is version 1\.27\.11, but \S+ is 1\.27\.1\./, 'another core is refused';
like build('nginx/1.27.1', '--add-module=../gone/x')->{output}, qr{source is needed at /\S+/gone/x}, 'a missing module is named';

my $PLUS = '--prefix=/opt --build=nginx-plus-r33 --state-path=/var/lib/state --with-http_auth_jwt_module --with-mgmt --with-http_ssl_module';
$built = build('nginx/1.27.1 (nginx-plus-r33)', "--with-compat $PLUS");
ok $built->{succeeds}, 'NGINX Plus has flags of its own' or diag $built->{output};
is "@{ $built->{flags} }", '--with-compat --prefix=/opt --build=nginx-plus-r33 --with-http_ssl_module', 'which are left out';
like $built->{output}, qr/Leaving out --with-mgmt/, 'and named';
like build('nginx/1.27.1', $PLUS)->{output}, qr/invalid option --state-path/, 'without --with-compat every flag counts';

# The real cargo refuses a shared object for musl before it looks for that target's library, which need not be installed.
my $crate = tempdir(CLEANUP => 1);
write_file("$crate/Cargo.toml", qq{[package]\nname = "a"\nedition = "2021"\n[lib]\npath = "a.rs"\ncrate-type = ["cdylib"]\n});
write_file("$crate/a.rs", '');
delete local @ENV{qw(RUSTFLAGS CARGO_ENCODED_RUSTFLAGS)};
my (undef, $output) = run({ CARGO_TARGET_DIR => "$crate/target" },
    qw(cargo build --verbose --offline --target x86_64-unknown-linux-musl),
    '--manifest-path', "$crate/Cargo.toml", '--config', "$ROOT/.cargo/config.toml");
like $output, qr/Running .* --crate-type cdylib (?=.*\+cmpxchg16b)(?=.*-crt-static)/, 'cargo sets out to make a shared object for musl';

done_testing;

#!/usr/bin/env bash
# Tries each way to install on Debian's or Ubuntu's nginx, within build/packaging.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

readonly project=$PWD scratch=$PWD/build/packaging

limits_traffic() {
    TEST_NGINX_BINARY=$nginx TEST_NGINX_MODULE=$1/$module_file \
        prove -I t/lib t/decision.t t/stream.t
}

test_make_install() {
    say "make install"
    DESTDIR=$scratch/install scripts/install.sh
    limits_traffic "$scratch/install/usr/lib/nginx/modules"
}

test_package() {
    local packages
    say "make deb"
    scripts/deb.sh
    packages=(build/deb/*.deb)
    dpkg-deb --raw-extract "${packages[0]}" "$scratch/deb"
    grep -q '^Depends:.*nginx-abi-' "$scratch/deb/DEBIAN/control" ||
        die "the package does not depend on nginx's ABI."
    grep -q 50-mod-http-limit-traffic.conf "$scratch/deb/DEBIAN/postinst" ||
        die "the package does not enable the module."
    grep -q nginx-sys "$scratch"/deb/usr/share/doc/*/copyright ||
        die "the copyright file does not list the crates."
    "$scratch/deb/usr/bin/limit-traffic" check nginx-conf/demo-rules.json user plan >/dev/null ||
        die "the package has no limit-traffic that works."
    lintian --fail-on error "${packages[0]}"
    limits_traffic "$scratch/deb/usr/lib/nginx/modules"
}

# From elsewhere, so that this project's flags for the compiler are not found.
test_cargo_install() (
    say "cargo install, of the last commit"
    cd /
    cargo install --quiet --debug --git "file://$project" --root "$scratch/cargo" limit-traffic
    echo '::1 - - [01/May/2026:10:00:00 +0000] "GET / HTTP/1.1" 200 1' >"$scratch/access.log"
    "$scratch/cargo/bin/limit-traffic" suggest "$scratch/access.log" |
        "$scratch/cargo/bin/limit-traffic" replay -c - "$scratch/access.log" | grep 'It saw 1 client'
)

test_configure() (
    say "--add-module"
    cp -RL "$debian_source" "$scratch/nginx"
    cd "$scratch/nginx"
    if ./configure --add-module="$project" &>configure.log; then
        die "configure accepts --add-module."
    fi
    grep 'cannot be linked statically' configure.log || die "configure failed: see $PWD/configure.log"

    say "--add-dynamic-module, with a relative path and --builddir"
    ./configure --with-compat --with-debug --builddir=../objs --modules-path=/modules \
        --add-dynamic-module=../../.. &>configure.log || die "configure failed: see $PWD/configure.log"
    CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$project/target} make -f ../objs/Makefile modules
    grep -q "lib$module_file" <(grep '"opt_level":"[1-3]".*"debug_assertions":false' ../objs/cargo.json) ||
        die "--with-debug gives a module that is not optimised."
    make --question -f ../objs/Makefile modules || die "make would build the module again."
    make -f ../objs/Makefile install-limit-traffic DESTDIR=../addon
    cd "$project"
    limits_traffic "$scratch/addon/modules"
)

need_packages perl libtest-base-perl lintian redis-server libnginx-mod-stream
find_nginx
rm -rf "$scratch"
mkdir -p "$scratch"
test_package
test_make_install
test_configure
test_cargo_install

#!/usr/bin/env bash
# Builds for AArch64 on an x86-64 Debian, and runs the core's tests and some of t/ under qemu-user on Debian's arm64 nginx.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"
# shellcheck source=lib/prove.sh
source "scripts/lib/prove.sh"

readonly target=aarch64-unknown-linux-gnu
readonly cross_build=$PWD/build/aarch64
readonly root=$cross_build/root
readonly cross_cc=aarch64-linux-gnu-gcc

# Emulation is slow, so these stand for the rest: every kind of limit, workers that race, and a reload.
readonly default_tests=(t/decision.t t/exactness.t t/algorithms.t t/conn.t t/queue.t t/bans.t t/signals.t t/stream.t)

need_cross_tools() {
    has_command apt-get || die "this needs Debian's packages for arm64, and so apt-get."
    need_cargo
    [[ -d $(rustc --print target-libdir --target "$target") ]] ||
        die "Rust's standard library for AArch64 is missing. Run: rustup target add $target"
    has_command "$cross_cc" || need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    has_command qemu-aarch64 || need_packages qemu-user
}

# Unpacks nginx, its libraries and the headers in `root`. The system's own package lists stay as they are.
unpack_nginx() (
    [[ ! -d $root ]] || return 0
    say "Unpacking Debian's nginx for arm64 in $root"
    apt=$cross_build/apt
    rm -rf "$apt"
    mkdir -p "$apt/lists/partial"
    cd "$apt"
    touch status
    options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt")
    apt-get "${options[@]}" update
    apt-get "${options[@]}" download nginx nginx-dev libnginx-mod-stream libgcc-s1 linux-libc-dev \
        libc6 libc6-dev libcrypt1 libcrypt-dev libpcre2-8-0 libpcre2-dev '^libssl3(t64)?$' libssl-dev zlib1g zlib1g-dev
    for package in *.deb; do dpkg-deb --extract "$package" root; done
    # Where /lib is a link to /usr/lib, no package brings it.
    [[ -e root/lib ]] || ln -s usr/lib root/lib
    mv root "$root"
)

# The scripts and the harness run this in place of nginx. It is also nginx's own name, so that a binary upgrade works.
write_launcher() {
    cat >"$1" <<LAUNCHER
#!/bin/sh
exec qemu-aarch64 -L "$root" -0 "\$0" "$root/usr/sbin/nginx" "\$@"
LAUNCHER
    chmod 755 "$1"
}

need_cross_tools
need_harness
unpack_nginx
write_launcher "$cross_build/nginx"

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=$cross_cc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L $root"
export BINDGEN_EXTRA_CLANG_ARGS_aarch64_unknown_linux_gnu=--sysroot=$root
export CFLAGS_aarch64_unknown_linux_gnu=--sysroot=$root

# nginx's configure runs its probes, so it runs for this machine. The types that it measures are the same on both.
NGINX=$cross_build/nginx
NGINX_SOURCE=$root$debian_source
profile=dev build_for_nginx build/aarch64 --target "$target"

read -ra files <<<"${TESTS:-${default_tests[*]}}"
TEST_NGINX_USE_QEMU=1 prove_over HTTP/1.1 "${files[@]}"
[[ -n ${TESTS:-} ]] || cargo test --locked --target "$target" --package limit-traffic-core --tests

# shellcheck shell=bash
# Finds what a command needs, and installs it where apt can.

has_command() {
    command -v "$1" >/dev/null
}

has_header() {
    printf '#define PCRE2_CODE_UNIT_WIDTH 8\n#include <%s>\n' "$1" | cc -E - &>/dev/null
}

# Prints the version of an installed Debian package, or fails.
package_version() {
    dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null |
        sed -n 's/^installed //p' | grep .
}

has_libclang() {
    if [[ -n ${LIBCLANG_PATH:-} ]]; then
        return 0
    elif has_command apt-get; then
        package_version libclang-dev >/dev/null
    else
        has_command clang || has_library libclang.so || [[ $(ldconfig -p 2>/dev/null) == *libclang* ]]
    fi
}

has_library() {
    local library
    for library in /usr/{,local/}{lib,lib64,lib/*}/"$1"; do
        [[ ! -e $library ]] || return 0
    done
    return 1
}

# Looks for what a Debian package provides, so that a copy from elsewhere counts too.
has_package() {
    case $1 in
        build-essential) has_command cc && has_command make && has_header stdio.h ;;
        libclang-dev) has_libclang ;;
        libfaketime) has_library faketime/libfaketime.so.1 ;;
        libnginx-mod-stream) [[ -f /usr/lib/nginx/modules/ngx_stream_module.so ]] ;;
        libnss-wrapper) has_library libnss_wrapper.so ;;
        libpcre2-dev) has_header pcre2.h ;;
        libssl-dev) has_header openssl/ssl.h ;;
        zlib1g-dev) has_header zlib.h ;;
        libjson-validator-perl) perl -MJSON::Validator -e 1 &>/dev/null ;;
        libperl-critic-perl) has_command perlcritic ;;
        libprotocol-http2-perl) perl -MProtocol::HTTP2 -e 1 &>/dev/null ;;
        libtest-base-perl) perl -MTest::Base -e 'exec "true"' &>/dev/null ;;
        nghttp2-client) has_command nghttp && has_command h2load ;;
        nginx-dev | nginx-dev=*) package_version nginx-dev >/dev/null ;;
        perl) has_command prove ;;
        prometheus) has_command promtool ;;
        python3-venv) python3 -c 'import ensurepip, venv' &>/dev/null ;;
        time) [[ -x /usr/bin/time ]] ;;
        tzdata) [[ -f /usr/share/zoneinfo/Europe/Berlin ]] ;;
        redis-server) has_command "${TEST_REDIS_SERVER:-redis-server}" ;;
        *) has_command "$1" ;;
    esac
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_install() (
    # Debian starts a server as it installs it, unless this file forbids that.
    policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null || exit
        as_root chmod 755 "$policy" || exit
    fi
    # One unreachable repository need not stop the install.
    as_root apt-get -qq update || true
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends --no-remove "$@"
)

# Takes Debian's package names.
need_packages() {
    local package missing=()
    for package; do
        has_package "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    has_command apt-get ||
        die "install your system's equivalents of these Debian packages: ${missing[*]}"
    ((EUID == 0)) || has_command sudo ||
        die "packages are missing. As root, run: apt-get install ${missing[*]}"
    say "Installing ${missing[*]}"
    apt_install "${missing[@]}" >&2 || die "could not install: ${missing[*]}"
}

need_cargo() {
    local wanted found
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    found=$(cargo --version 2>/dev/null | cut -d' ' -f2) ||
        die "cargo is missing. Install Rust $wanted or later: https://rustup.rs"
    printf '%s\n' "$wanted" "$found" | sort -V -c 2>/dev/null ||
        die "cargo $found is too old: Rust $wanted or later is needed." \
            "Run \"rustup update\", or install it from https://rustup.rs"
}

need_build_tools() {
    need_cargo
    need_packages build-essential libclang-dev libpcre2-dev libssl-dev zlib1g-dev
}

need_linters() {
    local tool
    for tool in fmt clippy; do
        cargo "$tool" --version &>/dev/null ||
            die "cargo $tool is missing. Run: rustup component add rustfmt clippy"
    done
    need_packages shellcheck libperl-critic-perl python3 python3-venv
}

# install_venv WHAT REQUIREMENTS DIRECTORY: does nothing if the directory has these versions already.
install_venv() {
    local what=$1 wanted=$2 venv=$3
    cmp -s "$wanted" "$venv/requirements.txt" && return
    say "Installing $what in $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$wanted"
    cp "$wanted" "$venv/requirements.txt"
}

install_python_linters() {
    install_venv "the Python linters" scripts/lint-requirements.txt build/venv
}

# Debian has no cargo-deny. It takes minutes to compile, so conda-forge's build is tried first.
install_cargo_deny() {
    local version=0.19.0 root=$PWD/build/cargo-deny
    [[ $("$root/bin/cargo-deny" --version 2>/dev/null) != "cargo-deny $version" ]] || return 0
    say "Installing cargo-deny in build/cargo-deny"
    rm -rf "$root"
    if has_command micromamba; then
        micromamba create --quiet --yes --prefix "$root" --channel conda-forge "cargo-deny=$version" && return
    fi
    CARGO_PROFILE_DEV_DEBUG=false \
        cargo install --quiet --locked --debug --root "$root" "cargo-deny@$version"
}

# They have a directory of their own, since the linters may be installed or run at the same time.
install_python_clients() {
    need_packages python3 python3-venv
    install_venv "the clients of OpenAI, Anthropic and gRPC" t/clients/requirements.txt build/clients/venv
}

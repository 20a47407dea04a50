# shellcheck shell=bash
# Builds the module and the command-line tool. The builds share cargo's target directory, so each copies its result out.

readonly module_file=ngx_http_limit_traffic_module.so

# Either variable replaces the flags in .cargo/config.toml, so repeat them. Only musl needs -crt-static.
target_features=-crt-static
[[ $(uname -m) != x86_64 ]] || target_features+=,+cmpxchg16b
[[ ! -v RUSTFLAGS ]] || RUSTFLAGS+=" -Ctarget-feature=$target_features"
[[ ! -v CARGO_ENCODED_RUSTFLAGS ]] ||
    CARGO_ENCODED_RUSTFLAGS+=${CARGO_ENCODED_RUSTFLAGS:+$'\x1f'}-Ctarget-feature=$target_features

# Left set, these would choose the nginx behind the scripts' back.
unset NGINX_SOURCE_DIR NGINX_BUILD_DIR

# cargo_build DIRECTORY [CARGO_ARGUMENT...]: leaves the module and cargo's report in DIRECTORY.
# `profile` names cargo's profile.
cargo_build() {
    local out=$1 built
    mkdir -p "$out"
    cargo build --profile "${profile:-release}" --locked --message-format=json-render-diagnostics "${@:2}" \
        >"$out/cargo.json"
    built=$(sed -n "s|.*\"\([^\"]*/lib$module_file\)\".*|\1|p" "$out/cargo.json")
    copy_readable "$built" "$out/$module_file"
}

# build_vendored DIRECTORY [CARGO_ARGUMENT...]: sets `nginx` and `module`.
build_vendored() {
    local tree
    need_build_tools
    say "Building the vendored nginx and the module (a few minutes the first time)"
    cargo_build "$@"
    tree=$(sed -n 's|.*"LIMIT_TRAFFIC_NGINX_BUILD_DIR","\([^"]*\)".*|\1|p' "$1/cargo.json")
    nginx=$tree/nginx
    module=$PWD/$1/$module_file
    [[ -x $nginx ]] || die "the build left no nginx binary in \"$tree\"."
}

# check_module_loads DIRECTORY
check_module_loads() {
    local prefix=$PWD/$1
    cat >"$prefix/nginx.conf" <<CONF
load_module $module_file;
pid nginx.pid;
error_log stderr;
events {}
CONF
    "$nginx" -t -q -e stderr -p "$prefix/" -c nginx.conf ||
        die "$nginx does not load the module." \
            "Name the exact source it was built from, patches included, with NGINX_SOURCE=DIR."
}

# build_for_nginx DIRECTORY [CARGO_ARGUMENT...]: builds for the installed nginx, and sets `nginx` and `module`.
build_for_nginx() {
    need_build_tools
    configure_installed
    say "Building the module for $nginx, version $(nginx_version)"
    NGINX_SOURCE_DIR=$configured_tree cargo_build "$@" --no-default-features
    check_module_loads "$1"
    module=$PWD/$1/$module_file
}

# The same, into dist/.
build_installed() {
    build_for_nginx build/installed
    module=$PWD/dist/$module_file
    install_module "build/installed/$module_file" "${module%/*}"
    sha256sum <"$nginx" >build/installed/nginx.sha256
}

# executable_in REPORT: prints where cargo's report says that the command-line tool is.
executable_in() {
    sed -n 's|.*"executable":"\([^"]*/limit-traffic\)".*|\1|p' "$1"
}

# Builds into dist/, and sets `cli`.
build_cli() {
    need_cargo
    need_packages build-essential
    say "Building limit-traffic"
    mkdir -p build dist
    cargo build --release --locked --message-format=json-render-diagnostics --package limit-traffic >build/cli.json
    cli=$PWD/dist/limit-traffic
    copy_readable "$(executable_in build/cli.json)" "$cli"
    chmod 755 "$cli"
}

module_sources() {
    find .cargo Cargo.toml Cargo.lock build.rs src crates/*/src -type f ! -path 'crates/cli/*'
    # A crate's manifest, its build script, and what that reads.
    find crates -mindepth 2 -maxdepth 2 -type f
}

# Whether dist/ holds a build of the present sources for `nginx`.
dist_is_current() {
    local file
    # A vendor's patch can change nginx's structures and leave `nginx -V` as it was.
    sha256sum <"$nginx" | cmp -s - build/installed/nginx.sha256 || return 1
    while IFS= read -r file; do
        # Also true if there is no module.
        [[ ! $file -nt dist/$module_file ]] || return 1
    done < <(module_sources)
}

# install_module FILE DIRECTORY: by a rename, since writing to a mapped file crashes nginx, and a
# starting nginx must find a whole one.
install_module() {
    (umask 022 && mkdir -p "$2" && copy_readable "$1" "$2/$module_file.new") || die "cannot write to $2."
    mv -f "$2/$module_file.new" "$2/$module_file"
}

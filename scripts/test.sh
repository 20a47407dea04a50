#!/usr/bin/env bash
# Runs one test suite: unit, vendored, installed, valgrind or soak.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

shopt -s nullglob

# prove_over PROTOCOL FILE...: runs those of the files that TESTS selects.
prove_over() {
    local protocol=$1 file files=()
    for file in "${@:2}"; do
        if [[ -z ${TESTS:-} || " $TESTS " == *" $file "* ]]; then files+=("$file"); fi
    done
    ((${#files[@]})) || return 0
    ran_any=true

    local settings=("TEST_NGINX_BINARY=$nginx" "TEST_NGINX_MODULE=$module")
    [[ $protocol == HTTP/1.1 ]] || settings+=(TEST_NGINX_USE_HTTP2=1)
    say "Testing nginx $(nginx_version) over $protocol"
    env -u TEST_NGINX_USE_HTTP2 "${settings[@]}" prove --jobs "$jobs" -I t/lib "${files[@]}"
}

# Tests whose result depends on neither the nginx nor the protocol.
single_run_tests() {
    find t -mindepth 2 -name '*.t' ! -path 't/lib/*' ! -path 't/vendored/*' ! -path 't/soak/*' \
        ! -path 't/cli/*' | sort
}

need_harness() {
    need_packages perl libtest-base-perl libjson-validator-perl curl nghttp2-client libfaketime \
        redis-server openssl libnss-wrapper chromium prometheus busybox libnginx-mod-stream tzdata \
        libprotocol-http2-perl
}

# Cargo picks the features of dependencies from the packages and kinds of target that are selected.
# The unit tests and the vendored module select alike, so that each crate is compiled once for both.
selection=(--workspace --exclude limit-traffic-bench --features panic-test)

# With overflow checks and debug assertions. The installed suite tests the build that users get.
build_for_tests() {
    # The examples bring in the dev-dependencies, as the unit tests do.
    profile=dev build_vendored build/panic-test "${selection[@]}" --lib --bins --examples
    TEST_NGINX_CLI=$(executable_in build/panic-test/cargo.json)
    export TEST_NGINX_CLI
}

# The tests mostly wait, so more of them than cores run at once.
jobs=4
ran_any=false
case ${1:-} in
    unit)
        need_cargo
        need_packages build-essential redis-server tzdata
        exec cargo test --locked "${selection[@]}"
        ;;
    vendored)
        need_harness
        build_for_tests
        prove_over HTTP/1.1 t/cli/*.t t/*.t t/vendored/*.t
        prove_over HTTP/2 t/*.t t/vendored/*.t
        ;;
    installed)
        need_harness
        install_python_clients
        build_installed
        mapfile -t once < <(single_run_tests)
        # The short files come last, so that no long one is left running alone.
        TEST_NGINX_SOAK_ROUNDS=10 prove_over HTTP/1.1 "${once[@]}" t/soak/mixed.t t/*.t
        prove_over HTTP/2 t/*.t
        ;;
    valgrind)
        need_harness
        need_packages valgrind
        install_python_clients
        build_for_tests
        mapfile -t once < <(single_run_tests)
        export TEST_NGINX_USE_VALGRIND=1
        jobs=$(nproc)
        prove_over HTTP/1.1 t/*.t t/vendored/*.t "${once[@]}"
        ;;
    soak)
        need_harness
        build_installed
        TEST_NGINX_SOAK_ROUNDS=${ROUNDS:-100} prove_over HTTP/1.1 t/soak/*.t
        ;;
    *) die "usage: $0 unit|vendored|installed|valgrind|soak" ;;
esac
$ran_any || die "this suite has no tests${TESTS:+ among: $TESTS}"

#!/usr/bin/env bash
# Runs one test suite: unit, vendored, installed, valgrind or soak.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"
# shellcheck source=lib/prove.sh
source "scripts/lib/prove.sh"

shopt -s nullglob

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
check_any_ran

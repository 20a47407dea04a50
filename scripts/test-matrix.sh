#!/usr/bin/env bash
# Runs t/ on the nginx that NGINX and NGINX_SOURCE name, and the tests of the store on each server in STORES.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"
# shellcheck source=lib/prove.sh
source "scripts/lib/prove.sh"

# Sets `stores` to the servers' binaries.
find_stores() {
    local names name store
    read -ra names <<<"${STORES:-redis-server}"
    [[ -n ${STORES:-} ]] || need_packages redis-server
    stores=()
    for name in "${names[@]}"; do
        store=$(command -v "$name") || die "cannot find \"$name\". Name each server's binary in STORES=\"FILE ...\"."
        # The tests start it from another directory. A link stays one, since the server reads its own name.
        [[ $store == /* ]] || store=$PWD/$store
        [[ $("$store" --version 2>&1) == *" v="* ]] || die "\"$store --version\" does not answer as Redis or Valkey does."
        stores+=("$store")
    done
}

store_version() {
    "$1" --version | sed 's/ server v=\([^ ]*\).*/ \1/'
}

uses_store() {
    grep -qE '^use Test::(Store|Bans)\b|TEST_REDIS_SERVER' "$1"
}

# run WHAT COMMAND...: records the result and goes on, so that one failure hides no other.
run() {
    if "${@:2}"; then results+=("passed: $1"); else results+=("FAILED: $1"); fi
}

# run_files WHAT PROTOCOL FILE...: the same for those of the files that TESTS selects, if any.
run_files() {
    [[ -z $(selected_tests "${@:3}") ]] || run "$1" prove_over "${@:2}"
}

find_stores
TEST_REDIS_SERVER=${stores[0]} need_harness
[[ -n ${TESTS:-} && $TESTS != *t/clients/* ]] || install_python_clients
# With overflow checks and debug assertions, and outside dist/, which may hold the module for another nginx.
profile=dev build_for_nginx build/matrix

mapfile -t once < <(single_run_tests)
with_store=()
without_store=()
for file in "${once[@]}" t/*.t; do
    if uses_store "$file"; then with_store+=("$file"); else without_store+=("$file"); fi
done

results=()
for store in "${stores[@]}"; do
    export TEST_REDIS_SERVER=$store
    version=$(store_version "$store")
    say "The store is $version"
    [[ -n ${TESTS:-} ]] || run "the store's scripts on $version" cargo test --locked --package limit-traffic-redis
    run_files "the tests with a store on $version" HTTP/1.1 "${with_store[@]}"
done
run_files "the tests without a store" HTTP/1.1 "${without_store[@]}"
run_files "t/*.t over HTTP/2" HTTP/2 t/*.t

check_any_ran
say "Results with $("$nginx" -v 2>&1 | sed -n '1s/.* version: //p')"
printf '%s\n' "${results[@]}"
[[ ${results[*]} != *FAILED:* ]]

# shellcheck shell=bash
# Runs the integration tests in t/ against `nginx` and `module`.

# The tests mostly wait, so more of them than cores run at once.
jobs=4
ran_any=false

# selected_tests FILE...: prints those that TESTS selects, one a line.
selected_tests() {
    local file
    for file; do
        if [[ -z ${TESTS:-} || " $TESTS " == *" $file "* ]]; then echo "$file"; fi
    done
}

# prove_over PROTOCOL FILE...: runs those of the files that TESTS selects.
prove_over() {
    local protocol=$1 files
    mapfile -t files < <(selected_tests "${@:2}")
    ((${#files[@]})) || return 0
    ran_any=true

    local settings=("TEST_NGINX_BINARY=$nginx" "TEST_NGINX_MODULE=$module")
    [[ $protocol == HTTP/1.1 ]] || settings+=(TEST_NGINX_USE_HTTP2=1)
    say "Testing nginx $(nginx_version) over $protocol"
    env -u TEST_NGINX_USE_HTTP2 "${settings[@]}" prove --jobs "$jobs" -I t/lib "${files[@]}"
}

check_any_ran() {
    $ran_any || die "this suite has no tests${TESTS:+ among: $TESTS}"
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

#!/usr/bin/env bash
# Runs every check. The suites that measure time run one after another, and often leave a core idle.
# The other checks run beside them at the lowest priority, so they take only that idle time.

set -euo pipefail
cd "$(dirname "$0")/.."

readonly logs=build/logs
declare -A background

# in_background NAME: starts scripts/NAME.sh in a process group, so that one signal ends all of it.
in_background() {
    echo "==> Starting $1 in the background, with its output in $logs/$1.log" >&2
    mkdir -p "$logs"
    set -m
    nice -n 19 "scripts/$1.sh" </dev/null &>"$logs/$1.log" &
    set +m
    background[$1]=$!
}

stop_background() {
    local group
    for group in $(jobs -pr); do kill -- "-$group" || true; done
}

# Shows the output of each background check once it has ended, and fails if any of them failed.
wait_for_background() {
    local name failed=()
    for name in "${!background[@]}"; do
        wait "${background[$name]}" || failed+=("$name")
        cat "$logs/$name.log"
    done
    ((${#failed[@]})) || return 0
    for name in "${failed[@]}"; do echo "error: $name failed. See $logs/$name.log" >&2; done
    return 1
}

trap stop_background EXIT

# A background check must find its packages installed, since it cannot ask for a password.
# The subshell keeps common.sh from changing the environment of the checks.
(
    # shellcheck source=lib/common.sh
    source scripts/lib/common.sh
    need_build_tools
    need_linters
)

in_background test-library
# Loom maps a stack for every thread of every run, and tests in parallel would contend for that.
RUST_TEST_THREADS=1 in_background loom
# Clippy uses this build's headers and build scripts, and would hold cargo's lock against it.
scripts/module.sh
in_background lint
scripts/test.sh installed
scripts/test.sh unit
scripts/test.sh vendored
wait_for_background

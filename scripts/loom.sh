#!/usr/bin/env bash
# Has loom check the core's lock-free code, and then shows that it finds the fault in a copy whose
# inserts have no tickets.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_cargo
need_packages build-essential

export CARGO_TARGET_DIR=$PWD/target/loom RUSTFLAGS="--cfg loom"

loom() {
    cargo test --locked --package limit-traffic-core --test loom "$@"
}

say "loom"
loom -- --nocapture

say "loom without tickets, which must fail"
# Unlike a change of RUSTFLAGS, a wrapper leaves the dependencies as they were built.
export RUSTC_WORKSPACE_WRAPPER=$CARGO_TARGET_DIR/without-tickets
printf '#!/bin/sh\nexec "$@" --cfg loom_without_tickets\n' >"$RUSTC_WORKSPACE_WRAPPER"
chmod +x "$RUSTC_WORKSPACE_WRAPPER"
loom --no-run

log=$CARGO_TARGET_DIR/without-tickets.log
if loom -- --nocapture --exact table::three_inserts_of_one_key_leave_one_cell &>"$log"; then
    die "loom found no fault without tickets. See $log"
fi
grep -m 1 "a key has two cells" "$log" || die "loom failed for another reason. See $log"

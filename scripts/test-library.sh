#!/usr/bin/env bash
# Tests the core as the plain dependency of a crate outside the workspace, with no compiler flag.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_cargo
need_packages build-essential

crate=build/dependent
mkdir -p "$crate"
# The same versions of dependencies as everywhere else.
cp Cargo.lock "$crate"
cat >"$crate/Cargo.toml" <<'END'
[package]
name = "dependent"
edition = "2024"

[workspace]

[lib]
path = "../../crates/core/tests/dependent/lib.rs"

[dependencies]
limit-traffic-core = { path = "../../crates/core" }

[profile.dev]
debug = false
END

# test_with FLAGS ARGUMENT...: even empty flags take the place of those in .cargo/config.toml.
test_with() {
    CARGO_ENCODED_RUSTFLAGS=$1 cargo test --lib --manifest-path "$crate/Cargo.toml" \
        --target-dir target/dependent -- "${@:2}"
}

say "the core as a plain dependency"
test_with ""

# Other 64-bit processors that have the swap always have it.
if [[ $(uname -m) == x86_64 ]]; then
    say "the core without a 128-bit swap, where it must refuse to run"
    test_with --cfg=portable_atomic_no_outline_atomics --ignored
fi

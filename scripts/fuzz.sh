#!/usr/bin/env bash
# Runs each fuzzer for a bounded time, and stops at the first that finds a fault.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

seconds=${FUZZ_SECONDS:-30}
# libFuzzer takes a time of 0 to mean for ever.
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "FUZZ_SECONDS must be a whole number above 0"

need_cargo
need_packages build-essential
cargo +nightly --version &>/dev/null || die 'nightly Rust is missing. Run "rustup toolchain install nightly"'
cargo fuzz --version &>/dev/null || die 'cargo-fuzz is missing. Run "cargo install --locked cargo-fuzz"'

for target in ${FUZZERS:-$(cargo fuzz list)}; do
    # A fuzzer writes new inputs only to the first directory.
    inputs=("fuzz/corpus/$target")
    if [[ $target == rules ]]; then
        inputs+=(crates/rules/tests/samples)
    elif [[ -d fuzz/seeds/$target ]]; then
        inputs+=("fuzz/seeds/$target")
    fi
    mkdir -p "${inputs[0]}"

    say "fuzz $target for $seconds s"
    cargo +nightly fuzz run "$target" "${inputs[@]}" -- -max_total_time="$seconds" -timeout=10 -verbosity=0 \
        -print_funcs=0 -print_final_stats=1
done

#!/usr/bin/env bash
# Checks the form of every language in the project, quickest first.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_build_tools
need_linters
install_python_linters
install_cargo_deny

say "cargo fmt"
cargo fmt --all --check

say "shellcheck"
shellcheck --check-sourced .ci/run config config.make scripts/*.sh

say "ruff and mypy"
build/venv/bin/ruff check --quiet
build/venv/bin/ruff format --quiet --check
build/venv/bin/mypy

say "imports"
build/venv/bin/python -B scripts/test_imports.py --quiet
build/venv/bin/python scripts/imports.py

say "licences"
build/cargo-deny/bin/cargo-deny --locked --workspace check licenses

say "perlcritic"
perlcritic --quiet t

# The headers and profile of `make module`, so that no second nginx is compiled.
configure_installed
say "clippy"
NGINX_SOURCE_DIR=$configured_tree cargo clippy --release --locked --workspace --all-targets \
    --no-default-features --features panic-test -- --deny warnings

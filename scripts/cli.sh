#!/usr/bin/env bash
# Builds the command-line tool, which needs no nginx.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

build_cli
say "Try: $cli --help"

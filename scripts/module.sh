#!/usr/bin/env bash
# Builds the module for the installed nginx.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

build_installed
say "$nginx loads the module. Add this at the top of nginx.conf:"
echo "load_module $module;"

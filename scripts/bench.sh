#!/usr/bin/env bash
# Runs the benchmarks, building the module first unless MODULE names one.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages python3 valgrind
if [[ -n ${MODULE:-} ]]; then
    find_nginx
    module=$MODULE
else
    build_installed
fi

read -ra rows <<<"${ROWS:-}"
exec python3 -m bench --nginx "$nginx" --module "$module" "${rows[@]}"

#!/usr/bin/env bash
# Runs the benchmarks. The Makefile lists the settings.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages python3 valgrind wrk redis-server haproxy openssl curl goaccess time libnginx-mod-http-js
if [[ -n ${MODULE:-} ]]; then
    find_nginx
    module=$MODULE
else
    build_installed
fi
build_cli

options=(--nginx "$nginx" --module "$module" --cli "$cli")
[[ -z ${LUA_LIMIT:-} ]] || options+=(--lua "$LUA_LIMIT")
[[ -z ${PROFILES:-} ]] || options+=(--profiles "$PROFILES")
[[ ${QUICK:-0} == 0 ]] || options+=(--quick)
read -ra rows <<<"${ROWS:-}"
exec python3 -m bench "${options[@]}" "${rows[@]}"

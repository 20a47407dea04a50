#!/usr/bin/env bash
# Runs the benchmarks.
#   ROWS="NAME ..."   only these: TABLE, TABLE/ROW or ROW. `python3 -m bench --help` lists them
#   MODULE=FILE       a module already built for NGINX
#   LUA_LIMIT=DIR     a copy of lua-resty-limit-traffic, to measure as a further column
#   PROFILES=DIR      keeps callgrind's profile of each instruction row, as ROW.VARIANT.callgrind
#   QUICK=1           a fifth of the rounds

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

need_packages python3 valgrind wrk redis-server
if [[ -n ${MODULE:-} ]]; then
    find_nginx
    module=$MODULE
else
    build_installed
fi

options=(--nginx "$nginx" --module "$module")
[[ -z ${LUA_LIMIT:-} ]] || options+=(--lua "$LUA_LIMIT")
[[ -z ${PROFILES:-} ]] || options+=(--profiles "$PROFILES")
[[ ${QUICK:-0} == 0 ]] || options+=(--quick)
read -ra rows <<<"${ROWS:-}"
exec python3 -m bench "${options[@]}" "${rows[@]}"

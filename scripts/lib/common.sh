# shellcheck shell=bash
# Sourced first by every script: moves to the project's root and loads the other libraries.

set -euo pipefail
shopt -s inherit_errexit

cd "$(dirname "${BASH_SOURCE[0]}")/../.."
PATH=$PATH:${CARGO_HOME:-${HOME:-}/.cargo}/bin:/usr/local/sbin:/usr/sbin:/sbin

# nginx would read NGINX in its environment as a list of inherited sockets.
export -n NGINX

say() {
    printf '==> %s\n' "$*" >&2
}

# Exits with a message, one line per argument.
die() {
    printf 'error: %s\n' "$1" >&2
    (($# == 1)) || printf '       %s\n' "${@:2}" >&2
    exit 1
}

source "scripts/lib/deps.sh"
source "scripts/lib/installed.sh"
source "scripts/lib/build.sh"

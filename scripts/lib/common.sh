# shellcheck shell=bash
# Sourced first by every script: moves to the project's root and loads the other libraries.
# Beside bash, the scripts use only commands and options that BusyBox has too.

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

# Like GNU's `realpath -m`, which BusyBox lacks: the path need not exist.
absolute_path() {
    realpath "$1" 2>/dev/null || if [[ $1 == /* ]]; then echo "$1"; else echo "$PWD/$1"; fi
}

# copy_readable FILE TARGET: makes a new file, since a running nginx may have the old one mapped.
copy_readable() {
    rm -f "$2" && cp "$1" "$2" && chmod 644 "$2"
}

source "scripts/lib/deps.sh"
source "scripts/lib/installed.sh"
source "scripts/lib/build.sh"

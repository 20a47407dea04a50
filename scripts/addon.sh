#!/usr/bin/env bash
# The steps of an --add-dynamic-module build, for `config` and `config.make`. Paths are absolute.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

case ${1:-} in
    check)
        # Within nginx's build, packages are the user's to install.
        need_cargo
        has_libclang ||
            die "libclang is missing. Install libclang-dev or clang-devel, or set LIBCLANG_PATH."
        ;;
    sources)
        module_sources
        ;;
    build)
        need_cargo
        CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$3/limit-traffic} NGINX_SOURCE_DIR=$2 NGINX_BUILD_DIR=$3 \
            cargo_build "$3" --no-default-features
        ;;
    install)
        install_module "$2" "$3"
        ;;
    *) die "usage: $0 check | sources | build NGINX_SOURCE OBJS | install FILE DIRECTORY" ;;
esac

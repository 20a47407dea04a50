#!/usr/bin/env bash
# Puts the module in the installed nginx's modules directory, or in MODULES_DIR, under DESTDIR.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

find_nginx
directory=${MODULES_DIR:-$(nginx_modules_path)}
[[ $directory == /* ]] ||
    die "the modules directory \"$directory\" is not an absolute path. Name it with MODULES_DIR=DIR."

# Root often has no cargo, so `sudo make install` must not build again after `make module`.
dist_is_current || build_installed
install_module "dist/$module_file" "${DESTDIR:-}$directory"

say "Installed ${DESTDIR:-}$directory/$module_file. Add this at the top of nginx.conf:"
echo "load_module $directory/$module_file;"
say "An nginx that has loaded an earlier build keeps it until a restart or a binary upgrade."

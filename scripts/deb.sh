#!/usr/bin/env bash
# Packages the module and the command-line tool for Debian's or Ubuntu's nginx, from packaging/debian.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

readonly deb_name=libnginx-mod-http-limit-traffic
readonly stage=build/deb/$deb_name

find_nginx
if [[ -n ${NGINX_SOURCE:-} ]] || ! nginx_is_debians; then
    die "the package is only for Debian's or Ubuntu's own nginx, and takes no NGINX_SOURCE." \
        "For any other, use \"make install\"."
fi
need_packages python3
# Also installs nginx-dev, and debhelper with it.
build_installed
build_cli

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | tr - '~')
maintainer="${DEBFULLNAME:-Local build} <${DEBEMAIL:-nobody@example.invalid}>"

# Debhelper writes in, around and above its directory, so it gets one of its own.
rm -rf build/deb
mkdir -p "$stage"
cp -R packaging/debian README.md docs monitoring nginx-conf "$module" "$cli" "$stage"
python3 scripts/copyright.py >"$stage/debian/copyright"
control=$(<packaging/debian/control)
echo "${control/@MAINTAINER@/"$maintainer"}" >"$stage/debian/control"
cat >"$stage/debian/changelog" <<ENTRY
$deb_name ($version) unstable; urgency=medium

  * Built for nginx $(package_version nginx-common).

 -- $maintainer  $(date --rfc-email --utc ${SOURCE_DATE_EPOCH:+--date "@$SOURCE_DATE_EPOCH"})
ENTRY

say "Packaging"
# Nothing is compiled here, so the build-essential package is not needed.
(cd "$stage" && MAKEFLAGS='' dpkg-buildpackage --build=binary --no-sign --ignore-builtin-builddeps) \
    &>build/deb/log || die "dpkg-buildpackage failed:" "$(tail -n 12 build/deb/log)"

file=${deb_name}_${version}_$(dpkg --print-architecture).deb
cp "build/deb/$file" dist/
say "Install it, as root, with:"
echo "dpkg -i dist/$file"

# shellcheck shell=bash
# Prepares headers that match the installed nginx: NGINX and NGINX_SOURCE, or Debian's.

readonly debian_source=/usr/share/nginx/src
readonly configured_tree=$PWD/build/nginx-src

# Sets `nginx` to the installed binary.
find_nginx() {
    [[ -n ${NGINX:-}${NGINX_SOURCE:-} ]] || need_packages nginx
    nginx=$(command -v "${NGINX:-nginx}") ||
        die "cannot find \"${NGINX:-nginx}\". Name the nginx binary with NGINX=FILE."
    nginx=$(realpath "$nginx")
    [[ $("$nginx" -V 2>&1) == *"configure arguments:"* ]] ||
        die "\"$nginx -V\" does not answer as nginx does."
    [[ $("$nginx" -v 2>&1) != Angie* ]] ||
        die "$nginx is Angie, for which the module does not build." \
            "Angie has changed a structure and a function that the crates nginx-sys and ngx rely on."
}

# The version of the nginx core. OpenResty adds a fourth number, which is its own.
nginx_version() {
    "$nginx" -v 2>&1 | sed -n 's|^nginx version: [^/]*/\([0-9]*\.[0-9]*\.[0-9]*\).*|\1|p'
}

nginx_has_flag() {
    [[ "$("$nginx" -V 2>&1) " == *" $1 "* ]]
}

# Prints the arguments of its configure, one a line. xargs undoes the quoting and runs nothing.
nginx_flags() {
    "$nginx" -V 2>&1 | sed -n 's/^configure arguments://p' | xargs -r printf '%s\n'
}

nginx_modules_path() {
    local flag prefix=/usr/local/nginx/ path=modules
    while IFS= read -r flag; do
        case $flag in
            --prefix=) prefix= ;;
            --prefix=*) prefix=${flag#*=}/ ;;
            --modules-path=?*) path=${flag#*=} ;;
        esac
    done < <(nginx_flags)
    if [[ $path == /* ]]; then echo "$path"; else echo "$prefix$path"; fi
}

# The prefix tells Debian's package from nginx.org's, which nginx-dev does not match.
nginx_is_debians() {
    [[ $nginx == /usr/sbin/nginx ]] && nginx_has_flag --prefix=/usr/share/nginx &&
        package_version nginx-common >/dev/null
}

# Sets `nginx_source` to a tree of the same version as `nginx`.
find_source() {
    local version source_version
    version=$(nginx_version)
    if [[ -n ${NGINX_SOURCE:-} ]]; then
        nginx_source=$(absolute_path "$NGINX_SOURCE")
    elif nginx_is_debians; then
        # Any other version would upgrade the user's nginx with it.
        need_packages "nginx-dev=$(package_version nginx-common)"
        nginx_source=$debian_source
    else
        die "the source of nginx $version is needed to build for $nginx." \
            "Unpack https://nginx.org/download/nginx-$version.tar.gz, or your vendor's source" \
            "if it is patched, and name the directory with NGINX_SOURCE=DIR."
    fi

    local header=$nginx_source/src/core/nginx.h
    [[ -f $header && -d $nginx_source/auto ]] ||
        die "\"$nginx_source\" is not an nginx source tree: it needs auto/ and src/core/nginx.h."
    source_version=$(sed -n 's/^#define NGINX_VERSION *"\(.*\)"/\1/p' "$header")
    [[ $source_version == "$version" ]] ||
        die "$nginx is version $version, but $nginx_source is $source_version." \
            "A module loads only into the version it was built for: set NGINX or NGINX_SOURCE."
}

source_knows_flag() {
    grep -qF -e " $1)" -e " ${1%%=*}=*)" "$nginx_source/auto/options"
}

# Prints the flags that `nginx` was built with, one a line, less those that need its build machine.
# Without --with-compat, any module may change the layout of nginx's structures, so all stay.
flags_from_binary() {
    local flag directory compat=false
    if nginx_has_flag --with-compat; then compat=true; fi

    nginx_flags |
        while IFS= read -r flag; do
            case $flag in
                --builddir=* | --with-openssl* | --with-zlib* | --with-pcre=* | --with-pcre-opt=*) ;;
                --with-libatomic=*) echo --with-libatomic ;;
                --with-*_geoip_module* | --with-http_image_filter_module* | \
                    --with-http_perl_module* | --with-http_xslt_module* | --with-google_perftools*)
                    $compat || echo "$flag"
                    ;;
                --add-module=* | --add-dynamic-module=*)
                    $compat && continue
                    directory=$(cd "$nginx_source" && absolute_path "${flag#*=}")
                    [[ -f $directory/config ]] ||
                        die "$nginx was built without --with-compat and with $flag," \
                            "so that module's source is needed at $directory."
                    echo "${flag%%=*}=$directory"
                    ;;
                *)
                    # NGINX Plus has flags of its own, and takes modules built from the open source.
                    if $compat && ! source_knows_flag "$flag"; then
                        say "Leaving out $flag, which $nginx_source does not know"
                    else
                        echo "$flag"
                    fi
                    ;;
            esac
        done
}

configure_flags() {
    if [[ $nginx_source == "$debian_source" ]] && nginx_is_debians; then
        # shellcheck source=/dev/null
        source "$debian_source/conf_flags"
        printf '%s\n' "${NGX_CONF_FLAGS[@]}"
    else
        flags_from_binary
    fi
}

# Sets `nginx` and configures a copy of its source in `configured_tree`, unless that is current.
configure_installed() {
    find_nginx
    find_source

    local lines flags=() stamp script=configure
    lines=$(configure_flags)
    [[ -z $lines ]] || mapfile -t flags <<<"$lines"
    stamp=$(
        cd "$nginx_source" || exit
        echo "$lines"
        find -L auto src -type f -exec sha256sum {} + | sort | sha256sum
    )
    [[ $(cat "$configured_tree/stamp" 2>/dev/null) != "$stamp" ]] || return 0

    say "Configuring a copy of $nginx_source"
    # A git checkout of nginx keeps the script in auto/.
    [[ -f $nginx_source/$script ]] || script=auto/configure
    rm -rf "$configured_tree"
    mkdir -p "$configured_tree"
    cp -RL "$nginx_source"/{auto,src,"$script"} "$configured_tree"
    chmod -R u+w "$configured_tree"
    if ! (cd "$configured_tree" && sh ./configure "${flags[@]}" &>configure.log); then
        tail -n 12 "$configured_tree/configure.log" >&2
        die "nginx's configure failed with the flags of $nginx." \
            "Install what it asks for above; $configured_tree/configure.log has the rest."
    fi
    echo "$stamp" >"$configured_tree/stamp"
}

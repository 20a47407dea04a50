# shellcheck shell=sh disable=SC2154
# Read by nginx's configure while it writes the Makefile.

limit_traffic_file=ngx_http_limit_traffic_module.so

case $NGX_MODULES_PATH in
    /*) limit_traffic_directory=$NGX_MODULES_PATH ;;
    *) limit_traffic_directory=$NGX_PREFIX/$NGX_MODULES_PATH ;;
esac

# With true prerequisites, `sudo make install` after `make` needs no cargo.
# Cargo would warn about the jobserver in MAKEFLAGS, which make closes to it.
cat >>"$NGX_MAKEFILE" <<RULES

modules:	$NGX_OBJS/$limit_traffic_file

$NGX_OBJS/$limit_traffic_file:	\$(CORE_DEPS) \$(HTTP_DEPS) \\
	\$(addprefix $ngx_addon_dir/,\$(shell $ngx_addon_dir/scripts/addon.sh sources))
	MAKEFLAGS= $ngx_addon_dir/scripts/addon.sh build '\$(CURDIR)' '\$(abspath $NGX_OBJS)'

install:	install-limit-traffic

.PHONY:	install-limit-traffic
install-limit-traffic:	$NGX_OBJS/$limit_traffic_file
	$ngx_addon_dir/scripts/addon.sh install '\$(abspath \$<)' \\
		'\$(abspath \$(DESTDIR)$limit_traffic_directory)'

RULES

#!/usr/bin/env bash
# Starts nginx with nginx-conf/demo.conf, sends it requests and shows what became of them.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

readonly port=${PORT:-18080}
[[ $port =~ ^[0-9]+$ ]] || die "PORT must be a number, not \"$port\"."

stop_nginx() {
    if [[ -n ${pid:-} ]]; then
        kill "$pid" 2>/dev/null || true
        wait "$pid" || true
    fi
    rm -rf "$prefix"
}

start_nginx() {
    prefix=$(mktemp -d)
    trap stop_nginx EXIT
    mkdir "$prefix/modules"
    ln -s "$module" "$prefix/modules/"
    sed "s/127.0.0.1:18080/127.0.0.1:$port/" nginx-conf/demo.conf >"$prefix/nginx.conf"
    "$nginx" -p "$prefix/" -c nginx.conf -e stderr -g 'daemon off;' &
    pid=$!

    # nginx writes its pid once it holds the port, so no request goes to another server.
    for _ in {1..100}; do
        [[ ! -s $prefix/nginx.pid ]] || return 0
        kill -0 "$pid" 2>/dev/null || break
        sleep 0.1
    done
    die "nginx did not start. If port $port is taken, choose another with PORT=N."
}

# Prints one line about one request.
request() {
    curl --disable --silent --show-error --noproxy '*' --max-time 10 \
        --output /dev/null --dump-header - "http://127.0.0.1:$port$1" | tr -d '\r' | awk '
        /^HTTP/           { code = $2 }
        /^X-Limit-Status/ { status = $2 }
        /^X-Limit-Delay/  { delay = $2 }
        END { print "    " code, status (status == "DELAYED" ? " for " delay " s" : "") }'
}

# show TITLE PATH COUNT OUTCOME...: sends COUNT requests at once, and expects every OUTCOME.
show() {
    local title=$1 path=$2 count=$3 replies outcome
    printf '\n%s\n' "$title"
    sed -n "s/^ *\(limit_traffic_.*zone=${path#/}[: ;]\)/  \1/p" nginx-conf/demo.conf | tr -s ' ' |
        sed 's/^/ /'
    echo "  $count requests at once to $path:"
    replies=$(
        for ((i = 0; i < count; i++)); do request "$path" & done
        wait
    )
    for outcome in "${@:4}"; do
        grep "$outcome" <<<"$replies" | sort || die "no request was $outcome:" "$replies"
    done
}

need_packages curl
build_vendored build/vendored
start_nginx
say "nginx $(nginx_version) is listening on 127.0.0.1:$port with nginx-conf/demo.conf"

show "Rate: two a second; three more may queue" /rate 6 PASSED DELAYED REJECTED
show "Concurrency: two at a time; two more may wait" /busy 6 PASSED DELAYED REJECTED
show "Quota: three a minute; a quota never delays" /quota 5 PASSED REJECTED

printf '\nThe last refusal by each, from the error log:\n'
for zone in rate busy quota; do
    grep "limiting .* zone \"$zone\"" "$prefix/error.log" | tail -n 1 |
        sed 's/.* \(limiting .*\), client.*/  \1/'
done

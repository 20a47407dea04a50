#!/usr/bin/env bash
# Starts nginx with nginx-conf/demo.conf, sends it requests and shows what became of them.
# Then it replays the access log.
# With KEEP=1, traffic then flows until Ctrl-C.

# shellcheck source=lib/common.sh
source "$(dirname "$0")/lib/common.sh"

readonly port=${PORT:-18080}
[[ $port =~ ^[0-9]+$ ]] || die "PORT must be a number, not \"$port\"."
[[ ${KEEP:-0} == [01] ]] || die "KEEP must be 0 or 1, not \"$KEEP\"."
readonly site=http://127.0.0.1:$port

stop_nginx() {
    [[ -z ${pid:-} ]] || kill "$pid" 2>/dev/null || true
    wait
    rm -rf "$prefix"
}

start_nginx() {
    prefix=$(mktemp -d)
    trap stop_nginx EXIT
    # Root's workers run as nobody, and must read the rules.
    chmod 711 "$prefix"
    copy_readable nginx-conf/demo-rules.json "$prefix/demo-rules.json"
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
        --output /dev/null --dump-header - "$site$1" | tr -d '\r' | awk '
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
        sed -n '1,2s/^/ /p'
    echo "  $count requests at once to $path:"
    replies=$(
        for ((i = 0; i < count; i++)); do request "$path" & done
        wait
    )
    for outcome in "${@:4}"; do
        grep "$outcome" <<<"$replies" | sort || die "no request was $outcome:" "$replies"
    done
}

# visit CLIENT COUNT PATH: sends COUNT requests at once from 127.0.0.CLIENT, in the background.
visit() {
    (($2 > 0)) || return 0
    curl --disable --silent --noproxy '*' --max-time 3 --interface "127.0.0.$1" \
        --parallel --parallel-immediate "$site$3#[1-$2]" &>/dev/null &
}

# About 100 requests a second at most.
keep_traffic_flowing() {
    local second client
    for ((second = 0; ; second++)); do
        kill -0 "$pid" 2>/dev/null || die "nginx has stopped."
        for client in 11 12 13 14 15; do visit "$client" $((1 + RANDOM % 5 / 3)) /rate; done
        ((second % 60 < 20 || second % 60 > 40)) || visit 66 $((25 + RANDOM % 10)) /rate
        visit $((21 + RANDOM % 3)) $((2 + RANDOM % 4)) /busy
        visit $((100 + RANDOM % 40)) $((2 + RANDOM % 3)) /quota
        visit 31 $((8 + RANDOM % 8)) '/plans?plan=pro&user=acme'
        visit 32 $((2 + RANDOM % 3)) '/plans?plan=free&user=hobby'
        visit 33 $((RANDOM % 3)) "/plans?plan=free&user=trial-$((RANDOM % 3))"
        # This may run for days.
        ((second % 600)) || truncate -s 0 "$prefix/error.log" "$prefix/access.log"
        sleep 1
    done
}

need_packages curl
build_vendored build/vendored
build_cli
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

printf '\nThe access log, replayed without nginx:\n  dist/limit-traffic replay -c nginx.conf access.log\n\n'
(cd "$prefix" && "$cli" replay -c nginx.conf access.log) | sed 's/^./  &/'

printf '\nStatus page: %s/limits/\n' "$site"
if ((${KEEP:-0})); then
    echo "Edit $prefix/demo-rules.json to change the rules as it runs."
    echo "Traffic flows until Ctrl-C; 127.0.0.66 floods once a minute, and is banned."
    keep_traffic_flowing
else
    echo "nginx stops now. To watch the page under traffic, run: make demo KEEP=1"
fi

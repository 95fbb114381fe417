# shellcheck shell=bash disable=SC2154
# The cases of tools/bench/run for dynamic filters.

case_dynamic() {
    compile dynamic
    dynamic speed "${KEYS:-50e6}"
}

case_churn() {
    compile dynamic
    dynamic sizes "${KEYS:-50e6}"
}

case_uuids() {
    local keys server ask=(redis-cli -s "$scratch/redis")
    keys=$(whole "${KEYS:-50e6}")
    need_packages redis-server redis-tools >&2
    compile dynamic
    dynamic uuids "$keys" |
        everbloom add --create --kind dynamic --ttl 24h --capacity "$keys" --error-rate 1e-9 ids >&2
    redis-server --port 0 --unixsocket "$scratch/redis" --dir "$scratch" --save '' >/dev/null &
    server=$!
    until "${ask[@]}" ping &>/dev/null; do
        kill -0 "$server"
        sleep 0.1
    done
    dynamic uuids "$keys" | sed 's/.*/SET & 1 NX EX 86400/' | "${ask[@]}" --pipe >&2
    "${ask[@]}" info | awk -F'[:=,]' -v keys="$keys" \
        -v ours="$(du -cb "$EVERBLOOM_STORE"/*.seg | tail -1 | cut -f1)" '
        $1 == "used_memory" { theirs = $2 }
        $1 == "db0" { held = $3 }
        END {
            print "\n| UUIDs | everbloom, bytes a key | Redis, bytes a key | Times as much |"
            print "| ---: | ---: | ---: | ---: |"
            printf "| %d | %.1f | %.1f | %.1f |\n", held, ours / keys, theirs / keys, theirs / ours
        }'
    kill "$server"
    wait "$server"
}

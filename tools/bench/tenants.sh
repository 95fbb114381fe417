# shellcheck shell=bash disable=SC2154
# The case "tenants" of tools/bench/run: a filter for each user.

# serve_for_a_while FILTERS: prints commands a second and the longest wait, with a new server.
serve_for_a_while() {
    local log=$scratch/log server status=0
    everbloom serve --port 0 2>"$log" &
    server=$!
    until grep -qs 'serving.*127.0.0.1' "$log"; do kill -0 "$server" && sleep 0.05 || return; done
    tenants clients "$(sed -n 's/.*serving.*127.0.0.1://p' "$log")" "$1" "${DURATION:-60}" || status=$?
    kill "$server"
    wait "$server" && return "$status"
}

# The filters are made in memory and copied, so each has its first add within the minute.
case_tenants() {
    compile tenants
    local filters in_memory costs result one
    printf '\n| Filters | Commands/s | Of the rate with one | Longest wait, ms |'
    printf ' Create on tmpfs, µs | Open, µs | Ratio |\n|%s\n' "$(printf ' ---: |%.0s' {1..7})"
    for filters in 1 ${FILTERS:-20000 200000}; do
        in_memory=$(mktemp -d -p /dev/shm)
        costs=$(EVERBLOOM_STORE=$in_memory tenants make "$filters") &&
            cp -r --sparse=never "$in_memory" "$EVERBLOOM_STORE"
        rm -r "$in_memory"
        sync -f "$EVERBLOOM_STORE"
        result=$(serve_for_a_while "$filters")
        rm -r "$EVERBLOOM_STORE"
        sync -f "$scratch"
        one=${one:-${result% *}}
        echo "$filters $one $result $costs" | awk '{
            printf "| %d | %d | %.2f | %d |", $1, $3, $3 / $2, $4
            printf $1 == 1 ? " | | |\n" : " %d | %d | %.1f |\n", $5, $6, $5 / $6 }'
    done
}

# shellcheck shell=bash disable=SC2154
# The case "tenants" of tools/bench/run: a filter for each user.

# add_to_each PORT FILTERS
add_to_each() {
    awk -v filters="$2" 'BEGIN { for (i = 0; i < filters; i++)
        printf "*3\r\n$6\r\nBF.ADD\r\n$17\r\nuser:%012d\r\n$1\r\nx\r\n", i }' |
        redis-cli -p "$1" --pipe --pipe-timeout 0 >/dev/null
}

# with_server STORE COMMAND...: runs it with the port of a new server in $port.
with_server() {
    local log=$1.log port server status=0
    everbloom --store "$1" serve --port 0 2>"$log" &
    server=$!
    until [[ ${port:-} ]]; do
        kill -0 "$server" && sleep 0.05 || return
        port=$(sed -n 's/.*serving.*127.0.0.1://p' "$log")
    done
    "${@:2}" || status=$?
    kill "$server"
    wait "$server" && return "$status"
}

# run_clients FILTERS: prints commands a second and the longest wait.
run_clients() {
    tenants clients "$port" "$1" "${DURATION:-60}"
}

after_a_restart_and_later() {
    run_clients "$1" && add_to_each "$port" "$1" && run_clients "$1"
}

# The filters are made in memory and copied, which leaves them as a proper stop does.
case_tenants() {
    need_packages redis-tools >&2
    compile tenants
    local filters in_memory costs rates one
    EVERBLOOM_STORE=$scratch/one tenants make 1 >/dev/null
    printf '\n| Filters | With one, commands/s | After a restart | Once each has had an add |'
    printf ' Longest wait, ms | Create on tmpfs, µs | Open, µs |\n|'
    printf ' ---: |%.0s' {1..7}
    for filters in ${FILTERS:-20000 200000}; do
        in_memory=$(mktemp -d -p /dev/shm)
        costs=$(EVERBLOOM_STORE=$in_memory tenants make "$filters") &&
            cp -r --sparse=never "$in_memory" "$scratch/$filters"
        rm -r "$in_memory"
        sync -f "$scratch"
        rates=$(with_server "$scratch/$filters" after_a_restart_and_later "$filters")
        one=$(with_server "$scratch/one" run_clients 1)
        paste -sd' ' <<<"$filters $one $rates $costs" | awk '{
            printf "\n| %d | %d | %d (%.2f) | %d (%.2f) |", $1, $2, $4, $4 / $2, $6, $6 / $2
            printf " %d | %d (%.1f opens) | %d |", ($5 > $7 ? $5 : $7), $8, $8 / $9, $9 }'
    done
    echo
}

#!/bin/bash
# `everbloom serve` against Redis's sets and Kvrocks' Bloom filters, by redis-benchmark with 50
# clients on the same million keys. Starts its own servers on loopback.
#
# usage: serve.sh EVERBLOOM KVROCKS
set -euo pipefail

everbloom=${1:?usage: serve.sh EVERBLOOM KVROCKS}
kvrocks=${2:?usage: serve.sh EVERBLOOM KVROCKS}
keys=1000000
servers=(everbloom Redis Kvrocks)
declare -A port pid

scratch=$(mktemp -d -p "${TMPDIR:-/var/tmp}")
trap 'kill "${pid[@]}" 2>/dev/null; wait; rm -rf "$scratch"' EXIT

# A server whose port is taken exits, and another port is tried.
start() {
    local log=$scratch/$1.log
    for _ in {1..10}; do
        port[$1]=$((10000 + RANDOM % 10000))
        case $1 in
        everbloom) "$everbloom" --store "$scratch/store" serve --port "${port[$1]}" &>"$log" & ;;
        Redis) redis-server --bind 127.0.0.1 --port "${port[$1]}" --save '' &>"$log" & ;;
        Kvrocks) "$kvrocks" --bind 127.0.0.1 --port "${port[$1]}" --dir "$scratch/kvrocks" --log-dir stdout &>"$log" & ;;
        esac
        pid[$1]=$!
        while kill -0 "${pid[$1]}" 2>/dev/null; do
            grep -qsi 'serving\|ready to accept' "$log" && return
            sleep 0.05
        done
    done
    echo "$1 does not start" >&2
    return 1
}

ticks() {
    awk '{ print $14 + $15 }' "/proc/$1/stat"
}

# measure SERVER CALL KEYS-A-COMMAND DEPTH COMMANDS [CLIENTS]: prints keys a second and processor ns a key.
measure() {
    local -A names=([add]=BF.ADD [check]=BF.EXISTS [add_many]=BF.MADD [check_many]=BF.MEXISTS)
    [[ $1 == Redis ]] && names=([add]=SADD [check]=SISMEMBER [add_many]=SADD [check_many]=SMISMEMBER)
    local call=$2 words=() before rate
    (($3 == 1)) || call+=_many
    for ((i = 0; i < $3; i++)); do words+=(key:__rand_int__); done
    before=$(ticks "${pid[$1]}")
    rate=$(redis-benchmark -p "${port[$1]}" -r "$keys" -P "$4" -n "$5" -c "${6:-50}" --csv \
        "${names[$call]}" seen "${words[@]}" 2>/dev/null | awk -F'","' 'END { print $2 }')
    awk -v rate="$rate" -v each="$3" -v commands="$5" -v hertz="$(getconf CLK_TCK)" \
        -v ticks="$(($(ticks "${pid[$1]}") - before))" \
        'BEGIN { print rate * each, ticks / hertz * 1e9 / (each * commands) }'
}

median() {
    sort -g -k "$1" "$2" | awk -v column="$1" 'NR == 2 { printf "%.0f", $column }'
}

# row CALL KEYS-A-COMMAND DEPTH COMMANDS. Kvrocks gets one client and few, as each takes it long.
row() {
    local server cells=''
    rm -f "$scratch"/*.runs
    for _ in 1 2 3; do
        for server in everbloom Redis; do measure "$server" "$@" >>"$scratch/$server.runs"; done
        measure Kvrocks "$1" "$2" "$3" 64 1 >>"$scratch/Kvrocks.runs"
    done
    for server in "${servers[@]}"; do
        cells+=" $(median 1 "$scratch/$server.runs") | $(median 2 "$scratch/$server.runs") |"
    done
    echo "| $1 | $2 | $3 |$cells"
}

for server in "${servers[@]}"; do start "$server"; done
for server in everbloom Kvrocks; do
    redis-cli -e -p "${port[$server]}" BF.RESERVE seen 0.0001 "$keys" >/dev/null
done
printf '\n| Call | Keys a command | Depth |'
printf ' %s, keys/s | its CPU ns a key |' "${servers[@]}"
printf '\n| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |\n'
for call in add check; do
    row "$call" 1 1 50000
    row "$call" 1 64 1000000
    row "$call" 100 1 20000
done

#!/bin/bash
# The rate of `everbloom add` and `check` on Redis, against redis-benchmark sending the same
# command to the same servers, and the spread of shards; then growing filters against a fixed one.
# Starts its own servers on loopback.
#
# usage: redis.sh EVERBLOOM [MASTERS [KEYS]]     MASTERS is 1 (no cluster), or 3 or more
set -euo pipefail

everbloom=${1:?usage: redis.sh EVERBLOOM [MASTERS [KEYS]]}
masters=${2:-1}
keys=${3:-300000}
rounds=3
pipelines=(64 1024)

scratch=$(mktemp -d)
ports=()
pids=()
trap 'kill "${pids[@]}" 2>/dev/null; wait; rm -rf "$scratch"' EXIT

await() {
    for _ in {1..600}; do
        "$@" && return
        sleep 0.05
    done
    echo "gave up waiting for: $*" >&2
    return 1
}

# A server whose port is taken exits, and another port is tried.
start_server() {
    local port pid
    for _ in {1..10}; do
        port=$((10000 + RANDOM % 10000))
        redis-server --bind 127.0.0.1 --port "$port" --dir "$scratch" --save '' \
            --cluster-config-file "$port.nodes" --cluster-enabled "$1" >"$scratch/$port.log" &
        pid=$!
        while kill -0 "$pid" 2>/dev/null; do
            if grep -qs 'Ready to accept' "$scratch/$port.log"; then
                ports+=("$port")
                pids+=("$pid")
                return
            fi
            sleep 0.05
        done
    done
    echo "redis-server does not start" >&2
    return 1
}

cluster_is_up() {
    [[ $(redis-cli -p "$1" cluster info) == *cluster_state:ok* ]]
}

start_servers() {
    cluster_option=()
    if ((masters == 1)); then
        start_server no
        return
    fi
    cluster_option=(--cluster)
    for ((i = 0; i < masters; i++)); do start_server yes; done
    redis-cli --cluster create "${ports[@]/#/127.0.0.1:}" --cluster-yes >/dev/null
    for port in "${ports[@]}"; do await cluster_is_up "$port"; done
}

# Leaves in `command` what the tool sends for one key, as MONITOR shows it.
capture_command() {
    local monitors=() pattern='"BITFIELD.* "\(u1\|i64" .* "i64\)" .*'
    rm -f "$scratch"/*.monitor
    for port in "${ports[@]}"; do
        redis-cli -p "$port" monitor >"$scratch/$port.monitor" &
        monitors+=($!)
        await test -s "$scratch/$port.monitor"
    done
    "$everbloom" "$@" seen --key sample >/dev/null
    await grep -q "$pattern" "$scratch"/*.monitor
    kill "${monitors[@]}"
    read -ra command < <(grep -ho "$pattern" "$scratch"/*.monitor | tr -d '"')
    # redis-benchmark fills in {tag} to reach each master.
    if ((masters > 1)); then command[1]="everbloom:{tag}:${command[1]#*\}:}"; fi
}

our_rate() {
    local start=${EPOCHREALTIME/[.,]/}
    "$everbloom" "$@" >/dev/null
    echo $((keys * 1000000 / (${EPOCHREALTIME/[.,]/} - start)))
}

# At its best pipeline depth, with one connection to each master as we have.
peer_rate() {
    for pipeline in "${pipelines[@]}"; do
        redis-benchmark -p "${ports[0]}" "${cluster_option[@]}" -c "$masters" -P "$pipeline" \
            -n "$keys" --csv "${command[@]}" | tail -1 | cut -d'"' -f4 | cut -d. -f1
    done | sort -n | tail -1
}

median() {
    printf '%s\n' "$@" | sort -n | sed -n "$((($# + 1) / 2))p"
}

compare() {
    local ours=() theirs=()
    capture_command "$@"
    for ((round = 0; round < rounds; round++)); do
        ours+=("$(our_rate "$@" seen "$scratch/keys$round")")
        theirs+=("$(peer_rate)")
    done
    awk -v what="$1" -v ours="$(median "${ours[@]}")" -v theirs="$(median "${theirs[@]}")" 'BEGIN {
        printf "| %s | %d | %d | %.2fx |\n", what, ours, theirs, ours / theirs }'
}

start_servers
export EVERBLOOM_STORE=redis://127.0.0.1:${ports[0]}
"$everbloom" create seen --capacity 200M --error-rate 1e-4 >&2
shards=()
for port in "${ports[@]}"; do
    shards+=("$(redis-cli -p "$port" keys 'everbloom:{*}:*:*' | wc -l)")
done
for ((round = 0; round < rounds; round++)); do
    seq -f "https://www.example.org/catalogue/item?round=$round&id=%014.0f" "$keys" \
        >"$scratch/keys$round"
done
printf '\nMasters: %d. Shards on each: %s.\n\n' "$masters" "${shards[*]}"
echo '| a second | our keys | commands of redis-benchmark | ratio |'
echo '| --- | ---: | ---: | ---: |'
compare add --no-sync
compare check --count

# kind_rates NAME: the median rates of adds, hits and misses, each round on keys of its own.
kind_rates() {
    local adds=() hits=() misses=()
    for ((round = 0; round < rounds; round++)); do
        misses+=("$(our_rate check --count --absent "$1" "$scratch/keys$round")")
        adds+=("$(our_rate add --no-sync "$1" "$scratch/keys$round")")
        hits+=("$(our_rate check --count "$1" "$scratch/keys$round")")
    done
    echo "$(median "${adds[@]}") $(median "${hits[@]}") $(median "${misses[@]}")"
}

# Each holds as many keys at the end, and the last is in its third segment throughout.
"$everbloom" create fixed --capacity $((keys * 5)) >&2
"$everbloom" create one --kind growing --capacity $((keys * 5)) >&2
"$everbloom" create three --kind growing --capacity $((keys / 4)) 2>/dev/null
for name in fixed one three; do seq $((keys * 3 / 2)) | "$everbloom" add "$name"; done
printf '\n| time as a multiple of a fixed filter | add | hit | miss |\n| --- | ---: | ---: | ---: |\n'
fixed=$(kind_rates fixed)
for name in one three; do
    echo "$name $fixed $(kind_rates "$name")" |
        awk '{ printf "| growing, segments: %s | %.2f | %.2f | %.2f |\n", $1, $2 / $5, $3 / $6, $4 / $7 }'
done

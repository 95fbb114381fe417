# shellcheck shell=bash disable=SC2154
# The case of tools/bench/run that times the tool on every core against one.

# events COUNT: JSON Lines, each with an id of its own.
events() {
    store urls "$1" | awk '{ printf "{\"ts\":%d,\"type\":\"view\",\"user\":{\"id\":%d,\"tags\":[\"a\",\"b\"]},\"url\":\"%s\",\"id\":\"e-%09d\"}\n",
        1700000000 + NR, NR % 9973, $0, NR }'
}

fastest() {
    sort -n "$scratch/$1.times" | sed -n 1p
}

# threads_row LABEL COMMAND ARGUMENT...: two runs at once that share nothing show the machine's limit.
threads_row() {
    local one=(everbloom "${@:2}" --threads 1)
    rm -f "$scratch"/*.times
    for _ in {1..21}; do
        [[ $2 == check ]] || rm -rf "$scratch"/{one,two,other,store}
        timed one "${one[@]}" --store "$scratch/one"
        timed all everbloom "${@:2}"
        # shellcheck disable=SC2016
        timed two bash -c '"$@" --store "$0/two" & "$@" --store "$0/other" && wait $!' "$scratch" "${one[@]}"
    done
    echo "$(median one) $(median all) $(median two) $(fastest one) $(fastest all)" |
        awk -v label="$1" '{
            printf "| %s | %.2f | %.2f | %.2f | %.2f | %.2f |\n", label, $1 / 1e6, $3 / 1e6,
                $1 / $3, $7 / $9, 2 * $1 / $5 }'
}

case_threads() {
    local keys urls=$scratch/urls events=$scratch/events
    keys=$(whole "${KEYS:-10e6}")
    need_packages time >&2
    compile store
    store urls "$keys" >"$urls"
    events "$((keys / 4))" >"$events"
    gzip -k "$events"
    sync "$urls" "$events" "$events.gz"
    printf '\n| %s lines, or a quarter as many events | %s |\n' "$keys" \
        'one thread, s | every core, s | times as fast | fastest against fastest | two separate runs'
    echo '| --- | ---: | ---: | ---: | ---: | ---: |'
    threads_row 'dedup of lines' dedup --create f --capacity "$keys" "$urls"
    threads_row 'dedup of lines, growing' dedup --create f "$urls"
    threads_row 'add of lines' add --create f --capacity "$keys" "$urls"
    threads_row 'check of lines' check f "$urls"
    threads_row 'dedup of JSON Lines' dedup --create f --json-key id "$events"
    threads_row 'dedup of gzipped JSON Lines' dedup --create f --json-key id "$events.gz"
}

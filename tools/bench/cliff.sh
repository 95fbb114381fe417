# shellcheck shell=bash disable=SC2154
# The case of tools/bench/run that takes a default filter on disk past the writeback cliff.

disk_bytes_written() {
    awk '{ printf "%.0f", $7 * 512 }' "/sys/dev/block/$(stat -c %Hd:%Ld "$scratch")/stat"
}

# numbers COUNT: in twenty parts, after each of which it notes the time and the disk's writes.
numbers() {
    local part size=$(($1 / 20)) first=1000000000000
    echo "0 $EPOCHREALTIME $(disk_bytes_written)" >"$scratch/parts"
    for part in {1..20}; do
        seq $((first + (part - 1) * size)) $((first + part * size - 1))
        echo "$((part * size)) $EPOCHREALTIME $(disk_bytes_written)" >>"$scratch/parts"
    done
}

# writes_if_expiring SECONDS END: a segment is written that often while it fills, and once more.
writes_if_expiring() {
    stat -c '%.3W %s' "$EVERBLOOM_STORE"/*.seg | sort -n | awk -v period="$1" -v end="$2" '
        { began[NR] = $1; size[NR] = $2 }
        END {
            began[NR + 1] = end
            for (i = 1; i <= NR; i++) bytes += size[i] * (1 + int((began[i + 1] - began[i]) / period))
            printf "%.0f", bytes
        }'
}

case_cliff() {
    local keys
    keys=$(whole "${KEYS:-2e9}")
    sync
    numbers "$keys" | everbloom dedup --create seen >/dev/null
    local end=$EPOCHREALTIME written
    written=$(disk_bytes_written)
    printf '\n| keys, millions | ns a key | written so far, GB |\n| ---: | ---: | ---: |\n'
    awk -v written="$written" -v expiring="$(writes_if_expiring 30 "$end")" \
        -v size="$(du -cb "$EVERBLOOM_STORE"/*.seg | tail -1 | cut -f1)" \
        -v files="$(find "$EVERBLOOM_STORE" -name '*.seg' | wc -l)" '
        NR == 1 { before = $3 }
        NR > 1 {
            ns[NR - 1] = 1e9 * ($2 - time) / ($1 - keys)
            printf "| %.0f | %.1f | %.2f |\n", $1 / 1e6, ns[NR - 1], ($3 - before) / 1e9
        }
        { keys = $1; time = $2 }
        END {
            printf "\nThe last part took %.2f times as long as the second.\n", ns[20] / ns[2]
            printf "The filter has %.2f GB in %d segments. The disk wrote %.2f times that.\n",
                size / 1e9, files, (written - before) / size
            printf "If pages expired after 30 s, that would be about %.2f times.\n", expiring / size
        }' "$scratch/parts"
    grep -H . /proc/sys/vm/dirty_* | sed 's|.*/|vm.|; s/:/ = /'
}

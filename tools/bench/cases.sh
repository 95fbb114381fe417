# shellcheck shell=bash disable=SC2154
# The cases of tools/bench/run, which sets $out, $scratch and $machine.

# whole EXPRESSION: shell arithmetic cannot read 1e6.
whole() {
    awk "BEGIN { printf \"%.0f\", $1 }"
}

compile_memory() {
    need_packages libbloom-dev >&2
    from_conda_forge BOOST_INCLUDE include 'libboost-headers>=1.90'
    compile memory -isystem "$BOOST_INCLUDE" -lbloom
}

case_race() {
    local rivals
    read -ra rivals <<<"${RIVALS:-}"
    compile_memory
    memory "${KEYS:-50e6}" "${RATE:-1e-4}" "${KEY_BYTES:-64}" "${rivals[@]}"
}

case_limits() {
    compile store
    store limits "${KEYS:-50e6}"
}

case_batches() {
    compile store
    store batches "${KEYS:-50e6}"
}

case_processes() {
    compile store
    store processes "${KEYS:-50e6}"
}

# instructions_a_key KEYS LAYOUT WORK
instructions_a_key() {
    rm -rf "$EVERBLOOM_STORE"
    valgrind --quiet --tool=callgrind --toggle-collect='counted*' \
        --callgrind-out-file="$scratch/counts" instructions "$@"
    awk -v keys="$1" '/^totals/ { printf " %.0f |", $2 / keys }' "$scratch/counts"
}

# valgrind has AVX2 and no more. The default filter has three lines at the first size, and then two.
case_instructions() {
    local keys
    need_packages valgrind >&2
    compile instructions -mno-avx512f
    printf '\n| keys | default hit | default miss | default add | fast check | static check |\n'
    echo '| ---: | ---: | ---: | ---: | ---: | ---: |'
    for keys in ${KEYS:-1e5 2e6}; do
        printf '| %s |' "$(whole "$keys")"
        for work in 'default hit' 'default miss' 'default add' 'fast hit' 'static hit'; do
            instructions_a_key "$keys" "${work% *}" "${work#* }"
        done
        echo
    done
}

case_memory() {
    local keys=${KEYS:-50e6}
    compile_memory
    memory "$keys" 1e-4 64 | tee "$out/headline.md"
    memory "$keys" 1e-2 64
    case_limits
    case_processes
    echo "$machine" >"$out/headline.machine"
}

case_chart() {
    [[ -s $out/headline.machine ]] || die "Run the case memory first."
    need_packages gnuplot-nox >&2
    # A line for each peer: name, bits a key, error rate and the times.
    awk -F' *[|] *' -v OFS='\t' 'NF > 8 && /^[|] (everbloom|Boost.Bloom, fastest)/ {
        print $2, $3, $4, $5 + 0, $6 + 0, $7 + 0, $8 + 0, $9 + 0, $10 + 0 }' \
        "$out/headline.md" >"$scratch/bars"
    DATA=$scratch/bars TITLE="$(sed -n 's/:$//p' "$out/headline.md"); $(<"$out/headline.machine")" \
        gnuplot tools/bench/chart.gp >docs/performance.svg
    printf '\n%s\n' '![Nanoseconds a key, everbloom and Boost.Bloom](performance.svg)'
}

# timed LABEL COMMAND...: notes its wall-clock microseconds and peak KiB.
timed() {
    local start=${EPOCHREALTIME/./}
    /usr/bin/time -f %M -o "$scratch/peak" "${@:2}" >/dev/null
    echo "$((${EPOCHREALTIME/./} - start)) $(<"$scratch/peak")" >>"$scratch/$1.times"
}

# median LABEL: the line of the run with the middle time.
median() {
    sort -n "$scratch/$1.times" | awk '{ runs[NR] = $0 } END { print runs[int((NR + 1) / 2)] }'
}

# tool_row LABEL OUR-LABEL FILTER-BYTES FALSE-POSITIVES
tool_row() {
    echo "$(median "$1") $(median "$2")" |
        awk -v label="$1" -v keys="$keys" -v bytes="$3" -v wrong="$4" '{
            printf "| `%s` | %s | %.2e | %s | %.1f | %.2f (%.1fx) |\n", label,
                bytes ? sprintf("%.2f", 8 * bytes / keys) : "", wrong / keys,
                bytes ? sprintf("%.1f", bytes / 1e6) : "", $2 * 1024 / 1e6, $1 / 1e6, $1 / $3 }'
}

# Every line is different, so each must be added and printed. Our times include making the filter
# and syncing it.
case_tool() {
    local keys urls=$scratch/urls theirs=$scratch/theirs.bloom
    keys=$(whole "${KEYS:-10e6}")
    need_packages time golang-github-dcso-bloom-cli >&2
    compile store
    store urls "$keys" >"$urls"
    sync "$urls"
    for _ in 1 2 3 4 5; do
        rm -rf "$EVERBLOOM_STORE" "$theirs"
        timed 'everbloom dedup' everbloom dedup --create seen --capacity "$keys" "$urls"
        timed 'sort -u' sort -u "$urls"
        timed 'everbloom add' everbloom add --create ours --capacity "$keys" "$urls"
        timed 'bloom create' bloom create -p 1e-4 -n "$keys" "$theirs" <"$urls"
        timed 'everbloom check' everbloom check ours "$urls"
        timed 'bloom check' bloom check "$theirs" <"$urls"
    done
    local our_figures=() their_figures=()
    our_figures=("$(everbloom info ours --json | sed -n 's/.*"bytes": *\([0-9]*\).*/\1/p')")
    our_figures+=("$(store strangers "$keys" | everbloom check ours --count || (($? == 1)))")
    their_figures=("$(stat -c %s "$theirs")")
    their_figures+=("$(store strangers "$keys" | bloom check "$theirs" | wc -l)")

    printf '\n| %s lines | %s |\n' "$keys" \
        'bits/key | error rate | filter, MB | peak memory, MB | seconds (multiple of ours)'
    echo '| --- | ---: | ---: | ---: | ---: | ---: |'
    tool_row 'everbloom dedup' 'everbloom dedup' "${our_figures[@]}"
    tool_row 'sort -u' 'everbloom dedup' 0 0
    tool_row 'everbloom add' 'everbloom add' "${our_figures[@]}"
    tool_row 'bloom create' 'everbloom add' "${their_figures[@]}"
    tool_row 'everbloom check' 'everbloom check' "${our_figures[@]}"
    tool_row 'bloom check' 'everbloom check' "${their_figures[@]}"
}

# faster OURS THEIRS: a row of a table, from runs that `timed` has made.
faster() {
    echo "$(median "$1" | cut -d' ' -f1) $(median "$2" | cut -d' ' -f1)" | awk -v ours="$1" -v theirs="$2" \
        '{ printf "| %s | %.3f | %s | %.3f | %.2f |\n", ours, $1 / 1e6, theirs, $2 / 1e6, $2 / $1 }'
}

case_formats() {
    local keys events=$scratch/events urls=$scratch/urls
    keys=$(whole "${KEYS:-1e6}")
    need_packages time jq >&2
    compile store
    events "$keys" >"$events"
    store urls "$((keys * 10))" >"$urls"
    sync "$events" "$urls"
    for _ in 1 2 3 4 5; do
        rm -rf "$EVERBLOOM_STORE"
        timed 'dedup --json-key id' everbloom dedup --create events --json-key id "$events"
        timed 'jq -r .id' jq -r .id "$events"
        [[ ${OLD_TOOL:-} ]] || continue
        timed 'dedup of lines' everbloom dedup --create lines --capacity "$((keys * 10))" "$urls"
        timed 'old dedup' "$OLD_TOOL" dedup --create old --capacity "$((keys * 10))" "$urls"
    done
    printf '\n| %s events | seconds | against | seconds | times as fast |\n' "$keys"
    echo '| --- | ---: | --- | ---: | ---: |'
    faster 'dedup --json-key id' 'jq -r .id'
    [[ -z ${OLD_TOOL:-} ]] || faster 'dedup of lines' 'old dedup'
}

case_hosts() {
    need_packages webext-ublock-origin-firefox >&2
    compile hosts
    everbloom create none --capacity 1 >/dev/null
    find /usr/share/mozilla/extensions -name 'easy*.txt' -exec \
        everbloom check none --absent --format blocklist {} + 2>/dev/null >"$scratch/domains"
    hosts "$scratch/domains" "$(whole "${KEYS:-50e6}")"
}

# table BYTES: 100 MB of CSV, whose second cells have this size and hold lines.
table() {
    awk -v bytes="$1" 'BEGIN {
        for (cell = "a line of a document, of a length that is usual in text\n"; length(cell) < bytes;)
            cell = cell cell
        cell = substr(cell, 1, bytes)
        print "id,text"
        for (row = 0; row * length(cell) < 100e6; row++) printf "%d,\"%s\"\n", row, cell
    }'
}

case_cells() {
    local size sizes=(200 1000000 100000000)
    need_packages time >&2
    everbloom create cells --capacity 1000
    for size in "${sizes[@]}"; do
        table "$size" >"$scratch/table"
        for _ in 1 2 3 4 5; do
            timed "$size" everbloom check cells --absent --count --column id < <(cat "$scratch/table")
        done
    done
    printf '\n| bytes a CSV cell, through a pipe | time a byte, as a multiple | peak memory, MB |\n'
    echo '| ---: | ---: | ---: |'
    for size in "${sizes[@]}"; do
        echo "$size $(median "$size") $(median "${sizes[0]}")" |
            awk '{ printf "| %d | %.2f | %.0f |\n", $1, $2 / $4, $3 * 1024 / 1e6 }'
    done
}

case_kinds() {
    local keys=${KEYS:-50e6} filters=${FILTERS:-10000}
    need_packages time >&2
    compile store
    store young "$keys"
    store growing "$keys"
    store kinds "$(whole "$keys / 5")"
    store allow "$keys"
    store filters "$filters"
    for _ in 1 2 3 4 5; do timed list everbloom list; done
    median list | awk -v filters="$filters" '{
        printf "\n`everbloom list` over %d filters: %.0f ms.\n", filters, $1 / 1e3 }'
}

case_load() {
    compile disk
    disk load "${KEYS:-1e9}" ${BUFFER:+"$BUFFER"}
}

# $BASELINE is the tool whose `add` the build is compared with, such as an earlier release.
case_scale() {
    compile scale -pthread
    scale "${FILTERS:-10000}"
}

case_static() {
    local keys urls=$scratch/urls
    keys=$(whole "${KEYS:-50e6}")
    need_packages time >&2
    compile store
    compile disk
    disk sizes "$((keys / 5))"
    store urls "$keys" >"$urls"
    sync "$urls"
    for _ in 1 2 3; do
        rm -rf "$EVERBLOOM_STORE"
        timed add "${BASELINE:-everbloom}" add --create added --capacity "$keys" "$urls"
        timed build everbloom build built "$urls"
    done
    rm "$urls"
    echo "$(median build) $(median add)" | awk -v keys="$keys" '{
        printf "\nbuild of %d lines: %.2f s in %.0f MB, %.2f times the %.2f s of add --create.\n",
            keys, $1 / 1e6, $2 * 1024 / 1e6, $1 / $3, $3 / 1e6 }'
    disk build "$((keys * 20))" "${BUFFER:-1073741824}"
}

# capped BYTES COMMAND...: with version 1 of cgroups, in a group below our own, so that any limit
# on this shell still holds.
capped() {
    local group status=0
    group=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/everbloom-$$
    if [[ -d /sys/fs/cgroup/memory ]] && mkdir "$group"; then
        (echo "$1" >"$group/memory.limit_in_bytes" && echo "$BASHPID" >"$group/cgroup.procs" &&
            exec "${@:2}") || status=$?
        rmdir "$group"
        return "$status"
    elif [[ -d /run/systemd/system ]] && ((EUID == 0)); then
        systemd-run --quiet --scope --property "MemoryMax=$1" "${@:2}"
    else
        printf '\nThe checks under a memory cap cannot run: they need root and cgroups.\n'
    fi
}

case_cold() {
    local keys=${KEYS:-400e6} cap
    cap=$(whole "$keys * 0.6 + 16e6") # about a quarter of the filter, and the program
    compile disk
    for kind in warm warm-static; do
        rm -rf "$EVERBLOOM_STORE"
        disk "$kind" "$keys"
        capped "$cap" disk cold "$cap"
    done
}

# What does not fit in the buffer goes to disk, so it gets all the memory that can be spared.
case_headline() {
    local available
    available=$(awk '/^MemAvailable/ { print $2 }' /proc/meminfo)
    compile disk
    disk headline "${KEYS:-1e10}" "${BUFFER:-$((available * 1024 * 3 / 4))}" "${SAMPLE:-1e7}"
}

need_pybloom() {
    from_conda_forge PYBLOOM_PATH lib/python3.11/site-packages python=3.11 pybloom_live
}

install_python_package() {
    need_packages python3-dev python3-pip python3-setuptools python3-wheel >&2
    quietly /usr/bin/python3 -m pip install --no-index --no-build-isolation \
        --target "$scratch/site" .
}

case_python() {
    local run=(/usr/bin/python3 tools/bench/python.py --keys "$(whole "${KEYS:-1e6}")")
    need_pybloom
    install_python_package
    PYTHONPATH=$scratch/site "${run[@]}"
    PYTHONPATH=$scratch/site "${run[@]}" --hashed
}

case_frames() {
    from_conda_forge FRAMES_PYTHON bin/python python=3.12 numpy polars
    install_python_package
    PYTHONPATH=$scratch/site "$FRAMES_PYTHON" tools/bench/frames.py --rows "$(whole "${KEYS:-2e6}")"
}

case_serve() {
    need_packages redis-server redis-tools >&2
    from_conda_forge KVROCKS bin/kvrocks kvrocks >&2
    tools/bench/serve.sh everbloom "$KVROCKS"
}

case_redis() {
    need_packages redis-server redis-tools >&2
    for masters in 1 3; do
        tools/bench/redis.sh everbloom "$masters" "$(whole "${KEYS:-3e5}")"
    done
}

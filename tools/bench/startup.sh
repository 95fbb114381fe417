# shellcheck shell=bash disable=SC2154
# The case `startup` of tools/bench/run: a whole run of the tool that checks one key.

# With ./configure's defaults, as today's tool is. tests/compat/run optimises less.
build_release_1_0() {
    local tree=$out/release-1.0
    OLD_TOOL=$tree/everbloom
    [[ ! -x $OLD_TOOL ]] || return 0
    say "Building release 1.0"
    mkdir -p "$tree"
    git archive 26a6e25 | tar -x -C "$tree"
    quietly env -C "$tree" autoreconf --install
    quietly env -C "$tree" ./configure
    quietly make -C "$tree" -j"$JOBS" everbloom
}

# time_starts LABEL TOOL: notes the median of 200 runs, in microseconds.
time_starts() {
    quietly hyperfine --shell=none --warmup 20 --runs 200 --export-csv "$scratch/runs.csv" \
        --command-name "$1" "${2@Q} check seen --key apple"
    awk -F, 'NR == 2 { printf "%.0f\n", $4 * 1e6 }' "$scratch/runs.csv" >>"$scratch/$1.times"
}

case_startup() {
    need_packages hyperfine >&2
    [[ ${OLD_TOOL:-} ]] || build_release_1_0 >&2
    "$OLD_TOOL" add --create seen --key apple 2>/dev/null
    for _ in {1..21}; do
        time_starts new "$out/everbloom"
        time_starts old "$OLD_TOOL"
    done
    echo "$(median new) $(median old)" | awk -v old="$("$OLD_TOOL" --version)" '{
        printf "\n`check --key` takes %d µs, %.2f times the %d µs of %s.\n", $1, $1 / $2, $2, old }'
}

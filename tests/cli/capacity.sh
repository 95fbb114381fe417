#!/bin/bash
# Filters that are full: the warnings, grow, --when-full and --capacity auto.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_no_alarm_within_the_target() {
    expect 0 add f --create --capacity 100 < <(seq 150)
    said_nothing
    expect 0 check f --key 1
    said_nothing
    everbloom info f >out
    grep -q 'still keeps its error rate' out
}

test_an_overfull_filter_shows_its_true_rate() {
    expect 0 dedup f --create --capacity 10000 < <(seq 200000)
    said 'everbloom grow'
    expect 0 check f --count < <(seq 1000001 1010000)
    said 'over its capacity of 10,000 keys'
    equal "$(wc -l <err)" 1
    everbloom metrics | awk -v hits="$(cat out)" '/^everbloom_error_rate/ { gap = $2 - hits / 10000; n++ }
        END { exit !(n == 1 && gap < 0.03 && gap > -0.03) }'
}

test_the_advice_fits_the_kind() {
    expect 0 add e --create --ttl 1h --capacity 100 < <(seq 20000)
    said '--capacity auto'
    expect 0 add c --create --kind counting --capacity 100 < <(seq 20000)
    said '; replace it with a larger one'
}

test_grow_under_a_writer() {
    local options=(--create --capacity 1000 --error-rate 1e-9)
    start dedup f "${options[@]}" --when-full fail
    seq 1000 >&3
    eventually grep -qx 1000 live.out
    expect 0 grow f
    said 'at most 2e-09'
    equal "$(grep -c rebuild err)" 0
    seq 20000 >&3
    exec 3>&-
    finish 0
    said_nothing
    diff out <(seq 20000)
    equal "$(field kind f) $(field grown f) $(field old_part_count f)" '"growing" true 1000'
    expect 0 dedup f "${options[@]}" --key 1 --key new
    printed 'new\n'
    everbloom info f >out
    grep -q '^error rate bound  *2e-09' out
}

test_grow_advises_a_rebuild() {
    expect 0 add f --create --capacity 1000 < <(seq 5000)
    expect 0 grow f
    said 'rebuild the filter'
    local bound
    bound=$(sed -n 's/.*at most \([0-9.]*\):.*/\1/p' err)
    awk -v bound="$bound" -v now="$(field current_error_rate f)" \
        'BEGIN { exit !(now > 0.01 && bound > 0.95 * now && bound < 1.1 * now) }'
    everbloom info f >out
    grep -q 'overfull: rebuild' out
    expect 0 dedup f --key new
    said 'was overfull when it grew'
    expect 0 list
    grep -q 'old part overfull$' out
}

test_grow_takes_only_fixed_filters() {
    everbloom create g
    everbloom create c --kind counting --capacity 10
    expect 0 grow g
    said 'nothing changed'
    refused counting grow c
    refused missing grow missing
    equal "$(field grown g)" false
}

test_when_full_fail_loses_nothing() {
    { seq 30000 && seq 100 && seq 30001 40000; } >keys
    everbloom create f --capacity 30000 --error-rate 1e-9
    refused 'stopped after 30,100 keys' dedup f --when-full fail keys
    said 'everbloom grow'
    diff out <(seq 30000)
    expect 1 check f < <(seq 30001 40000)
    expect 0 dedup f --when-full fail --key 1
    expect 0 grow f
    expect 0 dedup f --when-full fail keys
    diff out <(seq 30001 40000)
}

test_when_full_with_add() {
    seq 5000 >keys
    refused 'stopped after 1,000 keys' add f --create --capacity 1000 --error-rate 1e-9 \
        --when-full fail --buffer 1M keys
    expect 0 check f keys
    diff out <(seq 1000)
    refused "'warn' or 'fail'" add f --when-full stop keys
    expect 0 add f --when-full warn keys
    said 'over its capacity'
}

test_auto_capacity() {
    expect 0 plan --capacity auto --ttl 1h --seed 3 --json
    grep -q '"auto_capacity": true' out
    expect 0 plan --capacity auto --capacity 5 --ttl 1h --json
    grep -q '"auto_capacity": false' out
    refused 'needs --ttl' create f --capacity auto
    [[ ! -e store ]]
    expect 0 create f --ttl 1h --capacity auto
    expect 0 add f --create --ttl 1h --capacity auto --when-full fail < <(seq 1200000)
    said_nothing
    equal "$(field auto_capacity f) $(field over_capacity f)" 'true false'
    refused 'automatic capacity' add f --create --ttl 1h --key 1
}

run_tests

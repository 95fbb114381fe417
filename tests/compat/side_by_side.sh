#!/bin/bash
# Two releases on one store. `everbloom` is one and `other` the other; tests/compat/run tries both
# ways round. $RELEASE is the earlier one's number, and $OLD its tool.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

kinds=(fixed growing counting expiring)

other() {
    "${OTHER:?}" "$@"
}

# create_kind KIND [OPTION...]: a filter named after its kind. A growing one starts small.
create_kind() {
    local sizing=(--capacity 50000)
    [[ $1 != growing ]] || sizing=(--capacity 100)
    [[ $1 != expiring ]] || sizing+=(--ttl 7d)
    everbloom create "$1" --kind "$1" --error-rate 1e-12 "${sizing[@]}" "${@:2}"
}

# found NAME FIRST LAST [OPTION...]: how many of those numbers both releases find.
found() {
    local one two
    one=$(seq "$2" "$3" | everbloom check "$1" --count "${@:4}") || (($? == 1)) || one=failed
    two=$(seq "$2" "$3" | other check "$1" --count "${@:4}") || (($? == 1)) || two=failed
    if [[ $one == "$two" ]]; then echo "$one"; else echo "$one or $two"; fi
}

# Each kind, with the keys 1 to 1000, a mark, and 7 on its allow-list.
fill_store() {
    local kind
    for kind in "${kinds[@]}"; do
        create_kind "$kind" --seed random --ignore-case
        seq 1000 | everbloom add "$kind"
        everbloom allow add "$kind" --key 7
        everbloom sync "$kind" --mark "row 1000"
    done
}

# holds_the_keys STORE
holds_the_keys() {
    local kind
    for kind in "${kinds[@]}"; do
        equal "$(found "$kind" 1 2000 --store "$1")" 999
        equal "$(found "$kind" 7 7 --store "$1")" 0
    done
    everbloom --store "$1" verify
    other --store "$1" verify
}

segments() {
    find store -name '*.seg' | wc -l
}

test_each_finds_what_the_other_added() {
    fill_store
    holds_the_keys store
    local kind
    for kind in "${kinds[@]}"; do
        seq 1001 2000 | other add "$kind"
        other add "$kind" --key MiXed
        equal "$(found "$kind" 8 3000)" 1993
        expect 0 check "$kind" --key mixED
        equal "$(EVERBLOOM=$OTHER field count "$kind")" 2001
        equal "$(EVERBLOOM=$OTHER field mark "$kind")" '"row 1000"'
    done
    seq 101 200 | other remove counting
    equal "$(found counting 8 3000)" 1893
}

test_they_take_turns_to_grow_a_filter() {
    create_kind growing
    local tool=everbloom last before
    for last in 1000 10000 100000; do
        before=$(segments)
        seq "$last" | "$tool" add growing
        (($(segments) > before))
        equal "$(found growing 1 $((last + 1000)))" "$last"
        if [[ $tool == other ]]; then tool=everbloom; else tool=other; fi
    done
}

test_each_edits_the_others_allow_list() {
    fill_store
    equal "$(other allow list fixed)" 7
    seq 11 20 | other allow add fixed
    equal "$(found fixed 1 1000)" 989
    other allow remove fixed --key 7
    everbloom add fixed --key 11
    equal "$(found fixed 1 1000)" 991
    equal "$(everbloom allow list fixed | sort)" "$(seq 12 20)"
}

# answers KEY: the running `check` prints the key, and so has handled all that came before.
answers() {
    echo "$1" >&3
    eventually grep -qx "$1" live.out
}

test_an_open_handle_follows_the_others_changes() {
    create_kind growing
    everbloom add growing --key first
    start check growing
    answers first
    seq 5000 | other add growing
    answers 5000
    other allow add growing --key 7
    echo 7 >&3
    answers 8
    other add fresh --create --capacity 10 --error-rate 1e-12 --key swapped
    other rename fresh growing --replace
    echo 9 >&3
    answers swapped
    exec 3>&-
    finish 0
    printed 'first\n5000\n8\nswapped\n'
}

test_each_clears_renames_and_drops_the_others_filters() {
    fill_store
    other clear growing
    other rename fixed moved
    other drop counting
    equal "$(found growing 1 1000) $(found moved 1 1000)" '0 999'
    refused counting info counting
    everbloom verify
}

test_export_and_import() {
    fill_store
    local kind
    for kind in "${kinds[@]}"; do
        everbloom export "$kind" - | other --store copy import "$kind" -
    done
    holds_the_keys copy
}

test_they_take_turns_to_mirror() {
    fill_store
    other mirror copy
    holds_the_keys copy
    seq 3001 9000 | other add growing
    everbloom mirror copy
    equal "$(found growing 3001 9000 --store copy)" 6000
    rm -r store
    other --store copy mirror store
    holds_the_keys store
}

test_merge() {
    seq 1000 | everbloom add one --create --capacity 5000 --error-rate 1e-12
    seq 1001 2000 | other add two --create --capacity 5000 --error-rate 1e-12
    other merge both one two
    everbloom merge two one
    equal "$(found both 1 3000) $(found two 1 3000)" '2000 2000'
}

test_repair_of_a_sound_store_loses_nothing() {
    fill_store
    other repair >out
    holds_the_keys store
    equal "$(field mark fixed)" '"row 1000"'
}

test_repair_rebuilds_a_lost_catalog() {
    fill_store
    rm store/catalog.mdb
    other repair >out
    local kind
    for kind in "${kinds[@]}"; do
        equal "$(found "$kind" 8 2000)" 993
    done
    everbloom verify
}

test_the_filters_of_version_2() {
    [[ ${RELEASE:?} != 1.0 ]] || skip "release 1.0 has only version 1"
    local name names=(static fast grown auto listed)
    seq 1000 | everbloom build static --error-rate 1e-12
    everbloom create fast --fast --capacity 1M
    everbloom create grown --capacity 1000 --error-rate 1e-12
    everbloom create auto --ttl 7d --capacity auto --error-rate 1e-12
    everbloom create listed --error-rate 1e-12
    for name in "${names[@]:1}"; do seq 1000 | everbloom add "$name"; done
    everbloom grow grown
    seq 3001 60000 | everbloom allow add listed
    for name in "${names[@]}"; do
        seq 1001 2000 | other add "$name"
        everbloom export "$name" - | other --store imported import "$name" -
    done
    other add listed --key 3001
    equal "$(everbloom allow list listed | wc -l)" 56999
    other mirror copy
    everbloom mirror copy
    rm store/catalog.mdb
    other repair >out
    local store
    for store in store copy imported; do
        for name in "${names[@]}"; do equal "$(found "$name" 1 3000 --store "$store")" 2000; done
        everbloom --store "$store" verify
        other --store "$store" verify
    done
}

test_the_same_list_builds_the_same_pages() {
    [[ ${RELEASE:?} != 1.0 ]] || skip "release 1.0 has no static filters"
    seq 30000 | everbloom --store one build f
    seq 30000 | other --store two build f
    cmp --ignore-initial=4096 one/*.seg two/*.seg
}

# race NAME: four processes, two of each release, are fed the same keys at the same time.
race() {
    local racer racers=()
    for racer in everbloom.1 other.1 everbloom.2 other.2; do
        mkfifo "$racer.in"
        "${racer%.*}" dedup "$1" <"$racer.in" >"$racer.won" &
        racers+=($!)
    done
    seq 40000 | tee ./*.in >/dev/null
    for racer in "${racers[@]}"; do wait "$racer"; done
    sort -n ./*.won | cmp - <(seq 40000)
    rm ./*.in
}

test_each_key_has_one_winner() {
    local kind
    for kind in fixed growing expiring; do
        create_kind "$kind"
        race "$kind"
    done
}

test_the_same_options_give_the_same_bits() {
    local rate options
    { seq 3000 && printf 'Long%0300dKEY\n' 1 2 3; } >keys
    for rate in 0.1 1e-2 1e-4 1e-7 1e-15; do
        for options in '' --compact '--seed 42 --ignore-case' '--kind counting'; do
            rm -rf one two
            # shellcheck disable=SC2086
            set -- add f keys --no-sync --create --capacity 5000 --error-rate "$rate" $options
            everbloom --store one "$@"
            other --store two "$@"
            cmp --ignore-initial=4096 one/*.seg two/*.seg || die "they differ: $*"
        done
    done
}

# The log shows that the port is our server's before anything connects to it.
start_redis() {
    local port
    port=$(python3 -c 'import socket
print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    redis-server --bind 127.0.0.1 --port "$port" --save '' >redis.log &
    eventually grep -q 'Ready to accept' redis.log
    export EVERBLOOM_STORE=redis://127.0.0.1:$port
}

test_one_redis() {
    start_redis
    create_kind fixed --seed 42
    race fixed
    seq 40001 41000 | other add fixed
    equal "$(found fixed 1 42000)" 41000

    other export fixed saved
    everbloom import copy saved
    everbloom --store store import copy saved
    equal "$(found copy 1 42000) $(found copy 1 42000 --store store)" '41000 41000'
    other drop fixed
    refused fixed info fixed
}

# Release 1.0 lacks these commands on Redis, so this runs one way round.
start_old_writer() {
    [[ $EVERBLOOM == "${OLD:?}" && ${RELEASE:?} == 1.0 ]] || skip "the writer must be of release 1.0"
    start_redis
    create_kind fixed
    seq 1000 | everbloom add fixed
    start dedup fixed
    answers first
}

redis_keys() {
    redis-cli -u "$EVERBLOOM_STORE" dbsize
}

# It deletes the shards that it knows when it finds its name gone.
test_an_old_writer_cannot_harm_a_filter_renamed_on_redis() {
    start_old_writer
    local keys
    keys=$(redis_keys)
    other rename fixed moved
    echo second >&3
    exec 3>&-
    finish 2
    said dropped
    equal "$(found moved 1 2000) $(redis_keys)" "1000 $keys"
    expect 0 check moved --key first
}

test_an_old_writer_follows_a_clear_and_a_swap_on_redis() {
    start_old_writer
    other clear fixed
    answers 1
    seq 2 500 | other add fresh --create --capacity 1000 --error-rate 1e-12
    other rename fresh fixed --replace
    echo 2 >&3
    answers 501
    exec 3>&-
    finish 0
    printed 'first\n1\n501\n'
    equal "$(found fixed 1 1000)" 500
}

test_an_old_writer_cannot_harm_a_growing_filter_on_redis() {
    start_old_writer
    seq 2000 | other add fresh --create --kind growing --capacity 100 --error-rate 1e-12
    other rename fresh fixed --replace
    echo second >&3
    exec 3>&-
    finish 2
    said 'version 2'
    refused 'version 2' drop fixed
    equal "$(seq 3000 | other check fixed --count)" 2000
}

run_tests

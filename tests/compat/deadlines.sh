#!/bin/bash
# An earlier release, `old`, meets deadlines in the catalog. `everbloom` is the new one.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

FAR=32503680000 # the year 3000

old() {
    "${OLD:?}" "$@"
}

# serve TOOL SOCKET: leaves the server's process in $server.
serve() {
    "$1" serve --socket "$2" 2>"$2.log" &
    server=$!
    eventually grep -q serving "$2.log"
}

stop() {
    kill "$server"
    wait "$server"
}

ask() {
    redis-cli -s "$@"
}

# once STORE COMMAND...: a new server runs that command, which must answer 1, and stops.
once() {
    EVERBLOOM_STORE=$1 serve "$EVERBLOOM" once
    equal "$(ask once "${@:2}")" 1
    stop
    rm once.log
}

# Filters that hold the key 1, and have a deadline.
make_filters() {
    local name
    for name; do
        old add "$name" --create --kind growing --capacity 100 --key 1
        once store EXPIREAT "$name" "$FAR"
    done
}

deadline() {
    EVERBLOOM_STORE=${2:-store} field deadline "$1"
}

# Runs the new tool at a time when every deadline has passed.
later() {
    faketime '3001-01-01' "$EVERBLOOM" "$@"
}

# survives NAME [STORE]: it has no deadline, and outlasts the one that it had.
survives() {
    local store=${2:-store}
    equal "$(deadline "$1" "$store")" null
    later --store "$store" repair >/dev/null
    later --store "$store" info "$1" >/dev/null
    everbloom --store "$store" verify
    old --store "$store" verify
}

test_it_uses_the_store_and_leaves_the_deadlines() {
    make_filters a b
    old add a --key 2
    old sync a --mark row
    old check a --key 1 --key 2 >out
    printed '1\n2\n'
    old create c
    old rename c d
    old drop b
    old list >out
    old verify
    old repair
    old export a saved
    old mirror copy
    equal "$(deadline a)" "$FAR"
    equal "$(later repair)" $'deleted leftover records of deadlines that no longer apply\na: dropped, as its deadline has passed'
}

test_it_sees_a_filter_that_is_due_until_that_is_dropped() {
    make_filters a
    later check a --key 1 2>err && die "it was found"
    said 'deadline has passed'
    old check a --key 1 >out
    later repair >out
    EVERBLOOM=$OLD refused 'no such filter' check a --key 1
}

test_its_rename_and_back() {
    make_filters a
    old rename a b
    equal "$(deadline b)" null
    old rename b a
    survives a
}

test_its_drop_clear_and_swaps() {
    make_filters dropped cleared replaced imported source
    old drop dropped
    old create dropped
    old clear cleared
    old export source - | old import imported - --replace
    old rename source replaced --replace
    local name
    for name in dropped cleared replaced imported; do survives "$name"; done
}

test_its_growth_and_allow_list() {
    make_filters grown allowed
    seq 10000 | old add grown
    old allow add allowed --key 7
    survives grown
    survives allowed
}

test_its_repair_of_a_lost_catalog() {
    make_filters a
    rm store/catalog.mdb
    old repair >out
    survives a
}

test_its_repair_of_a_catalog_from_a_backup() {
    make_filters a
    cp store/catalog.mdb backup
    once store PERSIST a
    cp backup store/catalog.mdb
    old repair >out
    survives a
}

test_its_mirror_leaves_the_copy_no_deadlines() {
    make_filters kept persisted
    everbloom mirror copy
    equal "$(deadline persisted copy)" "$FAR"
    once store PERSIST persisted
    old mirror copy
    equal "$(deadline kept copy) $(deadline persisted copy)" 'null null'

    cp -a copy promoted
    old --store promoted create written
    once promoted EXPIREAT written "$FAR" # which must bring no other back
    survives kept promoted
    survives persisted promoted

    everbloom mirror copy
    equal "$(deadline kept copy) $(deadline persisted copy)" "$FAR null"
}

test_its_write_to_a_new_mirror_keeps_the_deadlines() {
    make_filters a
    everbloom mirror copy
    old --store copy create written
    equal "$(deadline a copy)" "$FAR"
}

# The filter is the same in both, but its users have come to know it without a deadline.
test_its_mirror_back_from_a_promoted_copy() {
    make_filters a
    old mirror copy
    old --store copy create written
    old --store copy mirror store
    old create another
    survives a
}

serve_old() {
    [[ ${RELEASE:?} != 1.0 ]] || skip "release 1.0 has no server"
    serve "$OLD" old
}

test_its_running_server_sees_no_deadline() {
    serve_old
    local running=$server
    make_filters a renamed
    equal "$(ask old TTL a) $(ask old PERSIST a) $(ask old BF.ADD a 2)" '-1 0 1'
    equal "$(ask old RENAME renamed b) $(ask old RENAME b renamed)" 'OK OK'
    equal "$(deadline a) $(ask old BF.EXISTS a 2)" "$FAR 1"
    survives renamed
    equal "$(ask old EXISTS a) $(ask old BF.EXISTS renamed 1)" '0 1'
    server=$running stop
}

test_its_servers_deadlines_are_taken_over_at_each_start() {
    serve_old
    local running=$server name
    for name in first second; do
        equal "$(ask old BF.ADD "$name" 1) $(ask old EXPIREAT "$name" "$FAR")" '1 1'
        equal "$(deadline "$name")" null
        once store EXISTS "$name"
        equal "$(deadline "$name")" "$FAR"
        [[ ! -e store/deadlines ]]
    done
    server=$running stop
    rm old.log
    serve_old
    equal "$(ask old TTL first)" -1
    stop
}

test_its_running_server_drops_nothing_that_was_taken_over() {
    serve_old
    local running=$server
    equal "$(ask old BF.ADD a 1) $(ask old PEXPIRE a 1500)" '1 1'
    once store PERSIST a
    sleep 1.5
    equal "$(ask old BF.EXISTS a 1)" 1
    server=$running stop
}

run_tests

#!/bin/bash
# Release 1.1, which is `everbloom` here, meets dynamic filters that `new` has made.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

new() {
    "${NEW:?}" "$@"
}

# Each has several segments, and the keys to 2000. `plain` is an ordinary filter.
dynamic_filters=(counted timed renewed)
fill_store() {
    everbloom add plain --create --key first
    new create counted --kind dynamic --error-rate 1e-9
    new create timed --kind dynamic --error-rate 1e-9 --ttl 1d
    new create renewed --kind dynamic --error-rate 1e-9 --ttl 1d --refresh
    local name
    for name in "${dynamic_filters[@]}"; do
        seq 2500 | new add "$name"
        seq 2001 2500 | new remove "$name"
    done
}

# whole [STORE]
whole() {
    local name
    for name in "${dynamic_filters[@]}"; do
        equal "$(seq 3000 | new --store "${1:-store}" check "$name" --count)" 2000
    done
    new --store "${1:-store}" verify
}

# too_new TEXT ARGUMENT...: the command fails, and says this of a filter that needs a later release.
too_new() {
    expect 2 "${@:2}"
    cat out >>err
    grep -q "$1.*\(later\|newer\) release" err || die "everbloom ${*:2}:" "$(cat err)"
}

test_it_refuses_only_those_filters() {
    fill_store
    local name
    for name in "${dynamic_filters[@]}"; do
        too_new "$name" check "$name" --key 1
        too_new "$name" add "$name" --key more
        too_new "$name" add "$name" --create --key more
        too_new "$name" remove "$name" --key 1
        too_new "$name" info "$name"
        too_new "$name" export "$name" saved
        too_new "$name" rename "$name" other
        too_new "$name" clear "$name"
    done
    everbloom add plain --key second
    everbloom add another --create --key first
    everbloom rename another renamed
    expect 0 check plain --key first
    everbloom verify plain
    whole
}

test_it_lists_verifies_and_repairs_the_rest() {
    fill_store
    too_new counted list
    grep -q plain out
    too_new timed verify
    too_new renewed repair
    whole
}

test_its_repair_of_a_lost_catalog_leaves_the_files() {
    fill_store
    rm store/*.mdb
    too_new counted repair
    expect 0 check plain --key first
    expect 2 check counted --key 1
    everbloom repair || (($? == 2)) # a second pass must not take them for leftovers
    new repair
    whole
}

test_its_mirror_harms_neither_store() {
    fill_store
    too_new "was not copied" mirror fresh
    expect 0 --store fresh check plain --key first
    new mirror copy
    too_new "was not copied" mirror copy
    whole
    whole copy
    # It marks a copy that it could not bring up to date, which then takes no removes.
    EVERBLOOM=$NEW refused unclean --store copy remove counted --key 1
    new mirror copy
    new --store copy remove counted --key 1
}

test_it_drops_or_replaces_one_whole() {
    fill_store
    everbloom export plain saved
    everbloom drop counted
    everbloom import timed saved --replace
    everbloom rename plain renewed --replace
    everbloom verify
    expect 0 check timed --key first
    local files=(store/*.seg)
    equal "${#files[@]}" 2
}

test_it_refuses_the_exports() {
    fill_store
    local name
    for name in "${dynamic_filters[@]}"; do
        new export "$name" "$name.evb"
        refused release import copy "$name.evb"
        refused release import "$name" "$name.evb" --replace
    done
    whole
}

test_a_running_check_meets_a_swap() {
    fill_store
    start check plain
    echo first >&3
    eventually grep -qx first live.out
    new rename counted plain --replace
    echo 7 >&3
    exec 3>&-
    finish 2
    said release
}

run_tests

#!/bin/bash
# An edit of an allow-list is all or nothing.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_many_batches_arrive_whole() {
    everbloom create f --capacity 100
    expect 0 allow add f --raw < <(seq 40000 && echo && echo 7)
    said 'nothing changed for 1 of 40,002 keys'
    diff <(everbloom allow list f | sort) <({ seq 40000 && echo; } | sort)
    expect 0 allow remove f < <(seq 2 40001)
    said 'nothing changed for 1 of 40,000 keys'
    equal "$(everbloom allow list f | sort)" $'\n1'
    expect 0 allow add f
    said_nothing
}

test_add_takes_every_key_off_a_long_list() {
    everbloom create f --capacity 100000
    seq 90000 | everbloom allow add f 2>/dev/null
    { seq 2 80000 && printf 'a\0b\n'; } >keys
    expect 2 add f keys # the keys before the bad one count
    equal "$(field allowed f) $(seq 90000 | everbloom check f --count)" '10001 79999'
}

test_keys_from_a_pipe_leave_a_long_list_when_it_pauses() {
    everbloom create f --capacity 100000
    seq 90000 | everbloom allow add f 2>/dev/null
    start add f
    seq 30000 >&3
    eventually everbloom check f --key 30000
    echo 30001 >&3
    eventually everbloom check f --key 30001
    exec 3>&-
    finish 0
}

test_bad_input_changes_nothing() {
    everbloom create f --capacity 100
    everbloom allow add f --key 1
    { seq 40000 && printf 'a\0b\n'; } >keys
    local edit
    for edit in add remove; do
        refused 'nothing was changed' allow "$edit" f keys
        equal "$(everbloom allow list f)" 1
    done
}

test_a_signal_or_a_kill_changes_nothing() {
    everbloom create f --capacity 100
    local signal
    for signal in TERM KILL; do
        start allow add f
        seq 300000 >&3 # far more than the pipe and the batches read ahead can hold
        kill -"$signal" "$pid"
        finish $((128 + $(kill -l "$signal")))
        equal "$(field allowed f)" 0
    done
}

run_tests

#!/bin/bash
# add gathers the keys of large files, and must still act as if it added each at once.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

KEYS=100000

prepare() {
    seq -f 'x %060.0f' "$KEYS" >large
    everbloom create f --capacity 110k --error-rate 1e-12
}

# hold_add LAST_FILE: starts an add that has gathered `large` and cannot reach LAST_FILE before
# `release`. Each file in between draws a message, and those fill a pipe that nobody reads.
hold_add() {
    local keyless files=(large) i
    keyless=$(letters 200)
    echo word >"$keyless"
    echo 'x early' >early
    # More batches than the reader may run ahead.
    for ((i = 0; i < 20; i++)); do files+=(early); done
    for ((i = 0; i < 1000; i++)); do files+=("$keyless"); done
    mkfifo messages
    "$EVERBLOOM" add f --field 2 "${files[@]}" "$1" >live.out 2>messages &
    pid=$!
    exec 4<messages
    read -r <&4
    equal "$(field count f)" 0
}

# release STATUS
release() {
    sed '/no field 2/d; /no line gave a key/d' <&4 >live.err
    finish "$1"
}

test_two_adds_of_one_file_count_each_key_once() {
    prepare
    start add f large
    expect 0 add f large
    said_nothing
    finish 0
    said_nothing
    local uncounted=$((KEYS - $(field count f))) # a few, where the loads meet in a page
    ((0 <= uncounted && uncounted < 100)) || die "$uncounted keys were not counted"
    expect 1 check f --absent large
}

test_it_follows_a_swap() {
    prepare
    seq -f 'x late%.0f' 20000 >late
    hold_add late
    everbloom create next
    everbloom rename next f --replace
    release 0
    said_nothing
    expect 1 check f --absent --field 2 late
}

test_a_swap_after_the_last_key_is_no_error() {
    prepare
    : >empty
    hold_add empty
    everbloom clear f
    release 0
    said_nothing
    expect 1 check f --field 2 large
}

test_a_drop_is_one_error() {
    local last
    : >empty
    for last in early empty; do
        prepare
        hold_add "$last"
        everbloom drop f
        release 2
        said dropped
        equal "$(wc -l <err)" 1
        rm messages
    done
}

test_a_signal_keeps_the_keys_that_were_read() {
    prepare
    hold_add early
    kill "$pid"
    release 143
    expect 1 check f --absent --field 2 large
}

test_bad_input_keeps_the_keys_before_it() {
    prepare
    printf 'a\0b\n' >bad
    refused NUL add f large bad
    equal "$(field count f)" "$KEYS"
}

test_it_warns_of_passing_the_capacity() {
    prepare
    expect 0 add small --create --capacity 20k large
    said 'over its capacity'
    equal "$(wc -l <err)" 1
}

test_keys_show_at_once_if_any_input_is_a_pipe() {
    prepare
    start add f large -
    echo piped >&3
    eventually everbloom check f --key piped
    exec 3>&-
    finish 0
}

run_tests

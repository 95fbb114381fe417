#!/bin/bash
# add, check, dedup, remove and allow.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_add_then_check() {
    printf '%s\n' apple pear orange apple | everbloom add fruit --create --capacity 100
    equal "$(field count fruit)" 3
    printf '%s\n' pear plum apple >asked
    expect 0 check fruit asked
    printed 'pear\napple\n'
    said_nothing
    expect 0 check fruit --absent <asked
    printed 'plum\n'
    expect 0 check fruit --count asked - asked <<<orange
    printed '5\n'
    expect 1 check fruit --count --key plum
    printed '0\n'
    expect 1 check fruit --absent --key pear
    printed ''
}

test_a_missing_filter_is_an_error_and_never_absent() {
    everbloom create other
    local command
    for command in add check dedup remove info drop clear sync verify; do
        refused nowhere "$command" nowhere
    done
    refused nowhere check nowhere --absent --count --key a
    printed ''
}

test_create_never_overwrites() {
    everbloom add f --create --capacity 100 --key a
    refused exists create f --capacity 100
    expect 0 create f --capacity 100 --if-missing
    refused capacity create f --capacity 200 --if-missing
    refused capacity dedup f --create --capacity 200
    expect 0 dedup f --create --key a --key b
    printed 'b\n'
}

test_ignore_case_belongs_to_the_filter() {
    expect 0 dedup f --create --ignore-case --key Example.COM --key example.com
    printed 'Example.COM\n'
    expect 0 check f --key EXAMPLE.com
}

test_racing_processes_print_each_line_once_and_whole() {
    seq -f 'https://example.org/a/path/of/some/length/%g' 200000 >urls
    {
        for _ in 1 2 3 4; do
            everbloom dedup seen --create --error-rate 1e-12 urls &
        done
        wait
    } | sort >won
    sort urls >all
    equal "$(comm -13 all won | wc -l)" 0
    # A different key that sets the deciding bit at the same instant leaves no winner.
    (($(wc -l <won) > 199980))
    expect 0 check seen --count urls
    printed '200000\n'
}

test_over_capacity_warns_once() {
    seq 100000 >keys
    expect 0 add f --create --capacity 1000 keys
    equal "$(wc -l <err)" 1
    said 'over its capacity of 1,000 keys: its error rate is now 1,'
    expect 0 add roomy --create --capacity 100000 keys
    said_nothing
    expect 0 add growing --create --capacity 1000 --kind growing keys
    said_nothing
}

test_sync_is_the_default() {
    everbloom create f
    local before
    before=$(field last_sync f)
    everbloom add f --no-sync --key a
    equal "$(field last_sync f)" "$before"
    expect 0 check f --key a
    everbloom dedup f --key b >/dev/null
    [[ $(field last_sync f) != "$before" ]]
}

test_bulk_load() {
    seq 400000 >keys
    expect 0 add f --create --capacity 1M --buffer 1M keys
    grep -q 'bulk load of 400,000 keys: [0-9.]* MB written' err
    expect 0 check f --count keys
    printed '400000\n'
}

test_a_filter_that_is_not_bulk_loaded_says_so() {
    expect 0 add growing --create --buffer 1M --key a
    said 'no effect'
    expect 0 add expiring --create --ttl 1h --buffer 1M --key a
    said 'no effect'
    equal "$(wc -l <err)" 1
    expect 0 check expiring --key a
}

# The kernel's setting, as this one command sees it.
with_cliff_of_3_mb() {
    echo 3000000 >cliff
    # shellcheck disable=SC2016
    unshare -m sh -c 'mount --bind cliff /proc/sys/vm/dirty_background_bytes && exec "$@"' - \
        "$EVERBLOOM" "$@" >out 2>err
}

test_advice_past_the_cliff_suits_the_kind() {
    [[ $(stat -f -c %T .) != tmpfs ]] || skip 'tmpfs has no cliff'
    with_cliff_of_3_mb --version || skip 'no privilege to mount'
    local kind
    echo a >keys
    for kind in fixed counting growing dynamic 'expiring --ttl 1h'; do
        # shellcheck disable=SC2086
        with_cliff_of_3_mb create "$kind" --capacity 2M --kind $kind
        case $kind in
        fixed | counting)
            said "'everbloom add' avoids that"
            with_cliff_of_3_mb add "$kind" keys
            said 'bulk load of 1 key'
            ;;
        *)
            said 'To avoid that, keep the store on tmpfs'
            with_cliff_of_3_mb add "$kind" keys
            said 'To avoid that, keep the store on tmpfs'
            equal "$(wc -l <err)" 1
            ;;
        esac
    done
}

test_counting() {
    refused 'every add counts' dedup c --create --kind counting --capacity 100
    [[ ! -e store ]]
    printf '%s\n' a a b | everbloom add c --create --kind counting --capacity 100
    refused 'every add counts' dedup c --key z
    expect 0 remove c --key a --key b --key never
    said "1 of 3 keys: allow-listed in, or surely absent from, 'c'"
    expect 0 check c --key a --key b --key z
    printed 'a\n'
    everbloom create plain --capacity 10
    refused fixed remove plain
}

test_expiring() {
    everbloom add brief --create --ttl 200ms --capacity 100 --key a
    eventually everbloom check brief --absent --key a
    expect 0 dedup brief --key a
    printed 'a\n'
}

test_allow_list() {
    everbloom add f --create --key a --key b --key $'two\nlines'
    expect 0 allow add f --key a --key $'two\nlines'
    said_nothing
    expect 0 allow add f <<<a
    said 'already on the allow-list'
    expect 0 check f --key a --key b
    printed 'b\n'
    expect 0 dedup f --key a
    printed 'a\n'
    expect 0 allow list f -z
    printed 'two\nlines\0'
    mv out listed
    expect 0 allow remove f -z listed
    expect 0 allow remove f --key b
    said 'not on the allow-list'
    expect 0 allow list f
    printed ''
    expect 0 check f --key $'two\nlines'
}

run_tests

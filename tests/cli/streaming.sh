#!/bin/bash
# Endless input, signals, and output that fails.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_a_line_is_printed_as_it_arrives() {
    start dedup f --create
    printf 'a\nhalf' >&3
    eventually grep -qx a live.out
    printf ' and half\na\n' >&3
    eventually grep -qx 'half and half' live.out
    exec 3>&-
    finish 0
    printed 'a\nhalf and half\n'
}

test_a_csv_row_is_printed_as_it_arrives() {
    start dedup f --create --column url
    printf 'url\r\na\r\n' >&3
    eventually grep -q '^a' live.out
    exec 3>&-
    finish 0
}

test_a_signal_syncs_and_drops_the_unfinished_line() {
    everbloom create f
    local before
    before=$(field last_sync f)
    start dedup f
    printf 'a\nunfinis' >&3
    eventually grep -qx a live.out
    kill -TERM "$pid"
    finish 143
    printed 'a\n'
    equal "$(field count f)" 1
    [[ $(field last_sync f) != "$before" ]]
}

test_a_signal_loses_no_marked_key() {
    start dedup f --create
    seq 1000000000 >&3 2>/dev/null &
    eventually test -s live.out
    kill -TERM "$pid"
    finish 143
    equal "$(wc -l <out)" "$(field count f)"
}

test_keys_won_before_a_failure_are_printed() {
    everbloom create f --kind growing --capacity 20000
    seq 1000000 >keys
    # The limit on file size lets the filter grow once, but not twice.
    (ulimit -f 512 && everbloom dedup f keys 2>err || echo $? >status) | cat >out
    equal "$(cat status)" 2
    said 'File too large'
    (($(wc -l <out) > 20000))
    equal "$(wc -l <out)" "$(field count f)"
}

test_an_idle_bulk_load_is_flushed() {
    start add f --create --capacity 1M --buffer 4M
    echo a >&3
    eventually everbloom check f --key a
    exec 3>&-
    finish 0
}

test_an_endless_run_warns_about_capacity() {
    start add f --create --capacity 10
    seq 10000 >&3
    eventually grep -q 'over its capacity' live.err
    exec 3>&-
    finish 0
    equal "$(wc -l <err)" 1
}

test_a_reader_follows_a_replacement_and_fails_after_a_drop() {
    everbloom add blocked --create --key old
    everbloom add next --create --key new
    start check blocked
    printf 'new\nold\n' >&3
    eventually grep -qx old live.out
    everbloom rename next blocked --replace
    printf 'old\nnew\n' >&3
    eventually grep -qx new live.out
    everbloom drop blocked
    echo other >&3
    finish 2
    printed 'old\nnew\n'
    said dropped
}

test_a_failed_write_is_an_error() {
    everbloom add f --create --key a
    everbloom allow add f --key b
    local command status
    for command in 'dedup f --key c' 'check f --key a' 'check f --count --key a' 'list' 'info f' \
        'allow list f' 'export f -' 'metrics' 'plan --json' '--help'; do
        status=0
        # shellcheck disable=SC2086
        everbloom $command >/dev/full 2>err || status=$?
        equal "$command: $status" "$command: 2"
        said 'No space left'
    done
}

test_a_closed_pipe_is_an_error() {
    seq 300000 >keys
    {
        everbloom dedup f --create keys 2>err || echo $? >status
    } | head -n 1 >/dev/null
    equal "$(cat status)" 2
    said 'Broken pipe'
    said 'did not reach the output'
}

test_closed_descriptors_do_not_become_filter_files() {
    everbloom add f --create --key a
    local status=0
    everbloom dedup f --key b >&- 2>&- || status=$?
    equal "$status" 2
    refused 'cannot read' add f <&-
    expect 0 verify
}

test_the_input_is_not_the_output() {
    everbloom add f --create --key a
    echo a >keys
    # shellcheck disable=SC2094
    if everbloom check f keys >>keys 2>err; then die 'it ran'; fi
    said 'both the input and the output'
}

test_progress_shows_on_a_terminal() {
    command -v script >/dev/null || skip 'script(1) is missing'
    mkfifo input
    # shellcheck disable=SC2016
    script -qefc '"$EVERBLOOM" add f --create input' screen >/dev/null &
    exec 3>input
    seq 1234 >&3
    eventually grep -q '1,234 keys, 5.06 kB' screen
    exec 3>&-
    wait $!
}

run_tests

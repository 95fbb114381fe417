#!/bin/bash
# Any number of threads gives what one gives.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# repeating COUNT: a third of the lines repeat a key that came shortly before, some in capitals.
repeating() {
    awk -v count="$1" 'BEGIN {
        srand(1)
        for (i = 1; i <= count; i++)
            printf "%s%d %d\n", rand() < 0.1 ? "KEY" : "key", rand() < 0.3 ? i - int(rand() * 900) : i, i
    }'
}

# alike STATUS ARGUMENT...: each run starts from a copy of the store, and leaves the same filter.
alike() {
    local threads
    for threads in 1 2 5; do
        rm -rf copy
        [[ ! -e store ]] || cp -r store copy
        EVERBLOOM_STORE=$PWD/copy expect "$@" --threads $threads
        sed -i 's/[0-9a-f]\{16\}-/ID-/' err
        { cat out err && { EVERBLOOM_STORE=copy field count f || true; }; } >result.$threads
        cmp result.1 result.$threads
    done
}

test_the_first_of_equal_keys_is_printed_in_order() {
    repeating 150000 >lines
    awk '!seen[$1]++' lines >firsts
    local sizing
    for sizing in '' '--capacity 150k' '--kind dynamic' '--kind dynamic --ttl 1h' \
        '--ttl 1h --capacity auto'; do
        # shellcheck disable=SC2086
        alike 0 dedup f --create --error-rate 1e-10 $sizing --field 1 lines
        cmp out firsts
    done
    alike 0 dedup f --create --error-rate 1e-10 --ignore-case --field 1 lines
    awk '!seen[tolower($1)]++' lines | cmp - out
}

test_odd_lines_are_trimmed_deep_in_a_long_input() {
    local odd
    for odd in ' a' 'a\t' '' "${BOM}a" '\xc3\xa9' 'a\r'; do
        { seq 100000 && printf '%b\n' "$odd" a && seq 100001 100100; } >lines
        alike 0 dedup f --create --error-rate 1e-10 lines
        if [[ $odd == *c3* ]]; then cmp out lines; else equal "$(wc -l <out)" 100101; fi
    done
    { seq 100000 && letters 2000000 && echo; } >lines
    alike 2 dedup f --create lines
    said 'line 100001: the record is longer'
}

test_even_the_false_positives_are_the_same() {
    repeating 300000 >lines
    alike 0 dedup f --create --error-rate 0.2 --kind growing --capacity 50k lines
    (($(wc -l <out) < 299000))
}

test_checks_keep_their_order() {
    seq -f 'https://www.site%.0f.example/' 100000 >urls
    seq -f 'site%.0f.example' 1 3 100000 | everbloom add f --create --error-rate 1e-9
    seq 30000 | sed 's/.*/?/' >>urls
    alike 0 check f --domains urls
    seq -f 'https://www.site%.0f.example/' 1 3 100000 | cmp - out
    said '30,000 keys'
    seq -f 'site%.0f.example' 100000 >hosts
    alike 0 check f --absent hosts
    awk 'NR % 3 != 1' hosts | cmp - out
    alike 0 check f --count hosts
    printed '33334\n'
}

test_every_add_is_counted_once() {
    repeating 100000 | cut -d' ' -f1 >keys
    alike 0 add f --create --kind dynamic --error-rate 1e-12 keys
    EVERBLOOM_STORE=copy everbloom count f keys >counts
    awk 'NR == FNR { times[$1]++; next } { print times[$1] "\t" $1 }' keys keys | cmp - counts
}

test_gathered_keys_are_all_written() {
    seq -f 'key%.0f' 600000 >keys
    alike 0 add f --create --capacity 600k keys
    EVERBLOOM_STORE=copy expect 0 check f --count keys
    printed '600000\n'
}

# odd_events COUNT: with escapes, missing keys, blank and tiny lines, and numbers that are not plain.
odd_events() {
    awk -v count="$1" 'BEGIN {
        split("{} null {\"id\":null} {\"id\":\"\\u00e9\",\"n\":1} {\"id\":-1.50,\"n\":0} {\"id\":\"\",\"n\":\"\"}", odd)
        for (i = 1; i <= count; i++)
            if (i % 97 == 0) print odd[i % 7]
            else printf "%s{\"n\":%d,\"id\":\"e\\t%d\"}%s\n", i % 31 ? "" : "  ", i % 3, i % 50000, i % 53 ? "" : "\r"
    }'
}

test_json_gives_the_same_keys_and_messages() {
    odd_events 90000 >events
    gzip -k events
    alike 0 dedup f --create --json-key id events
    said 'missing or null'
    mv out plain
    alike 0 dedup f --create --json-key id events.gz
    cmp out plain
    alike 0 dedup f --create --json-key id --json-key n events events.gz
    # A key that is longer than its line.
    alike 0 dedup f --create --json-key id --json-key id --json-key id --json-key id events
    cmp out plain
}

test_bad_input_stops_at_the_same_record() {
    odd_events 90000 | sed '60000,$s/"n":1,"id":"e\\t\([0-9]*7\)"}/"id":\1/' >events
    alike 2 dedup f --create --json-key id events
    said 'line 60007: broken JSON'
    alike 0 dedup f --create --json-key id --skip-bad events
    said 'first on line 60007'
    seq 400000 | gzip >whole.gz
    head -c 600000 whole.gz >cut.gz
    alike 2 dedup f --create cut.gz
    said 'ends too early'
}

test_a_full_filter_stops_at_the_same_record() {
    seq 200000 >keys
    alike 2 dedup f --create --capacity 150k --when-full fail keys
    # The limit on file size keeps the filter from growing.
    local threads
    for threads in 1 4; do
        (ulimit -f 512 && everbloom dedup $threads --create --threads $threads keys 2>err ||
            echo $? >status) | cat >out.$threads
        equal "$(cat status)" 2
        said 'File too large'
    done
    cmp out.1 out.4
}

has_lines() {
    (($(wc -l <"$2") == $1))
}

test_a_pipe_that_turns_slow_gets_each_answer_at_once() {
    local threads
    for threads in 1 3; do
        start dedup $threads --create --error-rate 1e-9 --json-key id --threads $threads
        seq -f '{"id":%.0f}' 100000 | gzip >&3
        eventually has_lines 100000 live.out
        echo '{"id":"last"}' | gzip >&3
        eventually has_lines 100001 live.out
        kill -TERM "$pid"
        finish 143
    done
}

is_blocked_in_a_write() {
    grep -q pipe_write "/proc/$1/wchan"
}

test_little_is_marked_while_the_output_is_blocked() {
    seq 400000 >keys
    mkfifo output
    "$EVERBLOOM" dedup f --create --capacity 400k --threads 4 keys >output &
    pid=$!
    exec 4<output
    dd bs=1M count=1 iflag=fullblock status=none <&4 >out
    [[ -e /proc/$pid/wchan ]] || skip 'the kernel does not say where a process waits'
    eventually is_blocked_in_a_write $pid
    kill -KILL $pid && { wait $pid || true; } 2>/dev/null
    cat <&4 >>out
    (($(field count f) - $(wc -l <out) <= 8192))
}

test_a_signal_loses_no_marked_key() {
    start dedup f --create --threads 4
    seq 1000000000 | gzip -1 >&3 2>/dev/null &
    eventually grep -q '^20000.$' live.out
    kill -TERM "$pid"
    finish 143
    equal "$(wc -l <out)" "$(field count f)"
    sort -nc out
}

test_a_drop_is_reported_once() {
    start dedup f --create --capacity 1M --threads 4
    seq 1000000000 >&3 2>/dev/null &
    eventually grep -q '^20000.$' live.out
    everbloom drop f
    finish 2
    equal "$(grep -c dropped err)" 1
}

# threads_in_mid_run PID: of a process that writes to the FIFO `output`. Then lets it end.
threads_in_mid_run() {
    {
        head -c 1000000 >/dev/null
        find "/proc/$1/task" -mindepth 1 -maxdepth 1 | wc -l
        cat >/dev/null
    } <output
}

test_threads_are_as_many_as_asked() {
    seq 400000 >keys
    mkfifo output
    local threads tasks
    for threads in 1 5; do
        "$EVERBLOOM" dedup $threads --create --threads $threads keys >output &
        tasks=$(threads_in_mid_run $!)
        wait $!
        ((tasks == threads || (threads > 1 && tasks == threads + 1))) # a sanitizer has one too
    done
}

test_a_containers_quota_limits_the_threads() {
    unshare -m true 2>/dev/null || skip 'needs a mount namespace'
    seq 400000 >keys
    mkdir limits
    echo '50000 100000' >limits/cpu.max
    mkfifo output
    # shellcheck disable=SC2016
    unshare -m sh -c 'mount --bind limits /sys/fs/cgroup && exec "$@"' - \
        "$EVERBLOOM" dedup f --create keys >output &
    equal "$(threads_in_mid_run $!)" 1
    wait $!
}

# Minutes of padding, which the printing thread must not be left to unpack.
test_answers_do_not_wait_for_padding() {
    seq 200000 | gzip >padded.gz
    truncate -s 500G padded.gz
    start dedup f --create --error-rate 1e-10 --threads 3 padded.gz
    eventually has_lines 200000 live.out
    kill -TERM "$pid"
    finish 143
}

test_a_bad_number_of_threads_is_refused() {
    local number
    for number in 0 65 -1 two ''; do
        refused '--threads must be a whole number from 1 to 64' dedup f --create --threads "$number"
    done
    refused 'does not take --threads' remove f --threads 2
}

run_tests

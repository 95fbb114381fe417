#!/bin/bash
# The warning that release 1.0 loses a store or an export.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# warned COUNT: that many messages named release 1.0.
warned() {
    equal "$(grep -c 'release 1\.0' err)" "$1"
}

test_only_the_first_fast_filter_warns() {
    expect 0 create plain --capacity 100
    said_nothing
    expect 2 create plain --fast
    warned 0
    expect 0 create a --fast
    warned 1
    said 'store now has format version 2'
    said 'whole store'
    expect 0 create b --fast
    said_nothing
    expect 0 add c --create --fast --key 1
    said_nothing
}

test_a_store_with_no_filters_does_not_warn() {
    expect 0 --store a create f --fast
    warned 0
    expect 0 --store b add f --create --ttl 1h --capacity auto --key 1
    warned 0
    expect 0 --store c build f --key 1
    warned 0
    everbloom --store c export f f.evb
    expect 0 --store d import f f.evb
    warned 0
    expect 0 --store c mirror copy
    warned 0
    everbloom create dropped
    everbloom drop dropped
    expect 0 create f --fast
    warned 0
}

test_replacing_the_only_filter_warns() {
    everbloom create f
    expect 0 build f --replace --key 1
    warned 1
}

test_a_stream_warns_before_its_input() {
    local command
    for command in add dedup; do
        everbloom --store "$command" create plain
        start --store "$command" "$command" f --create --fast
        eventually grep -q 'whole store' live.err
        echo key >&3
        exec 3>&-
        finish 0
        warned 1
    done
}

test_export_and_import() {
    everbloom create plain
    everbloom create fast --fast
    expect 0 export plain plain.evb
    said_nothing
    expect 0 export fast fast.evb
    said 'release 1.0 cannot import'
    expect 0 --store other import plain plain.evb
    said_nothing
    expect 0 --store other import fast fast.evb
    said 'other now has format version 2'
}

test_grow_and_auto_capacity() {
    everbloom create f --capacity 100
    expect 0 grow f
    warned 1
    expect 0 grow f
    warned 0
    expect 0 export f f.evb
    said 'release 1.0 cannot import'
    everbloom --store other create plain
    expect 0 --store other add a --create --ttl 1h --capacity auto --key 1
    warned 1
    expect 0 --store other export a a.evb
    said 'release 1.0 cannot import'
}

test_a_long_allow_list() {
    everbloom create f --capacity 100
    expect 0 allow add f < <(seq 50000)
    said_nothing
    expect 0 allow add f --key one-more
    warned 1
    expect 0 export f f.evb # an export holds a list of any length in version 1
    said_nothing
    everbloom --store other create plain
    expect 0 --store other import f f.evb
    warned 1
}

test_mirror() {
    everbloom create plain
    expect 0 mirror copy
    warned 0
    everbloom create fast --fast
    expect 0 mirror copy
    said 'copy now has format version 2'
    expect 0 mirror copy
    warned 0
}

test_a_running_mirror_warns_once() {
    everbloom create plain
    start mirror copy --every 0.05
    eventually everbloom --store copy info plain
    everbloom create fast --fast
    eventually grep -q 'copy now has format version 2' live.err
    kill "$pid"
    finish 0
    warned 1
}

test_repair() {
    everbloom create fast --fast
    expect 0 repair
    warned 0
    local file
    file=$(everbloom info fast | sed -n 's/^files  *//p')
    mkdir found
    cp "$file" found
    expect 0 --store found repair
    said 'found now has format version 2'
}

run_tests

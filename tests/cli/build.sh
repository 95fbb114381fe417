#!/bin/bash
# Static filters: building one, abandoning a build, and what the other commands make of them.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

build_old() {
    everbloom build f --error-rate 1e-9 --key old 2>/dev/null
    ls store >files
}

old_is_whole() {
    expect 0 check f --key old --key 1
    printed 'old\n'
    diff files <(ls store)
}

test_files_and_a_pipe_make_one_list() {
    seq 3000 >a
    seq 2001 5000 >b
    everbloom create plain
    expect 0 build f a - b --seed 7 < <(seq 4001 6000)
    said 'store now has format version 2'
    equal "$(field kind f) $(field capacity f) $(field added f) $(field seed f)" '"static" 6000 0 "7"'
    expect 1 check f --absent < <(seq 6000)
    expect 0 export f saved
    said 'has format version 2'
    refused --replace build f a
    refused 'does not take --capacity' build g --capacity 10 a
    refused build create g --kind static --capacity 10
}

test_a_list_larger_than_the_buffer() {
    seq 300000 >keys
    expect 0 build f --buffer 1M keys keys
    said 'temporary files in'
    said 'build of 600,000 keys'
    expect 1 check f --absent keys
    expect 0 build g keys
    said_nothing
    refused --capacity plan --kind static
    expect 0 plan --kind static --capacity 300k --json
    local planned built
    planned=$(sed -n 's/^  "bytes": \(.*\),/\1/p' out) built=$(field bytes f)
    ((built > planned * 97 / 100 && built < planned * 103 / 100))
}

test_replacing_warns_of_what_is_lost() {
    everbloom add f --create --ignore-case < <(seq 100)
    everbloom allow add f --key x
    expect 0 build f --replace --key new
    said 'differs in --ignore-case'
    said 'has no allow-list'
    said 'has 1 key, and replaced one with 100'
    expect 0 build f --replace
    said 'is empty'
}

test_bad_input_abandons_the_build() {
    build_old
    seq 1000 >good
    printf '1\n2\0\n' >binary
    printf 'id\n1\n"2' >cut.csv
    refused NUL build f --replace good binary good
    refused cut.csv build f --replace --column id cut.csv
    refused missing build f --replace good missing
    old_is_whole
}

test_a_short_list_is_refused() {
    build_old
    refused 'has 0 different keys, fewer than --at-least 1,' build f --replace --at-least 1
    refused 'has 999 different keys' build f --replace --at-least 1k < <(seq 999 && seq 999)
    refused 'has 1 different key,' build f --replace --at-least 2 --ignore-case --key a --key A
    refused 'has at most 2 different keys' build f --replace --at-least 1T --key a --key b
    old_is_whole
    expect 0 build f --replace --at-least 2 --key a --key A
    expect 0 build f --replace --at-least 1k < <(seq 1000)
    equal "$(field capacity f)" 1000
}

test_the_keys_of_a_very_long_list_are_sampled() {
    seq 4200000 >keys
    expect 0 build f --at-least 4200000 keys
    refused 'has about 4,1' build g --at-least 4200000 < <(head -n 4150000 keys && head -n 100000 keys)
}

test_a_block_list_with_no_name_is_refused() {
    build_old
    echo ads.example >good
    printf '<!DOCTYPE html>\n<h1>502 Bad Gateway</h1>\n' >page
    printf '! note\n/banner/*\n' >rules
    refused 'page: line 1: no line gave a key, as this looks like a web page' \
        build f --replace --format blocklist good page
    refused 'rules: line 2: no line gave a key' build f --replace --format blocklist --skip-bad rules
    equal "$(grep -c -- --format err)" 0
    refused 'no line gave a key' add g --create --format blocklist rules
    old_is_whole
    expect 0 build f --replace --format blocklist good - <<<'# no rules yet'
}

test_a_signal_abandons_the_build() {
    build_old
    start build f --replace --buffer 1M
    seq 300000 >&3
    kill -TERM "$pid"
    finish 143
    said 'was not replaced'
    old_is_whole
}

test_a_file_that_is_cut_abandons_the_build() {
    build_old
    truncate -s 1G endless # of empty keys
    start build f --replace --buffer 1M -z endless
    eventually grep -q 'temporary files' live.err
    truncate -s 0 endless
    finish 2
    said 'endless changed while it was read'
    old_is_whole
}

test_a_failed_write_abandons_the_build() {
    build_old
    seq 1000000 >keys
    (ulimit -f 512 && refused 'temporary space of up to' build f --replace --buffer 1M keys)
    old_is_whole
}

test_later_adds_are_shown() {
    everbloom build f --error-rate 1e-9 < <(seq 1000)
    everbloom add f < <(seq 1012)
    equal "$(field added f) $(field count f) $(field capacity f)" '12 1012 1000'
    expect 0 info f
    grep -qx 'added since build *12 keys' out
    expect 0 list
    grep -q ' static .* ok, 12 added$' out
    expect 0 metrics
    grep -qxF 'everbloom_added_keys{filter="f"} 12' out
    everbloom add f < <(seq 20000)
    expect 0 info f
    grep -q '19,000 keys (build it again' out
}

test_merge_and_remove_refuse_it() {
    everbloom create fixed --capacity 10
    build_old
    refused static merge new f
    refused static merge new fixed f
    refused static merge f fixed
    refused static remove f --key old
    old_is_whole
}

test_progress_shows_on_a_terminal() {
    command -v script >/dev/null || skip 'script(1) is missing'
    mkfifo input
    # shellcheck disable=SC2016
    script -qefc '"$EVERBLOOM" build f input' screen >/dev/null &
    exec 3>input
    seq 4321 >&3
    eventually grep -q '4,321 keys' screen
    exec 3>&-
    wait $!
}

run_tests

#!/bin/bash
# merge, export, import and mirror.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_merge() {
    seq 0 999 | everbloom add a --create --capacity 5000 --seed random --compact
    seq 500 1499 | everbloom add b --create --capacity 5000 --seed "$(field seed a | tr -d '"')" \
        --compact
    expect 0 merge both a b
    expect 0 check both --count < <(seq 0 1499)
    printed '1500\n'
    (($(field count both) > 1400 && $(field count both) < 1600))
    expect 0 merge a b
    expect 0 check a --key 1499
}

test_fast_filters() {
    expect 0 plan --capacity 1M --fast
    grep -q '^kind  *fixed, fast$' out
    grep -q 'in 1 cache line$' out
    refused '--compact and --fast' create a --fast --compact
    seq 1000 | everbloom add a --create --capacity 1M --fast
    everbloom create plain --capacity 1M
    expect 0 merge made a
    equal "$(field fast made) $(field lines made) $(field fast plain)" 'true 1 false'
    expect 1 check made --absent < <(seq 1000)
    expect 2 merge plain a
    refused fast create a --capacity 1M --if-missing
}

test_a_merge_that_is_refused_leaves_no_dest() {
    everbloom add a --create --capacity 1000 --key 1
    everbloom create b --capacity 1000 --seed 7
    everbloom create g
    refused seed merge dest a b
    refused growing merge dest g
    refused nowhere merge dest a nowhere
    refused dest info dest
    refused seed merge b a
    equal "$(field count b)" 0
}

test_export_and_import() {
    everbloom add f --create --key a --key b
    everbloom allow add f --key b
    umask 027
    everbloom export f saved
    equal "$(stat -c %a saved)" 640
    everbloom --store other import g saved
    expect 0 --store other check g --key a --key b
    printed 'a\n'
    everbloom add f --key c
    refused --replace --store other import g saved
    everbloom export f - | everbloom --store other import g - --replace
    expect 0 --store other check g --key c
    head -c -1 saved >short
    expect 2 import h short
    refused 'cannot read missing' import h missing
    expect 2 info h
}

test_a_failed_export_keeps_the_old_file() {
    everbloom create f --capacity 1M
    mkdir exports
    echo old >exports/saved
    (ulimit -f 100 && refused 'File too large' export f exports/saved)
    equal "$(ls -A exports) $(cat exports/saved)" 'saved old'
}

test_export_keeps_links_and_pipes() {
    everbloom add f --create --key a
    touch target
    ln -s target link
    everbloom export f link
    [[ -L link ]]
    everbloom import from-link target
    mkfifo pipe
    everbloom export f pipe &
    everbloom import from-pipe pipe
    wait $!
    [[ -p pipe ]]
}

test_mirror_and_restore() {
    everbloom add f --create --key a
    everbloom mirror copy 2>/dev/null
    expect 0 mirror copy
    said ' 0 bytes written'
    rm -r store
    expect 2 mirror copy
    expect 2 mirror copy --every 0.1
    expect 0 --store copy mirror store
    expect 0 check f --key a
}

test_mirror_of_a_missing_store_fails() {
    refused 'there is no store at' --store typo mirror copy
    [[ ! -e copy && ! -e typo ]]
}

test_mirror_of_a_directory_without_filters_warns() {
    mkdir store
    expect 0 mirror copy
    said 'has no filters'
}

test_mirror_waits_for_a_missing_store() {
    start mirror copy --every 0.05
    eventually grep -q waiting live.err
    everbloom add f --create --key a
    eventually everbloom --store copy check f --key a
    kill -TERM "$pid"
    finish 0
    equal "$(wc -l <err)" 1
}

# Runs the unit's command as systemd would, with a stand-in for its notice that it is ready.
start_unit() {
    local unit=$top_srcdir/tools/everbloom/everbloom-mirror.service script
    export LIVE=$PWD/run/store COPY=$PWD/disk/store RESTORED=$PWD/run/restored
    mkdir -p run disk bin
    ln -sf "$EVERBLOOM" bin/everbloom
    printf '#!/bin/sh\ntouch run/ready\n' >bin/systemd-notify
    chmod +x bin/systemd-notify
    script=$(sed -n '/^ExecStart=/,/[^\\]$/p' "$unit" | tr -d '\\\n' | cut -d "'" -f 2)
    PATH=$PWD/bin:$PATH EVERBLOOM=sh start -ec "$script"
}

# On an empty tmpfs.
boot() {
    rm -rf run
    start_unit
    eventually test -e run/ready
}

# Only the main process's status can keep systemd from starting a unit again.
test_the_unit_ends_with_status_2_if_it_cannot_restore() {
    everbloom --store disk/store add f --create --key a
    everbloom --store run/store add other --create --key a
    start_unit
    finish 2
    [[ ! -e run/ready && ! -e $RESTORED ]]
    expect 0 --store "$COPY" check f --key a
}

test_the_unit_gets_through_its_first_boots() {
    boot
    eventually grep -q waiting live.err
    kill -TERM "$pid"
    finish 0

    mkdir disk/store # as an administrator might, or a mount
    boot
    everbloom --store "$LIVE" add f --create --key a
    eventually catches_sigterm "$pid"
    kill -TERM "$pid"
    finish 0

    boot
    expect 0 --store "$LIVE" check f --key a
}

catches_sigterm() {
    [[ /proc/$1/exe -ef $EVERBLOOM ]] &&
        ((0x$(awk '/^SigCgt/ { print $2 }' "/proc/$1/status") >> 14 & 1))
}

test_mirror_repeats() {
    everbloom add f --create --key a
    start mirror copy --every 0.1
    eventually everbloom --store copy check f --key a
    everbloom add f --key b
    eventually everbloom --store copy check f --key b
    kill -TERM "$pid"
    finish 0
    said_nothing
}

test_mirror_makes_a_last_pass_when_stopped() {
    everbloom add f --create --key a
    start mirror copy --every 3600
    eventually everbloom --store copy check f --key a
    everbloom add f --key b
    kill -TERM "$pid"
    finish 0
    expect 0 --store copy check f --key b
}

test_a_running_mirror_outlasts_a_held_lock() {
    everbloom add f --create --key a
    everbloom mirror copy
    EVERBLOOM_LOCK_TIMEOUT=1 start mirror copy --every 0.05
    exec 4<copy
    flock 4
    eventually grep -q 'waiting for it' live.err
    everbloom add f --key b
    exec 4<&-
    eventually grep -q 'up to date again' live.err
    everbloom --store copy check f --key b >out
    kill "$pid"
    finish 0
    equal "$(grep -c 'waiting for it' err)" 1
}

test_a_writer_whose_store_was_restored_fails_when_it_must_grow() {
    everbloom create f --kind growing --capacity 100
    start dedup f
    echo first >&3
    eventually grep -q first live.out
    everbloom mirror copy
    rm -r store
    everbloom --store copy mirror store
    seq 5000 >&3
    finish 2
    said 'open it again'
}

run_tests

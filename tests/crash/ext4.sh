#!/bin/bash
# Power cuts on a real ext4: its disk image is copied while writers run, and the copy is mounted.
# The image lies on a second file system, which is frozen to make each copy one instant's.

if [[ ${1-} != --unshared ]]; then
    if ! command -v mkfs.ext4 >/dev/null || [[ ! -w /dev/loop-control ]] || ! unshare -m true; then
        echo "Skipped: ext4: no privilege to mount a loop device"
        exit 77
    fi
    exec unshare -m bash "$0" --unshared
fi

# shellcheck source=tests/cli/lib.sh
. "${top_srcdir:?}/tests/cli/lib.sh"

BATCH=500
CUTS=4
[[ ${LONG_SWEEPS:-} ]] && CUTS=12
BOOT_ID=/proc/sys/kernel/random/boot_id
filters=(fixed growing counting expiring)

# make_disk IMAGE SIZE DIRECTORY
make_disk() {
    truncate -s "$2" "$1"
    mkfs.ext4 -q "$1"
    mkdir "$3"
    mount -o loop "$1" "$3" || skip "Skipped: ext4: cannot mount a loop device"
}

# Progress is noted outside the disk, after the tool has returned.
write_filter() {
    local last=0
    until [[ -e stop ]]; do
        seq $((last + 1)) $((last + BATCH)) | everbloom add "$1" --no-sync 2>/dev/null
        echo $((last += BATCH)) >>"$1.added"
        if ((last % (3 * BATCH) == 0)); then
            everbloom sync "$1" --mark "$last"
            echo "$last" >>"$1.synced"
        fi
    done
}

swap_list() {
    until [[ -e stop ]]; do
        seq $BATCH | everbloom add --create next --capacity 10k 2>/dev/null
        everbloom rename next list --replace
        echo >>list.synced
    done
}

absent_up_to() {
    { seq "$2" | everbloom check "$1" --absent 2>/dev/null || (($? == 1)); } | wc -l
}

inspect_copy() {
    local -x EVERBLOOM_STORE=$PWD/copy/store
    local name mark
    expect 0 verify
    equal "$(absent_up_to list $BATCH)" 0
    for name in "${filters[@]}"; do
        mark=$(field mark "$name" | tr -d '"')
        ((mark >= synced[$name])) || die "$name: its mark is $mark, not ${synced[$name]}"
        equal "$(absent_up_to "$name" "$mark")" 0
        if (($(absent_up_to "$name" "${added[$name]}"))); then
            equal "$(field unclean "$name")" true
            losses=$((losses + 1))
        fi
    done
}

cut_power() {
    local -A added synced
    local name
    for name in "${filters[@]}"; do
        synced[$name]=$(tail -n 1 "$name.synced")
        added[$name]=$(tail -n 1 "$name.added")
    done
    fsfreeze --freeze outer
    cp outer/disk.img copy.img
    fsfreeze --unfreeze outer
    mount -o loop copy.img copy
    inspect_copy
    umount copy
}

clean_up() {
    fsfreeze --unfreeze outer 2>/dev/null || true
    touch stop
    wait
    umount --quiet copy disk outer || true
}

test_synced_keys_outlive_a_power_cut() {
    trap clean_up EXIT
    make_disk outer.img 128M outer
    make_disk outer/disk.img 64M disk
    mkdir copy
    export EVERBLOOM_STORE=$PWD/disk/store
    everbloom create fixed --capacity 1M
    everbloom create growing --kind growing --capacity 100
    everbloom create counting --kind counting --capacity 1M
    everbloom create expiring --ttl 1d
    local name writer writers=() losses=0
    for name in "${filters[@]}"; do
        write_filter "$name" &
        writers+=($!)
    done
    swap_list &
    writers+=($!)
    for name in "${filters[@]}" list; do
        eventually test -s "$name.synced"
    done

    # The copy is looked at as if after a reboot.
    cat /proc/sys/kernel/random/uuid >boot_id
    # shellcheck disable=SC2016,SC2317
    everbloom() {
        unshare -m sh -c 'mount --bind boot_id "$0" && exec "$@"' $BOOT_ID "$EVERBLOOM" "$@"
    }
    for ((cut = 0; cut < CUTS; cut++)); do
        cut_power
    done
    touch stop
    for writer in "${writers[@]}"; do
        wait "$writer"
    done
    echo "$CUTS cuts; $losses times a filter had lost unsynced keys"
    ((losses)) || die "no cut lost anything, so none was a test"
}

run_tests

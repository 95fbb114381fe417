#!/bin/bash
# Compressed input: whole, joined, padded, cut and damaged.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# packs PROGRAM
packs() {
    command -v "$1" >/dev/null || skip "$1 is missing"
    seq 300000 >plain
    "$1" -1 <plain >packed
    expect 0 dedup f --create --error-rate 1e-12 packed
    cmp out plain
    expect 0 check f < <(head -c 1 packed && sleep 0.05 && tail -c +2 packed && cat packed)
    cat plain plain | cmp - out
    "$1" </dev/null >empty
    expect 0 add f empty

    # Whatever is cut, no torn line is taken for a key.
    head -c "$(($(wc -c <packed) - 5000))" packed >short
    refused 'cut or damaged' check f --absent short
    printed ''
    { echo one | "$1" && echo two | "$1"; } >joined
    local first size
    first=$(echo one | "$1" | wc -c)
    for size in $((first - 1)) $((first - 5)) $((first + 1)) $((first + 7)) $((2 * first - 1)); do
        head -c "$size" joined >short
        refused 'cut or damaged' build list short
    done

    expect 1 check f --raw --count joined
    printf 'id,n\n7,x\n' | "$1" >table
    expect 0 check f --column id table
    printed 'id,n\n7,x\n'
}

# flip FILE OFFSET: prints the file with one bit changed.
flip() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N1 "$1")
    head -c "$2" "$1"
    printf %b "\\0$(printf %o $((byte ^ 1 << $2 % 8)))"
    tail -c "+$(($2 + 2))" "$1"
}

# finds_damage PROGRAM: a flipped bit is refused, unless it is one that means nothing.
finds_damage() {
    seq -f 'key %.0f' 1000 7 3000 >plain
    "$1" <plain >packed
    everbloom build list --error-rate 1e-9 plain 2>/dev/null
    local size at
    size=$(wc -c <packed)
    for at in $(seq 20 $((size / 8)) "$size") $((size - 2)) $((size - 6)); do
        flip packed "$at" >flipped
        if "$1" -t <flipped 2>/dev/null; then
            expect 0 check list flipped
            cmp out plain
        else
            refused 'cut or damaged' build list --replace flipped
        fi
    done
    expect 0 check list plain
    cmp out plain
}

# takes_odd_shapes PROGRAM
takes_odd_shapes() {
    everbloom add odd --create --key one --key two
    { echo one | "$1" && head -c 512 /dev/zero && echo two | "$1" && head -c 300001 /dev/zero; } >padded
    expect 0 check odd padded
    printed 'one\ntwo\n'
    expect 0 check odd < <(gzip <padded)
    printed 'one\ntwo\n'
    refused 'cut or damaged' check odd < <(cat padded && echo three and more text)
    printed 'one\ntwo\n'

    # A record comes out while the pipe is still open.
    start check odd
    echo one | "$1" | dd bs=1 status=none >&3
    eventually grep -q one live.out
    exec 3>&-
    finish 0
}

tries() {
    packs "$1"
    finds_damage "$1"
    takes_odd_shapes "$1"
}

test_gzip() { tries gzip; }
test_zstd() { tries zstd; }
test_xz() { tries xz; }
test_bzip2() { tries bzip2; }

test_zstd_with_a_long_window_or_skippable_frames() {
    command -v zstd >/dev/null || skip 'zstd is missing'
    expect 0 dedup f --create < <(seq 2 | zstd --long=31)
    printed '1\n2\n'
    printf '\x5e\x2a\x4d\x18\3\0\0\0ab\n' >skippable
    expect 0 check f < <(cat skippable && echo 1 | zstd && cat skippable && echo 2 | zstd && cat skippable)
    printed '1\n2\n'
    refused 'cut or damaged' check f < <(echo 1 | zstd && head -c 10 skippable)
}

test_endless_layers_are_refused() {
    refused 'more than four times' add f --create < <(echo a | gzip | gzip | gzip | gzip | gzip)
}

test_text_that_starts_like_bzip2_is_text() {
    reads 'BZh91AY&SY\nand more\n' 'BZh91AY&SY\nand more\n'
}

test_a_first_short_line_is_not_held_up() {
    start dedup f --create
    echo B >&3
    eventually grep -q B live.out
    exec 3>&-
    finish 0
}

run_tests

#!/bin/bash
# import --from: other libraries' filters, plain and compressed, and what the tool says of them.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# noise BYTES: about half of the bits are set.
noise() {
    head -c "$1" < <(seq 400000 | gzip -1n | tail -c +100)
}

# A filter of 65,536 words and 7 probes, in the file `old`: more than a socket holds.
guava() {
    { printf '\1\7\0\1\0\0' && noise $((8 << 16)); } >old
}

# dcso COUNT: a filter of 1,024 bits for 100 keys at 1%, in the file `old`. COUNT is two bytes.
dcso() {
    local zeros='\0\0\0\0\0\0'
    printf %b "\x01\0$zeros" "\x64\0$zeros" '\x7b\x14\xae\x47\xe1\x7a\x84\x3f' "\x07\0$zeros" \
        "\0\x04$zeros" "$1$zeros" >old
    noise 128 >>old
}

# A key that the filter has, and one that it lacks.
pick_keys() {
    present=$(seq 5000 | everbloom check "$1" | sed -n 1p)
    absent=$(seq 5000 | everbloom check "$1" --absent | sed -n 1p)
}

nothing_is_left() {
    equal "$(find store -type f ! -name '*.mdb' 2>/dev/null)" ''
    expect 2 info f
}

test_an_imported_filter_is_a_growing_one() {
    guava
    expect 0 import f old --from guava --error-rate 1e-6
    said 'from guava, with a measured error rate of 0.0'
    said 'at most 1e-06'
    said '--key KEY'
    pick_keys f
    expect 0 dedup f --create --key "$present" --key "$absent" --key "$absent"
    printed "$absent\n"
    said_nothing
    expect 0 grow f
    said 'nothing changed'
    refused 'only fixed filters' merge dest f
}

test_info_list_and_metrics() {
    guava
    expect 0 import f old --from guava
    expect 0 info f
    grep -q '^imported from  *guava$' out
    grep -q "^old part's rate  *0\.0.* (measured)$" out
    equal "$(field imported_from f) $(field old_part_two_hashes f)" '"guava" false'
    expect 0 list
    grep -q ' 0\.0.* ok, imported$' out
    # The alert on the error rate compares these two.
    everbloom metrics | awk -v old="$(field old_part_error_rate f)" '
        /^everbloom_error_rate/ { now = $2 } /^everbloom_target_error_rate/ { target = $2 }
        END { exit !(old > 0.001 && now > old / 2 && now < 2 * target && target < old + 0.001) }'
    everbloom create plain
    equal "$(field imported_from plain) $(field old_part_error_rate plain)" 'null null'
}

test_keys_must_be_present() {
    guava
    expect 0 import probe old --from guava
    pick_keys probe
    everbloom drop probe
    refused "'$absent' is not in" import f old --from guava --key "$present" --key "$absent"
    nothing_is_left
    expect 0 import f old --from guava --key "$present"
    equal "$(wc -l <err)" 1
}

test_misuse() {
    guava
    refused 'needs --from' import f old --key a
    refused 'needs --from' import f old --error-rate 1%
    refused 'error rate must be' import f old --from guava --error-rate 0
    refused 'error rate must be' import f old --from guava --error-rate 2
    refused 'only once' import f old --from guava --from dcso
    refused go-bloom import f old --from java
    refused guava import f old
    said --from
    gzip old
    refused guava import f old.gz
    nothing_is_left
}

test_replace() {
    guava
    gzip -k old
    everbloom add f --create --key mine
    refused --replace import f old.gz --from guava
    expect 0 import f old.gz --from guava --replace
    said 'programs of release 1.1 cannot use it'
    equal "$(field imported_from f)" '"guava"'
}

test_a_failure_does_not_wait_for_the_input() {
    everbloom create f
    start import f - --from guava
    finish 2
    said --replace
}

test_every_way_in_gives_the_same_filter() {
    guava
    expect 0 import plain old --from guava
    expect 0 import redirected - --from guava <old
    expect 0 import piped - --from guava < <(cat old)
    expect 0 import gzip-piped - --from guava < <(gzip <old)
    local packer
    for packer in gzip zstd xz bzip2; do
        command -v $packer >/dev/null || continue
        $packer -1 <old >packed
        expect 0 import $packer packed --from guava
    done
    expect 0 export plain saved
    expect 0 import exported - < <(gzip <saved)
    equal "$(everbloom list --json | grep old_part_checksum | sort -u)" \
        "    \"old_part_checksum\": $(field old_part_checksum plain),"
}

test_a_damaged_archive_leaves_nothing() {
    local format
    for format in guava dcso; do # anything may follow the bits of the second
        $format '\x64\0'
        gzip <old >packed
        head -c -1 packed >short
        { head -c -8 packed && printf 1234 && tail -c 4 packed; } >wrong-checksum
        refused 'short: the compressed input is cut' import f short --from $format
        refused 'does not match its checksum' import f wrong-checksum --from $format
        refused 'standard input: the compressed' import f - --from $format < <(cat wrong-checksum)
        nothing_is_left
    done
}

test_a_header_that_starts_like_an_archive() {
    local signature zeros='\0\0\0\0\0\0\0'
    for signature in '\x1f\x8b\x08\0' '\x28\xb5\x2f\xfd'; do
        # pybloom_live's: an error rate of about 0.01, 7 slices of 8 bits, and room for 5 keys.
        printf %b "$signature\xe1\x7a\x84\x3f" "\x07$zeros\x08$zeros\x05$zeros\x01$zeros" \
            '\x01\x01\x01\x01\x01\x01\x01' >old
        expect 0 import f old --from pybloom --replace
        said 'two ways to hash'
        expect 0 import f - --from pybloom --replace < <(gzip <old)
    done
}

test_a_far_overfull_old_part_warns() {
    dcso '\x6e\0'
    expect 0 import fine old --from dcso
    equal "$(grep -c overfull err)" 0
    dcso '\x90\x01'
    expect 0 import f old --from dcso
    said 'overfull when it was imported, with about 400 keys for a capacity of 100'
    expect 0 dedup f --key a
    said 'overfull when it was imported'
    expect 0 info f
    grep -q '^old part  *400 keys from before it was imported (already overfull then)$' out
    expect 0 list
    equal "$(grep -c 'old part overfull, imported$' out)" 1
}

test_earlier_releases_are_named() {
    guava
    everbloom create plain
    expect 0 import f old --from guava
    said 'though 1.1 refuses this one filter'
    expect 0 export f saved
    said 'release 1.0 or 1.1 cannot import'
}

run_tests

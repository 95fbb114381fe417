#!/bin/bash
# An earlier release, which is `everbloom` here, writes beside a crowd of the new library's handles.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

recorded() {
    "${CROWD:?}" recorded "$1"
}

start_crowd() {
    everbloom create ours --capacity 1000
    everbloom create theirs --capacity 1000
    mkfifo crowd.in
    "$CROWD" write ours <crowd.in >crowd.out &
    crowd=$!
    exec 4>crowd.in
    eventually grep -qx added crowd.out
}

end_crowd() {
    exec 4>&-
    wait "$crowd"
}

test_its_closer_leaves_the_record_for_the_crowd_to_clear() {
    start_crowd
    everbloom add ours --key one
    everbloom add theirs --key two
    equal "$(recorded ours) $(recorded theirs)" 'yes yes'
    end_crowd
    equal "$(recorded ours) $(recorded theirs)" 'no no'
    expect 0 check ours --key crowd
}

test_the_end_of_the_crowd_leaves_the_record_of_its_live_writer() {
    start_crowd
    start dedup theirs 4>&-
    echo one >&3
    eventually grep -qx one live.out
    end_crowd
    equal "$(recorded ours) $(recorded theirs)" 'no yes'
    exec 3>&-
    finish 0
    equal "$(recorded theirs)" no
}

test_its_mirror_takes_every_filter_for_one_with_a_writer() {
    start_crowd
    everbloom mirror copy
    equal "$(EVERBLOOM_STORE=copy field unclean theirs)" true
    end_crowd
    everbloom mirror copy
    equal "$(EVERBLOOM_STORE=copy field unclean theirs)" false
}

run_tests

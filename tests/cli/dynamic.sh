#!/bin/bash
# Dynamic filters, through every command.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# counts FILTER KEY...: their counts, on one line.
counts() {
    printf '%s\n' "${@:2}" | everbloom count "$1" 2>/dev/null | cut -f 1 | xargs
}

# repeated TIMES KEY
repeated() {
    seq "$1" | sed "s/.*/$2/"
}

# shows LABEL TEXT: a row of `plan` or `info`.
shows() {
    grep -q "^$1  *$2" out || die "no row '$1' with: $2" "$(cat out)"
}

need_faketime() {
    command -v faketime >/dev/null || skip 'faketime is missing'
    if grep -qa '__[at]san_init' "$EVERBLOOM"; then skip 'faketime does not go with sanitizers'; fi
}

# after MINUTES COMMAND...: runs a function of ours with the tool's clock that far ahead.
after() (
    local minutes=$1
    # shellcheck disable=SC2317
    everbloom() {
        FAKETIME_DONT_FAKE_MONOTONIC=1 faketime -m -f "+${minutes}m" "$EVERBLOOM" "$@"
    }
    "${@:2}"
)

test_plan() {
    expect 0 plan --kind dynamic
    shows capacity 'none: .* grows'
    shows size '8.19 kB'
    shows 'count limit' '15 '
    shows m '1,024 slots'
    expect 0 plan --kind dynamic --capacity 1M
    shows capacity '1,000,000 keys at first; it grows'
    shows 'count limit' '3 '
    expect 0 plan --kind dynamic --capacity 1M --ttl 1h --refresh
    shows capacity '1,000,000 keys per TTL'
    shows TTL '1h, renewed'
    shows size '6 MB'
    shows 'peak size' '12 MB'
    equal "$(grep -c 'count limit' out)" 0
    expect 0 plan --kind dynamic --ttl 1h
    shows 'peak size' twice
    expect 0 plan --kind dynamic --json
    grep -qx '  "count_limit": 15' out
    expect 0 plan --capacity 10 --json
    grep -qx '  "count_limit": null' out
    [[ ! -e store ]]
}

test_options_that_do_not_fit_are_refused() {
    refused 'fast or compact' create f --kind dynamic --fast
    refused 'fast or compact' create f --kind dynamic --compact
    refused 'makes room by itself' create f --kind dynamic --capacity auto
    refused 'makes room by itself' create f --kind dynamic --capacity auto --ttl 1h
    refused 'needs a TTL' create f --kind dynamic --refresh
    refused 6e-11 create f --kind dynamic --ttl 1h --error-rate 1e-12
    refused 'leave out --buffer' add f --create --kind dynamic --buffer 1M --key a
    [[ ! -e store ]]
    everbloom create f --kind dynamic
    refused 'leave out --buffer' add f --buffer 1M --key a
    refused capacity add f --create --kind dynamic --capacity 10 --key a
    equal "$(field count f)" 0
}

test_commands_that_do_not_fit_are_refused() {
    everbloom create fixed --capacity 10
    everbloom create counting --kind counting --capacity 10
    everbloom create f --kind dynamic
    refused dynamic grow f
    refused dynamic merge fixed f
    refused dynamic merge f fixed
    refused dynamic merge new f
    expect 2 info new
    refused 'is fixed' count fixed
    refused '--kind dynamic' dedup counting --key a
}

test_count_takes_a_counting_filter() {
    printf '%s\n' a a b | everbloom add f --create --kind counting --capacity 100
    seq 15 | sed 's/.*/hot/' | everbloom add f
    equal "$(everbloom count f --key a --key b --key c --key hot | cut -f 1 | xargs)" '2 1 0 stuck'
}

test_redis_refuses_it() {
    command -v redis-server >/dev/null || skip 'redis-server is missing'
    redis-server --port 0 --unixsocket socket --save '' >redis.log &
    eventually test -S socket
    local url=unix://$PWD/socket
    if ! everbloom --store "$url" create plain --capacity 10 2>err; then
        said 'built without'
        skip 'no Redis back end'
    fi
    refused dynamic --store "$url" create f --kind dynamic
    refused dynamic --store "$url" dedup f --create --kind dynamic --ttl 1h --key a
    everbloom create f --kind dynamic
    everbloom export f saved
    refused dynamic --store "$url" import f saved
    expect 0 --store "$url" dedup plain --key a --key a
    printed 'a\n'
    refused 'is fixed' --store "$url" count plain --key a
}

test_every_add_counts_and_a_remove_undoes_one() {
    printf '%s\n' a a b | everbloom add f --create --kind dynamic
    everbloom add f --when-full fail --key a
    expect 0 count f --key a --key b --key c
    printed '3\ta\n1\tb\n0\tc\n'
    expect 0 remove f --key a --key b --key c
    said '1 of 3 keys'
    equal "$(counts f a b c) $(field count f)" '2 0 0 1'
    expect 0 check f --key a --key b
    printed 'a\n'
}

test_one_remove_undoes_a_dedup() {
    local mode
    for mode in warn fail; do
        expect 0 dedup "$mode" --create --kind dynamic --when-full "$mode" < <(repeated 100 a)
        printed 'a\n'
        expect 0 dedup "$mode" --key a --key b
        printed 'b\n'
        everbloom remove "$mode" --key a
        expect 0 dedup "$mode" --key a --key b
        printed 'a\n'
    done
}

test_count_keeps_records_whole() {
    printf 'id,note\n1,"x\ny"\n1,z\n' >rows.csv
    everbloom add f --create --kind dynamic --error-rate 1e-9 --column id rows.csv
    expect 0 count f --column id rows.csv
    printed 'count\tid,note\n2\t1,"x\ny"\n2\t1,z\n'
    expect 0 count f -z < <(printf '1\0two\nlines\0')
    printed '2\t1\x000\ttwo\nlines\0'
    seq 2 2 30000 | everbloom add f
    seq 2 30000 | everbloom count f | cmp - <(seq 2 30000 | awk '{ print 1 - $1 % 2 "\t" $1 }')
    if everbloom count f --key 1 >/dev/full 2>err; then die 'a failed write passed'; fi
    said 'standard output'
}

test_a_key_past_the_limit_stays() {
    everbloom create f --kind dynamic --capacity 1000
    everbloom create plain --capacity 10
    local limit
    limit=$(field count_limit f)
    { repeated "$limit" edge && repeated $((limit + 1)) over; } >keys
    everbloom add f keys
    equal "$(counts f edge over)" "$limit stuck"
    everbloom remove f keys
    equal "$(counts f edge over) $(field stuck_keys f)" '0 stuck 1'
    expect 0 info f
    shows 'count limit' "$limit "
    shows 'stuck keys' '1 '
    expect 0 list --json
    equal "$(sed -n 's/^    "stuck_keys": //p' out | xargs)" '1, 0,'
    expect 0 metrics
    equal "$(grep ^everbloom_stuck_keys out)" 'everbloom_stuck_keys{filter="f"} 1'
    everbloom clear f
    equal "$(counts f over) $(field stuck_keys f) $(field kind f)" '0 0 "dynamic"'
}

test_it_makes_room_and_is_never_full() {
    local sizing
    seq 50000 >keys
    for sizing in '' '--capacity 100' '--ttl 1h' '--ttl 1h --capacity 100 --refresh'; do
        # shellcheck disable=SC2086
        everbloom create f --kind dynamic $sizing
        expect 0 info f
        equal "$(grep -ciwE 'nan|inf' out)" 0
        expect 0 add f --when-full fail keys
        said_nothing
        expect 1 check f --absent keys
        said_nothing
        expect 0 list
        grep -q '^f  *dynamic  *[45][09],[0-9]*  *-  *0.0001 .* ok$' out
        expect 0 metrics
        grep -qxF 'everbloom_over_capacity{filter="f"} 0' out
        equal "$(grep -c '^everbloom_capacity_keys' out)" 0
        expect 0 verify
        everbloom drop f
    done
}

test_a_failure_to_grow_loses_no_key() {
    everbloom create f --kind dynamic --error-rate 1e-9
    seq 50000 >keys
    (ulimit -f 200 && expect 2 dedup f keys)
    said 'cannot make room'
    mv out first
    (($(wc -l <first) > 1000))
    expect 0 dedup f keys
    cat first out | cmp - keys
    expect 0 verify
}

test_allow_list() {
    everbloom add f --create --kind dynamic --key a --key b
    everbloom allow add f --key a --key z
    equal "$(counts f a b z)" '0 1 0'
    expect 0 remove f --key a
    said '1 of 1 key'
    everbloom allow remove f --key a
    equal "$(counts f a)" 1
    expect 0 dedup f --key z --key z
    printed 'z\n'
    equal "$(counts f z) $(field allowed f)" '1 0'
}

test_copies_keep_the_counts() {
    everbloom create plain --capacity 10
    expect 0 create f --kind dynamic
    said '1.1 refuses this one filter'
    { seq 5000 && repeated 2 a && repeated 20 b; } | everbloom add f
    expect 0 export f saved
    said 'release 1.0 or 1.1'
    everbloom --store imported import f saved
    everbloom mirror copy
    everbloom --store copy mirror restored
    local store
    for store in imported restored; do
        export EVERBLOOM_STORE=$store
        everbloom rename f g
        everbloom remove g --key a --key 1
        equal "$(counts g a b 1 5000) $(field stuck_keys g)" '1 stuck 0 1 1'
        expect 0 verify
    done
}

test_removes_wait_for_recovery() {
    everbloom add f --create --kind dynamic --key a --key b
    rm store/catalog.mdb
    expect 0 repair
    refused 'add the recent keys again' remove f --key a
    said 'do not repeat any remove'
    equal "$(counts f a b)" '1 1'
    everbloom sync f --recovered
    expect 0 remove f --key a
    said_nothing
    equal "$(counts f a b)" '0 1'
}

test_a_replacement_of_another_kind_draws_a_warning() {
    local kind
    for kind in fixed counting; do
        everbloom create "$kind" --kind "$kind" --capacity 10
        everbloom create next --kind dynamic
        expect 0 rename next "$kind" --replace
        said 'differs in --kind'
        said 'release 1.1 cannot use it'
        everbloom create next --kind dynamic --capacity 1000
        expect 0 rename next "$kind" --replace
        said_nothing
        everbloom create next --kind "$kind" --capacity 10
        expect 0 rename next "$kind" --replace
        said 'differs in --kind'
    done
}

test_a_running_dedup_follows_a_swap_or_stops() {
    everbloom create f --capacity 100
    everbloom create dynamic --kind dynamic
    everbloom create counting --kind counting --capacity 100
    start dedup f
    echo a >&3
    eventually grep -qx a live.out
    everbloom rename dynamic f --replace 2>/dev/null
    printf '%s\n' b b b c >&3
    eventually grep -qx c live.out
    equal "$(counts f a b c)" '0 1 1'
    everbloom rename counting f --replace 2>/dev/null
    echo d >&3
    finish 2
    printed 'a\nb\nc\n'
    said 'every add counts'
    equal "$(field count f)" 0
}

test_keys_expire_or_are_removed_sooner() {
    need_faketime
    everbloom add plain --create --kind dynamic --ttl 1h --key a --key a --key b --key c
    everbloom add renewed --create --kind dynamic --ttl 1h --refresh --key a --key b
    everbloom remove plain --key a
    equal "$(counts plain a b c)" '0 1 1'
    after 30 expect 0 dedup plain --key a --key b
    printed 'a\n'
    after 30 expect 0 dedup renewed --key a
    printed ''
    equal "$(after 55 counts plain a b c)" '1 1 1'
    equal "$(after 63 counts plain a b c) $(after 63 field count plain)" '1 0 0 1'
    equal "$(after 63 counts renewed a b)" '1 0'
    equal "$(after 93 counts plain a) $(after 93 counts renewed a)" '0 0'
}

test_it_shrinks_after_a_burst() {
    need_faketime
    seq 300000 | everbloom add f --create --kind dynamic --ttl 1h
    local peak minutes
    peak=$(field bytes f)
    for minutes in 70 75 80 85 150 155 160; do
        after "$minutes" everbloom add f --key "$minutes"
    done
    (($(after 160 field bytes f) < peak / 10))
    equal "$(after 160 counts f 1 85 150 160)" '0 0 1 1'
    after 160 expect 0 verify
}

test_unblocking_part_of_a_published_list() {
    local file=$top_srcdir/../shared/data/disposable_email_blocklist.conf
    [[ -r $file ]] || skip 'the list is absent'
    everbloom add blocked --create --kind dynamic --error-rate 1e-9 "$file"
    grep '\.com$' "$file" | everbloom remove blocked
    expect 0 check blocked "$file"
    grep -v '\.com$' "$file" | cmp - out
}

run_tests

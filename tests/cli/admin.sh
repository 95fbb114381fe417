#!/bin/bash
# Looking at filters, changing them, and damage.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# The path of a filter's oldest file.
file_of() {
    everbloom info "$1" | sed -n 's/^files  *//p'
}

test_list() {
    expect 0 list --json
    printed '[]\n'
    [[ ! -e store ]]
    local name
    for name in 订单 ../x 'a/b "c" \d'; do
        everbloom add "$name" --create --capacity 1M --key a
    done
    [[ ! -e x ]]
    expect 0 list
    equal "$(cut -c 1-22 out | sed 's/ *$//')" \
        $'NAME        KIND\n../x        fixed\na/b "c" \\d  fixed\n订单        fixed'
    grep -q '^\.\./x  *fixed  *1  *1,000,000  *0.0001  *2\.[0-9]* MB  ok$' out
    expect 0 list --json
    equal "$(sed -n 's/^    "name": //p' out)" $'"../x",\n"a/b \\"c\\" \\\\d",\n"订单",'
    refused 'control characters' create $'a\nb'
}

test_json_has_every_field() {
    seq 1000 | everbloom add f --create --capacity 1000 --error-rate 0.1
    local planned=(capacity error_rate m k bytes) name
    local listed=("${planned[@]}" name kind seed count files unclean mark)
    expect 0 plan --json --capacity 1000 --error-rate 0.1
    for name in "${planned[@]}"; do
        grep -q "^  \"$name\": $(field "$name" f),\$" out
    done
    expect 0 list --json
    for name in "${listed[@]}"; do
        grep -q "^    \"$name\": " out
    done
    expect 0 info f --json
    for name in "${listed[@]}" estimated_count fill current_error_rate; do
        grep -q "^  \"$name\": " out
    done
    equal "$(field error_rate f) $(field mark f) $(field unclean f)" '0.1 null false'
    equal "$(field bytes f)" "$(stat -c %s "$(file_of f)")"
}

test_a_replacement_that_answers_otherwise_draws_a_warning() {
    local option
    for option in --ignore-case --ttl=1h --kind=counting; do
        everbloom create old --capacity 10 "$option"
        everbloom create next --capacity 10
        expect 0 rename next old --replace
        said "differs in ${option%=*}"
        everbloom export old plain
        everbloom drop old
        everbloom create old --capacity 10 "$option"
        expect 0 import old - --replace <plain
        said "differs in ${option%=*}"
        expect 0 import old plain --replace
        said_nothing
        everbloom drop old
    done
}

test_a_replacement_that_drops_the_allow_list_draws_a_warning() {
    everbloom create old
    everbloom export old plain
    everbloom allow add old --key a
    everbloom export old listed
    expect 0 import old listed --replace
    said_nothing
    expect 0 import old plain --replace
    said 'allow-list of 1 key'
    everbloom import next plain
    everbloom allow add old --key a
    expect 0 rename next old --replace
    said 'allow-list of 1 key'
}

test_the_manuals_pipe_copies_an_allow_list_exactly() {
    local keys=' padded \0two\nlines\0# note\0plain\0' pipe
    everbloom create blocked
    everbloom create blocked-next
    printf %b "$keys" | everbloom allow add blocked -z
    pipe=$(grep '^everbloom allow list' "$top_srcdir/docs/operations.md")
    eval "$pipe"
    everbloom allow list blocked-next -z | sort -z | cmp - <(printf %b "$keys" | sort -z)
}

test_rename_clear_drop() {
    everbloom add a --create --key 1
    everbloom add b --create --key 2
    refused exists rename a b
    everbloom rename a c
    expect 0 rename c b --replace
    said_nothing
    expect 0 check b --key 1 --key 2
    printed '1\n'
    everbloom clear b
    expect 1 check b --key 1
    everbloom drop b
    expect 0 list
    said 'no filters'
}

test_an_unclean_filter_warns_until_it_is_recovered() {
    start add f --create
    echo a >&3
    eventually everbloom check f --key a
    everbloom sync f --mark 'row "7"'
    expect 0 mirror copy
    exec 3>&-
    finish 0
    export EVERBLOOM_STORE=copy
    equal "$(field unclean f) $(field mark f)" 'true "row \"7\""'
    expect 0 check f --key a
    said "is unclean"
    said "from the mark 'row \"7\"'"
    expect 0 list
    grep -q 'unclean$' out
    refused unclean sync f --mark 'row 8'
    expect 0 sync f --recovered --mark 'row 8'
    said_nothing
    equal "$(field unclean f) $(field mark f)" 'false "row 8"'
}

test_sync_all_recovers_every_unclean_filter() {
    local name
    everbloom add clean --create --key a
    for name in a 'b c' hurt z; do
        everbloom add "$name" --create --kind dynamic --no-sync --key a
    done
    rm store/catalog.mdb
    everbloom repair >/dev/null
    everbloom sync clean --recovered
    truncate -s 100 "$(file_of hurt 2>/dev/null)"
    refused 'not both' sync a --all
    refused 'cannot be used together' sync --all --mark 1
    refused 'operand is missing' sync --recovered
    expect 0 sync --all
    refused unclean remove z --key a
    expect 2 sync --all --recovered
    said "cannot recover 'hurt'"
    equal "$(<out)" $'a\nb c\nz'
    everbloom drop hurt
    expect 0 sync --all --recovered
    [[ ! -s out ]]
    expect 0 remove z --key a
}

test_damage_is_found_and_never_read_as_absent() {
    seq 100000 | everbloom add hurt --create --capacity 100000
    everbloom add whole --create --key a
    expect 0 verify
    local file
    file=$(file_of hurt)
    dd if=/dev/zero of="$file" bs=4096 seek=5 count=1 conv=notrunc status=none
    expect 1 verify
    grep -q hurt out
    expect 0 verify whole
    truncate -s 8192 "$file"
    expect 1 verify hurt
    refused "${file##*/}" check hurt --absent --key 1
    printed ''
    refused hurt list
    grep -q '^hurt .* unreadable$' out
    grep -q '^whole .* ok$' out
    refused hurt list --json
    grep -q '"error": ' out
    expect 0 metrics
    equal "$(grep 'filter="hurt"' out)" 'everbloom_readable{filter="hurt"} 0'
    expect 2 repair
}

test_repair_rebuilds_the_catalog() {
    everbloom add f --create --key a
    expect 0 repair
    said 'nothing to repair'
    find store -name '*.mdb' -exec truncate -s 100 {} +
    expect 2 check f --key a
    expect 1 verify
    expect 0 repair
    [[ -s out ]]
    expect 0 check f --key a
    said unclean
}

test_reading_needs_no_write_permission() {
    everbloom add f --create --key a
    local as_reader=()
    if ((EUID == 0)); then
        as_reader=(setpriv '--bounding-set=-dac_override' '--inh-caps=-dac_override')
        "${as_reader[@]}" true || skip 'cannot give up the right to write'
    fi
    chmod -R a-w store
    trap 'chmod -R u+w store' EXIT
    local command
    for command in 'check f --key a' list 'info f' 'export f -' metrics verify 'allow list f'; do
        # shellcheck disable=SC2086
        "${as_reader[@]}" "$EVERBLOOM" $command >out
    done
    if "${as_reader[@]}" "$EVERBLOOM" add f --key b 2>err; then die 'a reader added a key'; fi
    grep -qi -e 'permission' -e 'read-only' err
}

test_metrics() {
    everbloom add 'a "b" \c' --create --capacity 1000 --key 1 --key 2
    expect 0 metrics
    grep -qxF 'everbloom_keys{filter="a \"b\" \\c"} 2' out
    grep -qxF 'everbloom_capacity_keys{filter="a \"b\" \\c"} 1000' out
    grep -qxF 'everbloom_unclean{filter="a \"b\" \\c"} 0' out
    grep -q '^everbloom_last_sync_timestamp_seconds{.*} [1-9][0-9]\{9\}' out
}

holds_only_renewed_keys() {
    seq 900 | everbloom add f --when-full fail && [[ $(field count f) == 0 ]]
}

test_renewed_keys_are_in_the_metrics() {
    everbloom create f --ttl 1s --refresh --capacity 1000
    eventually holds_only_renewed_keys
    seq 900 | everbloom add f --when-full fail
    expect 0 metrics
    grep -qxF 'everbloom_keys{filter="f"} 900' out
    grep -qxF 'everbloom_over_capacity{filter="f"} 0' out
}

test_a_mirrors_metrics_have_their_own_labels() {
    local copy=$'c "1" \\\n\xff'
    everbloom add f --create --key a
    expect 0 mirror "$copy"
    everbloom --store "$EVERBLOOM_STORE" metrics >both
    grep -qxF 'everbloom_keys{filter="f"} 1' both
    expect 0 --store "$copy" metrics
    grep -qxF 'everbloom_keys{filter="f",mirror="'"$(pwd -P)"'/c \"1\" \\\n%FF"} 1' out
    equal "$(grep -hv '^#' both out | sed 's/ [^ ]*$//' | sort | uniq -d)" ''
}

test_stores_can_have_their_own_labels() {
    local other=$'o "1" \\\n\xff'
    everbloom add f --create --key a
    everbloom --store "$other" add f --create --key a
    everbloom metrics --store-label >both
    expect 0 --store "$other" metrics --store-label
    grep -qxF 'everbloom_keys{filter="f",store="'"$(pwd -P)"'/o \"1\" \\\n%FF"} 1' out
    equal "$(grep -hv '^#' both out | sed 's/ [^ ]*$//' | sort | uniq -d)" ''
}

test_metrics_pass_promtool() {
    command -v promtool >/dev/null || skip 'promtool is missing'
    everbloom add 'a "b" \c{d="e"} 订单' --create --key 1
    everbloom create e --ttl 1h
    everbloom metrics | promtool check metrics
}

run_tests

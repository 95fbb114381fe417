#!/bin/bash
# Records that are far longer than their keys.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# documents FORMAT: 20 records, long and short. FORMAT is printf's, and gets a number and a text.
documents() {
    local number long
    long=$(letters 1500000 | fold -w "${WIDTH:-9999999}")
    for number in {1..20}; do
        # shellcheck disable=SC2059
        printf "$1" "$number" "${long:0:number % 4 ? number : 1100000 + number * 20000}"
    done
}

# comes_back FILE OPTION...: its keys are 1 to 20, in a file and through a pipe.
comes_back() {
    everbloom create f --if-missing --capacity 1000
    everbloom clear f
    expect 0 dedup f "${@:2}" < <(cat "$1")
    cmp out "$1"
    expect 0 check f "$@"
    cmp out "$1"
    expect 1 check f --absent < <(seq 20)
}

test_json_and_fields() {
    documents '{"id":%s,"text":"%s"}\r\n' >docs
    comes_back docs --json-key id
    documents '%s %s\n' >docs
    comes_back docs --field 1
}

test_tables() {
    documents '%s\t%s\n' >docs
    comes_back docs --format tsv --field 1
    WIDTH=70 documents '"x\ny";%s;"""%s"\r\n' >rows
    comes_back rows --format csv --field 2
    { echo 'a;id;text' && cat rows; } >docs
    comes_back docs --column id
    { printf '# id,text\n4,"' && letters 1500000 | fold && echo '"' && documents '%s,%s\n' | sed 4d; } >docs
    comes_back docs --column id --comment '#'
    { letters 1500000 && echo ,id && seq -f x,%.0f 20; } >docs
    comes_back docs --column id
}

test_lines_are_counted_inside_a_long_cell() {
    { printf 'id,text\n1,"' && seq 400000 && printf '\r\r\n"\n2,"a"b\n'; } >docs
    refused 'line 400005: text follows' add f --create --column id docs
}

test_a_key_still_has_its_own_limit() {
    local key
    key=$(letters 1048577)
    rejects "{\"id\":\"$key\"}\n" 'line 1: the key is longer than the limit of 1 MiB' --json-key id
    rejects "a $key\n" 'line 1: the key is longer' --field 2
    rejects "n,id\n1,\"a\n$key$key\"\n" 'line 2: the key is longer' --column id
    expect 0 add f --create --json-key id <<<"{\"id\":\"${key:1}\"}"
    expect 0 check f --count <<<"${key:1}"
}

# line BYTES: a line with the key k.
line() {
    printf 'k\t' && letters $(($1 - 2)) && printf '\r\n'
}

test_the_limit_is_exact() {
    everbloom add f --create --key k
    expect 0 check f --count --skip-bad --field 1 < <(line $((256 << 20)) && line $(((256 << 20) + 1)) && echo k)
    printed '2\n'
    said 'skipped 1 bad record (first on line 2): the record is longer than the limit of 256 MiB'
}

run_tests

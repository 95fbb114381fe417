#!/bin/bash
# --skip-bad: what it passes over, where that ends, and what still ends the run.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# skips COUNT TEXT KEYS OPTION...
skips() {
    reads "${@:2}" --skip-bad
    said "skipped $1 bad record"
}

test_lines_and_json() {
    skips 1 '{"id":"a"}\n{"id":"b\n{"id":"c"}\n' 'a\nc\n' --json-key id
    said '(first on line 2): broken JSON: a string is not closed'
    skips 4 '{"id":[]}\n\0\0{"id":1}\n{"id":2}\n{"id":"\xff"}\n{"id":3' '2\n' --json-key id
    skips 2 '\0\0\0a\nb\nc\0\nd' 'b\nd\n'
    skips 1 'a.example\n\0\nb.example\n' 'a.example\nb.example\n' --format blocklist
    local long
    long=$(letters 1500000)
    skips 2 "a\n$long\nb\n$long" 'a\nb\n'
    skips 1 "1 a\n2 $long\n3 b\n" 'a\nb\n' --field 2
    skips 1 "a\0$long\n\0b\0" 'a\nb\n' -z
    said 'first is record 2'
    reads 'a\n' 'a\n' --skip-bad
    said_nothing
}

test_an_open_quote_takes_no_good_row() {
    skips 1 'id,n\n1,"torn\n2,x\n3,y\n' '2\n3\n' --column id
    skips 1 'id,n\r1,"torn\r2,x\r3,"y"\r4,"z\r"\r' '2\n3\n4\n' --column id
    skips 1 'id,n,m\n1,"torn\n2\n3,x\n4,"y"\n' '2\n3\n4\n' --column id
    skips 2 'id,n,m\n1,"torn\n2,"torn\n3,x,y\n' '3\n' --column id
    skips 1 'id,n\n1,"a"b"\n2,5" disk\n' '2\n' --column id
    skips 1 '1,"torn\n2,x\n' '2\n' --format csv --field 1
    skips 1 'id\n"torn\n2\n"3"\n' '2\n3\n' --column id
    skips 1 '# id,n\n1,"torn\n2,x\n' '2\n' --column id --comment '#'
    skips 1 '# id,n\n1,x\n2,\0\n3,x\n' '1\n3\n' --column id --comment '#'
    skips 2 'id,n\n1,"torn\n2,x\n3,\0\n4,x\n' '2\n4\n' --column id
    skips 1 'id\tn\n1\t"\0\n2\n3"\n' '2\n3"\n' --column id --format tsv
}

test_the_lines_of_a_bad_cell_give_no_keys() {
    skips 1 'id,n\n1,"one\nsaid "so" there\nend"\n2,x\n3\n,\n' '2\n3\n' --column id
    said 'first on line 7'
    skips 1 'id,n,m\r\n1,"a\r\nb\0\r\n",c\r\n2,x,y\r\n' '2\n' --column id
    skips 1 "id,n\n\"$(letters 1100000)\nx,y\",z\n2,x\n" '2\n' --column id
}

test_the_rows_below_an_open_quote_fill_many_batches() {
    seq -f '%.0f,some text' 150000 >rows
    expect 0 dedup f --create --error-rate 1e-12 --format csv --field 1 --skip-bad < <(echo '0,"torn' && cat rows)
    cmp out rows
    # Each of these lines opens a quote, also when it is read as a part of the row above.
    expect 0 check f --format csv --field 1 --skip-bad < <(printf 'a","b\n%.0s' {1..100000} && echo 1)
    printed '1\n'
    said 'skipped 100,000 bad records'
}

test_every_command_takes_it() {
    printf 'a\n\0\nb\n' >keys
    everbloom create counts --kind counting --capacity 100
    local command
    for command in 'add counts' 'check counts' 'remove counts' 'dedup f --create' 'build g' \
        'allow add f' 'allow remove f'; do
        # shellcheck disable=SC2086
        expect 0 $command --skip-bad keys
        said 'keys: skipped 1 bad record (first on line 2)'
    done
    refused '--key and --skip-bad' add f --key a --skip-bad
}

test_a_fault_of_the_whole_input_still_ends_the_run() {
    rejects '\xff\xfea\0\n\0b\0\n\0' 'line 1: a NUL byte' --skip-bad
    rejects '\x1f\x8a\x08\0\nnoise\n' 'line 1: a NUL byte' --skip-bad
    rejects 'a\rb\r' 'line 1: the lines end in a carriage return' --skip-bad
    rejects 'a,b\n1,2\n' 'line 1: no column' --column id --skip-bad
    refused 'CR alone' add f --create --skip-bad < <(seq 300000 | tr '\n' '\r')
    seq 3 >keys
    refused 'unpack a zip or tar' add f --create --skip-bad < <(tar -c keys)
    refused 'cut or damaged' add f --create --skip-bad < <(gzip <keys | head -c -1)
    everbloom build list keys 2>/dev/null
    refused 'no key is left' build list --replace --skip-bad --json-key id <<<'<html>'
    expect 0 check list --key 1
}

test_a_live_pipe_goes_on() {
    start dedup f --create --column id --skip-bad
    printf 'id,n\n1,"a"b\n2,x\n' >&3
    eventually grep -q 2,x live.out
    exec 3>&-
    finish 0
}

run_tests

#!/bin/bash
# JSON Lines, keys of several parts, and tables with no header.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_json_values() {
    reads '{"id":"a\\/\\u00e9\\ud83d\\ude00"}\n' 'a/é😀\n' --json-key id
    said_nothing
    reads "$BOM"'{"id":9007199254740993}\r\n\r\n { "id" : 123456789012345678901234567890 } ' \
        '123456789012345678901234567890\n9007199254740993\n' --json-key id
    reads '{"id":42}\n{"id":"42"}\n{"id":-1.50e3}\n{"id":" "}\n' ' \n-1.50e3\n42\n' --json-key id
    reads '{"\\u0069d":1}\n{"id":2,"id":3}\n{"x":"\\ud83d","n":1e999,"id":4}\n' '1\n3\n4\n' --json-key id
}

test_json_as_python_writes_it() {
    reads '{"id":"a","x":NaN}\n{"x":[Infinity, -Infinity ],"id":"b"}\n{"id":-Infinity}\n{"id": NaN}\n' \
        '-Infinity\na\nb\n' --json-key id
    said "skipped 1 line where 'id' is missing or null (first on line 4)"
    reads '{"\\ud83d":1,"id":"a"}\n{"id":"\\ud83d"}\n{"id":"\\ud83e"}\n{"id":"\\ude00\\ud83d\\u0041"}\n' \
        'a\n\xed\xa0\xbd\n\xed\xa0\xbe\n\xed\xb8\x80\xed\xa0\xbdA\n' --json-key id
    # A line with NaN takes another path through the reader, and must give the same key.
    local key='"\\"\\\\\\/\\b\\f\\r\\t\\u007f\\u0080\\u07ff\\u0800\\uffff\\ud800\\udc00\\uDBFF\\uDFFFé"'
    expect 0 dedup g --create --json-key id < <(printf '{"id":%b,"x":%s}\n' "$key" 1 "$key" NaN)
    equal "$(wc -l <out)" 1
}

test_the_last_of_two_json_members_counts() {
    reads '{"id":{},"id":1.5}\n{"id":true,"id":-2}\n{"id":[],"id":null}\n' '-2\n1.5\n' --json-key id
    reads '{"u":{"id":[]},"u":{"id":0}}\n' '0\n' --json-key u.id
    rejects '{"a":[],"b":{},"b":1}\n' "line 1: the value at 'a' is neither" --json-key a --json-key b
}

test_json_paths() {
    local line='{"id":0,"u":{"x":[{"id":1},{"id":2}],"id":3},"u.id":4,"a/~":5}\n' path
    for path in u.x.1.id=2 u.id=3 .u.id=3 /u/id=3 /u.id=4 '/a~1~0=5'; do
        reads "$line" "${path#*=}\n" --json-key "${path%=*}"
    done
    reads "$line" '3\x1f0\n' --json-key u.id --json-key id
}

test_json_without_a_key_is_counted() {
    reads '{"id":null}\n{"u":{"id":1}}\n{"id":2}\n[]\nnull\n' '2\n' --json-key id
    said "skipped 4 lines where 'id' is missing or null (first on line 1)"
    reads '{"u":1}\n' '' --json-key u.id
    said 'no line gave a key; try another --json-key'
}

test_broken_json_is_refused_with_its_line() {
    local line
    for line in '{"id":1' '{"id":1}{"id":2}' '{"id":1,}' '{"id":1,"x":tru}' '{"id":01}' '{"id":1} x' \
        '{"id":1,"x":[1 2]}' '{"id":1,"x":{"y":1}' '{"id":1,"x":"\\q"}' '{"id":"\\ud83"}' '5' 'id' \
        '{"id":1,"x":nan}' '{"id":NaNa}' '{"id":-NaN}' '{"id":}' '{"id":' '{"id":"\xff"}' '{"id":1,"x":[1}}' '{"id":1,"x":"a":2}' '{"id":1}}' \
        "{\"id\":1,\"x\":$(letters 5000 | tr x '[')}"; do
        rejects '{"id":0}\n\n'"$line"'\n{"id":3}\n' 'line 3: broken JSON' --json-key id
    done
    rejects '{\n"id":1\n}\n' 'line 1: broken JSON' --json-key id
    said 'jq -c'
    rejects '{"id":[1]}\n' "line 1: the value at 'id' is neither" --json-key id
    rejects '{"id":true}\n' "line 1: the value at 'id' is neither" --json-key id
}

test_json_records_are_printed_as_they_came() {
    expect 0 dedup f --create --json-key id < <(printf '{"id": 1, "n":1}\r\n{"id":"1"}\n{"id":2}')
    printed '{"id": 1, "n":1}\r\n{"id":2}\n'
}

test_keys_of_several_parts() {
    reads 'shop,order\nN,17\nN1,7\nN,17\nS\n,\n' 'N\x1f17\nN1\x1f7\nS\x1f\n' --column shop --column order
    said 'skipped 1 record whose key cells are all empty'
    reads 'a b c\nd e\n' 'c\x1fa\n' --field 3 --field 1
    said 'skipped 1 record with a part of the key missing'
    rejects 'shop,time\n' "line 1: no column 'order'" --column shop --column order
    rejects "$(letters 600000)\n" 'line 1: the key is longer' --field 1 --field 1
    refused 'at most' add f --field={1..17}
}

test_long_keys_of_several_parts_fill_many_batches() {
    seq -f "%.0f$(letters 1000)" 1000 >input.txt
    expect 0 dedup f --create --error-rate 1e-9 --field={1,1,1,1,1,1,1,1,1,1,1,1} input.txt
    cmp out input.txt
}

test_delimiters() {
    reads 'a:1\r\n b :2\n' 'a\nb\n' --delimiter : --field 1
    reads '\ta b\nc\t\nd\n' 'a b\n' --delimiter '\t' --field 2
    said 'skipped 2 lines with no field 2'
    reads 'a,b|id\n1,2|"x|y"\n' 'x|y\n' --delimiter '|' --column id
    rejects 'a|id\n1|2\n' "line 1: no column 'id'" --column id
    said "try --delimiter '|'"
    refused 'needs --column NAME' add f --delimiter :
    refused 'must be one ASCII character' add f --delimiter :: --field 1
}

test_tables_with_no_header() {
    reads "$BOM"'1,a\r\n2,"b,c"\r\n' 'a\nb,c\n' --format csv --field 2
    said_nothing
    reads 'Title\n1;a\n2;b,c\n' 'a\nb,c\n' --format csv --field 2
    reads '1\t"a\n2\tb"\n' '"a\nb"\n' --format tsv --field 2
    reads 'a;1\nb;2\n' 'a;1\nb;2\n' --format csv --field 1
    said '--delimiter'
    reads '1,a\n2,b\n' '' --field 2
    said 'no line gave a key; try --format csv'
}

test_quotes_in_tsv() {
    local file='sku\tlabel\nS1\t"big\nS2\tnut\nS3\t3"\nS4\tx\n'
    reads "$file" 'S1\nS2\nS3\nS4\n' --format tsv --column sku
    said_nothing
    reads "$file" 'S1\nS4\n' --column sku
    said 'a row spans lines'
    said '--format tsv'
    rejects 'sku\tlabel\nS1\t"a" b\n' 'line 2: text follows' --column sku
    said '--format tsv'
}

test_a_header_behind_a_comment_mark() {
    local file='####\n# a feed, with addr in it\n# "addr","kind"\r\n"1","x"\r\n2,y\r\n# rows: 2\r\n'
    reads "$file" '1\n2\n' --column addr --comment '#'
    said_nothing
    expect 0 check f --absent --column kind --comment '#' input.txt
    printed '# "addr","kind"\r\n"1","x"\r\n2,y\r\n'
    reads '# id,kind\nsome,title\nkind,id\nx,1\n' '1\n' --column id --comment '#'
    rejects '# id,kind\n1,x\n' "line 1: no column 'id'" --column id
    said "try --comment '#'"
    rejects '#fields\tts\tid\n1\t2\n' 'line 2: the row has 2 cells' --column ts --comment '#'
    reads '# id,kind\n1,x\n# end\n' '# end\n1\n' --column '# id'
    said "--comment '#'"
}

test_a_live_pipe_with_its_header_in_a_comment() {
    start dedup f --create --column id --comment '#'
    printf '# id,kind\n1,x\n' >&3
    eventually grep -q 1,x live.out
    exec 3>&-
    finish 0
}

test_repeated_headers() {
    local file="id,n\n1,x\n${BOM}id,n\r\n2,y\n"
    reads "$file" '1\n2\n' --format csv --column id
    said 'skipped 1 repeated header (first on line 3)'
    reads "$file" '1\n2\nid\n' --column id
    said '--format csv skips such rows'
    reads 'id\n1\nid\n' '1\nid\n' --format csv --column id
}

test_counted_hashes_draw_a_warning() {
    local hash=0123456789ABCDEF0123456789ABCDEF01234567
    reads "$hash:12\r\n" "$hash:12\n"
    said '--delimiter : --field 1'
    reads "$hash:12\r\n" "$hash\n" --delimiter : --field 1
    said_nothing
}

test_the_example_for_leaked_hashes() {
    local hash example
    hash=$(printf hunter2 | sha1sum | cut -c -40)
    printf '%s:17\r\n' "${hash^^}" >hashes.txt
    read -ra example < <(grep '^everbloom build leaked' "$top_srcdir/docs/input.md")
    expect 0 "${example[@]:1}"
    expect 0 check leaked --field 1 < <(printf hunter2 | sha1sum)
    expect 0 build other hashes.txt
    said --ignore-case
}

test_ids_that_were_saved_with_a_point_draw_a_warning() {
    reads 'id,n\n,1\n17.0,2\n-18.00,3\n' '-18.00\n17.0\n' --column id
    said 'line 3 has 17.0, and keys are text, so 17 will not match'
    reads 'shop;id\nN;17,0\n' 'N\x1f17,0\n' --column shop --column id
    said 'has 17,0'
    reads '{"id":17.0}\n' '17.0\n' --json-key id
    said 'has 17.0'
    reads 'id\n17.0\n' '17.0\nid\n'
    said 'has 17.0'
    reads 'a 17.0\n' '17.0\n' --field 2
    said 'has 17.0'
    local text
    for text in '17.0\n17.5\n' '17\n18\n' '10.0.0.0\n' '2.0\napple\npear\n' '1,0\n'; do
        reads "$text" "$text"
        said_nothing
    done
}

test_advice_names_no_option_that_was_given() {
    reads 'a,b\n' '' --format csv --field 3
    said 'try a lower --field'
    reads 'a;b\n' '' --delimiter ';' --field 3
    said 'try a lower --field'
    reads '[1,2]\n' '' --json-key id
    said 'try another --json-key'
    rejects '||192.0.2.9^\n' 'line 1: no line gave a key' --format blocklist
    equal "$(grep -c -- --format err)" 0
}

test_other_kinds_of_file_are_named() {
    rejects 'PAR1\x15\x04\x15\n\x15\0' 'line 1: this is a Parquet file' --column id
    rejects 'PAR1\x15\x04\x15\n\x15\0' 'line 1: this is a Parquet file' --skip-bad
    printed ''
    rejects 'PK\3\4\n\0' 'line 1: this is a zip archive'
    rejects 'SQLite format 3\0' 'line 1: this is an SQLite database' --json-key id
    reads 'PAR1\nPAR2\n' 'PAR1\nPAR2\n'
}

test_input_that_is_refused_at_once_makes_no_filter() {
    rejects 'a,b\n1,2\n' 'line 1: no column' --column id
    refused 'line 1: broken JSON' add f --create --json-key id < <(echo id)
    expect 0 create f --ttl 1h
}

run_tests

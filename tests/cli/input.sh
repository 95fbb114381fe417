#!/bin/bash
# Records and keys, from files as people really save them.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_lines() {
    reads 'a\nb c\n' 'a\nb c\n'
    said_nothing
    reads "${BOM}a\r\n\r\n \t\n  b c\t\r\n${BOM}d" 'a\nb c\nd\n'
    reads '#a\n  # b\nc #d\n' 'c #d\n' --comment '#'
    said 'the key of 1 line includes a trailing comment (first on line 3)'
    reads 'a#b\n' 'a#b\n' --comment '#'
    said_nothing
    reads 'caf\xe9\n' 'caf\xe9\n'
    reads '' ''
    reads 'a\rb\r\nc' 'a\rb\nc\n'
    said 'kept a carriage return inside 1 line (first on line 1)'
}

test_records_are_printed_as_they_came() {
    printf ' a \r\n\nb\na\nc' >one
    printf 'd' >two
    expect 0 dedup f --create one two
    printed ' a \r\nb\nc\nd\n'
}

test_fields() {
    reads '# x y\n0.0.0.0 a\r\n\nlonely\n  ::1\t \tb # note\n' 'a\nb\n' --field 2 --comment '#'
    said 'skipped 1 line with no field 2 (first on line 4)'
}

test_raw() {
    reads "${BOM}a\n b \r\n\nc\0d" "\n b \r\nc\0d\n${BOM}a\n" --raw
    printf 'a\nb\0a\0a\nb\0 a' >input.txt
    expect 0 dedup g --create -z input.txt
    printed 'a\nb\0a\0 a\0'
    expect 0 check g -z --key ' a' --key 'a '
    printed ' a\0'
    expect 0 dedup g --key '' --key ''
    printed '\n'
}

test_csv_as_spreadsheets_save_it() {
    local text
    for text in \
        'id,url\n1,a\n2,"b,;""c"""\n' \
        "${BOM}"'URL;id\r\na;1\r\n"b,;""c""";2' \
        'id\t Url \t\r1\t a \t\r\r2\tb,;"c"\t\r' \
        'Report, "final\n\nsep=;\n"id";"url"\n"1";"a"\n;\n"2"; "b,;""c""" \n' \
        'URL,\n,\nid,url\n1,a\n2,"b,;""c"""\n' \
        '"the\nid",url\n"x\r\ny",a\n5" disk,"b,;""c"""\n' \
        'URL,url\nx,a\ny,"b,;""c"""\n' \
        'url\na\nb,;"c"\n'; do
        reads "$text" 'a\nb,;"c"\n' --column url
    done
    reads '# url\nid\turl\n#1\tb\n\t#a\n' '#a\n' --column url --comment '#'
    reads 'url\n' '' --column url
}

test_a_doubtful_header_draws_a_warning() {
    reads 'id,kind,address\n1,email,a\n2,phone,b\n' 'phone\n' --column email
    said "line 1 has as many cells, but no 'email'"
    reads 'Email\nid,e-mail\n1,a\n' '1,a\nid,e-mail\n' --column email
    said 'if line 1 is a title'
    reads 'Email\na,b\nc\nd;e\n' 'a,b\nc\nd;e\n' --column email
    said_nothing
}

test_csv_output_is_csv() {
    printf 'Title\nid,url\r\n1,"a"\r\n2,\r\n"3\n",b\r\n4, a\r\n5\r\n' >one.csv
    printf 'id,url\n6,c' >two.csv
    expect 0 dedup f --create --column url one.csv two.csv
    printed 'id,url\r\n1,"a"\r\n"3\n",b\r\n6,c\n'
    said "one.csv: skipped 2 rows with an empty 'url' cell (first on line 4)"
    said 'one.csv: the header is on line 2'
    expect 0 check f --column url --count one.csv
    printed '3\n'
    expect 1 check f --column url --absent two.csv
    printed 'id,url\n'
    expect 0 check f --column url two.csv - <<<$'url,id\nc,7,8'
    said 'standard input has other columns'
    said '1 row with more cells than the header (first on line 2)'
}

test_bad_csv_is_refused_with_its_line() {
    rejects 'Title\nid,link\n1,a\n' "line 2: no column 'url' in the header: id,link" --column url
    rejects '' "line 1: no column 'url'" --column url
    rejects 'url,url\n' 'line 1: the header has 2 columns' --column url
    rejects 'url,n\na,"1\n"\n"b,2\nc,3\n' 'line 4: a quote is never closed' --column url
    printed 'url,n\na,"1\n"\n'
    rejects 'url,n\n"b,2\n"c",3\n' 'line 2: text follows a closing quote' --column url
    refused "no column 'url'" add f --column url < <(yes a,b)
}

test_what_is_not_text_is_refused() {
    rejects '\xff\xfea\0\n\0' 'line 1: a NUL byte'
    rejects '\xff\xfeu\0r\0l\0\n\0' 'line 1: a NUL byte' --column url
    rejects 'a\n\nb\nc\0\nd\n' 'line 4: a NUL byte'
    printed 'a\nb\n'
    rejects '#c\rd\re\r' 'line 1: the lines end in a carriage return' --comment '#'
}

test_the_record_limit_is_exact() {
    { echo a && letters 1048576 && printf '\r\nb\n'; } >longest
    { echo a && letters 1048577 && printf '\nb\n'; } >longer
    expect 0 dedup lines --create longest
    cmp out longest
    expect 0 dedup cells --create --column a longest
    cmp out longest
    local option
    for option in --raw --field=1 --column=a; do
        refused 'line 2: the record is longer than the limit of 1 MiB' add lines "$option" longer
    done
    refused 'record 1: the record is longer' add lines -z < <(yes)
    refused 'line 2: the record is longer' add lines --column a < <(printf 'a,b\n"' && yes)
}

test_records_survive_read_and_batch_boundaries() {
    { echo n,key && seq 150000 | sed 's/.*/"&\n",&\r/'; } >rows.csv
    expect 0 dedup f --create --error-rate 1e-12 --column key rows.csv
    cmp out rows.csv
    seq 150000 >keys
    expect 0 check f < <(dd if=keys bs=1009 status=none)
    cmp out keys
}

run_tests

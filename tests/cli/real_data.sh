#!/bin/bash
# Published lists, which are not part of this repository. Each test skips without its file.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

use() {
    file=$top_srcdir/../shared/data/$1
    [[ -r $file ]] || skip "$1 is absent"
}

test_url_mappings() {
    use dwp_statistics.csv
    expect 0 dedup new --create --column 'New Url' "$file"
    equal "$(head -n 1 out) $(tail -n +2 out | wc -l)" 'Old Url,New Url,Status 1884'
    said 'skipped 1508 rows'
    expect 0 check new --column 'new url' --count "$file"
    printed '1980\n'
    expect 0 dedup old --create --column 'Old Url' "$file"
    cmp out "$file"
}

test_hosts_file() {
    use hosts-VN
    expect 0 add hosts --create --field 2 --comment '#' "$file"
    said_nothing
    equal "$(field count hosts)" 1747
}

test_crlf_without_a_last_newline() {
    use censys-federal-snapshot.csv
    { sed 's/\r$//' "$file" && echo; } >clean
    everbloom add lines --create --error-rate 1e-9 "$file"
    equal "$(field count lines)" 47911
    expect 0 check lines --raw --count clean
    printed '47911\n'
    everbloom add cells --create --error-rate 1e-9 --column Domain "$file"
    expect 0 check cells --absent clean
    printed 'Domain\n"s\r\rra-4.census.gov"\n'
    equal "$(field count cells)" 47910
}

test_allowing_a_false_positive() {
    use disposable_email_blocklist.conf
    everbloom add blocked --create --capacity 8335 --error-rate 5% "$file"
    expect 0 check blocked < <(seq -f 'innocent%g.example' 1000)
    local victim
    victim=$(head -n 1 out)
    everbloom allow add blocked --key "$victim"
    expect 1 check blocked --key "$victim"
    expect 0 check blocked --count "$file"
    printed '8335\n'
}

test_building_from_each_list() {
    use hosts-VN
    expect 0 build hosts --field 2 --comment '#' "$file"
    expect 1 check hosts --absent --field 2 --comment '#' "$file"
    equal "$(field capacity hosts)" 1747
    use censys-federal-snapshot.csv
    expect 0 build cells --column Domain "$file"
    expect 1 check cells --absent --count --column Domain "$file"
    equal "$(field capacity cells)" 47910
    use disposable_email_blocklist.conf
    expect 0 build mail --ignore-case < <(tr '[:lower:]' '[:upper:]' <"$file")
    expect 0 check mail --count "$file"
    printed '8335\n'
}

run_tests

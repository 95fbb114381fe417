#!/bin/bash
# --format blocklist, and check --domains.
# shellcheck disable=SC2016 # a $ starts the options of an Adblock rule
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# lists TEXT NAMES
lists() {
    reads "$1" "$2" --format blocklist
}

test_hosts_files() {
    lists '# note\n127.0.0.1 localhost localhost.localdomain\n::1 ip6-localhost\n0.0.0.0 0.0.0.0
fe80::1%lo0 localhost\n0.0.0.0\ta.example  B.Example. # c.example\r\n:: d.example#note\n' \
        'a.example\nb.example\nd.example\n'
    said_nothing
}

test_plain_names() {
    lists "${BOM}a.example\n b_c.example ## note\nd.example#note\nBücher.example\n## Title\n" \
        'a.example\nb_c.example\nd.example\nxn--bcher-kva.example\n'
    said_nothing
    lists 'see a.example\nError\n192.0.2.1\n*.b.example\nc..example\nhttp://d.example/x\ne.example\n' \
        'e.example\n'
    said 'skipped 6 rules'
}

test_adblock_rules() {
    lists '[Adblock Plus 2.0]\n! note\n||a.example^\n||B.example^$important\n||c.example^|\n||zip^\n' \
        'a.example\nb.example\nc.example\nzip\n'
    said_nothing
    lists '@@||a.example^\nb.example##.ad\nc.example#@#.ad\nd.example#?#a b\n##.ad\n||e.example/ads
||f.example^$third-party\n||g.example^$important,badfilter\n||*.h.example^\n/i.example/\n||j.
||k.example^*.js\n||192.0.2.1^\n||l.example^\n' 'l.example\n'
    said 'skipped 13 rules that block no whole domain, among them 1 exception (first on line 1)'
}

test_a_line_with_more_names_than_a_batch() {
    seq -f 'n%.0f.example' 20000 >names
    expect 0 dedup f --create --error-rate 1e-12 --format blocklist < <(echo "0.0.0.0 $(xargs -s 1000000 <names)")
    cmp out names
}

test_a_comment_after_an_entry_gives_no_name() {
    reads '0.0.0.0 a.example ; see x.example\nb.example\t! from y.example\n||c.example^ ;z.example\n' \
        'a.example\nb.example\nc.example\n' --format blocklist
    said_nothing
}

test_other_options_keep_their_keys_and_name_this_one() {
    reads '0.0.0.0 a.example b.example\n' 'a.example\n' --field 2
    said 'names were left out'
    said '--format blocklist'
    reads 'a.example # note\n' '#\n' --field 2 --comment '#'
    said '--format blocklist'
    reads '0.0.0.0 a.example\n' '0.0.0.0 a.example\n'
    said '--format blocklist'
    reads '||a.example^\n' '||a.example^\n'
    said '--format blocklist'
    reads '0.0.0.0 a.example # note\n127.0.0.1 - - "GET /"\n' '-\na.example\n' --field 2
    said_nothing
}

test_domains() {
    printf 'ads.example\nbücher.example\n||zip^\n' | everbloom build f --format blocklist --error-rate 1e-9
    everbloom add f --key 192.0.2.1 --key 2.9 --key 2001:db8::1
    printf '%s\n' ads.example A.b.ADS.example. ads.example:8080 'https://u:p@w@x.ads.example:1/a?b' \
        '"http://ads.example"' //ads.example/x ads.example/x?u=http://a.example bob@ads.example \
        'Bob <b@ads.example>' ads.example:/x ads.example.. \
        'http://%61ds.example\x' 'http://www.BÜCHER.example/' xn--bcher-kva.example a.zip \
        "$(letters 5000).ads.example" $'\xff.ads.example' http://192.0.2.1/ 'http://[2001:DB8::1]:80/' >hits
    printf '%s\n' example bads.example ads.example.org http://a.example/ads.example \
        'http://a.example?ads.example' http://ads.example@a.example/ 'a.example#@ads.example' \
        192.0.2.9 /ads.example - >misses
    expect 0 check f --domains hits misses
    cmp out hits
    said 'found no host name in 2 keys'
    expect 0 check f --domains --absent hits misses
    cmp out misses
    expect 0 check f --domains --key https://cdn.ads.example/
    expect 0 check f --domains --count --json-key url <<<'{"url":"http:\/\/ads.example\/"}'
    printed '1\n'
}

test_domains_in_a_long_log() {
    everbloom add f --create --error-rate 1e-12 --key 7.example
    seq -f 'GET http://a.b.c.d.e.f.g.h.i.j.%.0f.example/' 20000 | sed 's/j\.[0-9]*7\./7./' >log
    expect 0 check f --domains --field 2 --count log
    printed '2000\n'
}

run_tests

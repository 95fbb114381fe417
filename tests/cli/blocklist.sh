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
    lists 'see a.example\nError\n192.0.2.1\nb*.example\nc..example\nhttp://d.example/x\ne.example\n' \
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

test_a_rule_that_would_unblock_a_whole_domain_is_pointed_out() {
    lists '||a.example^\n@@||a.example/ad.js\n@@||a.example^$domain=b.example\n@@||a.example^$badfilter
||a.example^$script,badfilter\n@@||a.example^|\n||a.example^$badfilter\nserver=/a.example/#
a.example CNAME rpz-passthru.\n' 'a.example\n'
    said '4 rules would unblock a whole domain (first on line 6)'
    expect 0 build list --format blocklist input.txt
    sed -n 's/^@@||/||/p; s/\$badfilter$//p' input.txt | expect 0 allow add list --format blocklist
    expect 1 check list --domains --key a.example
}

test_rules_for_parts_of_pages_block_no_site() {
    lists 'a.example###id\nb.example,c.example###id > .x\nd.example## .x\ne.example#$#abort f.example
g.example#@$#x\nh.example#%#//x\ni.example, j.example##a\nk.example$$script\n###id\n192.0.2.1##a b.example
### Title\n####\n###Title###\n0.0.0.0 z.example##note\n' 'z.example\n'
    said 'skipped 10 rules'
}

test_pieces_of_urls_among_adblock_rules() {
    lists '[Adblock Plus 2.0]\n.728x90.\n.468x60_\n.beacon.min.js\n_track.js\n.co.ads.\n-ad-\n*.a.example
.b.example\nc.example\n' 'a.example\nb.example\nc.example\n'
    said 'skipped 6 rules'
}

test_among_adblock_rules_a_comment_needs_a_space() {
    lists '||a.example#ad\n*.svg#$image\nb.example#ad\nc.example ##.ad\n||d.example^ ##note
e.example ## note\n0.0.0.0 f.example#note\n' 'd.example\ne.example\nf.example\n'
    said 'skipped 4 rules'
}

test_wildcards_and_leading_dots() {
    lists '*.a.example\n.B.example.\n*.zip # note\n.xxx\n0.0.0.0 *.c.example\n*.bücher.example\n' \
        'a.example\nb.example\nc.example\nxn--bcher-kva.example\nxxx\nzip\n'
    said_nothing
    lists '*.cdn*.a.example\n*a.example\na.*\n*.*.a.example\n*\n*.\n.\n..a.example\n.top .menu\nz.example' \
        'z.example\n'
    said 'skipped 9 rules'
}

test_dnsmasq() {
    lists '# note\naddress=/a.example/0.0.0.0\naddress=/b.example/.c.example/#\nlocal=/d.example/ # x.example
server="/e.example/"\n address = /f.example/::\r\naddress=/*.g.example/127.0.0.1\naddress=/zip/\n' \
        'a.example\nb.example\nc.example\nd.example\ne.example\nf.example\ng.example\nzip\n'
    said_nothing
    lists 'server=/a.example/192.0.2.53\nlocal=/b.example/127.0.0.1#5353\nserver=/c.example/#
address=/d.example/192.0.2.5\naddress=/#/0.0.0.0\nserver=192.0.2.53\nserver=//\nno-resolv
ipset=/e.example/set\nserver=/f.example/0.0.0.0\naddress=/g.example/ 192.0.2.5\nlocal=/z.example/\n' \
        'z.example\n'
    said 'skipped 11 rules that block no whole domain, among them 1 exception'
}

test_unbound() {
    lists 'server:\n  local-zone: "a.example." always_nxdomain # x.example\nlocal-zone:b.example refuse
server: local-zone: "zip" static\nlocal-zone: "c.example" redirect\nlocal-data: "c.example. A 0.0.0.0"
local-data: \x27d.example. 300 IN AAAA ::1\x27\nlocal-data: "localhost. A 127.0.0.1"\n' \
        'a.example\nb.example\nc.example\nd.example\nzip\n'
    said_nothing
    lists 'local-zone: "a.example" transparent\nlocal-zone: "b.example" inform\nlocal-zone: "." refuse
local-zone: "c.example" redirect\nlocal-data: "c.example A 192.0.2.5"\nlocal-data: "com A 0.0.0.0"
local-data: "d.example TXT 0.0.0.0"\nforward-zone:\n name: "e.example."\nlocal-zone: z.example deny\n' \
        'z.example\n'
    said 'skipped 9 rules that block no whole domain, among them 1 exception'
}

test_response_policy_zones() {
    lists '$TTL 1h\n@ IN SOA ns.example. (\n  root.example.\n  1 ; serial\n 2 3 4 5 )\n  IN NS ns.example.
; note\na.example CNAME .;note\n*.b.example 300 IN CNAME *.\nC.example in 1h cname rpz-drop.
d.example A 0.0.0.0\n*.zip CNAME .\n' 'a.example\nb.example\nc.example\nd.example\nzip\n'
    said_nothing
    lists 'a.example CNAME rpz-passthru.\nb.example CNAME safe.example.\nc.example A 192.0.2.5
32.1.2.0.192.rpz-ip CNAME .\nd.example.RPZ-NSDNAME CNAME .\ncom CNAME .\n* CNAME .\n@ A 0.0.0.0
e.example CNAME rpz-tcp-only.\nz.example CNAME .\n' 'z.example\n'
    said 'skipped 9 rules that block no whole domain, among them 1 exception'
}

test_zones_as_servers_dump_them() {
    lists 'rpz.example. 300 IN SOA a. b. 1 2 3 4 5\nrpz.example. 300 IN NS a.
a.example.rpz.example. 300 IN CNAME .\nb.example CNAME .\nx.example. CNAME .\n' 'a.example\nb.example\n'
    said 'skipped 1 rule'
    lists '$ORIGIN .\nrpz.example IN SOA a. b. (\n1\n2\n3\n4\n5\n)\n\t\tNS a.\n$ORIGIN example.rpz.example.
a CNAME .\n$ORIGIN b.example.rpz.example.\n* CNAME .\n*.com CNAME .\n' \
        'a.example\nb.example\ncom.b.example\n'
    said_nothing
    lists '$ORIGIN one.\n@ SOA a. b. 1 2 3 4 5\na.example CNAME .\ntwo. SOA a. b. 1 2 3 4 5
b.example CNAME .\n' 'a.example\nb.example\n'
    lists '@ SOA a. b. 1 2 3 4 5\n$ORIGIN example. see b.example\na CNAME .\n' 'a.example\n'
}

test_spaces_from_web_pages() {
    lists 'a.example\xc2\xa0\n0.0.0.0\xc2\xa0b.example\xe2\x80\x89# x\n||c.example^\xc2\xa0\nd.example\xa0
\xe3\x80\x80e.example\xe2\x80\x8b\n\xc2\xa0\nvoil\xc3\xa0.example\n' \
        'a.example\nb.example\nc.example\nd.example\ne.example\nxn--voil-3na.example\n'
    said_nothing
    lists 'b\xfccher.example\n页面不存在。请重试\nz.example\n' 'z.example\n'
    said 'skipped 2 rules'
}

test_an_error_page_does_not_replace_a_list() {
    expect 0 build list --format blocklist <<<a.example
    refused 'web page' build list --replace --format blocklist \
        < <(printf '<!DOCTYPE html>\n<style>\n.error\n</style><script>\nwindow.location\n</script>\n')
    expect 0 check list --key a.example
    lists '<html><pre>\n0.0.0.0 a.example\n0.0.0.0 b.example\n</pre></html>\n' 'a.example\nb.example\n'
}

test_a_line_with_more_names_than_a_batch() {
    seq -f 'n%.0f.example' 20000 >names
    expect 0 dedup f --create --error-rate 1e-12 --format blocklist < <(echo "0.0.0.0 $(xargs -s 1000000 <names)")
    cmp out names
    expect 0 check f --format blocklist < <(echo " address=/$(tr '\n' / <names)0.0.0.0")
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
    local rule
    for rule in '*.a.example' .a.example local=/a.example/ 'local-zone: a.example deny' 'a.example CNAME .'; do
        reads "$rule" "$rule\n"
        said '--format blocklist'
    done
    reads '.eslintrc.json\na\nb\nc\n' '.eslintrc.json\na\nb\nc\n'
    said_nothing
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

#!/bin/bash
# Arguments, sizing and where the store is.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

test_version_and_help() {
    expect 0 --version
    grep -qx 'everbloom [0-9]*\.[0-9]*\.[0-9]*' out
    expect 0 help dedup
    grep -q '^Usage: everbloom dedup' out
    expect 0 allow --help
    equal "$(grep -c '^Usage: everbloom allow' out)" 3
    [[ ! -e store ]]
}

test_first_mistakes_get_a_remedy() {
    echo a >urls.txt
    refused --create dedup seen urls.txt
    everbloom add seen --create urls.txt
    refused 'leave them out' add seen --create --capacity 1M urls.txt
    refused 'kind dynamic' remove seen urls.txt
    refused 'give --from' import other urls.txt
    expect 0 dedup --create urls.txt
    said "'urls.txt' is taken as the filter's name"
    expect 1 check urls.txt --key a
    said_nothing
    refused --replace rename urls.txt seen
}

test_misuse_names_its_cause() {
    refused 'usage: everbloom'
    refused "unknown command 'lst'" lst
    refused 'everbloom allow list NAME' allow f
    refused "unknown option '--frob'" list --frob
    refused "unknown option '--cap'" plan --cap=10
    refused '--capacity needs a value' create f --capacity
    refused '--json takes no value' list --json=yes
    refused 'list does not take --absent' list --absent
    refused 'everbloom rename OLD NEW' rename f
    refused "unexpected operand 'g'" drop f g
    refused 'needs --create' add f --capacity 10
    refused '--field and --column' add f --create --field 1 --column a
    refused '--comment can be given only once' add f --create --comment a --comment b
    refused 'not both' add f --create --key a file
    refused 'cannot read missing.txt' add f --create missing.txt
    refused 'directory' add f --create .
    refused '--field must be' add f --create --field 0
    refused '--comment must be' add f --create --comment //
    refused '--buffer must be' add f --create --buffer 10
    refused '--store must be' --store '' list
    printed ''
    [[ ! -e store ]]
}

test_every_spelling_of_a_size_gives_one_plan() {
    everbloom plan --json --capacity 1100000 >wanted
    grep -q '"capacity": 1100000,' wanted
    grep -q '"error_rate": 0.0001,' wanted
    local text
    for text in 1.1e6 1.1M 1100k 1_100_000; do
        everbloom plan --json --capacity "$text" | cmp - wanted
    done
    for text in 0.0001 1e-4 0.01% '0.01 %'; do
        everbloom plan --json --capacity=1.1M --error-rate "$text" | cmp - wanted
    done
    for text in 86400s 1440m 24h 1d; do
        everbloom plan --json --ttl "$text" | grep -c '"ttl": 86400,' >/dev/null
    done
    expect 0 plan --capacity 10G --compact
    grep -q '^size  *2[45]\.[0-9] GB' out
    [[ ! -e store ]]
}

test_bad_sizes_leave_nothing() {
    local text
    for text in 0 1 2 -0.1 nan inf 100% 1e-400 0,01 ''; do
        expect 2 create f --capacity 10 --error-rate "$text"
        grep -q 'error.rate' err
    done
    for text in 0 -1 1e18 1e30 1.5 1,000 0x10 many ''; do
        refused capacity create f --capacity "$text"
    done
    for text in 0s -1h 90 1M 1y; do
        refused --ttl create f --ttl "$text"
    done
    for text in -1 18446744073709551616 1.5; do
        refused --seed create f --seed "$text"
    done
    refused --kind create f --kind big
    refused capacity create f --kind counting
    refused TTL create f --capacity 10 --refresh
    [[ ! -e store ]]
}

test_sizing_chooses_the_kind() {
    everbloom create g
    everbloom create f --capacity 10 --seed 18446744073709551615
    everbloom create e --ttl 90s --refresh
    everbloom create c --capacity 10 --kind counting --seed random
    equal "$(field kind g) $(field kind f) $(field kind e) $(field kind c)" \
        '"growing" "fixed" "expiring" "counting"'
    equal "$(field seed f) $(field ttl e) $(field refresh e)" '"18446744073709551615" 90 true'
    [[ $(field seed c) != "$(field seed g)" ]]
}

test_options_go_anywhere() {
    POSIXLY_CORRECT=1 everbloom --capacity 10 create f --store here
    expect 1 --key a check --store=here f
    refused 'put --' create -x
    everbloom create -- -x
    everbloom add --key -y -- -x
    expect 0 check --key -y -- -x
}

test_store_is_chosen_in_order() {
    everbloom create by-variable
    everbloom --store chosen create by-option
    unset EVERBLOOM_STORE
    XDG_DATA_HOME=$PWD/data everbloom create by-xdg
    everbloom create by-home
    expect 0 --store store info by-variable
    expect 0 --store chosen info by-option
    expect 0 --store data/everbloom info by-xdg
    expect 0 --store home/.local/share/everbloom info by-home
}

test_a_mistyped_url_is_not_a_directory() {
    refused 'put ./ before it' --store host:6379 create f
    [[ ! -e host:6379 ]]
    expect 0 --store ./host:6379 create f
}

# None of these gets as far as a connection.
test_no_message_shows_a_password() {
    local url='redis://user:s3cret@pass word@127.0.0.1:1'
    everbloom create f
    {
        everbloom "$url" list || true
        everbloom list "$url" || true
        everbloom list "--stroe=$url" || true
        everbloom mirror "$url" || true
        everbloom add f "$url" || true
        everbloom import g "$url" || true
        everbloom export f "$url" || true
        everbloom info "$url" || true
        everbloom plan --capacity "$url" || true
    } >all 2>&1
    equal "$(grep -c '^everbloom: ' all)" 9
    equal "$(grep -c -e s3cret -e 'pass word' all)" 0
}

run_tests

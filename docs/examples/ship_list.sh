#!/bin/bash
# Build a block list on one machine each day, and ship it to many, under their running readers.
#
#   ship_list.sh publish DAY LIST ALLOWED AT_LEAST DIRECTORY   into a web server's directory
#   ship_list.sh fetch URL                                     into $EVERBLOOM_STORE
#   ship_list.sh edition                                       which list that store has
#   ship_list.sh                                               a demonstration
#
# In cron, flock keeps a slow fetch from landing on top of a later one:
#   PATH=/usr/local/bin:/usr/bin:/bin
#   */5 * * * * EVERBLOOM_STORE=/srv/filters flock -n /srv/filters.lock /srv/ship_list.sh fetch URL
set -euo pipefail

# ALLOWED has the known false positives, with a top-level domain written as *.com. A LIST of fewer
# than AT_LEAST names is refused as cut.
# The steps are chained, since calling this from an `if` turns off set -e.
publish() (
    day=$1 list=$2 allowed=$3 at_least=$4 directory=$5
    store=$(mktemp -d) || exit # of its own, so that nobody sees a list half made
    trap 'rm -rf "$store"' EXIT
    everbloom() { # silent unless it fails, since cron mails whatever is printed
        local said
        said=$(command everbloom --store "$store" "$@" 2>&1) || { echo "$said" >&2 && return 2; }
    }
    # The sum makes a correction on the same day a new edition, so exports may be cached for ever.
    # `latest` must not be cached. It moves last, once its export is whole.
    edition=$day-$(cat "$list" "$allowed" | sha256sum | cut -c1-8) &&
        everbloom build blocked --at-least "$at_least" --error-rate 1e-5 --format blocklist "$list" &&
        everbloom allow add blocked --format blocklist "$allowed" &&
        everbloom allow remove blocked --format blocklist "$list" && # now really listed
        everbloom sync blocked --mark "$edition" &&
        everbloom export blocked "$directory/$edition.everbloom" &&
        echo "$edition" >"$directory/.latest.$$" &&
        mv "$directory/.latest.$$" "$directory/latest" &&
        find "$directory" -maxdepth 1 -name '*.everbloom' -mtime +7 -delete
)

# The mark came in the same step as the list, so no crash can make the two disagree.
edition() {
    everbloom list --json | jq -r 'map(select(.name == "blocked"))[0].mark // "none"'
}

fetch() {
    local latest get=(curl --fail --silent --show-error --max-time 600)
    latest=$("${get[@]}" "$1/latest") || return
    [[ $latest != "$(edition)" ]] || return 0
    # The pipe is safe: import checks the export's length and checksum before it swaps.
    # That finds damage, not forgery, so use HTTPS.
    "${get[@]}" "$1/$latest.everbloom" | everbloom import blocked - --replace
}

demonstrate() {
    scratch=$(mktemp -d)
    cd "$scratch"
    mkdir www
    exec {banner}< <(exec python3 -u -m http.server 0 --bind 127.0.0.1 -d www 2>requests)
    server=$!
    trap 'kill "$server"; rm -rf "$scratch"' EXIT
    read -r _ _ _ _ _ port _ <&"$banner"
    export no_proxy=127.0.0.1

    release() {
        publish "$1" "$2" allowed 19000 www
    }
    cron() {
        local machine failed
        printf '%s\n ' "$1"
        for machine in a b c; do
            export EVERBLOOM_STORE=$scratch/$machine
            fetch "http://127.0.0.1:$port" 2>notes && failed= || failed=' (failed)'
            printf ' %s: %s%s,' "$machine" "$(edition)" "$failed"
        done
        echo " downloads so far: $(grep -c 'GET /.*\.everbloom' requests)"
    }
    ask() { # the reader prints the hosts that it blocks, and every list has the last one
        local host blocked=()
        printf '%s\n' "$@" ads-15000.example >&"${reader[1]}"
        while read -r -t 30 host <&"${reader[0]}" && [[ $host != ads-15000.example ]]; do
            blocked+=("$host")
        done
        echo "  of $*, the reader on a blocks: ${blocked[*]:-none}"
    }

    seq -f 'ads-%.0f.example' 1 20000 >monday
    seq -f 'ads-%.0f.example' 10001 30000 >tuesday
    : >allowed
    release 2026-03-02 monday
    cron "Monday's list"
    coproc reader { everbloom --store a check blocked --domains; }
    ask ads-1.example ads-30000.example
    cron "nothing new"

    release 2026-03-03 tuesday
    file=www/$(<www/latest).everbloom
    cp "$file" whole
    truncate --size -1 "$file"
    cron "Tuesday's list, cut"
    { head -c 20000 whole && printf damage && tail -c +20007 whole; } >"$file"
    cron "Tuesday's list, damaged"
    ask ads-1.example ads-30000.example
    cp whole "$file"
    cron "Tuesday's list, whole"
    ask ads-1.example ads-30000.example

    seq 2000000 | sed 's/.*/innocent-&.example/' | everbloom --store a check blocked | sed -n 1p >allowed
    ask "$(<allowed)"
    release 2026-03-03 tuesday
    cron "Tuesday's list, with that false positive allowed"
    ask "$(<allowed)"
}

case $#:${1:-} in
6:publish | 2:fetch | 1:edition) "$@" ;;
0:) demonstrate ;;
*) sed -n '2,7s/^# \?//p' "$0" >&2 && exit 2 ;;
esac

# shellcheck shell=bash
# Sourced by each test of the tool. A test defines functions named test_*, then calls run_tests,
# which runs each in a subshell with an empty directory and store of its own.

set -u -o pipefail
: "${EVERBLOOM:?run the tests with make check}" "${top_srcdir:?}"
export LC_ALL=C

everbloom() {
    "$EVERBLOOM" "$@"
}

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Skips the current test_* function.
skip() {
    echo "$*" >&2
    exit 77
}

# expect STATUS ARGUMENT...: runs the tool, leaving its output in the files `out` and `err`.
expect() {
    local wanted=$1 status=0
    shift
    everbloom "$@" >out 2>err || status=$?
    ((status == wanted)) || die "everbloom $*: status $status, not $wanted" "$(head -n 20 err)"
}

# refused TEXT ARGUMENT...: the tool fails, and its message holds the text.
refused() {
    local text=$1
    shift
    expect 2 "$@"
    said "$text"
}

# printed TEXT: standard output was exactly this, with backslash escapes.
printed() {
    printf %b "$1" | cmp -s - out || die "expected output: $1" "got:" "$(head -n 20 out | cat -A)"
}

said() {
    grep -qF -- "$1" err || die "expected a message with: $1" "got:" "$(head -n 20 err)"
}

said_nothing() {
    [[ ! -s err ]] || die "unexpected message:" "$(head -n 20 err)"
}

equal() {
    [[ $1 == "$2" ]] || die "line ${BASH_LINENO[0]}: got '$1', expected '$2'"
}

# field NAME FILTER: one value of `info --json`, as JSON.
field() {
    everbloom info "$2" --json 2>/dev/null | sed -n "s/^  \"$1\": //p" | sed 's/,$//'
}

# eventually COMMAND...: waits until it succeeds. The limit only keeps a failure from hanging.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "never came true: $*"
        sleep 0.05
    done
}

# start ARGUMENT...: runs the tool in the background as $pid, reading what we write to descriptor 3.
start() {
    mkfifo input
    "$EVERBLOOM" "$@" >live.out 2>live.err <input &
    pid=$!
    exec 3>input
}

# finish STATUS: waits for that process, and moves its output to `out` and `err`.
finish() {
    local status=0
    wait "$pid" || status=$?
    exec 3>&-
    rm -f input
    mv live.out out
    mv live.err err
    ((status == $1)) || die "background status $status, not $1" "$(cat err)"
}

# reads TEXT KEYS OPTION...: the text has exactly these keys, one a line. The allow-list keeps
# keys byte for byte, so it shows what the reader made of the input.
reads() {
    printf %b "$1" >input.txt
    everbloom create f --if-missing --capacity 1000
    everbloom clear f
    expect 0 allow add f input.txt "${@:3}"
    everbloom allow list f | sort >out
    printed "$2"
}

# rejects TEXT MESSAGE OPTION...
rejects() {
    printf %b "$1" >input.txt
    refused "input.txt: $2" dedup f --create input.txt "${@:3}"
}

# shellcheck disable=SC2034
BOM='\xef\xbb\xbf'

# letters COUNT: that many bytes, with no line end.
letters() {
    head -c "$1" /dev/zero | tr '\0' x
}

run_test() {
    set -eE
    trap '((BASH_SUBSHELL > 1)) || echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
    trap 'jobs -p | xargs -r kill -KILL 2>/dev/null || true' EXIT
    mkdir "$scratch/$1"
    cd "$scratch/$1"
    export EVERBLOOM_STORE=$PWD/store HOME=$PWD/home
    unset XDG_DATA_HOME
    "$1" </dev/null
}

run_tests() {
    local name passed=0 failed=0
    scratch=$(mktemp -d) || exit 99
    trap 'rm -rf "$scratch"' EXIT
    for name in $(compgen -A function test_); do
        (run_test "$name")
        case $? in
        0) echo "ok    $name" && ((++passed)) ;;
        77) echo "skip  $name" ;;
        *) echo "FAIL  $name" && ((++failed)) ;;
        esac
    done
    ((failed == 0)) || exit 1
    ((passed > 0)) || exit 77
}

# shellcheck shell=bash
# Shared by the scripts that build everbloom. They run from the top of the source tree.

JOBS=${JOBS:-$(nproc)}
APT_TURN=$(realpath "${BASH_SOURCE[0]}") # locked by whichever script is installing

say() {
    printf '\n== %s\n' "$*"
}

# Installs those of the Debian packages that are missing, and says so.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This system has no apt-get. Make sure that it has its own forms of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    say "Installing missing Debian packages: ${missing[*]}"
    quietly flock -o "$APT_TURN" "${as_root[@]}" apt-get update
    quietly flock -o "$APT_TURN" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends "${missing[@]}"
}

need_build_packages() {
    need_packages gcc g++ libc6-dev make autoconf automake libtool pkg-config \
        liblmdb-dev libxxhash-dev libjansson-dev libcsv-dev libhiredis-dev check \
        libsimdjson-dev zlib1g-dev libzstd-dev liblzma-dev libbz2-dev libutf8proc-dev \
        libevent-dev libssl-dev
}

# Puts koffi, for the Node recipe, in build/node/. If that fails, nothing is left there.
need_koffi() {
    local version=3.3.4 prefix=$PWD/build/node
    local show=(node -p 'require(process.argv[1]).version' "$prefix/node_modules/koffi")
    [[ $("${show[@]}" 2>/dev/null) != "$version" ]] || return 0
    rm -rf "$prefix"
    command -v npm >/dev/null || need_packages npm || return # a Node from elsewhere has its own
    say "Installing the npm package koffi $version in build/node/"
    quietly npm install --prefix "$prefix" --no-save --no-package-lock --ignore-scripts \
        --no-audit --no-fund --fetch-retry-maxtimeout 10000 "koffi@$version" &&
        quietly "${show[@]}" && return
    rm -rf "$prefix"
    return 1
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\nFailed: %s\n' "$output" "$*" >&2
        return 1
    }
}

# build DIRECTORY [CONFIGURE-ARGUMENT...]
build() {
    local directory=$1
    shift
    say "Building in $directory/"
    [[ -x configure ]] || quietly autoreconf --install
    mkdir -p "$directory"
    [[ -f $directory/Makefile ]] || quietly env -C "$directory" "$PWD/configure" "$@"
    quietly make -C "$directory" -j"$JOBS"
}

# run_tests DIRECTORY TARGET [VARIABLE=VALUE...]: then shows each Check program's closing line, and what was skipped.
run_tests() {
    local status=0
    make -s -C "$1" -j"$JOBS" "${@:2}" VERBOSE=1 || status=$?
    (cd "$1" && grep -rE --include='*.log' '^([0-9]+%: Checks:|Skipped:)' tests | sort) || true
    return "$status"
}

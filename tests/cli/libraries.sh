#!/bin/bash
# Libraries that are loaded on first use: who loads them, and what is said when they are missing.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

# configured VARIABLE: its value in the Makefile.
configured() {
    sed -n "s/^$1 = *//p" "${top_builddir:?}/Makefile"
}

[[ -e ${top_builddir:?}/.libs/libeverbloom.so ]] || skip "Skipped: a static build links its libraries"

samples=$top_srcdir/tests/samples/foreign

needs_redis() {
    [[ $(configured SONAME_HIREDIS) ]] || skip "built without the Redis back end"
}

# loaded ARGUMENT...: which of these libraries the tool loads. LMDB shows that the trace works.
loaded() {
    { LD_DEBUG=files "$EVERBLOOM" "$@" 2>&1 || true; } |
        grep -oP 'file=(\S*/)?lib\K(lmdb|hiredis|ssl|crypto)(?=\.so)' | sort -u | xargs
}

# hide VARIABLE [STAND-IN]: from now on the loader finds an empty file for it, or the stand-in.
hide() {
    soname=$(configured "$1")
    mkdir -p hidden
    cp "${2:-/dev/null}" "hidden/$soname"
    export LD_LIBRARY_PATH=$PWD/hidden${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

test_a_local_check_loads_none() {
    expect 0 add --create f --key a
    equal "$(loaded check f --key a)" lmdb
}

test_only_a_filter_from_pybloom_loads_libcrypto() {
    expect 0 import guava "$samples/guava-first" --from guava
    expect 0 import pybloom "$samples/pybloom-plain" --from pybloom
    equal "$(loaded check guava --key a)" lmdb
    equal "$(loaded check pybloom --key a)" 'crypto lmdb'
}

test_without_libcrypto_such_a_filter_neither_answers_nor_is_harmed() {
    expect 0 import f "$samples/pybloom-plain" --from pybloom
    expect 0 export f exported
    cksum store/*.seg >before
    (
        hide SONAME_CRYPTO
        local message="a filter from pybloom needs the library $soname"
        refused "$message" check f --absent --key a
        printed ''
        refused "$message" add f --key a
        refused "$message" import g "$samples/pybloom-plain" --from pybloom
        refused "$message" import g exported
        refused "$message" list
        everbloom repair >out 2>&1 || true
    )
    cksum store/*.seg | cmp - before
    expect 0 verify
    equal "$(field imported_from f)" '"pybloom"'
}

test_the_shared_library_links_none() {
    equal "$(objdump -p "$top_builddir/.libs/libeverbloom.so" |
        grep -oP 'NEEDED +lib\K(lmdb|hiredis|ssl|crypto)')" lmdb
}

test_redis_without_tls_loads_only_hiredis() {
    needs_redis
    equal "$(loaded --store "unix://$PWD/socket" list)" 'hiredis lmdb'
}

test_missing_hiredis_is_named() {
    needs_redis
    hide SONAME_HIREDIS
    refused "a Redis store needs the library $soname" --store "unix://$PWD/socket" check f --key a
}

test_a_missing_function_is_named() {
    needs_redis
    hide SONAME_HIREDIS "$top_builddir/.libs/libeverbloom.so"
    refused "needs the library $soname" --store "unix://$PWD/socket" check f --key a
    said freeReplyObject
}

# Were the library loaded, the missing file of certificates would end the run before it dials.
test_missing_libssl_is_named() {
    needs_redis
    hide SONAME_SSL
    EVERBLOOM_REDIS_CA=none refused "TLS needs the library $soname" \
        --store rediss://127.0.0.1 check f --key a
}

run_tests

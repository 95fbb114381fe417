#!/bin/bash
# Tests `everbloom serve`. Arguments go to pytest.
#
#   EVERBLOOM      the command-line tool
#   FRAMES_PYTHON  an interpreter with redis-py 5 or later, for the test of it in RESP3
set -euo pipefail
: "${EVERBLOOM:?run the tests with make check}"
python=/usr/bin/python3
export NODE_PATH=/usr/share/nodejs PYTHONDONTWRITEBYTECODE=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1

if ! { "$python" -c 'import pytest, redis' && node -e 'require.resolve("redis")' &&
    hash redis-cli openssl prlimit; }; then
    echo "Skipped: needs python3-pytest, python3-redis, nodejs, node-redis, redis-tools and openssl"
    exit 77
fi

# In memory, as every new filter syncs.
scratch=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$scratch"' EXIT
TMPDIR=$scratch "$python" -m pytest -q -rsfE -p no:cacheprovider --basetemp "$scratch/tests" \
    "$(dirname "$0")" "$@"

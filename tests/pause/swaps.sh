#!/bin/bash
# Automake has a rule to run any script, but only those programs that plain "make check" builds.
exec "${top_builddir:?}/tests/pause/test_swaps"

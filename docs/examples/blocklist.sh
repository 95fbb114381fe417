#!/bin/sh
# Runs the block list recipe on two made-up lists and checks what it says. Start in the build tree.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

seq -f 'spam-%.0f.example' 1 20000 >"$scratch/monday"
{
    printf '\357\273\277# As saved on Windows\r\n\r\n'
    seq -f "spam-%.0f.example$(printf '\r')" 10001 35000
} >"$scratch/tuesday"

docs/examples/blocklist "$scratch/store" "$scratch/monday" "$scratch/tuesday" \
    bob@mail.SPAM-1.example eve.a#b@spam-35000.example >"$scratch/output"
cat "$scratch/output"

sed 's/innocent-[0-9]*/innocent/' "$scratch/output" >"$scratch/said"
diff - "$scratch/said" <<EXPECTED
loaded 20000 domains
  bob@mail.SPAM-1.example: blocked by 3 of 3 workers
  eve.a#b@spam-35000.example: blocked by 0 of 3 workers
found a false positive
  ann@innocent.example: blocked by 3 of 3 workers
allowed it
  ann@innocent.example: blocked by 0 of 3 workers
loaded 25000 domains
  bob@mail.SPAM-1.example: blocked by 0 of 3 workers
  eve.a#b@spam-35000.example: blocked by 3 of 3 workers
  ann@innocent.example: blocked by 0 of 3 workers
EXPECTED

/*
 * Finding pages whose fill is impossible. Keys fall on pages at random, so every page is within
 * a known distance of the typical one, and the count says how full that must be at least.
 *
 * That fails after a segment with a high error rate, which lets keys pass only where it has bits
 * left. So what looks impossible is judged again, by how the earlier segments steered the keys.
 */
#ifndef EVB_VERIFY_PAGES_H
#define EVB_VERIFY_PAGES_H

#include "layout/layout.h"

int verify_bits(const struct segment_reader *reader);
int verify_counters(const struct segment_reader *reader);

#endif

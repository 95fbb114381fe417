/*
 * Finding pages whose fill is impossible. Keys fall on pages at random, so every page is within
 * a known distance of the typical one, and the count says how full that must be at least.
 */
#ifndef EVB_VERIFY_PAGES_H
#define EVB_VERIFY_PAGES_H

#include "layout/layout.h"

int verify_bits(const struct segment_reader *reader);
int verify_counters(const struct segment_reader *reader);

#endif

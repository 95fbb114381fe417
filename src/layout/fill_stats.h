/* What a segment's bits say about it: how full it is, with how many keys, and how often wrong. */
#ifndef EVB_FILL_STATS_H
#define EVB_FILL_STATS_H

#include "base/atomics.h"
#include "layout/geometry.h"

/* Start from zeros, and feed it pages in any order. */
struct fill_stats {
    uint64_t pages;
    uint64_t cells_set[LINE_HALVES]; /* apart, as a half that takes more cells fills faster */
    double error_rates;
};

void fill_stats_add(struct fill_stats *stats, const struct geometry *geometry,
                    const shared_word *words, uint64_t pages);

/* These speak of the pages seen, so the statistics of one page give that page's keys. */
double fill_stats_keys(const struct fill_stats *stats, const struct geometry *geometry);
double fill_stats_fraction(const struct fill_stats *stats, const struct geometry *geometry);
double fill_stats_error_rate(const struct fill_stats *stats);

#endif

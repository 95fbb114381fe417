/* What a segment's cells say about it: how full it is, with how many keys, and how often wrong. */
#ifndef EVB_FILL_STATS_H
#define EVB_FILL_STATS_H

#include "layout/probe.h"

struct contents {
    double keys;
    double fill;
    double error_rate;
};

/* Start from zeros, and feed it pages in any order. */
struct fill_stats {
    uint64_t pages;
    uint64_t cells_set[MAX_LANES]; /* apart, as a lane that takes more cells fills faster */
    double error_rates;
};

void fill_stats_add(struct fill_stats *stats, const struct table *table, const shared_word *words,
                    uint64_t pages);

/* The chance that a line holds a key that it was never given. */
double line_error_rate(const struct table *table, const shared_word *line);

/* Of the pages seen, so the statistics of one page give that page's keys. */
struct contents fill_stats_summary(const struct fill_stats *stats, const struct table *table);

#endif

/* What a segment's bits say about it: how full it is, with how many keys, and how often wrong. */
#ifndef EVB_FILL_STATS_H
#define EVB_FILL_STATS_H

#include "base/atomics.h"
#include "layout/geometry.h"

/* Start from zeros, and feed it pages in any order. */
struct census {
    uint64_t pages;
    uint64_t cells_set[LINE_HALVES]; /* apart, as a half that takes more cells fills faster */
    double error_rates;
};

void census_add(struct census *census, const struct geometry *geometry, const shared_word *words,
                uint64_t pages);

/* These speak of the pages seen, so a census of one page gives that page's keys. */
double census_keys(const struct census *census, const struct geometry *geometry);
double census_fill(const struct census *census, const struct geometry *geometry);
double census_error_rate(const struct census *census);

#endif

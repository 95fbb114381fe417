/* What only the layout of counters can do. */
#ifndef EVB_COUNTERS_H
#define EVB_COUNTERS_H

#include "layout/probe.h"

/* The smallest of a key's counters, or EVB_STUCK if all have stuck. */
unsigned counters_count(const struct table *table, struct hash hash);

#endif

/* What the samples of dynamic filters hold. It is part of them: add to it, but change nothing. */
#ifndef TEST_DYNAMIC_SAMPLES_H
#define TEST_DYNAMIC_SAMPLES_H

#include "recovery/harm.h"
#include "support/clock.h"

/* Each also has "twice" and "often", added 2 and 18 times, and "listed" on its allow-list. */
enum {
    EARLY_KEYS = 300, /* decimal numbers from 0, added at the time of stop_clock() */
    ALL_KEYS = 700,   /* the rest came half a day later */
    KEPT_KEYS = 600   /* and those from here on were removed */
};

#define DYNAMIC_MARK "row 700"

static const struct dynamic_sample {
    const char *name; /* its export is NAME.evb */
    unsigned layout;
    unsigned flags;
    uint64_t capacity;
    double error_rate;
    uint64_t ttl_ms;
    uint64_t seed;
} DYNAMIC_SAMPLES[] = {
    {"counts-16", 6, 0, 1000, 1e-2, 0, 314159265}, /* a seed with which no keys collide */
    {"counts-21", 7, 0, 1000, 1e-4, 0, 0},
    {"counts-32", 8, EVB_IGNORE_CASE, 1000, 1e-6, 0, 42},
    {"counts-64", 9, 0, 0, 1e-12, 0, 0},
    {"deadlines-32", 10, EVB_REFRESH, 1000, 1e-4, DAY_MS, 0},
    {"deadlines-64", 11, 0, 0, 1e-9, DAY_MS, 42},
};

#endif

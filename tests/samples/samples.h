/* What the sample stores and exports hold. It is part of them: add to it, but change nothing. */
#ifndef TEST_SAMPLES_H
#define TEST_SAMPLES_H

#include "recovery/harm.h"
#include "support/clock.h"

enum {
    SAMPLE_KEYS = 1000,   /* decimal numbers from 0; an expiring filter got half in each step */
    SAMPLE_REMOVED = 100, /* the last so many were removed from a counting filter */
    SAMPLE_BUILT = 900,   /* the first so many are a static filter's list */
    SAMPLE_STEP_MS = DAY_MS / 2 /* from stop_clock() to the second step */
};

#define SAMPLE_ALLOWED "7"
#define SAMPLE_WORD "Apple"
#define SAMPLE_MARK "row 1000"

static const struct sample {
    const char *name;
    const char *export;
    evb_kind kind;
    unsigned flags;
    uint64_t capacity;
    double error_rate;
    uint64_t seed;
    unsigned version;
} SAMPLES[] = {
    {"fixed", "fixed.evb", EVB_FIXED, 0, 2000, 1e-4, 0, 1},
    {"growing", "growing.evb", EVB_GROWING, 0, 100, 1e-12, 0, 1},
    {"counting", "counting.evb", EVB_COUNTING, 0, 2000, 1e-4, 0, 1},
    {"expiring", "expiring.evb", EVB_EXPIRING, 0, 2000, 1e-4, 0, 1},
    {"refreshing", "refreshing.evb", EVB_EXPIRING, EVB_REFRESH, 2000, 1e-4, 0, 1},
    {"订单", "options.evb", EVB_FIXED, EVB_COMPACT | EVB_IGNORE_CASE, 2000, 1e-15, 42, 1},
    {"fast", "fast.evb", EVB_FIXED, EVB_FAST, 2000, 1e-4, 0, 2},
    {"static", "static.evb", EVB_STATIC, 0, 0, 1e-4, 0, 2},
    {"wide static", "wide-static.evb", EVB_STATIC, EVB_IGNORE_CASE, 0, 1e-9, 42, 2},
};

#endif

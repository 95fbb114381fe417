/* What the sample stores and exports hold. It is part of them: add to it, but change nothing. */
#ifndef TEST_SAMPLES_H
#define TEST_SAMPLES_H

#include "recovery/harm.h"
#include "support/clock.h"

enum {
    SAMPLE_KEYS = 1000,   /* decimal numbers from 0; an expiring filter got half in each step */
    SAMPLE_REMOVED = 100, /* the last so many were removed from a counting filter */
    SAMPLE_BUILT = 900,   /* the first so many are a static filter's list */
    SAMPLE_FILED = 20,    /* keys from SAMPLE_KEYS on that are left in an allow-list's file */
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
    enum {
        AS_MADE,
        MADE_TO_GROW,  /* from a fixed filter, after half its keys */
        LIST_IN_A_FILE /* its allow-list was once long */
    } history;
} SAMPLES[] = {
    {"fixed", "fixed.evb", EVB_FIXED, 0, 2000, 1e-4, 0, 1, AS_MADE},
    {"growing", "growing.evb", EVB_GROWING, 0, 100, 1e-12, 0, 1, AS_MADE},
    {"counting", "counting.evb", EVB_COUNTING, 0, 2000, 1e-4, 0, 1, AS_MADE},
    {"expiring", "expiring.evb", EVB_EXPIRING, 0, 2000, 1e-4, 0, 1, AS_MADE},
    {"refreshing", "refreshing.evb", EVB_EXPIRING, EVB_REFRESH, 2000, 1e-4, 0, 1, AS_MADE},
    {"订单", "options.evb", EVB_FIXED, EVB_COMPACT | EVB_IGNORE_CASE, 2000, 1e-15, 42, 1, AS_MADE},
    {"fast", "fast.evb", EVB_FIXED, EVB_FAST, 2000, 1e-4, 0, 2, AS_MADE},
    {"static", "static.evb", EVB_STATIC, 0, 0, 1e-4, 0, 2, AS_MADE},
    {"wide static", "wide-static.evb", EVB_STATIC, EVB_IGNORE_CASE, 0, 1e-9, 42, 2, AS_MADE},
    {"grown", "grown.evb", EVB_GROWING, 0, 600, 1e-6, 0, 2, MADE_TO_GROW},
    {"auto", "auto.evb", EVB_EXPIRING, EVB_AUTO_CAPACITY, 2000, 1e-4, 0, 2, AS_MADE},
    {"long list", "long-list.evb", EVB_FIXED, 0, 2000, 1e-4, 0, 2, LIST_IN_A_FILE},
};

#endif

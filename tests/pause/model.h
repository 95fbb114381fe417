/*
 * What docs/guarantees.md allows overlapping calls on one filter to answer, if there are no false
 * positives. The model is told of everything that happens, and fails the test at a wrong answer.
 */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include "everbloom.h"

enum {
    KEYS = 4,
    MAX_TALLIES = 512
};

/* A set of keys has a bit for each. */
#define ALL_KEYS ((1U << KEYS) - 1)

enum verb {
    CHECK,
    ADD,
    LOAD,
    REMOVE,
    COUNT
};

struct range {
    int64_t least, most;
};

struct call {
    enum verb verb;
    unsigned keys;
    /* The results. */
    unsigned answers; /* the keys that were present, new or removed */
    uint64_t count;
    bool dropped;

    /* The model's notes on the time that the call ran. */
    int64_t start_ms;
    unsigned start_tick;
    bool swapped;
    unsigned always_live, ever_possible;
    unsigned listed;   /* put on the allow-list meanwhile */
    unsigned replaced; /* may have gone into files that were then swapped out */
    int tally[KEYS];
    struct range seen[MAX_TALLIES];
    int64_t lowest_count;
};

/* An empty filter. */
void model_reset(const evb_options *options);

void model_begin(struct call *call);
void model_end(struct call *call);
/* The keys that can be removed without removing any too often. */
unsigned model_removable(void);
/* The last moment at which the next key to expire must still be found; 0 if there is none. */
int64_t model_next_deadline(void);

/* These happen at once, while any running call is held. */
void model_time_passed(void);
void model_listed(unsigned keys);
void model_unlisted(unsigned keys);
/* Other keys than the model's. `among_words`: a call is held between its loads and writes. */
void model_filled(uint64_t added, uint64_t won, bool among_words);
/* The new files hold `keys`, just added. The old ones were last seen to hold `old_keys`. */
void model_swapped(unsigned keys, unsigned old_keys);

#endif

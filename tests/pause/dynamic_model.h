/*
 * What overlapping calls may answer on a dynamic filter, and on whatever is swapped with it. These
 * are the promises of tests/model. The only false positives that it allows are a twin's.
 */
#ifndef TEST_DYNAMIC_MODEL_H
#define TEST_DYNAMIC_MODEL_H

#include "everbloom.h"

enum {
    KEYS = 4
};

/* A set of keys has a bit for each. */
#define ALL_KEYS ((1U << KEYS) - 1)

enum verb {
    CHECK,
    KEY_COUNT,
    ADD,
    ADD_IF_ABSENT,
    REMOVE
};

struct call {
    enum verb verb;
    unsigned keys;
    /* The results. */
    unsigned answers; /* the keys that were present, new or removed */
    unsigned times[KEYS];
    bool refused;

    /* The model's notes on the time that the call ran. */
    int64_t start_ms;
    bool swapped, may_refuse;
    unsigned always_live;
    unsigned ever_possible;          /* but for this call */
    unsigned added, removed, edited; /* by others; the last on the allow-list */
    unsigned ever_listed;
    unsigned replaced;        /* may have gone into files that were then swapped out */
    int64_t sure_until[KEYS]; /* as of its start */
    int fewest[KEYS], most[KEYS];
};

/* An empty filter. Each key's `twins` may share a slot with it, and include itself. */
void model_reset(const evb_options *options, unsigned count_limit, const unsigned *twins);

bool model_supports(enum verb verb);
void model_begin(struct call *call);
void model_end(struct call *call);
/* The keys that can be removed without removing any too often. */
unsigned model_removable(void);
/* The next moment at which a key must still be found, or must be gone; 0 if there is none. */
int64_t model_next_deadline(void);
/* Judges the filter's count, if no call is running and no key is hidden by the allow-list. */
void model_counted(uint64_t count, uint64_t present);

/* These happen at once, while any running call is held. */
void model_time_passed(void);
void model_listed(unsigned keys);
void model_unlisted(unsigned keys);
/*
 * The new files hold `keys`, and one more add for each running remove, which may reach them. The
 * old ones were last seen to hold `old_keys`.
 */
void model_swapped(const evb_options *options, unsigned count_limit, unsigned keys,
                   unsigned old_keys);

#endif

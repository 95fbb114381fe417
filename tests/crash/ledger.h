/* Random work on a dynamic filter, and what the filter has promised for each key. */
#ifndef CRASH_LEDGER_H
#define CRASH_LEDGER_H

#include "support/support.h"

enum {
    LEDGER_KEYS = 5000,
    STEP_MS = DAY_MS / 32
};

/* For each key, its adds less its removes or, with a TTL, the time until which it must stay. */
struct ledger {
    uint64_t owed[LEDGER_KEYS];
};

struct task {
    enum {
        ADD_KEYS,
        REMOVE_KEYS,
        LET_TIME_PASS,
        SYNC_FILTER,
        MIRROR_STORE
    } verb;
    unsigned first; /* key */
    unsigned count; /* of keys, or of time steps */
};

/* The seed picks the TTL, refresh, the width of slots, and whether keys collide all the time. */
evb_options begin_ledgers(unsigned seed);
struct task draw_task(uint64_t *random, bool quiet);

/* These return the library's code, and keep the ledger true whether it failed or not. */
int add_and_note(evb_filter *filter, struct task task, struct ledger *ledger);
int remove_and_note(evb_filter *filter, struct task task, struct ledger *ledger);

/* Leaves in `least` what both promise. */
void keep_least(struct ledger *least, const struct ledger *other);

void require_promises(evb_filter *filter, const struct ledger *ledger);
/* With no TTL, the header's count and stuck keys are those of the slots. */
void require_true_counts(evb_filter *filter);
/* Removes keys or lets them expire, a part at a time. The others must stay, and be counted. */
void wind_down(evb_filter *filter, struct ledger *ledger);

#endif

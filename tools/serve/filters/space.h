/*
 * The size of the store, and --max-size and --max-filter. The server books its own changes as it
 * makes them, and adds up the store to learn of all others: before each booking in a small store,
 * and within a twentieth of the time in a large one. An int is an EVB_ code or one of these.
 */
#ifndef SPACE_H
#define SPACE_H

#include "filters/handles.h"

enum {
    OVER_MAX_SIZE = -10,
    OVER_MAX_FILTER = -11
};

/* An add that failed so has changed nothing, and a later one may need no room. */
static inline bool lacks_room(int code)
{
    return code == EVB_FULL || code == OVER_MAX_SIZE || code == OVER_MAX_FILTER;
}

/* evb_store_totals(), or its last result if a large store has had its share of time. */
int space_totals(evb_totals *totals);

/* Call it at the start and now and then, so that a booking in a large store need not add it up. */
void space_refresh(void);

/* For making a filter, ending one, or both in one step. Start from zeros. */
struct booking {
    uint64_t granted; /* the most that the new filter may take */
    uint64_t held;    /* back from others, until the booking ends */
    uint64_t freed;
    const char *ending;
    struct link link;
};

/* Before the filter of that name is dropped or replaced. The name must outlast the booking. */
void space_expect_end(struct booking *booking, const char *name,
                      uint64_t (*measure)(const char *name));

/* Grants as much as there is, up to `most`. A further call takes the place of the last. */
int space_book(struct booking *booking, uint64_t least, uint64_t most);

/* Must follow either of those. `bytes` is the new filter's, and counts only if it was `done`. */
void space_settle(struct booking *booking, bool done, uint64_t bytes);

/* For evb_guard_growth(), with the handle as its context. */
evb_growth_fn space_allows_growth;

/* Must follow each add, on its thread. Gives the add's code, or the limit that stopped it. */
int space_after_add(const struct handle *handle, int code);

#endif

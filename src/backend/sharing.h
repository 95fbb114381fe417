/* Running the shares of one call on the threads that evb_use_threads() has lent to a handle. */
#ifndef EVB_SHARING_H
#define EVB_SHARING_H

#include "everbloom.h"

enum {
    MAX_SHARES = 32,
    LEAST_SHARE_KEYS = 256
};

struct sharing {
    evb_run_fn *run;
    void *context;
    unsigned most_shares; /* 0 if the handle has no threads */
};

struct sharing sharing_among(unsigned threads, evb_run_fn *run, void *context);

/* For work of this size, in shares of at least `least`. Below 2, it is not to be shared. */
static inline unsigned count_shares(const struct sharing *sharing, size_t size, size_t least)
{
    return size / least < sharing->most_shares ? (unsigned)(size / least) : sharing->most_shares;
}

static inline size_t share_start(size_t size, unsigned shares, unsigned share)
{
    return size * share / shares;
}

/* Runs every share, even after a failure. The first to fail sets this thread's last error. */
int run_shares(const struct sharing *sharing, unsigned shares,
               int (*work)(void *context, unsigned share), void *context);

#endif

/* A batch of checks, which a handle with threads cuts into runs. */
#ifndef EVB_CHECKS_H
#define EVB_CHECKS_H

#include "backend/backend.h"

struct checks {
    int (*check)(struct checks *checks, size_t first, size_t count);
    evb_filter *filter;
    const evb_key *keys;
    size_t count;
    bool *present;
    unsigned shares;
    atomic_size_t hostless; /* for checks of hosts */
};

static inline int check_share(void *context, unsigned share)
{
    struct checks *checks = context;
    size_t first = share_start(checks->count, checks->shares, share);
    return checks->check(checks, first,
                         share_start(checks->count, checks->shares, share + 1) - first);
}

static inline int run_checks(struct checks *checks)
{
    const struct sharing *sharing = &checks->filter->sharing;
    checks->shares = count_shares(sharing, checks->count, LEAST_SHARE_KEYS);
    return checks->shares > 1 ? run_shares(sharing, checks->shares, check_share, checks)
                              : checks->check(checks, 0, checks->count);
}

#endif

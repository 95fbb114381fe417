/*
 * The right to create, import or drop one name, so that a fleet that starts at once allocates one
 * filter and not one each.
 *
 * The owner changes its beat as it works; anyone who sees it stand still takes over. Every change
 * to the catalog is guarded by the owner's token, so a wrong guess about its death costs it only
 * its work. Shards that are not published, yet or any more, are recorded as the name's spare, and
 * whoever has the claim next deletes them.
 */
#ifndef EVB_REDIS_LEASE_H
#define EVB_REDIS_LEASE_H

#include "redis/store/registry.h"

struct claim {
    struct client *client;
    const char *name;
    struct value token;
    uint64_t beats;
};

/* Waits while another owner makes progress, or with `new_name` until a filter has the name. */
int claim_take(struct claim *claim, struct client *client, const char *name, bool new_name);

/* These two give EVB_BUSY if the claim was taken over. */
int claim_change(struct claim *claim, const struct setting *settings, size_t count);
int claim_beat(struct claim *claim);

/*
 * Deletes the spare, and `draft` (optional) unless it was published, then gives the claim up.
 * Returns `code`, with its message, unless that is 0.
 */
int claim_end(struct claim *claim, const struct layout *draft, int code);

#endif

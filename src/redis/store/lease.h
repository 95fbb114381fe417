/*
 * The right to create, import or drop one name, so that a fleet that starts at once allocates one
 * filter and not one each.
 *
 * The owner changes its beat as it works; anyone who sees it stand still takes over. Every change
 * to the catalog is guarded by the owner's token, so a wrong guess about its death costs it only
 * its work. Shards that are not published, yet or any more, are recorded as the name's spare, and
 * whoever has the lease next deletes them.
 */
#ifndef EVB_REDIS_LEASE_H
#define EVB_REDIS_LEASE_H

#include "redis/store/registry.h"

struct lease {
    struct client *client;
    const char *name;
    struct value token;
    uint64_t beats;
};

/* Waits while another owner makes progress, or with `new_name` until a filter has the name. */
int lease_take(struct lease *lease, struct client *client, const char *name, bool new_name);

/* These two give EVB_BUSY if the lease was taken over. */
int lease_change(struct lease *lease, const struct setting *settings, size_t count);
int lease_beat(struct lease *lease);

/*
 * Deletes the spare, and `made` (optional) unless it was published, then gives the lease up.
 * Returns `code`, with its message, unless that is 0.
 */
int lease_end(struct lease *lease, const struct placement *made, int code);

#endif

/* A filter as one call last saw it in the catalog, and what becomes of it after that. */
#ifndef EVB_REDIS_SIGHTING_H
#define EVB_REDIS_SIGHTING_H

#include "redis/store/registry.h"

struct sighting {
    char name[EVB_MAX_NAME + 1];
    struct listing listing;
    /* These two are set only by sighting_renew(). */
    struct record record;
    uint64_t now_ms; /* if it has a TTL: the catalog master's time, from just before the entry */
};

/* Reads the entry again, following a rename or a replacement. Also EVB_DROPPED. */
int sighting_renew(struct client *client, struct sighting *seen);

/*
 * After EVB_DAMAGED, which is how a deleted or moved shard first looks. 0 if the filter has only
 * changed, and `seen` with it; else the truth. `wrote` if the call may have made shards anew.
 */
int sighting_explain_damage(struct client *client, struct sighting *seen, bool wrote);

bool sighting_answers(const struct sighting *seen, uint64_t index);

/* With the loads of the segments that answer, and their counts too if wanted. */
int sighting_loads(struct client *client, const struct sighting *seen, struct shape_list *list,
                   bool with_counts);

/* Calls `visit` for each segment that answers. */
int sighting_visit(struct client *client, const struct sighting *seen,
                   int (*visit)(struct client *client, const struct placement *segment));

#endif

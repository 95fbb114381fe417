/* What the servers hold, read as the manual describes it and not with the library. */
#ifndef TEST_STORED_H
#define TEST_STORED_H

#include "servers.h"

#define CATALOG "everbloom:{21418}:catalog"

struct stored_segment {
    uint64_t id, shard_pages, pages, layout, room, start_ms;
};

struct stored_filter {
    uint64_t count;
    struct stored_segment segments[32];
};

/* `server` has the catalog. */
struct stored_filter stored_filter(struct server *server, const char *name);

/* The key of the first shard of a segment, on a single server. */
struct test_path first_shard(struct server *server, const struct stored_segment *segment);

/*
 * Together they hold the shards that the entries list and no others, no change is left half done,
 * and no key has an expiry time. The first has the catalog.
 */
void require_tidy(struct server *masters, int count);

/* What the wait for a stalled owner of the name comes to. */
void end_lease(struct server *server, const char *name);

#endif

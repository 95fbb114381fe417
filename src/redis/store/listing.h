/* A filter's entry in the catalog: what it is, and its segments. Frozen: see docs/redis.md. */
#ifndef EVB_REDIS_LISTING_H
#define EVB_REDIS_LISTING_H

#include "redis/store/placement.h"

struct listed_segment {
    uint64_t id;
    uint64_t shard_pages;
    struct shape shape;
};

/* Stored as it is, up to its last segment; of a fixed filter, only the head, which is its segment.
 */
struct listing {
    struct placement head; /* the same for as long as the filter is not renamed or replaced */
    uint64_t checksum;     /* of the rest */
    uint64_t count;
    struct listed_segment segments[MAX_SEGMENTS];
};

_Static_assert(sizeof(struct listed_segment) == 48 && offsetof(struct listing, segments) == 128,
               "stored format");

/* With no segments, unless it is a fixed filter's. */
struct listing listing_of(const struct placement *head);

/* Gives the segment an id of its own. A fixed filter has its one segment already. */
int listing_append(struct listing *listing, const struct shape *shape);

/* The same head, with these of its segments. */
struct listing listing_part(const struct listing *listing, uint64_t first, uint64_t count);

size_t listing_bytes(const struct listing *listing);

/* 0, EVB_DAMAGED or EVB_NEWER_FORMAT. */
int listing_parse(const void *bytes, size_t size, struct listing *listing);

struct placement listing_segment(const struct listing *listing, uint64_t index);

/* The index of the segment with this id, or -1. */
int listing_find(const struct listing *listing, uint64_t id);

/* For the kind's policy, with no loads. */
struct shape_list listing_shapes(const struct listing *listing);

#endif

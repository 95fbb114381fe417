/* A filter's entry in the catalog: what it is, and its segments. Frozen: see docs/format.md. */
#ifndef EVB_REDIS_ENTRY_H
#define EVB_REDIS_ENTRY_H

#include "redis/store/placement.h"

struct entry_segment {
    uint64_t id;
    uint64_t shard_pages;
    struct shape shape;
};

/* Stored as it is, up to its last segment; of a fixed filter, only the head, which is its segment.
 */
struct redis_entry {
    struct placement head; /* the same for as long as the filter is not renamed or replaced */
    uint64_t checksum;     /* of the rest */
    uint64_t count;
    struct entry_segment segments[MAX_SEGMENTS];
};

_Static_assert(sizeof(struct entry_segment) == 48 && offsetof(struct redis_entry, segments) == 128,
               "stored format");

/* With no segments, unless it is a fixed filter's. */
struct redis_entry redis_entry_of(const struct placement *head);

/* Gives the segment an id of its own. A fixed filter has its one segment already. */
int redis_entry_append(struct redis_entry *entry, const struct shape *shape);

/* The same head, with these of its segments. */
struct redis_entry redis_entry_part(const struct redis_entry *entry, uint64_t first,
                                    uint64_t count);

size_t redis_entry_bytes(const struct redis_entry *entry);

/* 0, EVB_DAMAGED or EVB_NEWER_FORMAT. */
int redis_entry_parse(const void *bytes, size_t size, struct redis_entry *entry);

struct placement redis_entry_segment(const struct redis_entry *entry, uint64_t index);

/* The index of the segment with this id, or -1. */
int redis_entry_find(const struct redis_entry *entry, uint64_t id);

/* For the kind's policy, with no loads. */
struct shape_list redis_entry_shapes(const struct redis_entry *entry);

#endif

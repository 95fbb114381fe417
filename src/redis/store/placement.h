/* Where one segment's pages lie. Frozen: see docs/format.md. */
#ifndef EVB_REDIS_PLACEMENT_H
#define EVB_REDIS_PLACEMENT_H

#include <stddef.h>

#include "kind/params.h"
#include "redis/net/slots.h"

/* Stored as it is, at the start of a filter's entry. */
struct placement {
    char magic[8];
    uint32_t version;
    uint32_t shard_pages; /* the last shard may have fewer */
    uint64_t id;          /* random; in the key of every shard */
    uint64_t lineage;     /* the id of the first in a line of replacements */
    struct params params;
    struct shape shape;
    uint64_t checksum;
};

_Static_assert(sizeof(struct placement) == 112, "stored format");

/*
 * A shard is its pages, then this. The server makes a missing string anew, from zeros, on any
 * write; adds never set the marker, so every reply can show whether the shard is the real one.
 */
struct trailer {
    uint32_t marker; /* all are big-endian, as BITFIELD has them */
    uint32_t syncs;  /* only there to give a sync something to write */
    uint64_t count;  /* a part of the segment's count */
    uint64_t load;   /* not in a fixed filter. In shard 0: the room that keys have taken */
};

enum {
    SHARD_MARKER = 0x45564231 /* "EVB1" */,
    COUNT_SHARDS = 16,
    MAX_SHARD_PAGES = 1023
};

static inline bool kind_fits_redis(const struct kind *kind)
{
    return kind->layout->locate && !kind->sealed;
}

static inline bool is_segmented(const struct placement *placement)
{
    return kind_max_segments(kind_of(&placement->params)) > 1;
}

static inline size_t trailer_bytes(const struct placement *placement)
{
    return is_segmented(placement) ? sizeof(struct trailer) : offsetof(struct trailer, load);
}

/* With a new id. `replaced` may be NULL. */
int placement_new(const struct params *params, const struct shape *shape,
                  const struct placement *replaced, struct placement *placement);

/* After a change to its fields. */
void placement_seal(struct placement *placement);

#define fail_damaged_entry()                                                                       \
    fail(EVB_DAMAGED, "its record on the server is damaged; drop the filter, then make it again "  \
                      "and add its keys")

/* Reads the first 112 bytes. 0, EVB_DAMAGED or EVB_NEWER_FORMAT. */
int placement_parse(const void *bytes, size_t size, struct placement *placement);

/* Where one try at a rename moves its shards: to keys of its own, in the same slots. */
int placement_moved(const struct placement *placement, struct placement *moved);

/* The part of its id that renames keep. */
uint64_t placement_identity(const struct placement *placement);

static inline bool placement_continues(const struct placement *one, const struct placement *other)
{
    return placement_identity(one) == placement_identity(other);
}

uint64_t shard_count(const struct placement *placement);
struct key shard_key(const struct placement *placement, uint64_t shard);

/* The size of its pages, which is also the offset of its trailer. */
size_t shard_bytes(const struct placement *placement, uint64_t shard);

uint64_t shards_in_slot(const struct placement *placement, unsigned slot);

/* The count is kept in a few shards only, so that it is cheap to read. */
uint64_t stripe_count(const struct placement *placement);
uint64_t stripe_shard(const struct placement *placement, uint64_t stripe);

#endif

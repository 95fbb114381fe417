/* A set of keys, in memory or in a file, searched by the hash that a check has already made. */
#ifndef EVB_ALLOW_INDEX_H
#define EVB_ALLOW_INDEX_H

#include "base/keylist.h"
#include "base/sys.h"
#include "layout/geometry.h"

struct allowed_slot {
    uint64_t hash;
    size_t at; /* in the key list */
};

/* Start from zeros. Then fill `keys` and build it, or map it. */
struct allow_index {
    uint64_t
        *prefilter; /* a small Bloom filter, which turns away nearly every key from the cache */
    uint64_t prefilter_mask;
    struct allowed_slot *slots; /* in order of their hashes, then of their places */
    struct keylist keys;
    void *map; /* NULL unless the rest is in a file */
    size_t map_bytes;
};

int allow_index_build(struct allow_index *index, const struct hasher *hasher);
void allow_index_free(struct allow_index *index);

/* (filed - removed + recorded + added) - taken_off. No key is in the sum twice. */
struct allow_merge {
    const struct allow_index *filed, *removed, *recorded, *added, *taken_off;
};

/* Builds an index of the `count` keys that this comes to, with no hashing or sorting. */
int allow_index_merge(struct allow_index *merged, const struct hasher *hasher,
                      const struct allow_merge *parts, size_t count);

/* Makes a new file, and syncs it. */
int allow_index_write(const struct allow_index *index, struct path path);
/* Reads only the file's head. The rest is safe to search, and to list after allow_index_verify().
 */
int allow_index_map(struct allow_index *index, struct path path);
int allow_index_verify(const struct allow_index *index, struct path path);

/* The first of the key's places in the list, or NULL. */
const struct allowed_slot *allow_index_search(const struct allow_index *index,
                                              const struct hasher *hasher, struct hash hash,
                                              evb_key key);

static inline uint64_t *prefilter_word(const struct allow_index *index, struct hash hash)
{
    return &index->prefilter[hash.cells >> 18 & index->prefilter_mask];
}

static inline uint64_t prefilter_bits(struct hash hash)
{
    return UINT64_C(1) << (hash.cells & 63) | UINT64_C(1) << (hash.cells >> 6 & 63) |
           UINT64_C(1) << (hash.cells >> 12 & 63);
}

static inline bool allow_index_has(const struct allow_index *index, const struct hasher *hasher,
                                   struct hash hash, evb_key key)
{
    return index->prefilter && !(prefilter_bits(hash) & ~*prefilter_word(index, hash)) &&
           allow_index_search(index, hasher, hash, key);
}

#endif

/* An allow-list in memory, searched by the hash that a check has already made. */
#ifndef EVB_ALLOW_INDEX_H
#define EVB_ALLOW_INDEX_H

#include "base/keylist.h"
#include "layout/geometry.h"

/* Start from zeros, fill `keys`, and build. */
struct allow_index {
    uint64_t
        *prefilter; /* a small Bloom filter, which turns away nearly every key from the cache */
    uint64_t prefilter_mask;
    struct allowed_slot *slots; /* in order of their hashes */
    struct keylist keys;
};

int allow_index_build(struct allow_index *index, const struct hasher *hasher);
void allow_index_free(struct allow_index *index);

bool allow_index_search(const struct allow_index *index, const struct hasher *hasher,
                        struct hash hash, evb_key key);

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

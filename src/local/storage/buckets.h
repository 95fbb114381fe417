/*
 * Hashes in memory, sorted into buckets by some of their top bits. Buckets take blocks as they
 * fill, so the memory in use is dense and can have huge pages.
 */
#ifndef EVB_BUCKETS_H
#define EVB_BUCKETS_H

#include <stdalign.h>

#include "layout/probe.h"

enum {
    MAX_BUCKET_BITS = 11, /* the ends of more buckets would not stay in the cache while they fill */
    BLOCK_WORDS = PAGE_WORDS - 2
};

struct block {
    alignas(PAGE_BYTES) struct block *next;
    uint64_t words_before; /* in the same bucket */
    uint64_t words[BLOCK_WORDS];
};

/* Start from zeros, and set the first five. */
struct buckets {
    struct block *blocks;
    size_t block_count;
    unsigned width;        /* words in a hash, as for packed_hash() */
    unsigned skipped_bits; /* at the top, which all the hashes share */
    unsigned bits;
    size_t blocks_used;
    uint64_t *ends[1 << MAX_BUCKET_BITS]; /* page-aligned if the bucket needs a block */
    struct block *heads[1 << MAX_BUCKET_BITS];
};

static inline size_t bucket_count(const struct buckets *buckets)
{
    return (size_t)1 << buckets->bits;
}

bool buckets_extend(struct buckets *buckets, size_t bucket);

/* False if there is no room for it until the buckets are emptied. */
static inline bool buckets_add(struct buckets *buckets, struct hash hash)
{
    size_t bucket = hash.page << buckets->skipped_bits >> 1 >> (63 - buckets->bits);
    if ((uintptr_t)buckets->ends[bucket] % PAGE_BYTES == 0 && !buckets_extend(buckets, bucket))
        return false;
    uint64_t *slot = buckets->ends[bucket];
    buckets->ends[bucket] = slot + buckets->width;
    __builtin_prefetch(slot + LINE_WORDS, 1);
    slot[0] = hash.page;
    slot[buckets->width - 1] = hash.cells;
    return true;
}

size_t hashes_in_block(const struct buckets *buckets, size_t bucket, const struct block *block);
uint64_t hashes_in_bucket(const struct buckets *buckets, size_t bucket);

/* Its blocks are free again only after buckets_empty(). */
static inline void buckets_drop(struct buckets *buckets, size_t bucket)
{
    buckets->heads[bucket] = NULL;
    buckets->ends[bucket] = NULL;
}

void buckets_empty(struct buckets *buckets);

#endif

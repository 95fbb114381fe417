/* Any number of hashes, in buckets by their top bits: in memory, and past that in a file. */
#ifndef EVB_HASH_LIST_H
#define EVB_HASH_LIST_H

#include "local/storage/buckets.h"
#include "local/storage/draft.h"

enum {
    ESTIMATE_BITS = 14,
    READ_BYTES = 128 << 10
};

/* What all the lists of a build share. */
struct scratch {
    const struct draft *draft;
    unsigned width;
    uint64_t bytes; /* in files */
    uint64_t peak_bytes;
};

/* The hashes that one bucket had when the memory was full. The part before it comes first. */
struct part {
    uint64_t offset;
    uint64_t count;
};

struct hash_list {
    struct scratch *scratch;
    uint64_t count;
    struct file file;
    uint64_t file_bytes;
    struct buckets buckets;
    struct part last_parts[1 << MAX_BUCKET_BITS];
    uint64_t filed[1 << MAX_BUCKET_BITS];
    /* The file is never synced, so a write that failed would show only as wrong words. */
    uint64_t sums[1 << MAX_BUCKET_BITS];
    uint8_t longest_runs[1 << ESTIMATE_BITS]; /* of zero bits, as in HyperLogLog */
};

/* NULL if out of memory. Its hashes all have the same top `skipped_bits`. */
struct hash_list *hash_list_new(struct scratch *scratch, struct block *blocks, size_t block_count,
                                unsigned skipped_bits);
void hash_list_free(struct hash_list *list);

int hash_list_add(struct hash_list *list, const struct hash *hashes, size_t count);
/* Frees the memory for another list's use. */
int hash_list_spill(struct hash_list *list);

/* Within about 1%, and the same however they are ordered or repeated. */
double hash_list_distinct(const struct hash_list *list);
uint64_t hash_list_bucket_size(const struct hash_list *list, size_t bucket);

/* Threads may read at once, each with READ_BYTES of `buffer`. Stops at the first failure. */
typedef int packed_fn(void *context, const uint64_t *packed, size_t count);
int hash_list_read(const struct hash_list *list, size_t bucket, uint64_t *buffer, packed_fn *visit,
                   void *context);

#endif

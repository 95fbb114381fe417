#include "local/storage/buckets.h"

#include <string.h>

static struct block *last_block(const struct buckets *buckets, size_t bucket)
{
    const uint64_t *end = buckets->ends[bucket];
    return end ? buckets->blocks + ((char *)(end - 1) - (char *)buckets->blocks) / PAGE_BYTES
               : NULL;
}

bool buckets_extend(struct buckets *buckets, size_t bucket)
{
    if (buckets->blocks_used == buckets->block_count)
        return false;
    struct block *last = last_block(buckets, bucket);
    struct block *block = &buckets->blocks[buckets->blocks_used++];
    block->next = NULL;
    block->words_before = last ? last->words_before + BLOCK_WORDS : 0;
    *(last ? &last->next : &buckets->heads[bucket]) = block;
    buckets->ends[bucket] = block->words;
    return true;
}

size_t hashes_in_block(const struct buckets *buckets, size_t bucket, const struct block *block)
{
    return (block->next ? BLOCK_WORDS : (size_t)(buckets->ends[bucket] - block->words)) /
           buckets->width;
}

uint64_t hashes_in_bucket(const struct buckets *buckets, size_t bucket)
{
    const struct block *last = last_block(buckets, bucket);
    return last ? last->words_before / buckets->width + hashes_in_block(buckets, bucket, last) : 0;
}

void buckets_empty(struct buckets *buckets)
{
    buckets->blocks_used = 0;
    memset((void *)buckets->ends, 0, bucket_count(buckets) * sizeof *buckets->ends);
    memset((void *)buckets->heads, 0, bucket_count(buckets) * sizeof(struct block *));
}

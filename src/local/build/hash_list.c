#include "local/build/hash_list.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    LEAST_BLOCKS_A_BUCKET = 8 /* so that most of the memory holds hashes when it is full */
};

struct hash_list *hash_list_new(struct scratch *scratch, struct block *blocks, size_t block_count,
                                unsigned skipped_bits)
{
    struct hash_list *list = calloc(1, sizeof *list);
    if (!list)
        return NULL;
    list->scratch = scratch;
    list->file.fd = -1;
    struct buckets *buckets = &list->buckets;
    buckets->blocks = blocks;
    buckets->block_count = block_count;
    buckets->width = scratch->width;
    buckets->skipped_bits = skipped_bits;
    while (buckets->bits < MAX_BUCKET_BITS &&
           block_count >> buckets->bits >= 2 * (size_t)LEAST_BLOCKS_A_BUCKET)
        buckets->bits++;
    return list;
}

void hash_list_free(struct hash_list *list)
{
    if (!list)
        return;
    list->scratch->bytes -= list->file_bytes;
    sys_close(&list->file.fd);
    free(list);
}

/* Gathers small pieces into large writes. */
struct writer {
    const struct file *file;
    uint64_t offset;
    size_t filled;
    char bytes[READ_BYTES];
};

static int flush(struct writer *writer)
{
    int code = sys_write_at(writer->file, writer->bytes, writer->filled, writer->offset);
    writer->offset += writer->filled;
    writer->filled = 0;
    return code;
}

static int put(struct writer *writer, const void *data, size_t size)
{
    int code = writer->filled + size > sizeof writer->bytes ? flush(writer) : 0;
    memcpy(writer->bytes + writer->filled, data, size);
    writer->filled += size;
    return code;
}

static uint64_t sum_of(const uint64_t *words, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += words[i] ^ words[i] >> 29;
    return sum;
}

static int write_bucket(struct hash_list *list, size_t bucket, struct writer *writer)
{
    const struct buckets *buckets = &list->buckets;
    struct part part = {writer->offset + writer->filled, hashes_in_bucket(buckets, bucket)};
    int code = put(writer, &list->last_parts[bucket], sizeof part);
    for (const struct block *block = buckets->heads[bucket]; !code && block; block = block->next) {
        size_t words = hashes_in_block(buckets, bucket, block) * buckets->width;
        list->sums[bucket] += sum_of(block->words, words);
        code = put(writer, block->words, words * sizeof(uint64_t));
    }
    list->last_parts[bucket] = part;
    list->filed[bucket] += part.count;
    return code;
}

int hash_list_spill(struct hash_list *list)
{
    struct buckets *buckets = &list->buckets;
    struct scratch *scratch = list->scratch;
    if (!buckets->blocks_used)
        return 0;
    uint64_t bytes = 0;
    for (size_t bucket = 0; bucket < bucket_count(buckets); bucket++)
        if (buckets->heads[bucket])
            bytes += sizeof(struct part) +
                     hashes_in_bucket(buckets, bucket) * buckets->width * sizeof(uint64_t);
    struct writer *writer = malloc(sizeof *writer);
    if (!writer)
        return fail_memory();
    writer->file = &list->file;
    writer->offset = list->file_bytes;
    writer->filled = 0;
    int code = list->file.fd < 0 ? draft_nameless_file(scratch->draft, &list->file) : 0;
    if (!code)
        code = sys_allocate(&list->file, list->file_bytes, list->file_bytes + bytes);
    for (size_t bucket = 0; !code && bucket < bucket_count(buckets); bucket++)
        code = buckets->heads[bucket] ? write_bucket(list, bucket, writer) : 0;
    if (!code)
        code = flush(writer);
    free(writer);
    list->file_bytes += bytes;
    scratch->bytes += bytes;
    scratch->peak_bytes =
        scratch->bytes > scratch->peak_bytes ? scratch->bytes : scratch->peak_bytes;
    buckets_empty(buckets);
    return code ? fail(code, "no room for temporary data: %s", last_error()) : 0;
}

int hash_list_add(struct hash_list *list, const struct hash *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t *longest = &list->longest_runs[hashes[i].cells % (1 << ESTIMATE_BITS)];
        uint8_t run = (uint8_t)(__builtin_clzll(hashes[i].page | 1 << ESTIMATE_BITS) + 1);
        *longest = run > *longest ? run : *longest;
        while (!buckets_add(&list->buckets, hashes[i])) {
            int code = hash_list_spill(list);
            if (code)
                return code;
        }
    }
    list->count += count;
    return 0;
}

double hash_list_distinct(const struct hash_list *list)
{
    const double cells = 1 << ESTIMATE_BITS;
    double sum = 0;
    double empty = 0;
    for (size_t i = 0; i < 1 << ESTIMATE_BITS; i++) {
        sum += 1 / (double)(UINT64_C(1) << list->longest_runs[i]);
        empty += !list->longest_runs[i];
    }
    double estimate = 0.7213 * cells * cells / sum;
    if (estimate < 3 * cells && empty > 0)
        estimate = cells * log(cells / empty);
    return fmin(estimate, 1.1 * (double)list->count + 10); /* only chosen keys come near this */
}

uint64_t hash_list_bucket_size(const struct hash_list *list, size_t bucket)
{
    return list->filed[bucket] + hashes_in_bucket(&list->buckets, bucket);
}

int hash_list_read(const struct hash_list *list, size_t bucket, uint64_t *buffer, packed_fn *visit,
                   void *context)
{
    const struct buckets *buckets = &list->buckets;
    size_t hash_bytes = buckets->width * sizeof(uint64_t);
    int code = 0;
    for (const struct block *block = buckets->heads[bucket]; !code && block; block = block->next)
        code = visit(context, block->words, hashes_in_block(buckets, bucket, block));
    uint64_t left = list->filed[bucket];
    uint64_t sum = 0;
    for (struct part part = list->last_parts[bucket], before; !code && part.count - 1 < left;
         part = before) {
        left -= part.count;
        uint64_t offset = part.offset + sizeof part;
        code = sys_read_at(&list->file, &before, sizeof before, part.offset);
        if (!code && before.count) /* the disk fetches it while this one is used */
            sys_read_soon(&list->file, before.offset, sizeof part + before.count * hash_bytes);
        for (size_t count = 0; !code && part.count; part.count -= count) {
            count = part.count < READ_BYTES / hash_bytes ? part.count : READ_BYTES / hash_bytes;
            code = sys_read_at(&list->file, buffer, count * hash_bytes, offset);
            offset += count * hash_bytes;
            sum += sum_of(buffer, count * buckets->width);
            if (!code)
                code = visit(context, buffer, count);
        }
    }
    if (!code && (left || sum != list->sums[bucket]))
        return fail(EVB_IO, "the build's temporary data came back from the disk changed; check the "
                            "disk, then build again");
    return code;
}

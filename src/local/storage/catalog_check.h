/*
 * Reading LMDB's file ourselves. LMDB trusts it, so a cut or damaged one makes LMDB crash or miss
 * records. This walk checks each page that it meets, and is safe even if pages change under it.
 */
#ifndef EVB_CATALOG_CHECK_H
#define EVB_CATALOG_CHECK_H

#include "base/checksum.h"
#include "everbloom.h"

/* Every value starts with this checksum of its key and of the rest of itself. */
static inline uint64_t record_checksum(const void *key, size_t key_size, const void *rest,
                                       size_t rest_size)
{
    return XXH3_64bits_withSeed(rest, rest_size, checksum(key, key_size));
}

struct catalog_image {
    const char *bytes; /* the whole file */
    size_t size;
    const char *path;
};

/* Values come without their checksums. A result other than 0 ends the walk, and is returned. */
typedef int record_fn(void *context, evb_key key, evb_key value);

struct record_query {
    evb_key key;
    bool exact;       /* else every key that starts with it, in order */
    record_fn *visit; /* NULL checks the pages that LMDB could reach in deleting these records */
    void *context;
    bool for_lmdb;   /* which may read anything in those pages */
    bool free_pages; /* check their list too */
};

/* Reads only the pages that the query needs or, with none, checks every page that LMDB could reach.
 */
int catalog_walk(const struct catalog_image *image, const struct record_query *query);

/* A number that every commit changes; 0 if the file is damaged. */
uint64_t catalog_last_commit(const struct catalog_image *image);

#endif

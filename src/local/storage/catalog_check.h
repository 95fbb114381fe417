/*
 * LMDB trusts its file: a cut or damaged one makes it crash, or miss records. So every page that
 * it could reach is checked first.
 */
#ifndef EVB_CATALOG_CHECK_H
#define EVB_CATALOG_CHECK_H

#include "base/checksum.h"

/* Every value starts with this checksum of its key and of the rest of itself. */
static inline uint64_t record_checksum(const void *key, size_t key_size, const void *rest,
                                       size_t rest_size)
{
    return XXH3_64bits_withSeed(rest, rest_size, checksum(key, key_size));
}

/* `image` is the whole file. 0, EVB_NO_MEMORY, or EVB_DAMAGED with a message naming `path`. */
int catalog_check(const void *image, size_t size, const char *path);

#endif

/* XXH3, inlined. Only its calls with a frozen output are used: they are part of the format. */
#ifndef EVB_CHECKSUM_H
#define EVB_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/*
 * Read with memcpy. xxHash 0.8.3 would cast pointers, so that GCC may hash a struct before it has
 * stored the fields.
 */
#define XXH_FORCE_MEMORY_ACCESS 0
#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t checksum(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

#endif

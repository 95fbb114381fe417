/* XXH3, inlined. Only its calls with a frozen output are used: they are part of the format. */
#ifndef EVB_CHECKSUM_H
#define EVB_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t checksum(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

#endif

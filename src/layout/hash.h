/* From a key to its hash. */
#ifndef EVB_HASH_H
#define EVB_HASH_H

#include "base/checksum.h"
#include "layout/geometry.h"

static inline unsigned char fold_ascii(unsigned char byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

/* Any hasher and any key. */
struct hash hash_any_key(const struct hasher *hasher, const void *key, size_t size);

/* The same result, with the usual case inline and free of calls. */
static inline struct hash hash_key(const struct hasher *hasher, const void *key, size_t size)
{
    enum {
        SHORT_KEY = 128
    };
    if (__builtin_expect(hasher->wide | hasher->fold_case || size > SHORT_KEY, 0))
        return hash_any_key(hasher, key, size);
    uint64_t hash = XXH3_64bits_withSeed(key, size, hasher->seed);
    return (struct hash){hash, hash};
}

#endif

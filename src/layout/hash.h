/* From a key to its hash. */
#ifndef EVB_HASH_H
#define EVB_HASH_H

#include "base/checksum.h"
#include "layout/probe.h"

enum {
    INLINE_KEY_BYTES = 128,
    KEYS_AHEAD = 16 /* between fetching a key's bytes and hashing them */
};

static inline unsigned char fold_ascii(unsigned char byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

/* Any hasher and any key. */
struct hash hash_key(const struct hasher *hasher, const void *key, size_t size);

/* One test for both the hasher and the size. */
static inline bool hashes_inline(const struct table *table, size_t size)
{
    return __builtin_expect(size - 1 < table->inline_keys, 1);
}

static inline struct hash hash_inline(const void *key, size_t size)
{
    if (size - 1 >= INLINE_KEY_BYTES)
        __builtin_unreachable();
    uint64_t hash = XXH3_64bits(key, size);
    return (struct hash){hash, hash};
}

static inline struct hash hash_for(const struct table *table, evb_key key)
{
    return hashes_inline(table, key.size) ? hash_inline(key.data, key.size)
                                          : hash_key(&table->hasher, key.data, key.size);
}

#endif

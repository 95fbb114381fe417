/* From a key to its hash. */
#ifndef EVB_HASH_H
#define EVB_HASH_H

#include <string.h>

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

/* XXH3's step for 16 bytes, with the two words of its default secret at `at`. */
static inline uint64_t mix_16_bytes(const char *bytes, unsigned at)
{
    uint64_t words[2];
    uint64_t secret[2];
    memcpy(words, bytes, sizeof words);
    memcpy(secret, XXH3_kSecret + at, sizeof secret);
    return folded_product(words[0] ^ secret[0], words[1] ^ secret[1]);
}

/*
 * XXH3_64bits(), with the usual lengths written out. The library's form makes GCC save six
 * registers and take half as many instructions again, and those delay the next key's read.
 */
static inline struct hash hash_inline(const void *key, size_t size)
{
    const char *bytes = key;
    const char *end = bytes + size;
    uint64_t hash = 0;
    if (size <= 16) {
        hash = XXH3_64bits(key, size);
        return (struct hash){hash, hash};
    }
    hash =
        size * UINT64_C(0x9e3779b185ebca87) + mix_16_bytes(bytes, 0) + mix_16_bytes(end - 16, 16);
    if (size > 32) {
        hash += mix_16_bytes(bytes + 16, 32) + mix_16_bytes(end - 32, 48);
        if (size > 64) {
            hash += mix_16_bytes(bytes + 32, 64) + mix_16_bytes(end - 48, 80);
            if (size > 96)
                hash += mix_16_bytes(bytes + 48, 96) + mix_16_bytes(end - 64, 112);
        }
    }
    hash = (hash ^ hash >> 37) * UINT64_C(0x165667919e3779f9);
    hash ^= hash >> 32;
    return (struct hash){hash, hash};
}

static inline struct hash hash_for(const struct table *table, evb_key key)
{
    return hashes_inline(table, key.size) ? hash_inline(key.data, key.size)
                                          : hash_key(&table->hasher, key.data, key.size);
}

#endif

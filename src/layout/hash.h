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

/* Adds XXH3's step for 16 bytes, with the two words of its default secret at `at`. */
static inline void mix_16_bytes(uint64_t *hash, const char *bytes, unsigned at)
{
    uint64_t secret[2];
    memcpy(secret, XXH3_kSecret + at, sizeof secret);
#ifdef __x86_64__ /* GCC would add moves to these */
    const char(*words)[8] = (const void *)bytes;
    __asm__("xorq %3, %1\n\txorq %4, %2\n\tmulq %2\n\txorq %2, %1\n\taddq %1, %0"
            : "+r"(*hash), "+&a"(secret[0]), "+&d"(secret[1])
            : "m"(words[0]), "m"(words[1])
            : "cc");
#else
    uint64_t words[2];
    memcpy(words, bytes, sizeof words);
    *hash += folded_product(words[0] ^ secret[0], words[1] ^ secret[1]);
#endif
}

uint64_t hash_long_key(const void *key, size_t size);

/*
 * XXH3_64bits(), with the usual lengths written out. The library's form makes GCC save six
 * registers and take half as many instructions again, and those delay the next key's read.
 * `may_be_long` is a constant; without it there is no call, and so no stack frame.
 */
static inline uint64_t hash_by_default(const char *bytes, size_t size, bool may_be_long)
{
    if (size <= 16)
        return XXH3_64bits(bytes, size);
    const char *end = bytes + size;
    uint64_t hash = size * UINT64_C(0x9e3779b185ebca87);
    mix_16_bytes(&hash, bytes, 0);
    mix_16_bytes(&hash, end - 16, 16);
    if (size > 32) {
        if (size > 64) {
            if (size > 96) {
                if (may_be_long && __builtin_expect(size > INLINE_KEY_BYTES, 0))
                    return hash_long_key(bytes, size);
                mix_16_bytes(&hash, bytes + 48, 96);
                mix_16_bytes(&hash, end - 64, 112);
            }
            mix_16_bytes(&hash, bytes + 32, 64);
            mix_16_bytes(&hash, end - 48, 80);
        }
        mix_16_bytes(&hash, bytes + 16, 32);
        mix_16_bytes(&hash, end - 32, 48);
    }
    hash = (hash ^ hash >> 37) * UINT64_C(0x165667919e3779f9);
    return hash ^ hash >> 32;
}

/* Only if hashes_inline() says so. */
static inline struct hash hash_inline(const void *key, size_t size)
{
    uint64_t hash = hash_by_default(key, size, false);
    return (struct hash){hash, hash};
}

static inline struct hash hash_for(const struct table *table, evb_key key)
{
    return hashes_inline(table, key.size) ? hash_inline(key.data, key.size)
                                          : hash_key(&table->hasher, key.data, key.size);
}

#endif

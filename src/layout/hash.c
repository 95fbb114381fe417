#include "layout/hash.h"

#include <string.h>

enum {
    FOLD_BYTES = 256
};

static struct hash from_64(uint64_t hash)
{
    return (struct hash){hash, hash};
}

static struct hash from_128(XXH128_hash_t hash)
{
    return (struct hash){hash.high64, hash.low64};
}

static struct hash hash_bytes(const struct hasher *hasher, const void *key, size_t size)
{
    return hasher->wide ? from_128(XXH3_128bits_withSeed(key, size, hasher->seed))
                        : from_64(XXH3_64bits_withSeed(key, size, hasher->seed));
}

static void fold(unsigned char *to, const unsigned char *from, size_t size)
{
    typedef unsigned char block __attribute__((vector_size(16)));
    size_t done = 0;
    for (block bytes; done + sizeof bytes <= size; done += sizeof bytes) {
        memcpy(&bytes, from + done, sizeof bytes);
        bytes |= (block)((block)(bytes - 'A') < 26) & 0x20;
        memcpy(to + done, &bytes, sizeof bytes);
    }
    for (size_t i = done; i < size; i++)
        to[i] = fold_ascii(from[i]);
}

/* Piece by piece, so that no key needs an allocation. Both widths share one streaming state. */
static struct hash hash_long_folded(const struct hasher *hasher, const unsigned char *key,
                                    size_t size)
{
    unsigned char piece[FOLD_BYTES];
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset_withSeed(&state, hasher->seed);
    for (size_t done = 0; done < size; done += FOLD_BYTES) {
        size_t length = size - done < FOLD_BYTES ? size - done : FOLD_BYTES;
        fold(piece, key + done, length);
        XXH3_64bits_update(&state, piece, length);
    }
    return hasher->wide ? from_128(XXH3_128bits_digest(&state))
                        : from_64(XXH3_64bits_digest(&state));
}

uint64_t hash_long_key(const void *key, size_t size)
{
    return XXH3_64bits(key, size);
}

struct hash hash_key(const struct hasher *hasher, const void *key, size_t size)
{
    if (!hasher->fold_case || size == 0)
        return hash_bytes(hasher, key, size);
    if (size > FOLD_BYTES)
        return hash_long_folded(hasher, key, size);
    unsigned char folded[FOLD_BYTES];
    fold(folded, key, size);
    return hash_bytes(hasher, folded, size);
}

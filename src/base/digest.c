#include "base/digest.h"

#include <string.h>

/* Unlike EVP, these calls allocate nothing, read no settings and cannot fail. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>

#include "base/checksum.h"
#include "base/late.h"

#define STEPS(CALL, name) CALL(name##_Init) CALL(name##_Update) CALL(name##_Final)
#define CRYPTO_CALLS(CALL)                                                                         \
    STEPS(CALL, MD5) STEPS(CALL, SHA1) STEPS(CALL, SHA256) STEPS(CALL, SHA384) STEPS(CALL, SHA512)

static struct {
    CRYPTO_CALLS(LATE_POINTER)
} crypto = LATE_TABLE(CRYPTO_CALLS);

int digest_load(void)
{
    return LATE_LOAD(crypto, CRYPTO_CALLS, SONAME_CRYPTO, "a filter from pybloom");
}

static XXH128_hash_t xxh3_of(evb_key salt, evb_key key)
{
    unsigned char joined[256];
    if (key.size <= sizeof joined - salt.size) { /* twice as fast as the stream */
        memcpy(joined, salt.data, salt.size);
        if (key.size)
            memcpy(joined + salt.size, key.data, key.size);
        return XXH3_128bits(joined, salt.size + key.size);
    }
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, salt.data, salt.size);
    XXH3_128bits_update(&state, key.data, key.size);
    return XXH3_128bits_digest(&state);
}

#define RUN(name, state_type)                                                                      \
    do {                                                                                           \
        state_type state;                                                                          \
        crypto.name##_Init(&state);                                                                \
        crypto.name##_Update(&state, salt.data, salt.size);                                        \
        crypto.name##_Update(&state, key.data, key.size);                                          \
        crypto.name##_Final(result, &state);                                                       \
    } while (0)

void digest_of(enum digest digest, evb_key salt, evb_key key, unsigned char *result)
{
    if (digest == DIGEST_XXH3)
        XXH128_canonicalFromHash((XXH128_canonical_t *)result, xxh3_of(salt, key));
    else if (digest == DIGEST_MD5)
        RUN(MD5, MD5_CTX);
    else if (digest == DIGEST_SHA1)
        RUN(SHA1, SHA_CTX);
    else if (digest == DIGEST_SHA256)
        RUN(SHA256, SHA256_CTX);
    else if (digest == DIGEST_SHA384)
        RUN(SHA384, SHA512_CTX);
    else
        RUN(SHA512, SHA512_CTX);
}

/* The digests that pybloom_live hashes keys with. Nothing here relies on their being secure. */
#ifndef EVB_DIGEST_H
#define EVB_DIGEST_H

#include "everbloom.h"

/* From the shortest to the longest. */
enum digest {
    DIGEST_XXH3,
    DIGEST_MD5,
    DIGEST_SHA1,
    DIGEST_SHA256,
    DIGEST_SHA384,
    DIGEST_SHA512,
    DIGESTS
};

enum {
    MAX_DIGEST_BYTES = 64
};

static inline size_t digest_bytes(enum digest digest)
{
    static const uint8_t BYTES[DIGESTS] = {16, 16, 20, 32, 48, 64};
    return BYTES[digest];
}

/* Loads libcrypto. It must have succeeded before any digest but XXH3 is asked for. */
int digest_load(void);

/* Of `salt`, which is no longer than a digest, followed by `key`. */
void digest_of(enum digest digest, evb_key salt, evb_key key, unsigned char *result);

#endif

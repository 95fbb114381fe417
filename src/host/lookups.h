/*
 * The keys to look up for some URLs: each one's host, and the parent domains of that.
 *
 * They are at most one chunk, which a back end answers from one view. If a list were swapped
 * between a host and its parent, a host that both lists block could pass.
 */
#ifndef EVB_HOST_LOOKUPS_H
#define EVB_HOST_LOOKUPS_H

#include "layout/probe.h"

enum {
    LOOKUP_TEXT_BYTES = 16384,
    LOOKUP_PADDING = 8,
    TOP_LEVEL_BITS = 7,
    USUAL_HOST = 64 /* bytes, and so keys, that it stays under */
};

struct lookups {
    size_t texts, count, used;
    uint16_t starts[CHUNK + 1]; /* in `keys`, for each text and then the end */
    uint16_t shared[CHUNK];     /* for each text, an earlier text's key that counts too, or CHUNK */
    evb_key keys[CHUNK];
    /* Top-level domains that are among the keys. Most hosts share a few, so they are asked once. */
    uint64_t top_levels[1 << TOP_LEVEL_BITS];
    uint16_t top_level_keys[1 << TOP_LEVEL_BITS];
    bool present[CHUNK + LOOKUP_PADDING];
    char names[LOOKUP_TEXT_BYTES];
};

/* For a usual host, with what is written or read past its end. */
static inline bool has_room(size_t keys, size_t bytes)
{
    return keys <= CHUNK - USUAL_HOST && bytes <= LOOKUP_TEXT_BYTES - 2 * USUAL_HOST;
}

/* Takes the first text, and as many more as fit. Adds those with no host to `hostless`. */
void gather_lookups(struct lookups *lookups, const evb_key *texts, size_t count, enum simd simd,
                    size_t *hostless);

/* Once `present` is filled in: for each text, whether any of its keys is. */
void answer_lookups(const struct lookups *lookups, bool *present);

/* Goes on from `lookups->texts` for as long as the texts are of the usual sort, and fit. */
void gather_usual_avx2(struct lookups *lookups, const evb_key *texts, size_t count);

#endif

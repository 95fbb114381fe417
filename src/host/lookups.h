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
    LOOKUP_PADDING = 8
};

struct lookups {
    size_t texts, count, used;
    uint16_t starts[CHUNK + 1]; /* in `keys`, for each text and then the end */
    evb_key keys[CHUNK];
    bool present[CHUNK + LOOKUP_PADDING];
    char names[LOOKUP_TEXT_BYTES];
};

/* Takes the first text, and as many more as fit. Adds those with no host to `hostless`. */
void gather_lookups(struct lookups *lookups, const evb_key *texts, size_t count, enum simd simd,
                    size_t *hostless);

/* Once `present` is filled in: for each text, whether any of its keys is. */
void answer_lookups(const struct lookups *lookups, bool *present);

/* Goes on from `lookups->texts` for as long as the texts are of the usual sort, and fit. */
void gather_usual_avx2(struct lookups *lookups, const evb_key *texts, size_t count);

#endif

/*
 * Building one level of a static segment. Its lines are cut into tasks by the top bits of the hash.
 * Threads solve tasks at once, and take turns to write them in order.
 */
#ifndef EVB_LEVEL_H
#define EVB_LEVEL_H

#include "local/build/hash_list.h"
#include "local/build/level_writer.h"

enum {
    MAX_BUILD_THREADS = 16
};

/* What the levels of one build share. */
struct build {
    struct level_writer writer;
    struct scratch scratch;
    unsigned planes;
    unsigned threads;
    uint64_t work_bytes; /* for all the threads together */
    evb_build_state *state;
    evb_progress_fn *progress;
    void *context;
    uint64_t hashes_done;
    uint64_t keys_held; /* distinct, in the lines written */
};

/* Adds the hashes that do not fit to `next`. May use the memory of `list` for other things. */
int build_level(struct build *build, struct hash_list *list, struct hash_list *next);

#endif

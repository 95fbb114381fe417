/* The add that suits every kind of filter, across any change to it. */
#ifndef EVB_ADD_SEGMENTED_H
#define EVB_ADD_SEGMENTED_H

#include "local/keys/keys.h"

/*
 * Keys of a long batch that have their bits, and wait to be taken off the allow-list together. Each
 * edit is a commit, and has every reader load the list again. Start from zeros but for `most`.
 */
struct unlisting {
    size_t most;
    size_t count;
    evb_key *keys;
    bool **is_new;
    bool *changed;
    struct view *view; /* whose newest segment has them */
    bool outdated;     /* later keys went to another segment, so these should wait no longer */
};

/* Takes the waiting keys off the list, sets their `is_new`, and frees what it holds. */
int unlisting_settle(struct filter *filter, struct unlisting *waiting);

/* For one chunk. Sets every `is_new`. `waiting` may be NULL. */
int add_segmented(struct filter *filter, const evb_key *keys, size_t count, bool *is_new,
                  struct unlisting *waiting);

/*
 * The same for keys that have been through every segment of the pinned `view`, with `is_new` as
 * their results so far, and are not yet counted as winners. Ends the pin.
 */
int add_segmented_after(struct filter *filter, const struct view *view, const evb_key *keys,
                        size_t count, bool *is_new, struct unlisting *waiting);

/* For a bulk load's keys, which are new in the segments before `next` of the files with this id. */
int add_segmented_hashes(struct filter *filter, uint64_t id, uint64_t next,
                         const struct hash *hashes, size_t count);

#define fail_swapped_during_load() fail(EVB_DROPPED, "it was cleared or replaced during the load")

#endif

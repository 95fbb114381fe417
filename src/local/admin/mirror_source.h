/*
 * What a mirror pass reads of its source. A large store cannot be mapped at once, so its filters
 * are copied one by one, in rounds, until the few that have changed meanwhile can be.
 */
#ifndef EVB_MIRROR_SOURCE_H
#define EVB_MIRROR_SOURCE_H

#include "base/error.h"
#include "local/handle/view.h"

struct source_filter {
    uint64_t entry_sum;
    enum {
        WAITING,
        COPIED,
        LEFT_OUT /* it needs a later release, and the copy keeps what it has of it */
    } state;
    bool unclean;
    struct view *view; /* while it is waiting, in the last round */
    struct keylist allowed;
};

/* Start from zeros and `directory`. */
struct mirror_source {
    const char *directory;
    unsigned rounds;
    bool last_round;
    struct history history;
    uint64_t identity;
    unsigned version; /* that the copy needs */
    size_t count;
    struct entry *entries; /* in order of id */
    struct source_filter *filters;
    struct saved_error left_out;
};

/* Starts a round. Marks are read here, before the bits. */
int mirror_source_read(struct mirror_source *source);
/* Copies the files of the filters that are waiting, except any that has changed. */
int mirror_source_copy(struct mirror_source *source, const char *target, uint64_t *bytes_written);
void mirror_source_free(struct mirror_source *source);

/* One filter's, durably. Adds the size of the pages that changed to `*bytes_written`. */
int mirror_files(const struct view *source, const char *directory, uint64_t *bytes_written);
/* After the copy's commit, which ends the time that its slots are unclean. */
int mirror_finish(const struct entry *entry, const char *directory);

#endif

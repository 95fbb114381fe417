/* Keys in a local filter: this folder's entries in struct backend, and what its files share. */
#ifndef EVB_KEYS_H
#define EVB_KEYS_H

#include "local/handle/filter.h"
#include "local/keys/probing.h"

int local_add(evb_filter *handle, const void *key, size_t size, bool *is_new);
int local_check(evb_filter *handle, const void *key, size_t size, bool *present);
keys_fn local_add_many, local_add_if_absent, local_check_many, local_remove_many, local_allow_add,
    local_allow_remove, local_add_many_shared, local_add_if_absent_shared;
int local_key_counts(evb_filter *handle, const evb_key *keys, size_t count, unsigned *times);
int local_allow_list(evb_filter *filter, evb_key_fn *visit, void *context);

int local_loader_open(evb_filter *handle, uint64_t buffer_bytes, struct loader **loader);
int local_loader_add(struct loader *loader, const evb_key *keys, size_t count);
int local_loader_flush(struct loader *loader, uint64_t *bytes_written);
void local_loader_free(struct loader *loader);

/* The filter's answers, as of this view. */
void view_check(const struct view *view, struct key_batch *batch, bool *present);

static inline void count_in(const struct segment *segment, uint64_t keys)
{
    if (keys)
        header_add_count(segment->header, this_thread->stripe, keys);
}

/* How far keys have come, none of them allow-listed or yet counted. An `id` of 0 is the start. */
struct progress {
    uint64_t id;   /* of the files */
    uint64_t next; /* the first segment that they have not been through */
    enum key_state state;
};

/* The keys of a call to add, with `is_new` as in struct backend. */
struct additions {
    const evb_key *keys;
    size_t count;
    bool *is_new;
    bool if_absent;
    struct hash *hashes;            /* optional, and may be overwritten */
    uint64_t hashed_for;            /* the id of the files that those are for */
    const struct segment *has_room; /* optional: the caller has reserved room there for all */
};

static inline struct additions additions_from(struct additions given, size_t first)
{
    given.keys += first;
    given.count -= first;
    given.is_new = given.is_new ? given.is_new + first : NULL;
    given.hashes = given.hashes ? given.hashes + first : NULL;
    return given;
}

/* For keys that a swap has taken to a filter of another sort. */
static inline int add_anew(struct filter *filter, struct additions given)
{
    const struct backend *backend = filter->base.backend;
    return (given.if_absent ? backend->add_if_absent : backend->add_many)(
        &filter->base, given.keys, given.count, given.is_new);
}

/* To a filter of any kind. */
int add_batch(struct filter *filter, struct additions given);
/* The add to a dynamic filter. Stops at `*done` keys if a swap makes it another kind. */
int add_to_slots(struct filter *filter, struct additions given, size_t *done);
/* The add that suits every other kind, across any change to it. */
int add_keys(struct filter *filter, struct additions given);
/* The rest of it, for a hashed batch. */
int add_resumed(struct filter *filter, const struct key_batch *batch, struct progress from,
                bool *is_new);

#define fail_swapped_during_load()                                                                 \
    fail(EVB_DROPPED, "it was cleared or replaced during the load, so the keys went to the old "   \
                      "filter; load them again")

/* For keys whose bits were set in `view`. `changed` may be NULL. 0, SWAPPED or an error. */
int allow_take_off(const char *directory, const struct view *view, const evb_key *keys,
                   size_t count, bool *changed);

/*
 * The filter has `params` from then on. Succeeds, too, if it has changed since `view`: the caller
 * looks again either way.
 */
int append_segment(const char *directory, const struct view *view, const struct params *params,
                   struct growth_guard guard, uint64_t now_ms);

/* For a dynamic filter with a TTL: deleting expired segments, or starting a smaller one. */
bool needs_tidying(const struct view *view, uint64_t now_ms);
int tidy_segments(const struct filter *filter, const struct view *view, uint64_t now_ms);

#endif

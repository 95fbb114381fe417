/* The shortcut for adding a single key. Whatever else comes up is left to add_batch.c. */
#include "layout/hash.h"
#include "local/keys/keys.h"

#define INLINE static inline __attribute__((always_inline))

/*
 * NO_ROOM also stands for any other reason to take the long way. `plain` is a constant, which says
 * that the view has one segment, no TTL and no allow-list.
 */
INLINE enum outcome try_key(const struct view *view, const struct query *query, bool plain)
{
    const struct segment *newest = view->newest;
    if (plain && !newest->reserves)
        return segment_add_one(newest, query);
    if (!plain && (view_lists(view, query->hash, query->key) ||
                   needs_next_step(&view->list, (struct requests){0}, query->now_ms)))
        return NO_ROOM;
    /* A repeat must not ask for room. */
    if (plain ? segment_holds(newest, query)
              : segments_hold(view, view->list.count - !newest->reserves, query))
        return state_of_repeat(&view->entry.params) == RENEWED ? NO_ROOM : PRESENT;
    return segment_add_one(newest, query);
}

INLINE int answer(struct filter *filter, int code, bool won, bool *is_new)
{
    if (is_new)
        *is_new = won;
    return filter_result(filter, code);
}

__attribute__((noinline)) static int resume(struct filter *filter, struct query *query,
                                            const struct progress *from, bool *is_new)
{
    bool won = false;
    struct key_batch batch = {&query->key, &query->hash, .count = 1};
    int code = add_resumed(filter, &batch, *from, &won);
    return answer(filter, code, won, is_new);
}

/* Ends the pin. */
INLINE int add_key(struct filter *filter, const struct view *view, struct query *query, bool plain,
                   bool *is_new)
{
    enum outcome outcome = try_key(view, query, plain);
    bool finished = outcome != NO_ROOM && view_current(view);
    if (view->kind->counts_repeats ? outcome != NO_ROOM : finished && outcome == NEW)
        count_in(view->newest, 1);
    if (finished) {
        filter_leave();
        return answer(filter, 0, outcome == NEW, is_new);
    }
    struct progress progress = {outcome == NO_ROOM ? 0 : view->entry.files.id,
                                view->entry.files.last + 1,
                                outcome == NEW ? NEW_SO_FAR : state_of_repeat(&view->entry.params)};
    filter_leave();
    return resume(filter, query, &progress, is_new);
}

__attribute__((noinline)) int add_batch(struct filter *filter, struct additions given)
{
    size_t done = 0;
    int code = filter->was_dynamic ? add_to_slots(filter, given, &done) : 0;
    if (code || done == given.count)
        return code;
    return add_keys(filter, additions_from(given, done));
}

static int add_alone(struct filter *filter, evb_key key, bool *is_new)
{
    if (is_new)
        *is_new = false;
    return add_batch(filter, (struct additions){&key, 1, is_new, .if_absent = false});
}

__attribute__((noinline, flatten)) static int add_any_key(struct filter *filter, evb_key key,
                                                          bool *is_new)
{
    if (filter->was_dynamic)
        return add_alone(filter, key, is_new);
    struct query query = {.key = key};
    struct view *view = NULL;
    int code = filter_enter(filter, true, &view, &query.now_ms);
    if (code)
        return answer(filter, code, false, is_new);
    if (kind_is_dynamic(view->kind)) {
        filter_leave();
        return add_alone(filter, key, is_new);
    }
    query.hash = hash_for(&view->table, key);
    return add_key(filter, view, &query, false, is_new);
}

/* The same, less all that the usual key in a plain view does not need. */
__attribute__((flatten)) int local_add(evb_filter *handle, const void *key, size_t size,
                                       bool *is_new)
{
    struct filter *filter = local(handle);
    const struct view *view = this_thread ? pin(this_thread, &filter->view) : NULL;
    if (!view || !view->plain || !view->writing || !view_current(view) ||
        !hashes_inline(&view->table, size))
        return add_any_key(filter, (evb_key){key, size}, is_new);
    struct query query = {{key, size}, hash_inline(key, size), 0};
    return add_key(filter, view, &query, true, is_new);
}

/* So few keys do not pay for setting up a batch, least of all over several segments. */
int local_add_many(evb_filter *handle, const evb_key *keys, size_t count, bool *is_new)
{
    struct filter *filter = local(handle);
    if (count > FEW_KEYS || (count > 2 && filter->was_simple) || filter->was_dynamic)
        return add_batch(filter, (struct additions){keys, count, is_new, .if_absent = false});
    int code = 0;
    for (size_t i = 0; !code && i < count; i++)
        code = local_add(handle, keys[i].data, keys[i].size, is_new ? is_new + i : NULL);
    return code;
}

int local_add_if_absent(evb_filter *handle, const evb_key *keys, size_t count, bool *is_new)
{
    return add_batch(local(handle), (struct additions){keys, count, is_new, .if_absent = true});
}

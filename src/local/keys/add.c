/*
 * Adds, by the short way while nothing is due to change: the newest segment has room and its time
 * step is not over. Whatever else comes up is left to add_segmented.c.
 */
#include <string.h>

#include "layout/hash.h"
#include "local/keys/add_segmented.h"
#include "local/keys/check.h"
#include "local/keys/segment_append.h"

/* Room that repeats hold for a moment must not make another writer start the next segment. */
enum {
    SPARE_BATCHES = 64
};

static bool step_is_over(const struct view *view, uint64_t now_ms)
{
    return kind_has_ttl(view->kind) && view->kind->step_is_over(&view->list, now_ms);
}

static void count_in(const struct view *view, uint64_t keys)
{
    if (keys)
        header_add_count(view->newest->header, this_thread->stripe, keys);
}

/* After `won` of `count` keys have won in the newest segment of the pinned view. Ends the pin. */
static inline int finish(struct filter *filter, const struct view *view, const evb_key *keys,
                         size_t count, size_t won, bool any_listed, bool *is_new,
                         struct unlisting *waiting)
{
    if (view->kind->removes)
        count_in(view, count);
    if (any_listed || !view_current(view))
        return add_segmented_after(filter, view, keys, count, is_new, waiting);
    if (!view->kind->removes)
        count_in(view, won);
    filter_leave();
    return 0;
}

/* Ends the pin. */
__attribute__((flatten)) static int add_key(struct filter *filter, const struct view *view,
                                            uint64_t now_ms, const evb_key *key, bool *is_new)
{
    struct segment *newest = view->newest;
    struct hash hash = hash_for(&view->table, *key);
    bool reserves = view->kind->reserves_room;
    bool plain = !view_lists(view, hash, *key) && !step_is_over(view, now_ms);
    /* A repeat must not ask for room. */
    if (plain && (reserves || !view->simple) &&
        segments_hold(view, view->list.count - !reserves, now_ms, hash)) {
        if (!(view->entry.params.flags & EVB_REFRESH) && view_current(view)) {
            *is_new = false;
            filter_leave();
            return 0;
        }
        plain = false;
    }
    if (!plain || (reserves && !reserve_room(newest, 1, false))) {
        filter_leave();
        return add_segmented(filter, key, 1, is_new, NULL);
    }
    *is_new = newest->probe->add_hash(&view->table, hash);
    if (reserves && !*is_new)
        return_room(newest, 1);
    return finish(filter, view, key, 1, *is_new, false, is_new, NULL);
}

static bool reserve_for_all(const struct segment *newest, size_t count)
{
    if (word_load(&newest->header->reserved) + count * SPARE_BATCHES > newest->fixed.shape.room)
        return false;
    size_t given = reserve_room(newest, count, false);
    if (given && given < count)
        return_room(newest, given);
    return given == count;
}

/* For a simple view, whose pin it ends. */
__attribute__((noinline)) static int add_chunk(struct filter *filter, const struct view *view,
                                               const evb_key *keys, size_t count, bool *is_new,
                                               struct unlisting *waiting)
{
    struct hash hashes[CHUNK];
    size_t won = segment_add(view->newest, keys, hashes, count, is_new);
    if (view->kind->reserves_room && won < count)
        return_room(view->newest, count - won);
    bool any_listed = false;
    for (size_t i = 0; view->entry.allowed && i < count; i++)
        any_listed |= view_lists(view, hashes[i], keys[i]);
    return finish(filter, view, keys, count, won, any_listed, is_new, waiting);
}

int local_add_many(evb_filter *handle, const evb_key *keys, size_t count, bool *is_new)
{
    struct filter *filter = local(handle);
    bool unwanted[CHUNK];
    int code = 0;
    if (count == 2 && is_new) /* too few to pay for setting up a batch */
        return (code = local_add(handle, keys[0].data, keys[0].size, is_new))
                   ? code
                   : local_add(handle, keys[1].data, keys[1].size, is_new + 1);
    struct unlisting unlisting = {.most = count};
    struct unlisting *waiting = count > CHUNK ? &unlisting : NULL;
    for (size_t done = 0, size = 0; !code && done < count; done += size) {
        struct view *view = NULL;
        uint64_t now_ms = 0;
        bool *results = is_new ? is_new + done : unwanted;
        size = chunk_size(count - done);
        if ((code = filter_enter(filter, true, &view, &now_ms)))
            break;
        if (view->simple && (!view->kind->reserves_room || reserve_for_all(view->newest, size))) {
            code = add_chunk(filter, view, keys + done, size, results, waiting);
        } else if (size <= FEW_KEYS && !unlisting.view) {
            size = 1;
            code = add_key(filter, view, now_ms, keys + done, results);
        } else {
            filter_leave();
            code = add_segmented(filter, keys + done, size, results, waiting);
        }
    }
    if (unlisting.view) { /* also after a failure, as those keys came before it */
        struct saved_error failure = save_error(code);
        code = unlisting_settle(filter, &unlisting);
        code = failure.code ? restore_error(&failure) : code;
    }
    return filter_result(filter, code);
}

__attribute__((noinline)) static int add_any_key(evb_filter *handle, const void *key, size_t size,
                                                 bool *is_new)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    bool won = false;
    int code = filter_enter(local(handle), true, &view, &now_ms);
    if (!code)
        code = add_key(local(handle), view, now_ms, &(evb_key){key, size}, &won);
    if (is_new)
        *is_new = won;
    return filter_result(local(handle), code);
}

/* What is left of add_key() in a filter of one segment and no allow-list, for the usual key. */
__attribute__((flatten)) int local_add(evb_filter *handle, const void *key, size_t size,
                                       bool *is_new)
{
    const struct view *view = this_thread ? pin(this_thread, &local(handle)->view) : NULL;
    if (!view || !view->check_key || !view->writing || !view_current(view) ||
        !hashes_inline(&view->table, size))
        return add_any_key(handle, key, size, is_new);
    struct hash hash = hash_inline(key, size);
    const struct segment *only = view->newest;
    bool won = false;
    if (!view->kind->reserves_room) {
        won = only->probe->add_hash(&view->table, hash);
    } else if (!only->probe->check_hash(&view->table, hash)) {
        if (!reserve_room(only, 1, false))
            return add_any_key(handle, key, size, is_new);
        if (!(won = only->probe->add_hash(&view->table, hash)))
            return_room(only, 1);
    }
    int code = finish(local(handle), view, &(evb_key){key, size}, 1, won, false, &won, NULL);
    if (is_new)
        *is_new = won;
    return filter_result(local(handle), code);
}

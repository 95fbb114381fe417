/* Checks: each segment that answers, then the allow-list. */
#include <string.h>

#include "layout/hash.h"
#include "local/keys/keys.h"

__attribute__((flatten)) static bool holds_key(const struct view *view, uint64_t now_ms,
                                               evb_key key)
{
    struct query query = {key, hash_for(&view->table, key), now_ms};
    return segments_hold(view, view->list.count, &query) && !view_lists(view, query.hash, key);
}

void view_check(const struct view *view, struct key_batch *batch, bool *present)
{
    size_t hits = view->simple ? segment_check(view->newest, batch, present)
                               : segments_check(view, view->list.count, batch, present);
    if (!hits || !view->entry.allowed)
        return;
    batch_hash(&view->table, batch);
    for (size_t i = 0; i < batch->count; i++)
        if (present[i] && view_lists(view, batch->hashes[i], batch->keys[i]))
            present[i] = false;
}

/* A chunk that has to be repeated is halved, so that it comes to fit in a time step. */
int local_check_many(evb_filter *handle, const evb_key *keys, size_t count, bool *present)
{
    struct hash hashes[CHUNK];
    for (size_t done = 0, size = chunk_size(count); done < count;) {
        struct view *view = NULL;
        struct key_batch batch = {keys + done, hashes, .count = size};
        int code = filter_enter(local(handle), false, &view, &batch.now_ms);
        if (code)
            return filter_result(local(handle), code);
        view_check(view, &batch, present + done);
        bool again =
            view_may_have_missed(view, batch.now_ms) && memchr(present + done, false, size);
        filter_leave();
        done += again ? 0 : size;
        size = again ? (size + 1) / 2 : chunk_size(count - done);
    }
    return filter_result(local(handle), 0);
}

static inline int end_check(evb_filter *handle, bool *present)
{
    filter_leave();
    int code = filter_result(local(handle), 0);
    if (code)
        *present = true;
    return code;
}

/* For a pinned view of one segment. The general way is too long for two calls to overlap. */
__attribute__((noinline, flatten)) static int check_beside_list(evb_filter *handle, const void *key,
                                                                size_t size, bool *present,
                                                                const struct view *view)
{
    struct query query = {{key, size}, hash_for(&view->table, (evb_key){key, size}), 0};
    *present = segment_holds(view->newest, &query) && !view_lists(view, query.hash, query.key);
    return end_check(handle, present);
}

/* Out of line, since each instruction on the direct path keeps the next key's read waiting. */
__attribute__((noinline)) static int check_indirectly(evb_filter *handle, const void *key,
                                                      size_t size, bool *present)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = 0;
    do {
        code = filter_enter(local(handle), false, &view, &now_ms);
        *present = code || holds_key(view, now_ms, (evb_key){key, size});
    } while (!*present && view_may_have_missed(view, now_ms));
    if (code)
        return filter_failure(local(handle), code);
    return end_check(handle, present);
}

int local_check(evb_filter *handle, const void *key, size_t size, bool *present)
{
    struct thread *thread = this_thread;
    if (__builtin_expect(thread != NULL, 1)) {
        const struct view *view = pin(thread, &local(handle)->view);
        if (__builtin_expect(view_current(view) && view->check_key, 1))
            return view->check_key(&view->table, key, size, present, thread);
        if (view->simple && view_current(view))
            return check_beside_list(handle, key, size, present, view);
    }
    return check_indirectly(handle, key, size, present);
}

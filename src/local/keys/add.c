/* Adds, straight into the one segment where that is all there is to do. */
#include <string.h>

#include "local/keys/add_segmented.h"

/* After direct adds during which the revision moved: they stand, unless the files were swapped. */
__attribute__((noinline)) static int
redo_if_swapped(struct filter *filter, uint64_t id, const evb_key *keys, size_t count, bool *is_new)
{
    struct view *view = NULL;
    int code = filter_enter(filter, true, &view, &(uint64_t){0});
    if (code == EVB_DROPPED)
        memset(is_new, 0, count);
    if (code)
        return code;
    bool swapped = view->entry.files.id != id;
    filter_leave();
    return swapped ? add_segmented(filter, keys, count, is_new) : 0;
}

static int add_chunk(struct filter *filter, const evb_key *keys, size_t count, bool *is_new)
{
    struct view *view = NULL;
    int code = filter_enter(filter, true, &view, &(uint64_t){0});
    if (code)
        return code;
    if (!view->direct_add) {
        filter_leave();
        return add_segmented(filter, keys, count, is_new);
    }
    struct hash hashes[CHUNK];
    view->newest->probe->hash_keys(&view->hasher, keys, count, hashes);
    segment_add(view->newest, hashes, count, is_new);
    uint64_t counted = 0;
    for (size_t i = 0; i < count; i++)
        counted += is_new[i];
    if (view->kind->removes)
        counted = count;
    if (counted)
        header_add_count(view->newest->header, this_thread->stripe, counted);
    bool current = view_current(view);
    uint64_t id = view->entry.files.id;
    filter_leave();
    return current ? 0 : redo_if_swapped(filter, id, keys, count, is_new);
}

int local_add_many(evb_filter *handle, const evb_key *keys, size_t count, bool *is_new)
{
    bool unwanted[CHUNK];
    int code = 0;
    for (size_t done = 0; !code && done < count; done += CHUNK)
        code = add_chunk(local(handle), keys + done, chunk_size(count - done),
                         is_new ? is_new + done : unwanted);
    return filter_failure(local(handle), code);
}

__attribute__((noinline)) static int add_slowly(evb_filter *handle, evb_key key, bool *is_new)
{
    if (is_new)
        *is_new = false;
    return local_add_many(handle, &key, 1, is_new);
}

int local_add(evb_filter *handle, const void *key, size_t size, bool *is_new)
{
    struct filter *filter = local(handle);
    struct thread *thread = this_thread;
    if (!thread)
        return add_slowly(handle, (evb_key){key, size}, is_new);
    const struct view *view = pin(thread, &filter->view);
    if (!view->direct_add || !view_current(view)) {
        unpin(thread);
        return add_slowly(handle, (evb_key){key, size}, is_new);
    }
    bool won = view->newest->probe->add_key(&view->newest->table, &view->hasher, key, size);
    if (won || view->kind->removes)
        header_add_count(view->newest->header, thread->stripe, 1);
    bool current = view_current(view);
    uint64_t id = view->entry.files.id;
    unpin(thread);
    int code =
        current
            ? 0
            : filter_failure(filter, redo_if_swapped(filter, id, &(evb_key){key, size}, 1, &won));
    if (is_new)
        *is_new = won;
    return code;
}

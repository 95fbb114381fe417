#include "local/keys/keys.h"

#include <string.h>

#include "kind/expiring.h"
#include "layout/hash.h"

/* The newest segment is the largest, so it answers most hits. Each other sees what is left. */
static void check_older(const struct view *view, const struct hash *hashes, size_t count,
                        uint64_t now_ms, bool *present)
{
    struct hash open[CHUNK];
    uint16_t place[CHUNK];
    bool found[CHUNK];
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        open[left] = hashes[i];
        place[left] = (uint16_t)i;
        left += !present[i];
    }
    for (unsigned index = view->count - 1; left && index-- > 0;) {
        if (!segment_live(view, index, now_ms))
            continue;
        segment_check(view->segments[index], open, left, found);
        if (!memchr(found, true, left))
            continue;
        size_t kept = 0;
        for (size_t i = 0; i < left; i++) {
            present[place[i]] = found[i];
            open[kept] = open[i];
            place[kept] = place[i];
            kept += !found[i];
        }
        left = kept;
    }
}

static void check_chunk(const struct view *view, const evb_key *keys, size_t count, uint64_t now_ms,
                        bool *present)
{
    struct hash hashes[CHUNK];
    view->newest->probe->hash_keys(&view->hasher, keys, count, hashes);
    if (segment_live(view, view->count - 1, now_ms))
        segment_check(view->newest, hashes, count, present);
    else
        memset(present, 0, count);
    if (view->count > 1)
        check_older(view, hashes, count, now_ms, present);
    for (size_t i = 0; view->entry.allowed && i < count; i++)
        if (present[i] && allow_index_has(&view->allowed, &view->hasher, hashes[i], keys[i]))
            present[i] = false;
}

int local_check_many(evb_filter *handle, const evb_key *keys, size_t count, bool *present)
{
    for (size_t done = 0; done < count; done += CHUNK) {
        struct view *view = NULL;
        uint64_t now_ms = 0;
        int code = filter_enter(local(handle), false, &view, &now_ms);
        if (code)
            return filter_failure(local(handle), code);
        check_chunk(view, keys + done, chunk_size(count - done), now_ms, present + done);
        filter_leave();
    }
    return 0;
}

__attribute__((noinline)) static int check_slowly(evb_filter *handle, evb_key key, bool *present)
{
    *present = true;
    return local_check_many(handle, &key, 1, present);
}

__attribute__((noinline, flatten)) static bool check_in_all(const struct view *view, evb_key key,
                                                            uint64_t now_ms)
{
    struct hash hash = hash_key(&view->hasher, key.data, key.size);
    view_prefetch(view, hash);
    bool present = false;
    for (unsigned index = view->count; !present && index-- > 0;) {
        const struct segment *segment = view->segments[index];
        if (segment_live(view, index, now_ms))
            present = segment->probe->check_hash(&segment->table, hash);
    }
    return present && !allow_index_has(&view->allowed, &view->hasher, hash, key);
}

/* Out of line, since each instruction on the direct path keeps the next key's read waiting. */
__attribute__((noinline)) static bool check_indirectly(const struct view *view, evb_key key,
                                                       uint64_t now_ms)
{
    if (view->count > 1 || view_is(view, EVB_EXPIRING))
        return check_in_all(view, key, now_ms);
    const struct segment *only = view->newest;
    struct answer answer = only->probe->check_key(&only->table, &view->hasher, key.data, key.size);
    struct hash hash = {.cells = answer.cells};
    return answer.present && !allow_index_has(&view->allowed, &view->hasher, hash, key);
}

int local_check(evb_filter *handle, const void *key, size_t size, bool *present)
{
    struct thread *thread = this_thread;
    if (thread) {
        const struct view *view = pin(thread, &local(handle)->view);
        uint64_t now_ms = 0;
        if (view->direct_check ? view_current(view) : view_current_at(view, &now_ms)) {
            const struct segment *newest = view->newest;
            if (__builtin_expect(view->direct_check, 1))
                *present =
                    newest->probe->check_key(&newest->table, &view->hasher, key, size).present;
            else
                *present = check_indirectly(view, (evb_key){key, size}, now_ms);
            unpin(thread);
            return 0;
        }
        unpin(thread);
    }
    return check_slowly(handle, (evb_key){key, size}, present);
}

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
    if (view_is(view, EVB_COUNTING))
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
    if (won || view_is(view, EVB_COUNTING))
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

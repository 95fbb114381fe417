/* Checks: each segment that answers, then the allow-list. */
#include "local/keys/check.h"

#include <string.h>

#include "layout/hash.h"

size_t check_segments(const struct view *view, unsigned count, uint64_t now_ms, const evb_key *keys,
                      struct hash *hashes, size_t key_count, bool *present)
{
    struct hash open[CHUNK];
    uint16_t place[CHUNK];
    bool found[CHUNK];
    unsigned largest = count;
    for (unsigned index = 0; index < count; index++)
        if (segment_live(view, index, now_ms) &&
            (largest == count ||
             segment_pages(view->segments[index]) >= segment_pages(view->segments[largest])))
            largest = index;
    if (largest == count) {
        hash_keys(&view->table, keys, key_count, hashes);
        memset(present, 0, key_count);
        return 0;
    }
    /* The largest answers most hits, and best hides the hashing. Each other sees what is left. */
    size_t hits = segment_check(view->segments[largest], keys, hashes, key_count, present);
    struct hash *asked = hashes;
    size_t left = key_count;
    for (unsigned index = count; hits < key_count && index-- > 0;) {
        if (index == largest || !segment_live(view, index, now_ms))
            continue;
        if (key_count - hits < left - left / 8) { /* else asking again is cheaper than packing */
            asked = open;
            left = 0;
            for (size_t i = 0; i < key_count; i++) {
                open[left] = hashes[i];
                place[left] = (uint16_t)i;
                left += !present[i];
            }
        }
        if (!segment_check(view->segments[index], NULL, asked, left, found))
            continue;
        for (size_t i = 0; i < left; i++) {
            bool *answer = &present[asked == open ? place[i] : i];
            hits += found[i] & !*answer;
            *answer |= found[i];
        }
    }
    return hits;
}

__attribute__((flatten)) static bool holds_key(const struct view *view, uint64_t now_ms,
                                               evb_key key)
{
    struct hash hash = hash_for(&view->table, key);
    return segments_hold(view, view->list.count, now_ms, hash) && !view_lists(view, hash, key);
}

static void check_chunk(const struct view *view, uint64_t now_ms, const evb_key *keys, size_t count,
                        bool *present)
{
    struct hash hashes[CHUNK];
    size_t hits =
        view->simple ? segment_check(view->newest, keys, hashes, count, present)
                     : check_segments(view, view->list.count, now_ms, keys, hashes, count, present);
    for (size_t i = 0; hits && view->entry.allowed && i < count; i++)
        if (present[i] && view_lists(view, hashes[i], keys[i]))
            present[i] = false;
}

int local_check_many(evb_filter *handle, const evb_key *keys, size_t count, bool *present)
{
    for (size_t done = 0; done < count; done += CHUNK) {
        struct view *view = NULL;
        uint64_t now_ms = 0;
        int code = filter_enter(local(handle), false, &view, &now_ms);
        if (code)
            return filter_result(local(handle), code);
        check_chunk(view, now_ms, keys + done, chunk_size(count - done), present + done);
        filter_leave();
    }
    return filter_result(local(handle), 0);
}

/* Out of line, since each instruction on the direct path keeps the next key's read waiting. */
__attribute__((noinline)) static int check_indirectly(evb_filter *handle, const void *key,
                                                      size_t size, bool *present)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = filter_enter(local(handle), false, &view, &now_ms);
    *present = code || holds_key(view, now_ms, (evb_key){key, size});
    if (code)
        return filter_failure(local(handle), code);
    filter_leave();
    if ((code = filter_result(local(handle), 0)))
        *present = true;
    return code;
}

int local_check(evb_filter *handle, const void *key, size_t size, bool *present)
{
    struct thread *thread = this_thread;
    if (__builtin_expect(thread != NULL, 1)) {
        const struct view *view = pin(thread, &local(handle)->view);
        if (__builtin_expect(view_current(view) && view->check_key, 1))
            return view->check_key(&view->table, key, size, present, thread);
    }
    return check_indirectly(handle, key, size, present);
}

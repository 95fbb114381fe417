#include "local/keys/keys.h"

#include <string.h>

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
    for (unsigned index = view->list.count - 1; left && index-- > 0;) {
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
    if (segment_live(view, view->list.count - 1, now_ms))
        segment_check(view->newest, hashes, count, present);
    else
        memset(present, 0, count);
    if (view->list.count > 1)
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
    for (unsigned index = view->list.count; !present && index-- > 0;) {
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
    if (view->list.count > 1 || kind_has_ttl(view->kind))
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

/* How many times a dynamic or counting filter holds a key. */
#include "layout/counters.h"
#include "local/keys/keys.h"
#include "local/keys/slot_calls.h"

/* The check has brought the buckets into the cache, and has asked the allow-list. */
static void count_present(const struct view *view, struct key_batch *batch, unsigned *times)
{
    bool present[CHUNK];
    struct slot_call call;
    view_check(view, batch, present);
    batch_hash(&view->table, batch);
    begin_slot_call(&call, view, 0);
    for (size_t i = 0; i < batch->count; i++)
        times[i] = present[i] ? view->newest->probe->rules->count(&call, batch->hashes[i]) : 0;
}

static void count_in_counters(const struct view *view, struct key_batch *batch, unsigned *times)
{
    batch_hash(&view->table, batch);
    for (size_t i = 0; i < batch->count; i++)
        times[i] = view->entry.allowed && view_lists(view, batch->hashes[i], batch->keys[i])
                       ? 0
                       : counters_count(&view->newest->table, batch->hashes[i]);
}

/* With a TTL a key counts once. A check settles that, and must have seen the same files. */
static int count_live(evb_filter *handle, uint64_t id, struct key_batch *batch, unsigned *times)
{
    bool present[CHUNK];
    struct view *view = NULL;
    int code = local_check_many(handle, batch->keys, batch->count, present);
    if (code)
        return code;
    for (size_t i = 0; i < batch->count; i++)
        times[i] = present[i];
    code = filter_enter(local(handle), false, &view, &(uint64_t){0});
    if (code)
        return filter_failure(local(handle), code);
    code = view->entry.files.id == id ? 0 : SWAPPED;
    filter_leave();
    return code;
}

static int try_chunk(evb_filter *handle, const evb_key *keys, size_t count, unsigned *times)
{
    struct hash hashes[CHUNK];
    struct view *view = NULL;
    int code = filter_enter(local(handle), false, &view, &(uint64_t){0});
    if (code)
        return filter_failure(local(handle), code);
    const struct kind *kind = view->kind;
    uint64_t id = view->entry.files.id;
    struct key_batch batch = {keys, hashes, .count = count};
    if (kind->layout->tags == COUNTS)
        count_present(view, &batch, times);
    else if (kind->layout == &counters_layout)
        count_in_counters(view, &batch, times);
    filter_leave();
    if (!kind->removes)
        return filter_failure(
            local(handle),
            fail(EVB_UNSUPPORTED,
                 "its kind is %s, and only a dynamic or counting filter counts each key",
                 kind->name));
    return kind_has_ttl(kind) ? count_live(handle, id, &batch, times) : 0;
}

static int count_chunk(evb_filter *handle, const evb_key *keys, size_t count, unsigned *times)
{
    int code = SWAPPED;
    while (code == SWAPPED)
        code = try_chunk(handle, keys, count, times);
    return code;
}

int local_key_counts(evb_filter *handle, const evb_key *keys, size_t count, unsigned *times)
{
    int code = count_chunk(handle, keys, chunk_size(count), times);
    for (size_t done = CHUNK; !code && done < count; done += CHUNK)
        code = count_chunk(handle, keys + done, chunk_size(count - done), times + done);
    return code;
}

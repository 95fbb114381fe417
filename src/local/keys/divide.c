/* Dividing a batch among threads, so that their adds give what one call would have given. */
#include "local/keys/keys.h"

/*
 * Where a batch may start a segment, the order decides which keys go there, and which are left if
 * that fails. Each call that takes keys off an allow-list is a commit.
 */
static bool must_stay_whole(const struct view *view, size_t count, uint64_t now_ms)
{
    const struct segment *newest = view->newest;
    if (view->entry.allowed || newest->table.layout->sealed ||
        needs_next_step(&view->list, (struct requests){0}, now_ms))
        return true;
    if (!newest->reserves && !kind_is_dynamic(view->kind))
        return false;
    uint64_t load = newest->reserves ? word_load(&newest->header->reserved)
                                     : view_load_of(view, newest, now_ms);
    return load + count > newest->fixed.shape.room;
}

int local_divide_keys(evb_filter *handle, const evb_key *keys, size_t count, unsigned shares,
                      uint8_t *share_of)
{
    struct view *view = NULL;
    uint64_t now_ms = 0;
    int code = filter_enter(local(handle), false, &view, &now_ms);
    if (code)
        return filter_failure(local(handle), code);
    const struct table table = view->table;
    bool divides = !must_stay_whole(view, count, now_ms);
    filter_leave();
    /* Each share is a run of pages, and keys in different pages have no effect on each other. */
    uint64_t page_width = UINT64_MAX / table.geometry.pages;
    struct hash hashes[CHUNK];
    for (size_t done = 0; divides && done < count; done += CHUNK) {
        struct key_batch batch = {keys + done, hashes, .count = chunk_size(count - done)};
        batch_hash(&table, &batch);
        for (size_t i = 0; i < batch.count; i++)
            share_of[done + i] =
                (uint8_t)high_product(page_of(&table, hashes[i]) * page_width, shares);
    }
    return 0;
}

/* Taking keys out of a counting filter. */
#include "base/error.h"
#include "local/keys/keys.h"

/*
 * Counters that have stuck outlast their keys. Verify takes a page of them for damage if the count
 * is within the room, so it must hear that they came from keys.
 */
static void note_saturation(const struct segment *segment, struct hash seed)
{
    struct header *header = segment->header;
    uint64_t room = segment->fixed.shape.room;
    bool saturated = header_count(header) / 8 > room && word_load(&header->uneven) <= room;
    for (unsigned i = 0; saturated && i < 16; i++) {
        uint64_t stranger = remix(seed.page, i);
        saturated = segment->probe->check_hash(&segment->table, (struct hash){stranger, stranger});
    }
    if (saturated)
        word_add(&header->uneven, room + 1);
}

static void remove_chunk(const struct view *view, const evb_key *keys, size_t count, bool *removed)
{
    struct segment *segment = view->newest;
    struct hash hashes[CHUNK];
    segment_check(segment, keys, hashes, count, removed); /* also brings the lines into the cache */
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        /* A listed key is a known false positive: its counters belong to other keys. */
        removed[i] = removed[i] && !view_lists(view, hashes[i], keys[i]) &&
                     segment->probe->remove(&segment->table, hashes[i]);
        total += removed[i];
    }
    if (hashes[0].page % 64 < total) /* only now and then, as the count is slow to read */
        note_saturation(segment, hashes[0]);
    if (total)
        header_add_count(segment->header, this_thread->stripe, -total);
}

/* A remove that a swap overtakes is not repeated: the new files may never have had the key. */
static int remove_keys(struct filter *filter, const evb_key *keys, size_t count, bool *removed)
{
    bool unwanted[CHUNK];
    size_t done = 0;
    do {
        struct view *view = NULL;
        int code = filter_enter(filter, false, &view, &(uint64_t){0});
        if (!code && view->kind->removes && count && !view->writing) {
            filter_leave();
            code = filter_enter(filter, true, &view, &(uint64_t){0});
        }
        if (code)
            return code;
        const struct kind *kind = view->kind;
        if (kind->removes && count)
            remove_chunk(view, keys + done, chunk_size(count - done),
                         removed ? removed + done : unwanted);
        filter_leave();
        if (!kind->removes)
            return fail(EVB_UNSUPPORTED,
                        "its kind is %s, and only a counting filter can remove keys", kind->name);
        done += CHUNK;
    } while (done < count);
    return 0;
}

int local_remove_many(evb_filter *handle, const evb_key *keys, size_t count, bool *removed)
{
    return filter_failure(local(handle), remove_keys(local(handle), keys, count, removed));
}

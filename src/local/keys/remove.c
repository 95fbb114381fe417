/* Taking keys out of a counting or dynamic filter. */
#include <string.h>

#include "local/handle/health.h"
#include "local/keys/keys.h"
#include "local/keys/slot_calls.h"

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
        saturated = segment_holds(segment, &(struct query){.hash = {stranger, stranger}});
    }
    if (saturated)
        word_add(&header->uneven, room + 1);
}

/* The check passes over listed keys: their counters belong to other keys. */
static void remove_from_counters(const struct view *view, struct key_batch *batch, bool *removed)
{
    bool present[CHUNK];
    view_check(view, batch, present); /* also brings the lines into the cache */
    batch_hash(&view->table, batch);
    memset(removed, 0, batch->count);
    for (unsigned index = view->list.count; index-- > 0;) {
        const struct segment *segment = view->segments[index];
        uint64_t total = 0;
        for (size_t i = 0; i < batch->count; i++)
            if (present[i] && !removed[i]) {
                struct query query = {batch->keys[i], batch->hashes[i], batch->now_ms};
                total += removed[i] = segment->probe->remove(&segment->table, &query);
            }
        if (batch->hashes[0].page % 64 <
            total) /* only now and then, as the count is slow to read */
            note_saturation(segment, batch->hashes[0]);
        count_in(segment, -total);
    }
}

/* Of the keys that it was given, those at `places`. */
static void remove_part(const struct view *view, struct key_batch *batch, struct batch_part *part,
                        size_t count, bool *removed)
{
    bool found[CHUNK];
    remove_from_slots(view, part_of(&view->table, batch, part, count), found);
    for (size_t i = 0; i < count; i++)
        removed[part->places[i]] = found[i];
}

/* Passes over listed keys too and, if it is a repeat, those that it has `removed`. */
static void remove_dynamic(const struct view *view, struct key_batch *batch, bool repeat,
                           bool *removed)
{
    if (!view->entry.allowed && !repeat) {
        remove_from_slots(view, batch, removed);
        return;
    }
    struct batch_part part;
    size_t count = 0;
    batch_hash(&view->table, batch);
    for (size_t i = 0; i < batch->count; i++) {
        removed[i] = repeat && removed[i];
        part.places[count] = (uint16_t)i;
        count += !removed[i] && !view_lists(view, batch->hashes[i], batch->keys[i]);
    }
    remove_part(view, batch, &part, count, removed);
}

static int require_removes(const struct view *view)
{
    if (!view->kind->removes)
        return fail(EVB_UNSUPPORTED,
                    "its kind is %s, and only a dynamic or counting filter can remove keys; fill a "
                    "new one of the kind dynamic",
                    view->kind->name);
    if (view->kind->layout->tags == COUNTS && (view->entry.unclean || headers_say_unclean(view)))
        return fail(EVB_UNCLEAN,
                    "it is unclean: keys added after its last sync may be missing, and removing "
                    "one of those could make another key absent; first " ADD_AGAIN);
    return 0;
}

/* For reading first, so that a refusal changes nothing. */
static int enter_to_remove(struct filter *filter, struct key_batch *batch, struct view **view)
{
    int code = filter_enter(filter, false, view, &batch->now_ms);
    if (!code && batch->count && !(*view)->writing && require_removes(*view) == 0) {
        filter_leave();
        code = filter_enter(filter, true, view, &batch->now_ms);
    }
    if (!code && (code = require_removes(*view)))
        filter_leave();
    return code;
}

/*
 * A remove that a swap overtakes is not repeated: the new files may never have had the key. One
 * that may have missed a key is, as a check would be, in ever smaller parts.
 */
static int remove_chunk(struct filter *filter, const evb_key *keys, size_t count, bool *removed)
{
    struct hash hashes[CHUNK];
    uint64_t id = 0;
    size_t done = 0;
    size_t size = count;
    do {
        struct view *view = NULL;
        struct key_batch batch = {count ? keys + done : NULL, hashes, .count = size};
        int code = enter_to_remove(filter, &batch, &view);
        if (code)
            return code;
        if (!count || (id && id != view->entry.files.id)) {
            filter_leave();
            return 0;
        }
        if (kind_is_dynamic(view->kind))
            remove_dynamic(view, &batch, id, removed + done);
        else
            remove_from_counters(view, &batch, removed);
        id = view->entry.files.id;
        bool again =
            view_may_have_missed(view, batch.now_ms) && memchr(removed + done, false, size);
        filter_leave();
        done += again ? 0 : size;
        size = again ? (size + 1) / 2 : size < count - done ? size : count - done;
    } while (done < count);
    return 0;
}

int local_remove_many(evb_filter *handle, const evb_key *keys, size_t count, bool *removed)
{
    bool unwanted[CHUNK];
    size_t done = 0;
    int code = 0;
    do {
        code = remove_chunk(local(handle), count ? keys + done : NULL, chunk_size(count - done),
                            removed ? removed + done : unwanted);
        done += CHUNK;
    } while (!code && done < count);
    return filter_failure(local(handle), code);
}

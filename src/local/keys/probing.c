#include "local/keys/probing.h"

#include <string.h>

#include "base/machine.h"
#include "layout/hash.h"

enum {
    RESIDENCY_SAMPLES = 8,
    SAMPLED_BATCH = 64, /* keys for each look at a warm file, if batches are smaller */
    SCREENED_BATCH = 4, /* fewer keys wait for memory once, however many lines they fetch */
};

struct key_batch *part_of(const struct table *table, struct key_batch *whole,
                          struct batch_part *part, size_t count)
{
    batch_hash(table, whole);
    for (size_t i = 0; i < count; i++)
        part->hashes[i] = whole->hashes[part->places[i]];
    const evb_key *keys = whole->places ? NULL : whole->keys;
    part->batch = (struct key_batch){keys, part->hashes, count, whole->now_ms, true, part->places};
    return &part->batch;
}

/* Written only if it changes, as every thread reads that cache line. */
static void remember(atomic_bool *hint, bool value)
{
    if (*hint != value)
        *hint = value;
}

/* Slots have a page for each `side`. */
static void *page_for(const struct segment *segment, struct hash hash, unsigned side)
{
    const struct table *table = &segment->table;
    uint64_t page =
        table->layout->tags
            ? (uint64_t)(place_of(table, hash).buckets[side] - table->words) / PAGE_WORDS
            : high_product(hash.page, table->home_lines) / PAGE_LINES;
    return (void *)segment_page(segment, page);
}

/* Faults would wait for the disk one at a time. A call for each key is wasted on a warm file. */
void start_reads(struct segment *segment, struct key_batch *batch)
{
    const struct table *table = &segment->table;
    size_t count = batch->count;
    if (!segment->page_by_page || count < 2 || table->layout->reads_keys)
        return;
    bool cold = segment_pages(segment) * PAGE_BYTES > machine_memory_bytes();
    if (!cold && count < SAMPLED_BATCH && this_thread &&
        ++this_thread->small_batches % SAMPLED_BATCH >= count && !segment->was_cold)
        return;
    size_t stride = count / RESIDENCY_SAMPLES + RESIDENCY_SAMPLES;
    for (size_t i = 0; i < count && !cold; i += stride)
        cold = !sys_resident(page_for(
            segment, batch->hashed ? batch->hashes[i] : hash_for(table, batch->keys[i]), 0));
    remember(&segment->was_cold, cold);
    if (cold)
        batch_hash(table, batch);
    for (size_t i = 0; cold && i < count; i++)
        for (unsigned side = 0; side <= (table->layout->tags != NO_SLOTS); side++)
            sys_advise(page_for(segment, batch->hashes[i], side), PAGE_BYTES, MADV_WILLNEED);
}

/* Checks in full the keys that have passed the screen. Only layouts of our own hash have one. */
static size_t check_passed(const struct segment *segment, struct key_batch *batch, bool *present)
{
    struct batch_part passed;
    bool found[CHUNK];
    size_t left = find_places(present, batch->count, 0, passed.places);
    size_t hits = segment->probe->check(&segment->table,
                                        part_of(&segment->table, batch, &passed, left), found);
    for (size_t i = 0; i < left; i++)
        present[passed.places[i]] = found[i];
    return hits;
}

size_t segment_check(struct segment *segment, struct key_batch *batch, bool *present)
{
    const struct probe *probe = segment->probe;
    start_reads(segment, batch);
    if (!probe->screen || batch->count < SCREENED_BATCH)
        return probe->check(&segment->table, batch, present);
    bool screens = !segment->had_hits;
    size_t hits = (screens ? probe->screen : probe->check)(&segment->table, batch, present);
    if (screens && hits)
        hits = check_passed(segment, batch, present);
    remember(&segment->had_hits, hits > batch->count / 3);
    return hits;
}

struct added segment_add(struct segment *segment, struct key_batch *batch, bool overdraws,
                         unsigned char *outcomes)
{
    size_t count = batch->count;
    size_t given = reserve_room(segment, count, overdraws);
    if (given < count) {
        batch_hash(&segment->table, batch);
        memset(outcomes + given, NO_ROOM, count - given);
    }
    batch->count = given;
    start_reads(segment, batch);
    struct added added =
        given ? segment->probe->add(&segment->table, batch, outcomes) : (struct added){0};
    batch->count = count;
    return_room(segment, given - added.new);
    added.no_room += count - given;
    return added;
}

size_t segments_check(const struct view *view, unsigned count, struct key_batch *batch,
                      bool *present)
{
    struct batch_part open;
    bool found[CHUNK];
    size_t keys = batch->count;
    unsigned largest = count;
    for (unsigned index = 0; index < count; index++)
        if (segment_live(view, index, batch->now_ms) &&
            (largest == count ||
             segment_pages(view->segments[index]) >= segment_pages(view->segments[largest])))
            largest = index;
    if (largest == count) {
        memset(present, 0, keys);
        return 0;
    }
    /* The largest answers most hits, and best hides the hashing. Each other sees what is left. */
    size_t hits = segment_check(view->segments[largest], batch, present);
    struct key_batch *asked = batch;
    size_t left = keys;
    for (unsigned index = count; hits < keys && index-- > 0;) {
        if (index == largest || !segment_live(view, index, batch->now_ms))
            continue;
        if (keys - hits < left - left / 8) { /* else asking again is cheaper than packing */
            left = 0;
            for (size_t i = 0; i < keys; i++) {
                open.places[left] = (uint16_t)i;
                left += !present[i];
            }
            asked = part_of(&view->table, batch, &open, left);
        }
        if (!segment_check(view->segments[index], asked, found))
            continue;
        for (size_t i = 0; i < left; i++) {
            bool *answer = &present[asked == batch ? i : open.places[i]];
            hits += found[i] & !*answer;
            *answer |= found[i];
        }
    }
    return hits;
}

/*
 * The one contract of every segment. Keys, their hashes and the time go in. A check says present or
 * absent, and an add new, present or no room.
 */
#ifndef EVB_PROBING_H
#define EVB_PROBING_H

#include "local/handle/view.h"

/* For as many of `keys` as fit or, if it `overdraws`, for all. */
static inline size_t reserve_room(const struct segment *segment, size_t keys, bool overdraws)
{
    if (!segment->reserves)
        return keys;
    uint64_t room = segment->fixed.shape.room;
    uint64_t reserved = word_load(&segment->header->reserved);
    while (!segment->table.layout->sealed) {
        uint64_t left = reserved < room ? room - reserved : 0;
        size_t given = overdraws || keys < left ? keys : left;
        if (!given || word_swap(&segment->header->reserved, &reserved, reserved + given))
            return given;
    }
    return 0;
}

static inline void return_room(const struct segment *segment, size_t keys)
{
    if (segment->reserves && keys)
        word_add(&segment->header->reserved, -(uint64_t)keys);
}

static inline bool segment_holds(const struct segment *segment, const struct query *query)
{
    return segment->probe->check_one(&segment->table, query);
}

static inline enum outcome segment_add_one(const struct segment *segment, const struct query *query)
{
    if (!reserve_room(segment, 1, false))
        return NO_ROOM;
    enum outcome outcome = segment->probe->add_one(&segment->table, query);
    return_room(segment, outcome != NEW);
    return outcome;
}

void start_reads(struct segment *segment, struct key_batch *batch);

/* The same two for a batch, with any disk reads started together. */
size_t segment_check(struct segment *segment, struct key_batch *batch, bool *present);
struct added segment_add(struct segment *segment, struct key_batch *batch, bool overdraws,
                         unsigned char *outcomes);

/* These ask those of a view's oldest `count` segments that answer, whatever its allow-list says. */
size_t segments_check(const struct view *view, unsigned count, struct key_batch *batch,
                      bool *present);

static inline bool segments_hold(const struct view *view, unsigned count, const struct query *query)
{
    while (count-- > 0)
        if (segment_live(view, count, query->now_ms) && segment_holds(view->segments[count], query))
            return true;
    return false;
}

/* Some keys of a batch, with their hashes packed for a probe. */
struct batch_part {
    struct key_batch batch;
    uint16_t places[CHUNK];
    struct hash hashes[CHUNK];
};

/* Once `count` places are filled in. A part of a part has only hashes. */
struct key_batch *part_of(const struct table *table, struct key_batch *whole,
                          struct batch_part *part, size_t count);

#endif

/*
 * The layouts of dynamic filters. A key has a fingerprint and two buckets. A slot lies within one
 * word, and holds a fingerprint with a tag above it: a count, or a deadline. No slot ever moves.
 */
#ifndef EVB_SLOTS_H
#define EVB_SLOTS_H

#include "layout/layout.h"

enum {
    TTL_STEPS = 32,
    LIFE_STEPS = TTL_STEPS + 1, /* from the step of an add, which may be nearly over */
    MAX_STEP_BITS = 20,
    /* With no fingerprint, the tag of a slot that was used. So verify can tell it from damage. */
    TAG_FREED = 1
};

/* Each from the narrowest slots to the widest, and then NULL. */
extern const struct layout *const COUNTED_LAYOUTS[];
extern const struct layout *const TIMED_LAYOUTS[];
extern const struct layout counted_16_layout, counted_21_layout, counted_32_layout,
    counted_64_layout, timed_32_layout, timed_64_layout;

/* With every slot taken. */
double slots_worst_rate(const struct layout *layout);
/* The keys that steady adds and removes find room for, and the fewest pages that give it. */
double slots_room(const struct layout *layout, uint64_t pages);
uint64_t slots_pages(const struct layout *layout, double keys);
struct geometry slots_geometry(const struct layout *layout, uint64_t pages, unsigned salt);

/* Each segment has its own, so that keys which collide in one do not in the next. */
static inline unsigned salt_of(const struct geometry *geometry)
{
    return geometry->line_cells;
}

/* In a count, this means "stays for ever". The tags below it stand for one add, two, and so on. */
static inline uint64_t highest_tag(const struct layout *layout)
{
    return (UINT64_C(1) << (layout->cell_bits - layout->print_bits)) - 1;
}

/* Since 1970, so that all of a filter's segments start their steps together. */
static inline uint64_t step_at(uint64_t ttl_ms, uint64_t now_ms)
{
    return now_ms * TTL_STEPS / ttl_ms;
}

static inline void slots_set_clock(struct table *table, uint64_t ttl_ms, uint64_t start_ms)
{
    table->slots.ttl_ms = ttl_ms;
    table->slots.first_step = step_at(ttl_ms, start_ms);
}

/* A step as this segment counts them, or the nearest that it can. */
static inline uint64_t tag_of_step(const struct table *table, uint64_t step)
{
    uint64_t tag = step > table->slots.first_step ? step - table->slots.first_step : 0;
    return tag < table->slots.last_tag ? tag : table->slots.last_tag;
}

/* Added to a word's tags, this marks the slots whose deadlines come after `step`. */
static inline uint64_t marker_after(const struct table *table, uint64_t step)
{
    const struct slot_shape *slots = &table->slots;
    return slots->each * (slots->last_tag - tag_of_step(table, step)) << (slots->print_bits - 1);
}

struct place {
    shared_word *buckets[2];
    uint64_t prints; /* the fingerprint, in every slot of a word */
};

/* Either bucket and the fingerprint give the other, so keys that can share a slot share both. */
static inline struct place place_of(const struct table *table, struct hash hash)
{
    const struct slot_shape *slots = &table->slots;
    uint64_t print = 1 + high_product(remix(hash.cells + slots->salt, 1), slots->print_count);
    uint64_t left = high_product(remix(hash.page + slots->salt, 0), slots->pairs);
    uint64_t sum = high_product(print * UINT64_C(0x9e3779b97f4a7c15), slots->pairs);
    uint64_t right = sum - left + (sum < left ? slots->pairs : 0);
    return (struct place){{table->words + 2 * left * slots->bucket_words,
                           table->words + (2 * right + 1) * slots->bucket_words},
                          print * slots->each};
}

/* One segment's part in a call. */
struct slot_segment {
    const struct table *table;
    uint64_t live; /* marker_after() the caller's step */
    /* What the call has done, for the header. */
    uint32_t taken;
    uint32_t freed; /* with deadlines, only as they are taken again */
    uint32_t stuck;
    uint32_t renewed;
};

/* A call on all of a filter's segments, as of one view and one reading of the clock. */
struct slot_call {
    unsigned count;
    unsigned first_open;  /* with counts, earlier segments take no new keys */
    bool changes_repeats; /* an add of a present key counts, or renews it */
    bool outdated;        /* the revision had moved after the last key that was added */
    const shared_word *revision_at;
    uint64_t revision;
    uint64_t deadline; /* the tag that adds give in the newest segment */
    uint64_t kept;     /* as `live`, for an earlier step: the slots to take last */
    size_t ended_count;
    struct slot_segment segments[MAX_SEGMENTS];
    /* Deadlines that renewals and removes took from keys, each below its segment's index. */
    uint32_t ended[CHUNK];
};

/* The rules that span segments. A batch has CHUNK keys at most. */
struct slot_rules {
    /* Returns how many it added. It stops before a key with no room, or once `outdated`. */
    size_t (*add)(struct slot_call *, struct key_batch *, bool *is_new);
    void (*remove)(struct slot_call *, struct key_batch *, bool *found);
    unsigned (*count)(const struct slot_call *, struct hash);
};

const struct probe *slots_plain_probe(bool timed);
const struct probe *slots_avx2_probe(bool timed); /* NULL in a build without it */

/* What is in some pages. Start from zeros. */
struct census {
    uint64_t used; /* now or earlier */
    uint64_t live;
    uint64_t stuck;
    uint64_t latest_tag;
    uint64_t impossible;
};

/* `step` counts only with deadlines. */
void census_add(struct census *census, const struct table *table, const shared_word *page,
                uint64_t step);

/* In a header's `uneven`, from when a mirror pass first changes its slots until that commits. */
#define BEING_COPIED (UINT64_C(1) << 48)

int verify_slots(const struct segment_reader *reader);

#endif

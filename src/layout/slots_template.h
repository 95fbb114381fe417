/* Makes the probes of slots, for single keys and batches. Include it as slots_scan.h says. */
#ifndef EVB_SLOTS_TEMPLATE_H
#define EVB_SLOTS_TEMPLATE_H

#include "layout/hash.h"
#include "layout/slots_rules.h"

#define ENTRY static __attribute__((flatten)) TARGET

enum verb {
    ADD,
    REMOVE
};

enum {
    CHECKS_AHEAD = 32,
    CHANGES_AHEAD = 16,
    GROUP_KEYS = 4,
    RING_PLACES = 256
};

INLINE struct hash hash_at(const struct table *table, const struct key_batch *batch, size_t i)
{
    if (batch->hashed)
        return batch->hashes[i];
    __builtin_prefetch(batch->keys[i + KEYS_AHEAD < batch->count ? i + KEYS_AHEAD : i].data);
    return batch->hashes[i] = hash_for(table, batch->keys[i]);
}

INLINE void fetch_place(const struct table *table, const struct place *place)
{
    __builtin_prefetch((const void *)place->buckets[0], 0, 2);
    __builtin_prefetch((const void *)place->buckets[1], 0, 2);
    if (has_second_line(&table->slots)) {
        __builtin_prefetch((const void *)(place->buckets[0] + LINE_WORDS), 0, 2);
        __builtin_prefetch((const void *)(place->buckets[1] + LINE_WORDS), 0, 2);
    }
}

/*
 * For `size` keys from `first`. Each fetch waits for its page's address, and an atomic write waits
 * for them all. So those of one segment go back to back, where the waits overlap.
 */
INLINE void fetch_group(const struct slot_call *call, unsigned count, const struct key_batch *batch,
                        size_t first, size_t size, struct place *restrict places)
{
    struct place *end = places;
    for (size_t i = first; i < first + size; i++) {
        struct hash hash = hash_at(call->segments[0].table, batch, i);
        for (unsigned segment = 0; segment < count; segment++, end++) {
            *end = place_of(call->segments[segment].table, hash);
            if (count > 1)
                fetch_place(call->segments[segment].table, end);
        }
    }
    for (const struct place *at = places; count == 1 && at < end; at++)
        fetch_place(call->segments->table, at);
}

/* As in pipeline.h, for a key's buckets in every segment. Returns how many keys are done. */
INLINE size_t run_batch(struct slot_call *call, enum verb verb, bool timed, unsigned count,
                        struct key_batch *given, bool *restrict results)
{
    const struct key_batch batch = *given; /* or each store would make the compiler read it again */
    struct place ring[RING_PLACES];
    size_t ahead = CHANGES_AHEAD;
    while (ahead * count > RING_PLACES)
        ahead /= 2;
    size_t group = count == 1 ? GROUP_KEYS : 1;
    size_t fetched = 0;
    for (size_t i = 0; i < batch.count; i++) {
        for (; fetched < batch.count && fetched + group <= i + ahead; fetched += group)
            fetch_group(call, count, &batch, fetched,
                        batch.count - fetched < group ? batch.count - fetched : group,
                        ring + (fetched & (ahead - 1)) * count);
        const struct place *places = ring + (i & (ahead - 1)) * count;
        if (verb == REMOVE) {
            results[i] = (timed ? remove_timed : remove_counted)(call, count, places);
        } else {
            unsigned outcome = add_key(call, timed, count, places);
            if (outcome == NO_ROOM)
                return i;
            results[i] = outcome == NEW;
            if (revision_load(call->revision_at) != call->revision) {
                call->outdated = true;
                return i + 1;
            }
        }
    }
    given->hashed = true;
    return batch.count;
}

INLINE struct slot_segment segment_at(const struct table *table, bool timed, uint64_t now_ms)
{
    return (struct slot_segment){
        table, .live = timed ? marker_after(table, step_at(table->slots.ttl_ms, now_ms)) : 0};
}

INLINE bool holds_hash(const struct table *table, bool timed, struct hash hash, uint64_t now_ms)
{
    struct slot_segment segment = segment_at(table, timed, now_ms);
    struct place place = place_of(table, hash);
    return has_match(&segment, timed, &place);
}

/* With no atomic writes to wait for, it is faster to hash the next key during each fetch. */
INLINE size_t check_batch(const struct table *shared, bool timed, struct key_batch *given,
                          bool *restrict present)
{
    const struct table table = *shared; /* or each fence would make the compiler read it again */
    const struct key_batch batch = *given;
    const struct slot_segment segment = segment_at(&table, timed, batch.now_ms);
    struct place ring[CHECKS_AHEAD];
    size_t hits = 0;
    size_t i = 0;
    for (; i < batch.count && i < CHECKS_AHEAD; i++) {
        ring[i] = place_of(&table, hash_at(&table, &batch, i));
        fetch_place(&table, &ring[i]);
    }
    for (; i < batch.count; i++) {
        struct place *at = &ring[i % CHECKS_AHEAD];
        struct hash hash = hash_at(&table, &batch, i);
        hits += present[i - CHECKS_AHEAD] = has_match(&segment, timed, at);
        *at = place_of(&table, hash);
        fetch_place(&table, at);
    }
    for (i = i > CHECKS_AHEAD ? i - CHECKS_AHEAD : 0; i < batch.count; i++)
        hits += present[i] = has_match(&segment, timed, &ring[i % CHECKS_AHEAD]);
    given->hashed = true;
    return hits;
}

INLINE size_t change_batch(struct slot_call *call, enum verb verb, bool timed,
                           struct key_batch *batch, bool *results)
{
    return call->count == 1 ? run_batch(call, verb, timed, 1, batch, results)
                            : run_batch(call, verb, timed, call->count, batch, results);
}

ENTRY int counted_check_key(const struct table *table, const void *key, size_t size, bool *present,
                            struct thread *pinned)
{
    *present = holds_hash(table, false, hash_for(table, (evb_key){key, size}), 0);
    unpin(pinned);
    return 0;
}

/* A twin's adds count too, so the sum is never too low. */
ENTRY unsigned counted_count(const struct slot_call *call, struct hash hash)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < call->count; i++) {
        const struct table *table = call->segments[i].table;
        struct place place = place_of(table, hash);
        struct slot_sets matches = find_matches(&call->segments[i], false, &place);
        for (unsigned side = 0; side < 2; side++)
            for (uint64_t set = matches.in[side]; set; set &= set - 1) {
                struct reading now =
                    read_slot(&table->slots, first_slot(&table->slots, place.buckets[side], set));
                if (now.print != first_print(&table->slots, place.prints))
                    continue;
                if (now.tag == table->slots.last_tag)
                    return EVB_STUCK;
                sum += (unsigned)now.tag + 1;
            }
    }
    return sum;
}

#define SLOT_ENTRIES(name, timed)                                                                  \
    ENTRY bool name##_check_one(const struct table *table, const struct query *query)              \
    {                                                                                              \
        return holds_hash(table, timed, query->hash, query->now_ms);                               \
    }                                                                                              \
    ENTRY size_t name##_check(const struct table *table, struct key_batch *batch, bool *present)   \
    {                                                                                              \
        return check_batch(table, timed, batch, present);                                          \
    }                                                                                              \
    ENTRY size_t name##_add(struct slot_call *call, struct key_batch *batch, bool *is_new)         \
    {                                                                                              \
        return change_batch(call, ADD, timed, batch, is_new);                                      \
    }                                                                                              \
    ENTRY void name##_remove(struct slot_call *call, struct key_batch *batch, bool *found)         \
    {                                                                                              \
        change_batch(call, REMOVE, timed, batch, found);                                           \
    }

SLOT_ENTRIES(counted, false)
SLOT_ENTRIES(timed, true)

static const struct probe counted_probe = {
    counted_check_key, counted_check_one, counted_check,
    .rules = &(const struct slot_rules){counted_add, counted_remove, counted_count}};

static const struct probe timed_probe = {
    NULL, timed_check_one, timed_check,
    .rules = &(const struct slot_rules){timed_add, timed_remove, NULL}};

#endif

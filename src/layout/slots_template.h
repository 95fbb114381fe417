/*
 * The rules for keys in slots, and the probes that follow them. tests/model searches these rules,
 * so change the two together. Include it as slots_scan.h
 * says. `timed`, and a `count` of 1, are constants.
 */
#ifndef EVB_SLOTS_TEMPLATE_H
#define EVB_SLOTS_TEMPLATE_H

#include "layout/hash.h"
#include "layout/slots_scan.h"

#define ENTRY static __attribute__((flatten)) TARGET

/* The outcomes of one key beside those of every layout. */
enum {
    AGAIN = NO_ROOM + 1
};

/* Every add counts, in the slot that matches. The highest count stays for ever. */
INLINE bool count_again(struct slot_segment *segment, const struct place *place, struct slot slot)
{
    const struct slot_shape *slots = &segment->table->slots;
    struct reading was = read_slot(slots, slot);
    if (was.print != first_print(slots, place->prints))
        return false;
    if (was.tag == slots->last_tag)
        return true;
    bool counted = write_slot(slots, slot, was, was.print, was.tag + 1);
    segment->stuck += counted && was.tag + 1 == slots->last_tag;
    return counted;
}

INLINE void note_ended(struct slot_call *call, unsigned index, uint64_t tag)
{
    call->ended[call->ended_count++] = (struct ended){index, tag};
}

/* In the newest segment. A deadline only rises. */
INLINE bool renew(struct slot_call *call, unsigned index, const struct place *place,
                  struct slot slot)
{
    struct slot_segment *segment = &call->segments[index];
    const struct slot_shape *slots = &segment->table->slots;
    struct reading was = read_slot(slots, slot);
    if (was.print != first_print(slots, place->prints) || !is_live(segment, slot, was))
        return false;
    if (was.tag >= call->deadline)
        return true;
    if (!write_slot(slots, slot, was, was.print, call->deadline))
        return false;
    segment->renewed++;
    note_ended(call, index, was.tag);
    return true;
}

INLINE unsigned add_repeat(struct slot_call *call, bool timed, unsigned index,
                           const struct place *place)
{
    if (!call->changes_repeats)
        return PRESENT;
    struct slot_segment *segment = &call->segments[index];
    struct slot_sets matches = find_matches(segment, timed, place);
    if (!count_slots(matches))
        return AGAIN;
    struct slot slot = first_of_larger(&segment->table->slots, place, matches);
    return (timed ? renew(call, index, place, slot) : count_again(segment, place, slot)) ? PRESENT
                                                                                         : AGAIN;
}

INLINE bool claim(struct slot_call *call, bool timed, unsigned index, const struct place *place,
                  struct slot_sets free)
{
    struct slot_segment *segment = &call->segments[index];
    const struct slot_shape *slots = &segment->table->slots;
    struct slot slot = first_of_larger(slots, place, free);
    struct reading was = read_slot(slots, slot);
    if ((timed ? is_live(segment, slot, was) : was.print != 0) ||
        !write_slot(slots, slot, was, first_print(slots, place->prints),
                    timed ? call->deadline : 0))
        return false;
    segment->taken++;
    segment->freed += timed && was.print;
    return true;
}

/* Of two callers who claim different slots for one key, at least one sees the other's. */
INLINE unsigned look_again(const struct slot_call *call, bool timed, unsigned count,
                           const struct place *places, unsigned claimed)
{
    bool alone = count_slots(find_matches(&call->segments[claimed], timed, &places[claimed])) <= 1;
    for (unsigned i = 0; count > 1 && i < count; i++)
        alone &= i == claimed || !has_match(&call->segments[i], timed, &places[i]);
    return alone ? NEW : PRESENT;
}

/* A new key goes to the oldest segment with room, so that freed slots are used again. */
INLINE unsigned try_counted(struct slot_call *call, unsigned count, const struct place *places,
                            bool *seen)
{
    struct slot_sets free = {{0, 0}};
    unsigned target = 0;
    for (unsigned i = 0; i < count; i++) {
        bool passed = free.in[0] | free.in[1] || (count > 1 && i < call->first_open);
        if (passed ? has_match(&call->segments[i], false, &places[i])
                   : !find_free(&call->segments[i], false, &places[i], 0, &free)) {
            *seen = true;
            return add_repeat(call, false, i, &places[i]);
        }
        target = passed ? target : i;
    }
    if (!(free.in[0] | free.in[1]))
        return NO_ROOM;
    if (!claim(call, false, target, &places[target], free))
        return AGAIN;
    return *seen ? PRESENT : look_again(call, false, count, places, target);
}

/* A renewed key counts in the newest segment from now on. Its old slot runs out by itself. */
INLINE void note_moved(struct slot_call *call, unsigned index, const struct place *place)
{
    const struct slot_segment *segment = &call->segments[index];
    const struct slot_shape *slots = &segment->table->slots;
    struct slot_sets matches = find_matches(segment, true, place);
    if (count_slots(matches))
        note_ended(call, index, read_slot(slots, first_of_larger(slots, place, matches)).tag);
}

/* Adds and renewals go to the newest segment, so that the older ones empty. */
INLINE unsigned try_timed(struct slot_call *call, unsigned count, const struct place *places,
                          bool *seen)
{
    unsigned newest = count - 1;
    const struct slot_segment *segment = &call->segments[newest];
    struct slot_sets free;
    if (!find_free(segment, true, &places[newest], call->kept, &free) ||
        (__builtin_expect(!(free.in[0] | free.in[1]), 0) &&
         !find_free(segment, true, &places[newest], segment->live, &free))) {
        *seen = true;
        return add_repeat(call, true, newest, &places[newest]);
    }
    unsigned holder = newest;
    for (unsigned i = newest; holder == newest && i-- > 0;)
        holder = has_match(&call->segments[i], true, &places[i]) ? i : newest;
    *seen |= holder != newest;
    if (holder != newest && !call->changes_repeats)
        return PRESENT;
    if (!(free.in[0] | free.in[1]))
        return NO_ROOM;
    if (!claim(call, true, newest, &places[newest], free))
        return AGAIN;
    if (holder != newest)
        note_moved(call, holder, &places[holder]);
    return *seen ? PRESENT : look_again(call, true, count, places, newest);
}

/* Only a caller that never saw another match is new. */
INLINE unsigned add_key(struct slot_call *call, bool timed, unsigned count,
                        const struct place *places)
{
    bool seen = false;
    unsigned outcome = AGAIN;
    while (outcome == AGAIN)
        outcome = (timed ? try_timed : try_counted)(call, count, places, &seen);
    return outcome;
}

/*
 * With two matches it changes nothing. So it only ever takes from the slot that its add counted in,
 * and never empties one that holds another key.
 */
INLINE bool remove_counted(struct slot_call *call, unsigned count, const struct place *places)
{
    for (;;) {
        unsigned found = 0;
        unsigned index = 0;
        struct slot_sets matches = {{0, 0}};
        for (unsigned i = 0; i < count; i++)
            if (count == 1 || has_match(&call->segments[i], false, &places[i])) {
                matches = find_matches(&call->segments[index = i], false, &places[i]);
                found += count_slots(matches);
            }
        if (found != 1)
            return found;
        if (!count_slots(matches))
            continue;
        struct slot_segment *segment = &call->segments[index];
        const struct slot_shape *slots = &segment->table->slots;
        struct slot slot = first_of_larger(slots, &places[index], matches);
        struct reading was = read_slot(slots, slot);
        if (was.print != first_print(slots, places[index].prints))
            continue;
        if (was.tag == slots->last_tag)
            return true;
        if (write_slot(slots, slot, was, was.tag ? was.print : 0,
                       was.tag ? was.tag - 1 : TAG_FREED)) {
            segment->freed += !was.tag;
            return true;
        }
    }
}

struct match {
    struct slot slot;
    struct reading was;
    unsigned segment;
};

enum {
    MOST_MATCHES = 2 * MAX_SEGMENTS
};

/* The newest segment's come first. */
INLINE unsigned list_matches(const struct slot_call *call, unsigned count,
                             const struct place *places, struct match *list)
{
    unsigned found = 0;
    for (unsigned i = count; i-- > 0;) {
        const struct slot_segment *segment = &call->segments[i];
        const struct slot_shape *slots = &segment->table->slots;
        struct slot_sets left = find_matches(segment, true, &places[i]);
        for (unsigned more = count_slots(left); more && found < MOST_MATCHES; more--) {
            struct slot slot = first_of_larger(slots, &places[i], left);
            list[found++] = (struct match){slot, read_slot(slots, slot), i};
            if (more > 1) {
                uint64_t *set = &left.in[set_size(left.in[1]) > set_size(left.in[0])];
                *set &= *set - 1;
            }
        }
    }
    return found;
}

/* It keeps its fingerprint, so that verify can tell it from damage. */
INLINE bool clear_if_unchanged(const struct slot_segment *segment, const struct place *place,
                               struct match match)
{
    const struct slot_shape *slots = &segment->table->slots;
    if (!is_live(segment, match.slot, match.was))
        return false;
    for (struct reading now = match.was;
         now.print == first_print(slots, place->prints) && now.tag == match.was.tag;
         now = read_slot(slots, match.slot))
        if (write_slot(slots, match.slot, now, now.print, 0))
            return true;
    return false;
}

/* All matches are found before any is cleared, so that it spares an add which saw the key go. */
INLINE bool remove_timed(struct slot_call *call, unsigned count, const struct place *places)
{
    struct match list[MOST_MATCHES];
    bool cleared = false;
    unsigned found = 0;
    do {
        found = list_matches(call, count, places, list);
        for (unsigned i = 0; i < found; i++) {
            unsigned index = count == 1 ? 0 : list[i].segment;
            if (clear_if_unchanged(&call->segments[index], &places[index], list[i]) && !cleared) {
                cleared = true;
                note_ended(call, index, list[i].was.tag);
            }
        }
    } while (found == MOST_MATCHES || (found && !cleared));
    return cleared;
}

/* ---- Batches ---- */

enum verb {
    CHECK,
    ADD,
    REMOVE
};

enum {
    MOST_AHEAD = 32,
    RING_PLACES = 256
};

INLINE void fetch_places(const struct slot_call *call, unsigned count, struct hash hash,
                         struct place *places)
{
    for (unsigned i = 0; i < count; i++) {
        const struct table *table = call->segments[i].table;
        struct place place = places[i] = place_of(table, hash);
        __builtin_prefetch((const void *)place.buckets[0], 0, 2);
        __builtin_prefetch((const void *)place.buckets[1], 0, 2);
        if (has_second_line(&table->slots)) {
            __builtin_prefetch((const void *)(place.buckets[0] + LINE_WORDS), 0, 2);
            __builtin_prefetch((const void *)(place.buckets[1] + LINE_WORDS), 0, 2);
        }
    }
}

/* As in pipeline.h, for a key's buckets in every segment. Returns how many keys are done. */
INLINE size_t run_batch(struct slot_call *call, enum verb verb, bool timed, unsigned count,
                        struct key_batch *batch, bool *restrict results)
{
    const struct table *table = call->segments[0].table;
    const evb_key *restrict keys = batch->hashed ? NULL : batch->keys;
    struct hash *restrict hashes = batch->hashes;
    size_t end = batch->count;
    struct place ring[RING_PLACES];
    size_t ahead = MOST_AHEAD;
    while (ahead * count > RING_PLACES)
        ahead /= 2;
    for (size_t i = 0; i < end && i < ahead; i++)
        fetch_places(call, count, keys ? hashes[i] = hash_for(table, keys[i]) : hashes[i],
                     ring + i * count);
    for (size_t i = 0; i < end; i++) {
        struct place *places = ring + (i & (ahead - 1)) * count;
        size_t next = i + ahead;
        if (keys && next < end) {
            __builtin_prefetch(keys[next + KEYS_AHEAD < end ? next + KEYS_AHEAD : next].data);
            hashes[next] = hash_for(table, keys[next]);
        }
        if (verb == CHECK) {
            results[i] = has_match(call->segments, timed, places);
        } else if (verb == REMOVE) {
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
        if (next < end)
            fetch_places(call, count, hashes[next], places);
    }
    batch->hashed = true;
    return end;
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

INLINE size_t check_batch(const struct table *shared, bool timed, struct key_batch *batch,
                          bool *present)
{
    const struct table table = *shared; /* or each fence would make the compiler read it again */
    struct slot_call call;
    call.segments[0] = segment_at(&table, timed, batch->now_ms);
    size_t end = run_batch(&call, CHECK, timed, 1, batch, present);
    size_t hits = 0;
    for (size_t i = 0; i < end; i++)
        hits += present[i];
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

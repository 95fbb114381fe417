/*
 * The rules for keys in slots. tests/model searches them, so change the two together. Include it as
 * slots_scan.h says. `timed`, and a `count` of 1, are constants.
 */
#ifndef EVB_SLOTS_RULES_H
#define EVB_SLOTS_RULES_H

#include "layout/slots_scan.h"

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
    call->ended[call->ended_count++] = index << MAX_STEP_BITS | (uint32_t)tag;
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

/* The usual case, which needs no list. */
INLINE bool remove_only_match(struct slot_call *call, const struct place *place)
{
    const struct slot_shape *slots = &call->segments->table->slots;
    struct slot_sets matches = find_matches(call->segments, true, place);
    if (count_slots(matches) != 1)
        return false;
    struct slot slot = first_of_larger(slots, place, matches);
    struct match match = {slot, read_slot(slots, slot), 0};
    if (!clear_if_unchanged(call->segments, place, match))
        return false;
    note_ended(call, 0, match.was.tag);
    return true;
}

/* All matches are found before any is cleared, so that it spares an add which saw the key go. */
INLINE bool remove_timed(struct slot_call *call, unsigned count, const struct place *places)
{
    if (count == 1 && remove_only_match(call, places))
        return true;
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

#endif

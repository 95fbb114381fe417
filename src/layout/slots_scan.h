/*
 * Reading a key's buckets, and changing one slot. A sum carries into the top bit of each slot that
 * answers a question, which "marks" it, so the same code serves slots of every width.
 *
 * The including file first defines INLINE and TARGET, the type `lanes` of LANE_WORDS words, and:
 *
 *   load_lanes(words)
 *   any_marked(marks, tops)     whether they have a bit in common
 *   marked_bytes(marks)         a bit for each byte that is not 0
 */
#ifndef EVB_SLOTS_SCAN_H
#define EVB_SLOTS_SCAN_H

#include "layout/slots.h"

/* Eight copies of each loop would make plain C very slow to compile. */
#if LANE_WORDS > 1
#define UNROLL_LINE _Pragma("GCC unroll 2")
#else
#define UNROLL_LINE
#endif

INLINE lanes mark_other_prints(const struct slot_shape *slots, lanes words, uint64_t prints)
{
    return ((words ^ prints) & slots->prints) + slots->below_tops;
}

INLINE lanes mark_live(const struct slot_shape *slots, lanes words, uint64_t live)
{
    return (words >> 1 & slots->tags) + live;
}

INLINE lanes mark_matches(const struct slot_segment *segment, bool timed, lanes words,
                          uint64_t prints)
{
    const struct slot_shape *slots = &segment->table->slots;
    lanes same = ~mark_other_prints(slots, words, prints);
    return timed ? same & mark_live(slots, words, segment->live) : same;
}

/* A set of a bucket's slots has a bit for the byte where each ends. */
INLINE uint64_t slots_marked(const struct slot_shape *slots, lanes marks, unsigned word)
{
    return (uint64_t)marked_bytes(marks & slots->tops) << word * 8;
}

/* A bucket's second line has one slot a word, and uses the bit of that word's first byte. */
enum {
    SECOND_LINE_SHIFT = 7
};

INLINE bool has_second_line(const struct slot_shape *slots)
{
    return __builtin_expect(slots->bucket_words > LINE_WORDS, 0);
}

INLINE lanes line_marks(const struct slot_segment *segment, bool timed, const struct place *place,
                        unsigned line)
{
    lanes marks = {0};
    UNROLL_LINE
    for (unsigned word = 0; word < LINE_WORDS; word += LANE_WORDS) {
        marks |= mark_matches(segment, timed, load_lanes(place->buckets[0] + line + word),
                              place->prints) |
                 mark_matches(segment, timed, load_lanes(place->buckets[1] + line + word),
                              place->prints);
    }
    return marks;
}

INLINE bool has_match(const struct slot_segment *segment, bool timed, const struct place *place)
{
    const struct slot_shape *slots = &segment->table->slots;
    lanes marks = line_marks(segment, timed, place, 0);
    if (has_second_line(slots))
        marks |= line_marks(segment, timed, place, LINE_WORDS);
    after_vector_loads();
    return any_marked(marks, slots->tops);
}

struct slot_sets {
    uint64_t in[2]; /* each bucket */
};

INLINE uint64_t line_matches(const struct slot_segment *segment, bool timed,
                             const shared_word *line, uint64_t prints)
{
    uint64_t set = 0;
    UNROLL_LINE
    for (unsigned word = 0; word < LINE_WORDS; word += LANE_WORDS) {
        set |= slots_marked(&segment->table->slots,
                            mark_matches(segment, timed, load_lanes(line + word), prints), word);
    }
    return set;
}

INLINE struct slot_sets find_matches(const struct slot_segment *segment, bool timed,
                                     const struct place *place)
{
    struct slot_sets matches = {{line_matches(segment, timed, place->buckets[0], place->prints),
                                 line_matches(segment, timed, place->buckets[1], place->prints)}};
    for (unsigned side = 0; has_second_line(&segment->table->slots) && side < 2; side++)
        matches.in[side] |=
            line_matches(segment, timed, place->buckets[side] + LINE_WORDS, place->prints) >>
            SECOND_LINE_SHIFT;
    after_vector_loads();
    return matches;
}

INLINE unsigned set_size(uint64_t set)
{
    return (unsigned)__builtin_popcountll(set);
}

INLINE unsigned count_slots(struct slot_sets sets)
{
    return set_size(sets.in[0]) + set_size(sets.in[1]);
}

INLINE uint64_t line_free(const struct slot_segment *segment, bool timed, const shared_word *line,
                          uint64_t prints, uint64_t kept, lanes *matches)
{
    const struct slot_shape *slots = &segment->table->slots;
    uint64_t set = 0;
    UNROLL_LINE
    for (unsigned word = 0; word < LINE_WORDS; word += LANE_WORDS) {
        lanes words = load_lanes(line + word);
        *matches |= mark_matches(segment, timed, words, prints);
        set |= slots_marked(
            slots, timed ? ~mark_live(slots, words, kept) : ~mark_other_prints(slots, words, 0),
            word);
    }
    return set;
}

/*
 * False if the key has a match. Both come from one reading, so that callers who race on a key want
 * the same slot. With deadlines, the slots that `kept` does not mark are free.
 */
INLINE bool find_free(const struct slot_segment *segment, bool timed, const struct place *place,
                      uint64_t kept, struct slot_sets *free)
{
    const struct slot_shape *slots = &segment->table->slots;
    lanes matches = {0};
    free->in[0] = line_free(segment, timed, place->buckets[0], place->prints, kept, &matches);
    free->in[1] = line_free(segment, timed, place->buckets[1], place->prints, kept, &matches);
    for (unsigned side = 0; has_second_line(slots) && side < 2; side++)
        free->in[side] |= line_free(segment, timed, place->buckets[side] + LINE_WORDS,
                                    place->prints, kept, &matches) >>
                          SECOND_LINE_SHIFT;
    after_vector_loads();
    return !any_marked(matches, slots->tops);
}

struct slot {
    shared_word *word;
    unsigned shift;
};

/* Of a set that is not empty. */
INLINE struct slot first_slot(const struct slot_shape *slots, shared_word *bucket, uint64_t set)
{
    unsigned bit = (unsigned)__builtin_ctzll(set);
    if (has_second_line(slots))
        return (struct slot){bucket + bit / 8 + (bit % 8 ? 0 : LINE_WORDS), 0};
    unsigned top = (unsigned)__builtin_ctzll(slots->tops & UINT64_MAX << bit % 8 * 8);
    return (struct slot){bucket + bit / 8, top + 1 - slots->slot_bits};
}

/* Ties go left, which evens out the loads better than chance does. Takes no branch. */
INLINE struct slot first_of_larger(const struct slot_shape *slots, const struct place *place,
                                   struct slot_sets sets)
{
    bool right = set_size(sets.in[1]) > set_size(sets.in[0]);
    return first_slot(slots, place->buckets[right],
                      sets.in[0] ^ ((sets.in[0] ^ sets.in[1]) & -(uint64_t)right));
}

/* A slot as it was just read. */
struct reading {
    uint64_t word;
    uint64_t print;
    uint64_t tag;
};

INLINE uint64_t first_print(const struct slot_shape *slots, uint64_t word)
{
    return word & ((UINT64_C(1) << slots->print_bits) - 1);
}

INLINE struct reading read_slot(const struct slot_shape *slots, struct slot slot)
{
    uint64_t word = slot_load(slot.word);
    return (struct reading){word, first_print(slots, word >> slot.shift),
                            word >> slot.shift >> slots->print_bits & slots->last_tag};
}

INLINE bool is_live(const struct slot_segment *segment, struct slot slot, struct reading reading)
{
    const struct slot_shape *slots = &segment->table->slots;
    return ((reading.word >> 1 & slots->tags) + segment->live) >> slot.shift >>
               (slots->slot_bits - 1) &
           1;
}

/* False if its word has changed since the reading. */
INLINE bool write_slot(const struct slot_shape *slots, struct slot slot, struct reading reading,
                       uint64_t print, uint64_t tag)
{
    uint64_t change = (reading.print ^ print) | (reading.tag ^ tag) << slots->print_bits;
    return word_swap(slot.word, &reading.word, reading.word ^ change << slot.shift);
}

#endif

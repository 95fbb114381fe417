/* Bits in plain C: the reference that the SIMD probe must match. */
#include "layout/probe_rule.h"

#define INLINE static inline __attribute__((always_inline))
#define ENTRY static __attribute__((flatten))

static inline uint64_t bits_set(uint64_t word)
{
    return word;
}

INLINE bool line_holds(const struct table *table, const shared_word *line, uint64_t choice)
{
    return scalar_line_holds(table, line, choice, bits_set);
}

INLINE bool add_to_lines(const struct table *table, const struct key_lines *at, unsigned lines)
{
    struct targets targets;
    scalar_targets(table, at, lines, bits_set, &targets);
    return set_bits(&targets, lines * LINE_HALVES);
}

INLINE bool set_line(const struct table *table, shared_word *line, uint64_t choice)
{
    uint64_t lacking = 0;
    for (unsigned half = 0; half < LINE_HALVES; half++) {
        shared_word *word = line + word_of_half(choice, half);
        uint64_t mask = mask_of_half(table, choice, half);
        uint64_t old = word_load(word);
        word_copy(word, old | mask);
        lacking |= mask & ~old;
    }
    return lacking;
}

#include "layout/probe_loops.h"

const struct probe plain_probe = {check_key,    add_key,    check_hash, hash_keys,
                                  check_hashes, add_hashes, NULL,       add_private};

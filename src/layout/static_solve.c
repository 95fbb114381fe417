/* Building one line of the static layout. */
#include <string.h>

#include "layout/static.h"

/* Equation i, if there is one, has no unknown below i. */
struct system {
    uint64_t row[64];
    uint64_t fingerprint[64];
};

/* False if it contradicts the others. Notes in `added` where it went. */
static inline bool add_equation(struct system *system, uint64_t row, uint64_t fingerprint,
                                uint64_t *added)
{
    while (row) {
        unsigned first = (unsigned)__builtin_ctzll(row);
        if (!system->row[first]) {
            system->row[first] = row;
            system->fingerprint[first] = fingerprint;
            *added |= UINT64_C(1) << first;
            return true;
        }
        row ^= system->row[first];
        fingerprint ^= system->fingerprint[first];
    }
    return !fingerprint;
}

/* Unknowns that have no equation are 0. */
static void write_solution(const struct system *system, unsigned planes, unsigned char *line)
{
    unsigned bits = row_bits(planes);
    uint64_t solved[MAX_PLANES] = {0};
    for (unsigned slot = bits; slot-- > 0;) {
        uint64_t row = system->row[slot];
        for (unsigned plane = 0; row && plane < planes; plane++)
            solved[plane] |= ((system->fingerprint[slot] >> plane ^
                               (uint64_t)__builtin_parityll(solved[plane] & row)) &
                              1)
                             << slot;
    }
    uint64_t words[LINE_WORDS + 1] = {0};
    for (unsigned plane = 0, at = 0; plane < planes; plane++, at += bits) {
        words[at / 64] |= solved[plane] << at % 64;
        words[at / 64 + 1] |= solved[plane] >> 1 >> (63 - at % 64);
    }
    memcpy(line, words, LINE_BYTES);
}

size_t solve_line(unsigned planes, const uint64_t *packed, unsigned width, size_t count,
                  unsigned char line[LINE_BYTES])
{
    uint64_t row_mask = UINT64_MAX >> (64 - row_bits(planes));
    uint64_t fingerprint_mask = UINT64_MAX >> (64 - planes);
    struct system system;
    memset(system.row, 0, sizeof system.row);
    unsigned threshold = ABOVE_ALL_RANKS;
    unsigned rank = 0;
    size_t held = count;
    size_t rank_start = 0;
    uint64_t added = 0; /* by the keys of this rank */
    for (size_t i = 0; i < count; i++) {
        uint64_t cells = packed_hash(packed, width, i).cells;
        bool same = rank_of(cells) == rank;
        rank_start = same ? rank_start : i;
        added = same ? added : 0;
        rank = rank_of(cells);
        if (add_equation(&system, row_of(cells) & row_mask,
                         fingerprint_of(cells) & fingerprint_mask, &added))
            continue;
        /* Taken out again, so that the line does not depend on the order of the input. */
        for (; added; added &= added - 1)
            system.row[__builtin_ctzll(added)] = 0;
        threshold = rank;
        held = rank_start;
        break;
    }
    write_solution(&system, planes, line);
    line[THRESHOLD_BYTE] = (unsigned char)threshold;
    return held;
}

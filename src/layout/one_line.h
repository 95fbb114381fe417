/*
 * The layout of EVB_FAST: a key is in one cache line, with up to three bits in one word of each of
 * its four pairs. A lane's random bits are its odd multiple of the hash. See docs/format.md.
 */
#ifndef EVB_ONE_LINE_H
#define EVB_ONE_LINE_H

#include "layout/pipeline.h"
#include "layout/winner_rule.h"

enum {
    LANES = 4,
    WORD_CHOICE_BIT = 31,
    FIRST_CELL_BIT = 13
};

#define LANE_MULTIPLIERS                                                                           \
    {                                                                                              \
        0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f                                             \
    }

/* AVX2 picks within each half of a vector, which gives the lanes in the order 0, 2, 1, 3. */
static inline unsigned place_in_vector(unsigned lane)
{
    return lane >> 1 | (lane & 1) << 1;
}

static inline void find_line(const struct table *table, unsigned lines, struct hash hash,
                             unsigned part, struct key_line *at)
{
    (void)lines;
    (void)part;
    *at = home_line(table, hash);
}

const struct probe *one_line_avx2_probe(void);

#endif

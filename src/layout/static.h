/*
 * The static layout. Each cache line is the solution of a small system of equations over GF(2), one
 * for each of its keys, and keys that did not fit are in the next level. See docs/format.md.
 */
#ifndef EVB_STATIC_H
#define EVB_STATIC_H

#include <stdalign.h>

#include "layout/sealed_pages.h"

enum {
    LEAST_PLANES = 7, /* with fewer, a line would still hold only 64 keys */
    MAX_PLANES = 50,
    MAX_LEVELS = 48,
    LINE_BYTES = 64,
    THRESHOLD_BYTE = LINE_BYTES - 1,
    ABOVE_ALL_RANKS = 255
};

/* The last page. The contents are the levels. */
struct level_directory {
    uint64_t pages[MAX_LEVELS]; /* 0 after the last level */
    uint64_t unused[PAGE_WORDS - MAX_LEVELS - 1];
    uint64_t checksum;
};

/* The fewest that leave 2% of the rate for later adds. Eight would hold no more keys than nine. */
unsigned planes_for(double error_rate);

/* The bits in a plane. A plane can be read with one 64-bit load. */
static inline unsigned row_bits(unsigned planes)
{
    return planes == LEAST_PLANES ? 64 : THRESHOLD_BYTE * 8 / planes;
}

/* From 1 to 254, so that a threshold is never 0 and a zeroed line shows as damage. */
static inline unsigned rank_of(uint64_t cells)
{
    return 1 + (unsigned)((cells & 0xffff) * as_it_is(ABOVE_ALL_RANKS - 1) >> 16);
}

/* Each still has bits above those that count. */
static inline uint64_t row_of(uint64_t cells)
{
    return remix(cells, 0);
}

static inline uint64_t fingerprint_of(uint64_t cells)
{
    return remix(cells, 1);
}

/* For each half of a hash. One to one, so keys that differ at one level differ at all. */
static inline uint64_t for_next_level(uint64_t half)
{
    half = (half ^ half >> 32) * UINT64_C(0xd6e8feb86659fd93);
    half = (half ^ half >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (half ^ half >> 32) + UINT64_C(0x9e3779b97f4a7c15);
}

/*
 * Solves a line for distinct hashes, packed and in order of rank. Returns how many of the first
 * ones it holds.
 */
size_t solve_line(unsigned planes, const uint64_t *packed, unsigned width, size_t count,
                  unsigned char line[LINE_BYTES]);

/* What a table of this layout has in `extra`: the directory, and where each plane is in a line. */
struct static_table {
    /* For AVX-512: each plane's eight bytes, and the shift that aligns it. */
    alignas(64) uint8_t plane_bytes[64][8];
    uint64_t plane_shift[64];
    /* For AVX2, in the order of its vectors: the same, within the 16 bytes of a pair of planes. */
    uint8_t pair_bytes[64][8];
    uint64_t pair_shift[64];
    uint8_t pair_start[32];

    uint64_t row_mask;
    uint64_t fingerprint_mask;
    unsigned levels;
    uint64_t pages[MAX_LEVELS];
};

const struct probe *static_avx2_probe(void);
const struct probe *static_avx512_probe(void);

#endif

/* The shape of a segment's bits, and how a filter hashes its keys. */
#ifndef EVB_GEOMETRY_H
#define EVB_GEOMETRY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PAGE_BYTES = 4096,
    PAGE_LINES = 64,
    LINE_WORDS = 8,
    PAGE_WORDS = PAGE_LINES * LINE_WORDS,
    MAX_LANES = 4,
    MAX_WORD_CELLS = 3,
    MAX_LINES = 8,
    MAX_KEY_WORDS = 16,
    MAX_SEGMENTS = 32, /* in a filter */
};

/* A cell is a bit, a 4-bit counter or a slot. Stored as it is. */
struct geometry {
    uint64_t pages;
    uint16_t lines;      /* cache lines a key uses; for bits, one from each part of its page */
    uint16_t line_cells; /* cells a key sets in each line, one to three a word; for slots, a salt */
    uint32_t layout;     /* its id */
};

struct hasher {
    uint64_t seed;
    bool wide; /* 128 bits, where collisions among 64 would eat into the error rate */
    bool fold_case;
};

/* With a 64-bit hash the two halves are equal. */
struct hash {
    uint64_t page;
    uint64_t cells;
};

/* A page is cut into as many parts as a key has lines. */
static inline unsigned part_start(const struct geometry *geometry, unsigned part)
{
    return PAGE_LINES * part / geometry->lines;
}

static inline unsigned part_size(const struct geometry *geometry, unsigned part)
{
    return part_start(geometry, part + 1) - part_start(geometry, part);
}

#endif

/* From a hash to its cells, and the atomic rules for setting them. No I/O. See docs/format.md. */
#ifndef EVB_PROBE_H
#define EVB_PROBE_H

#include <stddef.h>

#include "base/atomics.h"
#include "everbloom.h"
#include "layout/geometry.h"

/* A geometry laid over memory, with what the hot loops would otherwise derive. */
struct table {
    /* Where in a choice each cell's number is. A word with fewer than four repeats its first. */
    uint64_t cell_shift[MAX_WORD_CELLS + 1][LINE_HALVES];
    shared_word *words;
    struct geometry geometry;
    const struct layout *layout;
    unsigned cell_bits;
    uint8_t part_first[MAX_LINES];
    uint8_t part_lines[MAX_LINES];
};

/* Each line has a 64-bit choice: 20 bits for each half (three cells, a word), 12 for the line. */
enum {
    CELL_CHOICE_BITS = 6,
    HALF_CHOICE_BITS = 20,
    LINE_CHOICE_BITS = 12
};

static inline uint64_t high_product(uint64_t first, uint64_t second)
{
    return (uint64_t)((__uint128_t)first * second >> 64);
}

static inline uint64_t page_of(const struct table *table, struct hash hash)
{
    return high_product(hash.page, table->geometry.pages);
}

static inline uint64_t choice_for_part(struct hash hash, unsigned part)
{
    uint64_t stepped = hash.cells + UINT64_C(0x9e3779b97f4a7c15) * (part + 1);
    uint64_t other = stepped ^ UINT64_C(0xd6e8feb86659fd93);
    return stepped * other ^ high_product(stepped, other); /* GCC spills a whole 128-bit product */
}

/* The index, within its page, of the line's first word. */
static inline size_t line_offset(const struct table *table, uint64_t choice, unsigned part)
{
    size_t within = (choice >> (64 - LINE_CHOICE_BITS)) * table->part_lines[part];
    return (table->part_first[part] + (within >> LINE_CHOICE_BITS)) * LINE_WORDS;
}

/* The index, within its line, of the word picked from this half. */
static inline size_t word_of_half(uint64_t choice, unsigned half)
{
    unsigned shift = HALF_CHOICE_BITS * half + MAX_WORD_CELLS * CELL_CHOICE_BITS;
    return (size_t)HALF_WORDS * half + (choice >> shift) % HALF_WORDS;
}

/* The lowest bit of one of that word's cells. */
static inline unsigned bit_of_cell(const struct table *table, uint64_t choice, unsigned half,
                                   unsigned cell)
{
    return choice >> table->cell_shift[cell][half] & (64 - table->cell_bits);
}

static inline uint64_t mask_of_half(const struct table *table, uint64_t choice, unsigned half)
{
    return UINT64_C(1) << bit_of_cell(table, choice, half, 0) |
           UINT64_C(1) << bit_of_cell(table, choice, half, 1) |
           UINT64_C(1) << bit_of_cell(table, choice, half, 2);
}

/* All k of a key's cells, though some may coincide. */
struct cells {
    uint64_t page;
    unsigned count;
    uint16_t bit[MAX_LINES * MAX_LINE_CELLS]; /* within the page */
};

void locate_cells(const struct table *table, struct hash hash, struct cells *cells);
bool cells_valid(const struct geometry *geometry);
bool page_or(shared_word *page, const shared_word *words);

/* Comes back in two registers. The hash's `cells` are all that an allow-list needs of it. */
struct answer {
    uint64_t cells;
    bool present;
};

/* One implementation of the operations. Adds answer whether the caller is the one winner. */
struct probe {
    struct answer (*check_key)(const struct table *, const struct hasher *, const void *key,
                               size_t size);
    bool (*add_key)(const struct table *, const struct hasher *, const void *key, size_t size);
    bool (*check_hash)(const struct table *, struct hash);
    void (*hash_keys)(const struct hasher *, const evb_key *keys, size_t count, struct hash *);
    void (*check)(const struct table *, const struct hash *, size_t count, bool *present);
    void (*add)(const struct table *, const struct hash *, size_t count, bool *won);
    /* Counters only. Returns false, and changes nothing, if the key is surely absent. */
    bool (*remove)(const struct table *, struct hash);
    /* Adds to a private copy of the pages from `first` on, and counts new keys. Bits only. */
    size_t (*add_private)(const struct table *, shared_word *copy, uint64_t first,
                          const struct hash *, size_t count);
};

extern const struct probe plain_probe;

/* NULL unless the processor and the kernel support it. */
const struct probe *avx2_probe(void);

#endif

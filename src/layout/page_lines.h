/*
 * Where the bits and counters layouts put a key: in one page, a line from each of its parts, and a
 * word from each half of a line. See docs/format.md.
 */
#ifndef EVB_PAGE_LINES_H
#define EVB_PAGE_LINES_H

#include "layout/pipeline.h"
#include "layout/winner_rule.h"

/* Each line has a 64-bit choice: 20 bits for each half (three cells, a word), 12 for the line. */
enum {
    HALVES = 2,
    HALF_WORDS = LINE_WORDS / HALVES,
    CELL_CHOICE_BITS = 6,
    HALF_CHOICE_BITS = 20,
    LINE_CHOICE_BITS = 12
};

void page_lines_prepare(struct table *table);

/* The index, within its page, of the line's first word. */
static inline size_t line_offset(const struct table *table, uint64_t choice, unsigned part)
{
    size_t within = (choice >> (64 - LINE_CHOICE_BITS)) * table->part_lines[part];
    return (table->part_first[part] + (within >> LINE_CHOICE_BITS)) * LINE_WORDS;
}

/* Also for the first of several lines alone, which is why one line takes the general way. */
static inline struct key_line find_line(const struct table *table, unsigned lines, struct hash hash,
                                        unsigned part)
{
    uint64_t choice = remix(hash.cells, part);
    size_t offset = lines == 2 ? (part * PAGE_LINES / 2 + (choice >> 59)) * LINE_WORDS
                               : line_offset(table, choice, part);
    return (struct key_line){table->words + page_of(table, hash) * PAGE_WORDS + offset, choice};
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
    return choice >> table->cell_shift[cell * HALVES + half] & (64 - table->cell_bits);
}

static inline uint64_t mask_of_half(const struct table *table, uint64_t choice, unsigned half)
{
    return UINT64_C(1) << bit_of_cell(table, choice, half, 0) |
           UINT64_C(1) << bit_of_cell(table, choice, half, 1) |
           UINT64_C(1) << bit_of_cell(table, choice, half, 2);
}

/* Gives the lowest bit of each cell that is not zero; other bits are ignored. */
typedef uint64_t set_cells_fn(uint64_t word);

static inline void find_targets(const struct table *table, unsigned lines,
                                const struct key_line *at, set_cells_fn *set_cells,
                                struct targets *targets)
{
    targets->lacking = 0;
    UNROLLED
    for (unsigned i = 0; i < lines * HALVES; i++) {
        uint64_t choice = at[i / HALVES].choice;
        targets->word[i] = at[i / HALVES].words + word_of_half(choice, i % HALVES);
        targets->mask[i] = mask_of_half(table, choice, i % HALVES);
        bool lacks = targets->mask[i] & ~set_cells(word_load(targets->word[i]));
        targets->lacking |= (uint32_t)lacks << i;
    }
}

const struct probe *bits_avx2_probe(unsigned lines);

#endif

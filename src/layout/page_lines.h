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

/* The line's number within its part. */
static inline uint64_t line_in_part(uint64_t choice, uint64_t part_lines)
{
    return high_product(choice & UINT64_MAX << (64 - LINE_CHOICE_BITS), part_lines);
}

/* The index, within its page, of the line's first word. */
static inline size_t line_offset(const struct table *table, uint64_t choice, unsigned part)
{
    return (table->part_first[part] + line_in_part(choice, table->part_lines[part])) * LINE_WORDS;
}

/*
 * Also for the first of several lines alone, which is why one line takes the general way. The
 * address is summed as a number, which leaves GCC one instruction for each line.
 */
static inline void find_line(const struct table *table, unsigned lines, struct hash hash,
                             unsigned part, struct key_line *at)
{
    uint64_t page = as_it_is((uintptr_t)(table->words + page_of(table, hash) * PAGE_WORDS));
    uint64_t choice = at->choice = remix(hash.cells, part);
    uint64_t line = lines == 2 ? choice >> 59 : line_in_part(choice, table->part_lines[part]);
    size_t first = !part                      ? 0
                   : lines == 2 || lines == 3 ? PAGE_LINES * part / lines
                                              : table->part_first[part];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    at->words = (shared_word *)(page + as_it_is(line * 64) + first * 64);
}

static inline size_t word_in_half(uint64_t choice, unsigned half)
{
    return (choice >> (HALF_CHOICE_BITS * half + MAX_WORD_CELLS * CELL_CHOICE_BITS)) % HALF_WORDS;
}

static inline shared_word *word_of_half(struct key_line at, unsigned half)
{
    shared_word(*halves)[HALF_WORDS] = (void *)at.words;
    return &halves[half][word_in_half(at.choice, half)];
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
        targets->word[i] = word_of_half(at[i / HALVES], i % HALVES);
        targets->mask[i] = mask_of_half(table, choice, i % HALVES);
        bool lacks = targets->mask[i] & ~set_cells(word_load(targets->word[i]));
        targets->lacking |= (uint32_t)lacks << i;
    }
}

/* Line by line, which is faster than finding the targets of all. */
static inline bool cells_are_set(const struct table *table, unsigned lines,
                                 const struct key_line *at, set_cells_fn *set_cells)
{
    bool all = true;
    UNROLLED
    for (unsigned part = 0; part < lines; part++) {
        struct targets targets;
        find_targets(table, 1, at + part, set_cells, &targets);
        all &= !targets.lacking;
    }
    return all;
}

const struct probe *bits_avx2_probe(unsigned lines);

#endif

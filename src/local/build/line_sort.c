#include "local/build/line_sort.h"

#include <string.h>

#include "layout/static.h"

enum {
    DIGIT_BITS = 9, /* so many lines' hashes stay in the processor's cache */
    DIGITS = 1 << DIGIT_BITS,
    BY_RANK = 64,
    MOST_IN_GROUP = 1024
};

static inline uint64_t line_of(const struct line_sort *sort, struct hash hash)
{
    return high_product(hash.page, sort->level_lines) - sort->first_line;
}

static inline size_t digit_of(const struct line_sort *sort, struct hash hash, unsigned shift)
{
    return shift == BY_RANK ? rank_of(hash.cells) : line_of(sort, hash) >> shift & (DIGITS - 1);
}

/* A stable counting sort by one digit of the line, or by rank. Gives where each digit ends. */
static inline void distribute(const struct line_sort *shared, const uint64_t *from, uint64_t *to,
                              size_t count, unsigned shift, size_t ends[DIGITS])
{
    const struct line_sort sort = *shared;
    memset(ends, 0, DIGITS * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[digit_of(&sort, packed_hash(from, sort.width, i), shift)]++;
    for (size_t digit = 0, start = 0; digit < DIGITS; digit++) {
        start += ends[digit];
        ends[digit] = start - ends[digit];
    }
    for (size_t i = 0; i < count; i++) {
        struct hash hash = packed_hash(from, sort.width, i);
        uint64_t *slot = to + ends[digit_of(&sort, hash, shift)]++ * sort.width;
        slot[0] = hash.page;
        slot[sort.width - 1] = hash.cells;
    }
}

/* Hashes that are equal have one line and one rank, and few others share both. */
static void keep_distinct(struct line_sort *sort, const uint64_t *from, size_t count)
{
    unsigned width = sort->width;
    uint64_t *kept = sort->packed;
    size_t size = sort->count;
    size_t group_start = size;
    uint64_t group = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        struct hash hash = packed_hash(from, width, i);
        uint64_t own = line_of(sort, hash) << 8 | rank_of(hash.cells);
        group_start = own == group ? group_start : size;
        group = own;
        sort->crowded |= size - group_start > MOST_IN_GROUP;
        bool repeat = false;
        for (size_t j = group_start; j < size && !sort->crowded; j++)
            repeat |= kept[j * width] == hash.page && kept[j * width + width - 1] == hash.cells;
        kept[size * width] = hash.page;
        kept[size * width + width - 1] = hash.cells;
        size += !repeat;
    }
    sort->count = size;
}

/* Top digit first. NOLINTNEXTLINE(misc-no-recursion): a line's number has seven digits at most. */
__attribute__((flatten)) static void sort_from(struct line_sort *sort, uint64_t *from,
                                               uint64_t *other, size_t count, unsigned shift)
{
    size_t ends[DIGITS];
    if (!shift) {
        distribute(sort, from, other, count, BY_RANK, ends);
        distribute(sort, other, from, count, 0, ends);
        keep_distinct(sort, from, count);
        return;
    }
    distribute(sort, from, other, count, shift, ends);
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
        if (ends[digit] > start)
            sort_from(sort, other + start * sort->width, from + start * sort->width,
                      ends[digit] - start, shift - DIGIT_BITS);
}

/* What is kept never reaches past what has been read, so it overwrites nothing that is unsorted. */
void sort_by_line(struct line_sort *sort)
{
    unsigned shift = 0;
    while ((sort->lines - 1) >> shift >= DIGITS)
        shift += DIGIT_BITS;
    size_t count = sort->count;
    sort->count = 0;
    sort_from(sort, sort->packed, sort->spare, count, shift);
}

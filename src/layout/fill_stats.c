#include "layout/fill_stats.h"

#include <math.h>

#include "layout/model.h"

/* By hand, because a default x86-64 build has no popcount instruction and would make a call. */
static inline unsigned cells_set_in(uint64_t word, unsigned cell_bits)
{
    if (cell_bits == 1) {
        word -= word >> 1 & UINT64_C(0x5555555555555555);
        word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
    } else {
        word |= word >> 2;
        word = (word | word >> 1) & UINT64_C(0x1111111111111111);
    }
    word = (word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return (unsigned)(word * UINT64_C(0x0101010101010101) >> 56);
}

/* Counts a line's cells, and returns the chance that it holds a key that it was never given. */
static double count_line(struct fill_stats *stats, const struct table *table,
                         const shared_word *line)
{
    double per_cell = table->cell_bits / 64.0;
    unsigned words = LINE_WORDS / table->lanes;
    double rate = 1;
    for (unsigned lane = 0; lane < table->lanes; lane++) {
        unsigned cells = cells_in_lane(table, lane);
        double chance = 0;
        for (unsigned word = 0; word < words; word++) {
            unsigned set = cells_set_in(word_load(line++), table->cell_bits);
            double fill = set * per_cell;
            stats->cells_set[lane] += set;
            chance += fill * (cells > 1 ? fill : 1) * (cells > 2 ? fill : 1);
        }
        rate *= chance / words;
    }
    return rate;
}

double line_error_rate(const struct table *table, const shared_word *line)
{
    return count_line(&(struct fill_stats){0}, table, line);
}

void fill_stats_add(struct fill_stats *stats, const struct table *table, const shared_word *words,
                    uint64_t pages)
{
    for (uint64_t page = 0; page < pages; page++) {
        double page_rate = 1;
        for (unsigned part = 0; part < table->geometry.lines; part++) {
            unsigned size = part_size(&table->geometry, part);
            double rates = 0;
            for (unsigned line = 0; line < size; line++, words += LINE_WORDS)
                rates += count_line(stats, table, words);
            page_rate *= rates / size;
        }
        stats->error_rates += page_rate;
    }
    stats->pages += pages;
}

struct contents fill_stats_summary(const struct fill_stats *stats, const struct table *table)
{
    struct table seen = *table;
    seen.geometry.pages = stats->pages;
    double cells = (double)stats->pages * (PAGE_BYTES * 8.0 / table->lanes) / table->cell_bits;
    struct contents contents = {.error_rate = stats->error_rates / (double)stats->pages};
    for (unsigned lane = 0; lane < table->lanes; lane++) {
        double set = (double)stats->cells_set[lane];
        /* With every cell set there is no telling; say the least that would do it. */
        double fill = fmin(set, cells - 0.5) / cells;
        contents.keys += log1p(-fill) / log1p(-model_cell_chance(&seen, lane)) / table->lanes;
        contents.fill += set / cells / table->lanes;
    }
    return contents;
}

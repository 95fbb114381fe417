#include "layout/probe.h"

void locate_cells(const struct table *table, struct hash hash, struct cells *cells)
{
    cells->page = page_of(table, hash);
    cells->count = 0;
    for (unsigned part = 0; part < table->geometry.lines; part++) {
        uint64_t choice = choice_for_part(hash, part);
        size_t line = line_offset(table, choice, part);
        for (unsigned half = 0; half < LINE_HALVES; half++)
            for (unsigned cell = 0; cell < cells_in_half(&table->geometry, half); cell++)
                cells->bit[cells->count++] = (uint16_t)(64 * (line + word_of_half(choice, half)) +
                                                        bit_of_cell(table, choice, half, cell));
    }
}

bool cells_valid(const struct geometry *geometry)
{
    return geometry->lines >= 1 && geometry->lines <= MAX_LINES &&
           geometry->line_cells >= MIN_LINE_CELLS && geometry->line_cells <= MAX_LINE_CELLS;
}

bool page_or(shared_word *page, const shared_word *words)
{
    bool changed = false;
    for (unsigned i = 0; i < PAGE_WORDS; i++) {
        uint64_t lacking = word_load(words + i) & ~word_load(page + i);
        if (lacking) {
            word_or(page + i, lacking);
            changed = true;
        }
    }
    return changed;
}

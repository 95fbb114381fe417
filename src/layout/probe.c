#include "layout/probe.h"

#include <stdlib.h>
#include <string.h>

void table_init(struct table *table, const struct geometry *geometry, void *words)
{
    *table = (struct table){.words = words, .geometry = *geometry};
    for (unsigned half = 0; half < LINE_HALVES; half++)
        for (unsigned cell = 0; cell <= MAX_WORD_CELLS; cell++)
            table->cell_shift[cell][half] =
                HALF_CHOICE_BITS * half +
                CELL_CHOICE_BITS * (cell < cells_in_half(geometry, half) ? cell : 0);
    for (unsigned part = 0; part < geometry->lines; part++) {
        table->part_first[part] = (uint8_t)part_start(geometry, part);
        table->part_lines[part] = (uint8_t)part_size(geometry, part);
    }
}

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

const struct probe *choose_probe(const struct geometry *geometry, bool plain)
{
    if (geometry->cell_bits != 1)
        return &counter_probe;
    const char *simd = getenv("EVERBLOOM_SIMD");
    const struct probe *vector = avx2_probe();
    return plain || !vector || (simd && strcmp(simd, "off") == 0) ? &plain_probe : vector;
}

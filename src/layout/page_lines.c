#include "layout/page_lines.h"

/* A word with fewer than four cells repeats its first. */
void page_lines_prepare(struct table *table)
{
    for (unsigned half = 0; half < HALVES; half++)
        for (unsigned cell = 0; cell <= MAX_WORD_CELLS; cell++) {
            bool has = cell < cells_in_lane(table, half);
            table->cell_shift[cell * HALVES + half] =
                HALF_CHOICE_BITS * half + CELL_CHOICE_BITS * (has ? cell : 0);
            table->has_cell[half * (MAX_WORD_CELLS + 1) + cell] = has ? -1 : 0;
        }
    for (unsigned part = 0; part < table->geometry.lines; part++) {
        table->part_first[part] = (uint8_t)part_start(&table->geometry, part);
        table->part_lines[part] = part_size(&table->geometry, part);
    }
}

#include "layout/layout.h"

#include <stdlib.h>
#include <string.h>

static const struct layout *const LAYOUTS[] = {&bits_layout, &counters_layout};

const struct layout *layout_of(const struct geometry *geometry)
{
    for (size_t i = 0; i < sizeof LAYOUTS / sizeof(struct layout *); i++)
        if (LAYOUTS[i]->id == geometry->layout)
            return LAYOUTS[i];
    return NULL;
}

void table_init(struct table *table, const struct geometry *geometry, void *words)
{
    *table = (struct table){.words = words, .geometry = *geometry, .layout = layout_of(geometry)};
    table->cell_bits = table->layout->cell_bits;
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

const struct probe *choose_probe(const struct geometry *geometry, bool plain)
{
    const char *simd = getenv("EVERBLOOM_SIMD");
    return layout_of(geometry)->probe(!plain && !(simd && strcmp(simd, "off") == 0));
}

#include "layout/layout.h"

#include <stdlib.h>
#include <string.h>

#include "layout/hash.h"
#include "layout/slots.h"

static const struct layout *const LAYOUTS[] = {
    &bits_layout,       &one_line_layout,   &static_layout,     &counters_layout,
    &foreign_layout,    &counted_16_layout, &counted_21_layout, &counted_32_layout,
    &counted_64_layout, &timed_32_layout,   &timed_64_layout};

const struct layout *layout_of(const struct geometry *geometry)
{
    for (size_t i = 0; i < sizeof LAYOUTS / sizeof(struct layout *); i++)
        if (LAYOUTS[i]->id == geometry->layout)
            return LAYOUTS[i];
    return NULL;
}

void table_init(struct table *table, const struct geometry *geometry, void *words)
{
    const struct layout *layout = layout_of(geometry);
    *table = (struct table){.words = words,
                            .geometry = *geometry,
                            .layout = layout,
                            .cell_bits = layout->cell_bits,
                            .lanes = layout->lanes};
    table->home_lines = geometry->pages * PAGE_LINES;
    if (layout->prepare)
        layout->prepare(table);
}

void table_set_hasher(struct table *table, struct hasher hasher)
{
    table->hasher = hasher;
    table->inline_keys = hasher.seed || hasher.wide || hasher.fold_case ? 0 : INLINE_KEY_BYTES;
}

enum simd choose_simd(bool plain)
{
    const char *limit = getenv("EVERBLOOM_SIMD");
    enum simd simd = plain || (limit && strcmp(limit, "off") == 0) ? SIMD_NONE : processor_simd();
    return simd > SIMD_AVX2 && limit && strcmp(limit, "avx2") == 0 ? SIMD_AVX2 : simd;
}

const struct probe *choose_probe(const struct geometry *geometry, bool plain)
{
    return layout_of(geometry)->probe(geometry, choose_simd(plain));
}

#include "narrow.h"

#include "layout/layout.h"

static unsigned most_fingerprints, most_pairs;

void narrow_slots(unsigned fingerprints, unsigned pairs)
{
    most_fingerprints = fingerprints;
    most_pairs = pairs;
}

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
void __real_table_init(struct table *table, const struct geometry *geometry, void *words);
void __wrap_table_init(struct table *table, const struct geometry *geometry, void *words);

void __wrap_table_init(struct table *table, const struct geometry *geometry, void *words)
{
    __real_table_init(table, geometry, words);
    if (table->layout->tags && most_fingerprints)
        table->slots.print_count = most_fingerprints;
    if (table->layout->tags && most_pairs && most_pairs < table->slots.pairs)
        table->slots.pairs = most_pairs;
}
/* NOLINTEND(bugprone-reserved-identifier) */

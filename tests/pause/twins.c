#include "twins.h"

#include "layout/hash.h"
#include "layout/slots.h"
#include "local/handle/filter.h"

enum {
    SEGMENTS = 32 /* more than a trial makes */
};

static struct table tables[SEGMENTS];

/* A bit for each of the first `count` segments in which the two have one fingerprint. */
static uint32_t meetings(evb_key one, evb_key other, unsigned count)
{
    struct hash hashes[] = {hash_for(tables, one), hash_for(tables, other)};
    uint32_t segments = 0;
    for (unsigned i = 0; i < count; i++)
        if (place_of(&tables[i], hashes[0]).prints == place_of(&tables[i], hashes[1]).prints)
            segments |= UINT32_C(1) << i;
    return segments;
}

static unsigned twins_of(const struct cast *cast, evb_key key)
{
    unsigned twins = 0;
    for (unsigned i = 0; i < KEYS; i++)
        twins |= (unsigned)(meetings(key, cast->keys[i], SEGMENTS) != 0) << i;
    return twins;
}

static void lay_tables(evb_filter *sample)
{
    static shared_word page[PAGE_WORDS];
    for (unsigned salt = 0; salt < SEGMENTS; salt++) {
        struct geometry geometry = slots_geometry(&counted_32_layout, 1, salt);
        table_init(&tables[salt], &geometry, (void *)page);
        table_set_hasher(&tables[salt], local(sample)->view->table.hasher);
    }
}

void choose_cast(struct cast *cast, evb_filter *sample)
{
    if (sample)
        lay_tables(sample);
    uint32_t next = 0;
    for (unsigned i = 0; i < KEYS; i++) {
        cast->keys[i] = (evb_key){&cast->bytes[i], sizeof *cast->bytes};
        do
            cast->bytes[i] = next++;
        while (sample && i && meetings(cast->keys[0], cast->keys[i], 2) != i);
    }
    for (unsigned i = 0; i < KEYS; i++)
        cast->twins[i] = sample ? twins_of(cast, cast->keys[i]) : 1U << i;
    for (unsigned i = 0; i < FILLERS; i++) {
        cast->fillers[i] = (evb_key){&cast->bytes[KEYS + i], sizeof *cast->bytes};
        do
            cast->bytes[KEYS + i] = next++;
        while (sample && twins_of(cast, cast->fillers[i]));
    }
}

/*
 * Makes a struct probe named PROBE for keys of LINES lines, which may be a constant or read from
 * `table`. It may be included several times. The including file first defines TARGET (attributes
 * for the processor) and these functions:
 *
 *   find_line(table, lines, hash, part, at)            as in struct steps
 *   has_cells(table, lines, at)                        whether they have all of the key's cells
 *   add_to_lines(table, lines, at)                     NEW for the winner, else PRESENT
 *   add_privately(table, lines, at)                    the same with plain stores, unless REMOVE
 *
 * REMOVE, for counters, is the probe's `remove`. SCREEN, while defined, is its `screen`.
 * LINE_HAS_CELLS(table, at), if defined, replaces has_cells() for one key at a time.
 */
#include "layout/pipeline.h"
#include "layout/winner_rule.h"

#ifndef OWN
#define JOIN(probe, name) probe##_##name
#define JOINED(probe, name) JOIN(probe, name)
#define OWN(name) JOINED(PROBE, name)
#define ENTRY static __attribute__((flatten)) TARGET

#ifndef LINE_HAS_CELLS
#define LINE_HAS_CELLS(table, at) has_cells(table, 1, at)
#endif

/* Never branches on the bits. */
INLINE unsigned lines_hold(const struct table *table, unsigned lines, const struct key_line *at)
{
    bool holds = has_cells(table, lines, at);
    after_vector_loads();
    return holds;
}

INLINE bool holds_hash(const struct table *table, unsigned lines, struct hash hash)
{
    UNROLLED
    for (unsigned part = 0; part < lines; part++) {
        struct key_line at;
        find_line(table, lines, hash, part, &at);
        bool holds = LINE_HAS_CELLS(table, &at);
        after_vector_loads();
        if (!holds)
            return false;
    }
    return true;
}

INLINE void find_lines(const struct table *table, unsigned lines, struct hash hash,
                       struct key_line *at)
{
    UNROLLED
    for (unsigned part = 0; part < lines; part++)
        find_line(table, lines, hash, part, at + part);
}
#endif

ENTRY bool OWN(check_one)(const struct table *table, const struct query *query)
{
    return holds_hash(table, LINES, query->hash);
}

/* Apart, so that the usual key needs no stack frame. */
__attribute__((noinline)) ENTRY int OWN(check_any_key)(const struct table *table, const void *key,
                                                       size_t size, bool *present,
                                                       struct thread *pinned)
{
    *present = holds_hash(table, LINES, hash_key(&table->hasher, key, size));
    unpin(pinned);
    return 0;
}

ENTRY int OWN(check_key)(const struct table *table, const void *key, size_t size, bool *present,
                         struct thread *pinned)
{
    if (!hashes_inline(table, size))
        return OWN(check_any_key)(table, key, size, present, pinned);
    *present = holds_hash(table, LINES, hash_inline(key, size));
    unpin(pinned);
    return 0;
}

ENTRY enum outcome OWN(add_one)(const struct table *table, const struct query *query)
{
    struct key_line at[MAX_LINES];
    find_lines(table, LINES, query->hash, at);
    /* Unlike a load, this need not wait for the last add's locked writes. */
    UNROLLED
    for (unsigned part = 0; part < LINES; part++)
        __builtin_prefetch((const void *)at[part].words);
    return add_to_lines(table, LINES, at);
}

ENTRY size_t OWN(check)(const struct table *table, struct key_batch *batch, bool *present)
{
    run_pipeline(table, (struct steps){LINES, find_line, lines_hold}, batch,
                 (unsigned char *)present);
    return count_trues(present, batch->count);
}

ENTRY struct added OWN(add)(const struct table *table, struct key_batch *batch,
                            unsigned char *outcomes)
{
    run_pipeline(table, (struct steps){LINES, find_line, add_to_lines}, batch, outcomes);
    return (struct added){.new = count_trues(outcomes, batch->count)};
}

#ifndef REMOVE
/* The copy is in the processor's cache, so there is nothing to fetch ahead. */
ENTRY size_t OWN(add_private)(const struct table *shared, shared_word *copy, uint64_t first,
                              const uint64_t *packed, unsigned width, size_t count)
{
    const struct table own = *shared; /* or each store would make the compiler read it again */
    const struct table *table = &own;
    size_t won = 0;
    for (size_t i = 0; i < count; i++) {
        struct key_line at[MAX_LINES];
        find_lines(table, LINES, packed_hash(packed, width, i), at);
        UNROLLED
        for (unsigned part = 0; part < LINES; part++)
            at[part].words = copy + (at[part].words - table->words - first * PAGE_WORDS);
        won += add_privately(table, LINES, at);
    }
    return won;
}
#endif

static const struct probe PROBE = {
    .check_key = OWN(check_key),
    .check_one = OWN(check_one),
    .check = OWN(check),
    .add_one = OWN(add_one),
    .add = OWN(add),
#ifdef SCREEN
    .screen = SCREEN,
#endif
#ifdef REMOVE
    .remove = REMOVE,
#else
    .add_private = OWN(add_private),
#endif
};

#undef PROBE
#undef LINES

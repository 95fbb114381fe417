/*
 * Makes a struct probe named PROBE for keys of LINES lines, which may be a constant or read from
 * `table`. It may be included several times. The including file first defines TARGET (attributes
 * for the processor) and these functions:
 *
 *   find_line(table, lines, words, first, hash, part)  as in struct steps
 *   line_holds(table, at)                              whether it has all of the key's cells
 *   add_to_lines(table, lines, at)                     true for the winner
 *   add_privately(table, lines, at)                    the same with plain stores, unless REMOVE
 *
 * REMOVE, for counters, is the probe's `remove`. SCREEN, if defined, is its `screen`.
 */
#include "layout/pipeline.h"
#include "layout/winner_rule.h"

#ifndef OWN
#define JOIN(probe, name) probe##_##name
#define JOINED(probe, name) JOIN(probe, name)
#define OWN(name) JOINED(PROBE, name)
#define ENTRY static __attribute__((flatten)) TARGET

/* Never branches on the bits. */
INLINE bool lines_hold(const struct table *table, unsigned lines, const struct key_line *at)
{
    bool holds = true;
    UNROLLED
    for (unsigned part = 0; part < lines; part++)
        holds &= line_holds(table, at[part]);
    after_vector_loads();
    return holds;
}

INLINE bool holds_hash(const struct table *table, unsigned lines, struct hash hash)
{
    bool holds = true;
    UNROLLED
    for (unsigned part = 0; holds && part < lines; part++) {
        holds = line_holds(table, find_line(table, lines, table->words, 0, hash, part));
        after_vector_loads();
    }
    return holds;
}

INLINE void find_lines(const struct table *table, unsigned lines, struct hash hash,
                       struct key_line *at)
{
    UNROLLED
    for (unsigned part = 0; part < lines; part++)
        at[part] = find_line(table, lines, table->words, 0, hash, part);
}
#endif

ENTRY bool OWN(check_hash)(const struct table *table, struct hash hash)
{
    return holds_hash(table, LINES, hash);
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

ENTRY bool OWN(add_hash)(const struct table *table, struct hash hash)
{
    struct key_line at[MAX_LINES];
    find_lines(table, LINES, hash, at);
    return add_to_lines(table, LINES, at);
}

ENTRY size_t OWN(check)(const struct table *table, const evb_key *keys, struct hash *hashes,
                        size_t count, bool *present)
{
    return run_pipeline(table, (struct steps){LINES, find_line, lines_hold}, table->words, 0, keys,
                        hashes, count, present);
}

ENTRY size_t OWN(add)(const struct table *table, const evb_key *keys, struct hash *hashes,
                      size_t count, bool *won)
{
    return run_pipeline(table, (struct steps){LINES, find_line, add_to_lines}, table->words, 0,
                        keys, hashes, count, won);
}

#ifndef REMOVE
ENTRY size_t OWN(add_private)(const struct table *table, shared_word *copy, uint64_t first,
                              struct hash *hashes, size_t count, bool *won)
{
    return run_pipeline(table, (struct steps){LINES, find_line, add_privately}, copy, first, NULL,
                        hashes, count, won);
}
#endif

static const struct probe PROBE = {
    .check_key = OWN(check_key),
    .check_hash = OWN(check_hash),
    .add_hash = OWN(add_hash),
    .check = OWN(check),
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

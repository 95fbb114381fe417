/*
 * The loops that every probe shares. The including file first defines ENTRY (attributes of the
 * functions below) and
 *
 *   line_holds(table, line, choice)   whether the line has all of the key's cells
 *   add_to_lines(table, spot, lines)  the add rule; true for the winner
 *   set_line(table, line, choice)     plain stores; true if they change it; not if PROBE_COUNTERS
 *
 * and gets the functions of a struct probe.
 */
#include "layout/hash.h"

/* Keys between a prefetch and its use: enough to keep the memory system full. */
enum {
    AHEAD = 48,
    RING = 64,
    SAMPLE_KEYS = 32
};

/* Into the second-level cache, which can have more misses in flight than the first. */
INLINE void prefetch_lines(const struct key_lines *at, unsigned lines)
{
    UNROLLED
    for (unsigned part = 0; part < lines; part++)
        __builtin_prefetch((const void *)at->line[part], 0, 2);
}

/* Constant line counts let the compiler unroll the layouts that most filters have. */
#define FOR_LINES(table, function, ...)                                                            \
    ((table)->geometry.lines == 2   ? function(table, 2, __VA_ARGS__)                              \
     : (table)->geometry.lines == 1 ? function(table, 1, __VA_ARGS__)                              \
     : (table)->geometry.lines == 3 ? function(table, 3, __VA_ARGS__)                              \
                                    : function(table, (table)->geometry.lines, __VA_ARGS__))

/* line_offset(), which for the usual two equal parts is a shift. */
INLINE shared_word *line_in(const struct table *table, unsigned lines, shared_word *page,
                            uint64_t choice, unsigned part)
{
    if (lines == 2)
        return page + (part * PAGE_LINES / 2 + (choice >> 59)) * LINE_WORDS;
    return page + line_offset(table, choice, part);
}

INLINE void find_lines_in(const struct table *table, unsigned lines, shared_word *page,
                          struct hash hash, struct key_lines *at)
{
    UNROLLED
    for (unsigned part = 0; part < lines; part++) {
        at->choice[part] = choice_for_part(hash, part);
        at->line[part] = line_in(table, lines, page, at->choice[part], part);
    }
}

INLINE void find_lines(const struct table *table, unsigned lines, struct hash hash,
                       struct key_lines *at)
{
    find_lines_in(table, lines, table->words + page_of(table, hash) * PAGE_WORDS, hash, at);
}

INLINE bool holds_hash(const struct table *table, unsigned lines, struct hash hash)
{
    shared_word *page = table->words + page_of(table, hash) * PAGE_WORDS;
    UNROLLED
    for (unsigned part = 0; part < lines; part++) {
        uint64_t choice = choice_for_part(hash, part);
        if (!line_holds(table, line_in(table, lines, page, choice, part), choice))
            return false;
    }
    return true;
}

INLINE bool add_hash(const struct table *table, unsigned lines, struct hash hash)
{
    struct key_lines at;
    find_lines(table, lines, hash, &at);
    return add_to_lines(table, &at, lines);
}

/* Fetches every line of every key, and never branches on the bits. */
INLINE void check_all_lines(const struct table *table, unsigned lines, const struct hash *hashes,
                            size_t count, bool *present)
{
    struct key_lines ring[RING];
    for (size_t i = 0; i < count + AHEAD; i++) {
        if (i < count) {
            find_lines(table, lines, hashes[i], &ring[i % RING]);
            prefetch_lines(&ring[i % RING], lines);
        }
        if (i >= AHEAD) {
            const struct key_lines *at = &ring[(i - AHEAD) % RING];
            bool holds = true;
            UNROLLED
            for (unsigned part = 0; part < lines; part++)
                holds &= line_holds(table, at->line[part], at->choice[part]);
            present[i - AHEAD] = holds;
        }
    }
}

/* Fetches first lines only: they turn away nearly every absent key. */
INLINE void check_first_lines(const struct table *table, unsigned lines, const struct hash *hashes,
                              size_t count, bool *present)
{
    check_all_lines(table, 1, hashes, count, present);
    for (size_t i = 0; lines > 1 && i < count; i++)
        if (present[i])
            present[i] = holds_hash(table, lines, hashes[i]);
}

INLINE void add_all(const struct table *table, unsigned lines, const struct hash *hashes,
                    size_t count, bool *won)
{
    struct key_lines ring[RING];
    for (size_t i = 0; i < count + AHEAD; i++) {
        if (i < count) {
            find_lines(table, lines, hashes[i], &ring[i % RING]);
            prefetch_lines(&ring[i % RING], lines);
        }
        if (i >= AHEAD)
            won[i - AHEAD] = add_to_lines(table, &ring[(i - AHEAD) % RING], lines);
    }
}

ENTRY struct answer check_key(const struct table *table, const struct hasher *hasher,
                              const void *key, size_t size)
{
    struct hash hash = hash_key(hasher, key, size);
    return (struct answer){hash.cells, FOR_LINES(table, holds_hash, hash)};
}

ENTRY bool add_key(const struct table *table, const struct hasher *hasher, const void *key,
                   size_t size)
{
    struct hash hash = hash_key(hasher, key, size);
    return FOR_LINES(table, add_hash, hash);
}

ENTRY bool check_hash(const struct table *table, struct hash hash)
{
    return FOR_LINES(table, holds_hash, hash);
}

INLINE void hash_all(struct hasher hasher, const evb_key *keys, size_t count, struct hash *hashes)
{
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(keys[i + AHEAD].data);
        hashes[i] = hash_key(&hasher, keys[i].data, keys[i].size);
    }
}

/* The default hasher gets a loop of its own, in which its fields are constants. */
ENTRY void hash_keys(const struct hasher *hasher, const evb_key *keys, size_t count,
                     struct hash *hashes)
{
    if (hasher->seed || hasher->wide || hasher->fold_case)
        hash_all(*hasher, keys, count, hashes);
    else
        hash_all((struct hasher){0}, keys, count, hashes);
}

ENTRY void check_hashes(const struct table *shared, const struct hash *hashes, size_t count,
                        bool *present)
{
    if (count == 1) {
        *present = check_hash(shared, *hashes);
        return;
    }
    const struct table own = *shared;
    /* The first keys show whether this batch is mostly misses. */
    size_t sample = count < SAMPLE_KEYS ? count : SAMPLE_KEYS;
    FOR_LINES(&own, check_all_lines, hashes, sample, present);
    size_t hits = 0;
    for (size_t i = 0; i < sample; i++)
        hits += present[i];
    if (hits > 1)
        FOR_LINES(&own, check_all_lines, hashes + sample, count - sample, present + sample);
    else
        FOR_LINES(&own, check_first_lines, hashes + sample, count - sample, present + sample);
}

ENTRY void add_hashes(const struct table *shared, const struct hash *hashes, size_t count,
                      bool *won)
{
    if (count == 1) {
        *won = FOR_LINES(shared, add_hash, *hashes);
        return;
    }
    const struct table own = *shared;
    FOR_LINES(&own, add_all, hashes, count, won);
}

#ifndef PROBE_COUNTERS

INLINE size_t set_all(const struct table *table, unsigned lines, shared_word *copy, uint64_t first,
                      const struct hash *hashes, size_t count)
{
    struct key_lines ring[RING];
    size_t added = 0;
    for (size_t i = 0; i < count + AHEAD; i++) {
        if (i < count) {
            find_lines_in(table, lines, copy + (page_of(table, hashes[i]) - first) * PAGE_WORDS,
                          hashes[i], &ring[i % RING]);
            prefetch_lines(&ring[i % RING], lines);
        }
        if (i >= AHEAD) {
            const struct key_lines *at = &ring[(i - AHEAD) % RING];
            bool changed = false;
            UNROLLED
            for (unsigned part = 0; part < lines; part++)
                changed |= set_line(table, at->line[part], at->choice[part]);
            added += changed;
        }
    }
    return added;
}

ENTRY size_t add_private(const struct table *shared, shared_word *copy, uint64_t first,
                         const struct hash *hashes, size_t count)
{
    const struct table own = *shared;
    return FOR_LINES(&own, set_all, copy, first, hashes, count);
}

#endif

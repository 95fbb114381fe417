/*
 * Makes the static layout's struct probe, named `probe`. The including file first defines TARGET,
 * INLINE and parities(table, line, row), whose bit i is the parity of plane i AND the row.
 */
#include <string.h>

#include "base/error.h"
#include "layout/pipeline.h"
#include "layout/static.h"

#define ENTRY static __attribute__((flatten)) TARGET

enum {
    SENT_ON_BIT = 1 /* of an answer, which then means nothing */
};

INLINE void find_line(const struct table *table, unsigned lines, struct hash hash, unsigned part,
                      struct key_line *at)
{
    (void)lines;
    (void)part;
    *at = home_line(table, hash);
}

INLINE unsigned threshold_of(struct key_line at)
{
    return ((const unsigned char *)at.words)[THRESHOLD_BYTE];
}

INLINE bool line_holds(const struct table *table, struct key_line at)
{
    const struct static_table *own = table->extra;
    uint64_t found = parities(table, (const char *)at.words, row_of(at.choice) & own->row_mask);
    return !((found ^ fingerprint_of(at.choice)) & own->fingerprint_mask);
}

/* Never branches on the line. */
INLINE unsigned ask_line(const struct table *table, unsigned lines, const struct key_line *at)
{
    (void)lines;
    unsigned char holds = line_holds(table, *at);
    unsigned char sent_on = rank_of(at->choice) >= threshold_of(*at);
    return (unsigned char)(holds + (sent_on << SENT_ON_BIT));
}

static inline struct hash next_level_hash(struct hash hash)
{
    uint64_t page = for_next_level(hash.page);
    return (struct hash){page, hash.cells == hash.page ? page : for_next_level(hash.cells)};
}

/* Makes a table of one level into that of the next. False if there is none. */
static inline bool descend(struct table *level, unsigned *number)
{
    const struct static_table *own = level->extra;
    if (++*number == own->levels)
        return false;
    level->words += level->home_lines * LINE_WORDS;
    level->home_lines = own->pages[*number] * PAGE_LINES;
    return true;
}

/* "Present" is the safe answer, and the caller's caller turns it into an error. */
static bool note_damage(void)
{
    if (this_thread)
        this_thread->met_damage = true;
    return true;
}

ENTRY bool check_hash(const struct table *table, struct hash hash)
{
    const struct static_table *own = table->extra;
    shared_word *words = table->words;
    for (unsigned level = 0; level < own->levels; level++) {
        uint64_t line = high_product(hash.page, own->pages[level] * PAGE_LINES);
        struct key_line at = {words + line * LINE_WORDS, hash.cells};
        if (rank_of(hash.cells) < threshold_of(at))
            return line_holds(table, at);
        if (!threshold_of(at))
            break;
        words += own->pages[level] * PAGE_WORDS;
        hash = next_level_hash(hash);
    }
    return own->levels && note_damage();
}

ENTRY bool check_one(const struct table *table, const struct query *query)
{
    return check_hash(table, query->hash);
}

__attribute__((noinline)) TARGET static int
check_any_level(const struct table *table, struct hash hash, bool *present, struct thread *pinned)
{
    *present = check_hash(table, hash);
    unpin(pinned);
    return take_damage(pinned);
}

__attribute__((noinline)) TARGET static int check_any_key(const struct table *table,
                                                          const void *key, size_t size,
                                                          bool *present, struct thread *pinned)
{
    return check_any_level(table, hash_key(&table->hasher, key, size), present, pinned);
}

ENTRY int check_key(const struct table *table, const void *key, size_t size, bool *present,
                    struct thread *pinned)
{
    if (!hashes_inline(table, size))
        return check_any_key(table, key, size, present, pinned);
    struct hash hash = hash_inline(key, size);
    struct key_line at = home_line(table, hash);
    if (__builtin_expect(rank_of(hash.cells) >= threshold_of(at), 0))
        return check_any_level(table, hash, present, pinned);
    *present = line_holds(table, at);
    unpin(pinned);
    return 0;
}

__attribute__((noinline)) ENTRY void ask_level(const struct table *level, struct key_batch *batch,
                                               unsigned char *answers)
{
    run_pipeline(level, (struct steps){1, find_line, ask_line}, batch, answers);
}

/* The first level for every key, then the next for those that were sent on, and so on. */
ENTRY size_t check(const struct table *table, struct key_batch *batch, bool *present)
{
    const struct hash *hashes = batch->hashes;
    unsigned char *results = (unsigned char *)present;
    struct hash open[CHUNK];
    uint16_t place[CHUNK];
    unsigned char answers[CHUNK];
    struct table level = *table;
    ask_level(table, batch, results);
    size_t left = find_places(results, batch->count, SENT_ON_BIT, place);
    for (size_t i = 0; i < left; i++)
        open[i] = hashes[place[i]];
    for (unsigned number = 0; left;) {
        bool whole = true;
        for (size_t i = 0; i < left; i++) {
            whole &= threshold_of(home_line(&level, open[i])) != 0;
            open[i] = next_level_hash(open[i]);
        }
        if (!whole || !descend(&level, &number)) {
            for (size_t i = 0; i < left; i++)
                results[place[i]] = check_hash(table, hashes[place[i]]);
            break;
        }
        ask_level(&level, &(struct key_batch){.hashes = open, .count = left, .hashed = true},
                  answers);
        size_t kept = 0;
        for (size_t i = 0; i < left; i++) {
            results[place[i]] = answers[i];
            place[kept] = place[i];
            open[kept] = open[i];
            kept += answers[i] >> SENT_ON_BIT;
        }
        left = kept;
    }
    return count_trues(results, batch->count);
}

static const struct probe probe = {.check_key = check_key, .check_one = check_one, .check = check};

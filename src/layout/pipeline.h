/*
 * The one loop of every batch. Each round hashes a key, probes the one that was hashed AHEAD rounds
 * ago, and starts to fetch the new one's lines. So the hashing hides behind the wait for memory.
 * `tools/bench/run instructions` shows what a change here costs.
 */
#ifndef EVB_PIPELINE_H
#define EVB_PIPELINE_H

#include "layout/hash.h"

enum {
    AHEAD = 64
};

/* One of a key's cache lines, and the random bits that pick its cells there. */
struct key_line {
    shared_word *words;
    uint64_t choice;
};

/* For a layout that gives each key one line. */
static inline struct key_line home_line(const struct table *table, struct hash hash)
{
    uint64_t line = high_product(hash.page, table->home_lines);
    return (struct key_line){table->words + line * LINE_WORDS, hash.cells};
}

/* What a batch does, fixed at compile time so that the two functions are inlined. */
struct steps {
    unsigned lines;
    void (*find)(const struct table *, unsigned lines, struct hash, unsigned part,
                 struct key_line *);
    unsigned (*use)(const struct table *, unsigned lines, const struct key_line *);
};

static inline __attribute__((always_inline)) void
fetch_lines(const struct table *table, struct steps steps, struct hash hash, struct key_line *at)
{
    _Pragma("GCC unroll 4") for (unsigned part = 0; part < steps.lines; part++)
    {
        steps.find(table, steps.lines, hash, part, at + part);
        /* The second-level cache can have more misses in flight than the first. */
        if (steps.lines > 1)
            __builtin_prefetch((const void *)at[part].words, 0, 2);
        else
            __builtin_prefetch((const void *)at[part].words, 0, 3);
    }
}

/* Hashes the key, unless that is NULL. `by_default` is a constant, for a key and the usual hasher.
 */
static inline __attribute__((always_inline)) struct hash
next_hash(const struct table *table, bool by_default, const evb_key *key, struct hash *hash)
{
    if (!by_default && !key)
        return *hash;
    uint64_t usual = by_default ? hash_by_default(key->data, key->size, true) : 0;
    struct hash made = by_default ? (struct hash){usual, usual} : hash_for(table, *key);
    /* One word at a time, or GCC takes the hash through a vector and back. */
    *(volatile uint64_t *)&hash->page = made.page;
    hash->cells = made.cells;
    return made;
}

/* The rounds that both probe and fetch, in runs within which only pointers move. */
static inline __attribute__((always_inline)) void
run_rounds(const struct table *table, struct steps steps, bool by_default, struct key_batch batch,
           struct key_line *ring, unsigned char *results)
{
    bool hashes = by_default || !batch.hashed;
    const evb_key *key = hashes ? batch.keys + AHEAD : NULL;
    struct hash *hash = batch.hashes + AHEAD;
    for (size_t i = AHEAD; i < batch.count;) {
        size_t lead = hashes && i + KEYS_AHEAD < batch.count ? KEYS_AHEAD : 0;
        struct key_line *at = ring + i % AHEAD * steps.lines;
        unsigned char *result = results + i - AHEAD;
        i += AHEAD - i % AHEAD;
        i = i < batch.count - lead ? i : batch.count - lead;
        do {
            if (hashes)
                __builtin_prefetch(key[lead].data);
            /* First, so that its multiplies run while the probe waits. */
            struct hash made = next_hash(table, by_default, key, hash);
            *result = (unsigned char)steps.use(table, steps.lines, at);
            made.page = hash->page; /* read back, which spares GCC a register meanwhile */
            fetch_lines(table, steps, made, at);
            key = hashes ? key + 1 : NULL;
            hash++;
            at += steps.lines;
        } while (++result != results + i - AHEAD);
    }
}

static inline __attribute__((always_inline)) void run_pipeline(const struct table *restrict table,
                                                               struct steps steps,
                                                               struct key_batch *given,
                                                               unsigned char *restrict results)
{
    const struct key_batch batch = *given; /* or each store would make the compiler read it again */
    given->hashed = true;
    struct key_line ring[AHEAD * MAX_LINES];
    for (size_t i = 0; i < batch.count && i < AHEAD; i++) {
        const evb_key *key = batch.hashed ? NULL : batch.keys + i;
        if (key && i + KEYS_AHEAD < batch.count)
            __builtin_prefetch(key[KEYS_AHEAD].data);
        fetch_lines(table, steps, next_hash(table, false, key, batch.hashes + i),
                    ring + i * steps.lines);
    }
    if (batch.count > AHEAD && !batch.hashed && table->inline_keys)
        run_rounds(table, steps, true, batch, ring, results);
    else if (batch.count > AHEAD)
        run_rounds(table, steps, false, batch, ring, results);
    for (size_t i = batch.count > AHEAD ? batch.count - AHEAD : 0; i < batch.count; i++)
        results[i] = (unsigned char)steps.use(table, steps.lines, ring + i % AHEAD * steps.lines);
}

#endif

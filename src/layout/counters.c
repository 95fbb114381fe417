/* 4-bit counters. One that reaches 15 stays there, as its true value is no longer known. */
#include "layout/model.h"
#include "layout/probe_rule.h"
#include "layout/verify_pages.h"

#define INLINE static inline __attribute__((always_inline))
#define ENTRY static
#define PROBE_COUNTERS

static inline uint64_t above_zero(uint64_t word)
{
    word |= word >> 2;
    return word | word >> 1;
}

static inline uint64_t stuck(uint64_t word)
{
    word &= word >> 2;
    return word & word >> 1;
}

/* Returns whether one of the counters was zero. */
static bool increment(shared_word *word, uint64_t mask)
{
    uint64_t old = word_load(word);
    while (!word_swap(word, &old, old + (mask & ~stuck(old))))
        continue;
    return mask & ~above_zero(old);
}

static void decrement(shared_word *word, uint64_t mask)
{
    uint64_t old = word_load(word);
    while (!word_swap(word, &old, old - (mask & above_zero(old) & ~stuck(old))))
        continue;
}

INLINE bool line_holds(const struct table *table, const shared_word *line, uint64_t choice)
{
    return scalar_line_holds(table, line, choice, above_zero);
}

/* The rule of set_bits(), except that every add counts in every word. */
INLINE bool add_to_lines(const struct table *table, const struct key_lines *at, unsigned lines)
{
    struct targets targets;
    scalar_targets(table, at, lines, above_zero, &targets);
    unsigned count = lines * LINE_HALVES;
    unsigned last = targets.lacking ? last_lacking(&targets) : count;
    for (unsigned i = 0; i < count; i++)
        if (i != last)
            increment(targets.word[i], targets.mask[i]);
    return last < count && increment(targets.word[last], targets.mask[last]);
}

#include "layout/probe_loops.h"

static bool remove_hash(const struct table *table, struct hash hash)
{
    unsigned lines = table->geometry.lines;
    struct key_lines at;
    struct targets targets;
    find_lines(table, lines, hash, &at);
    scalar_targets(table, &at, lines, above_zero, &targets);
    if (targets.lacking)
        return false;
    for (unsigned i = 0; i < lines * LINE_HALVES; i++)
        decrement(targets.word[i], targets.mask[i]);
    return true;
}

static const struct probe *choose(bool simd)
{
    static const struct probe probe = {check_key,    add_key,    check_hash,  hash_keys,
                                       check_hashes, add_hashes, remove_hash, NULL};
    (void)simd;
    return &probe;
}

/* Counters also go down. A key that is in the old page and the new is in any mix of the two. */
static bool page_replace(shared_word *page, const shared_word *words)
{
    bool changed = false;
    for (unsigned i = 0; i < PAGE_WORDS; i++) {
        uint64_t word = word_load(words + i);
        if (word != word_load(page + i)) {
            word_copy(page + i, word);
            changed = true;
        }
    }
    return changed;
}

const struct layout counters_layout = {
    .id = LAYOUT_COUNTERS,
    .version = 1,
    .cell_bits = 4,
    .plan = model_plan,
    .capacity = model_capacity,
    .valid = cells_valid,
    .probe = choose,
    .predict = model_predict,
    .measure = fill_stats_add,
    .summarize = fill_stats_summary,
    .combine = page_replace,
    .verify = verify_counters,
};

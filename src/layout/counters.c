/* 4-bit counters. One that reaches 15 stays there, as its true value is no longer known. */
#include "layout/counters.h"

#include "layout/model.h"
#include "layout/page_lines.h"

#define TARGET
#define INLINE static inline __attribute__((always_inline))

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

INLINE bool has_cells(const struct table *table, unsigned lines, const struct key_line *at)
{
    return cells_are_set(table, lines, at, above_zero);
}

/* The rule of set_bits(), except that every add counts in every word. */
INLINE unsigned add_to_lines(const struct table *table, unsigned lines, const struct key_line *at)
{
    struct targets targets;
    find_targets(table, lines, at, above_zero, &targets);
    unsigned count = lines * HALVES;
    unsigned last = targets.lacking ? last_lacking(&targets) : count;
    for (unsigned i = 0; i < count; i++)
        if (i != last)
            increment(targets.word[i], targets.mask[i]);
    return last < count && increment(targets.word[last], targets.mask[last]);
}

static bool remove_key(const struct table *table, const struct query *query);
static check_fn check_first_lines;

#define REMOVE remove_key
#define SCREEN check_first_lines
#define PROBE two_lines
#define LINES 2
#include "layout/probe_template.h"

#define PROBE three_lines
#define LINES 3
#include "layout/probe_template.h" /* NOLINT(readability-duplicate-include) */

#define PROBE any_lines
#define LINES table->geometry.lines
#include "layout/probe_template.h" /* NOLINT(readability-duplicate-include) */

ENTRY size_t check_first_lines(const struct table *table, struct key_batch *batch, bool *present)
{
    run_pipeline(table, (struct steps){1, find_line, lines_hold}, batch, (unsigned char *)present);
    return count_trues(present, batch->count);
}

INLINE void find_counters(const struct table *table, struct hash hash, struct targets *targets)
{
    unsigned lines = table->geometry.lines;
    struct key_line at[MAX_LINES];
    if (!lines) /* or GCC warns that `at` may be unset */
        __builtin_unreachable();
    find_lines(table, lines, hash, at);
    find_targets(table, lines, at, above_zero, targets);
}

static bool remove_key(const struct table *table, const struct query *query)
{
    unsigned lines = table->geometry.lines;
    struct targets targets;
    find_counters(table, query->hash, &targets);
    if (targets.lacking)
        return false;
    for (unsigned i = 0; i < lines * HALVES; i++)
        decrement(targets.word[i], targets.mask[i]);
    return true;
}

unsigned counters_count(const struct table *table, struct hash hash)
{
    enum {
        FULL = 15
    };
    unsigned lines = table->geometry.lines;
    struct targets targets;
    find_counters(table, hash, &targets);
    unsigned smallest = targets.lacking ? 0 : FULL;
    for (unsigned i = 0; smallest > 1 && i < lines * HALVES; i++) {
        uint64_t word = word_load(targets.word[i]);
        for (uint64_t mask = targets.mask[i]; mask; mask &= mask - 1) {
            unsigned counter = word >> __builtin_ctzll(mask) & FULL;
            smallest = counter < smallest ? counter : smallest;
        }
    }
    return smallest == FULL ? EVB_STUCK : smallest;
}

static const struct probe *choose(const struct geometry *geometry, enum simd simd)
{
    (void)simd;
    return geometry->lines == 2 ? &two_lines : geometry->lines == 3 ? &three_lines : &any_lines;
}

const struct layout counters_layout = {
    .id = LAYOUT_COUNTERS,
    .version = 1,
    .cell_bits = 4,
    .lanes = HALVES,
    .max_lines = MAX_LINES,
    .plan = model_plan,
    .capacity = model_capacity,
    .valid = model_valid,
    .prepare = page_lines_prepare,
    .probe = choose,
    .predict = model_predict,
    .measure = fill_stats_add,
    .summarize = fill_stats_summary,
    /* Counters also go down. A key that is in the old page and the new is in any mix of them. */
    .combine = page_copy,
    .verify = verify_counters,
};

/* What the probes share ahead of their own line tests, above all the one-winner rule. */
#ifndef EVB_PROBE_RULE_H
#define EVB_PROBE_RULE_H

#include "layout/probe.h"

/* At -O2 the compiler leaves even a loop of two rounds rolled. */
#define UNROLLED _Pragma("GCC unroll 4")

/* A key's lines. */
struct key_lines {
    shared_word *line[MAX_LINES];
    uint64_t choice[MAX_LINES];
};

/* A key's words; bit i of `lacking` says that word i had a cell unset when it was loaded. */
struct targets {
    shared_word *word[MAX_LINES * LINE_HALVES];
    uint64_t mask[MAX_LINES * LINE_HALVES];
    uint32_t lacking;
};

static inline unsigned last_lacking(const struct targets *targets)
{
    return 31 - (unsigned)__builtin_clz(targets->lacking);
}

/*
 * The winner is whoever completes the last word that it saw lacking, having completed all the
 * others first. A second winner would have to change a word that is already complete.
 */
static inline bool set_bits(struct targets *targets, unsigned count)
{
    if (!targets->lacking)
        return false; /* writing nothing keeps the page clean */
    unsigned last = last_lacking(targets);
    uint64_t deciding = targets->mask[last];
    /* An OR that changes nothing costs less than the mispredicted branch that would skip it. */
    targets->mask[last] = 0;
    UNROLLED
    for (unsigned i = 0; i + 1 < count; i++)
        word_or(targets->word[i], targets->mask[i]);
    return (word_or(targets->word[last], deciding) & deciding) != deciding;
}

/* Gives the lowest bit of each cell that is not zero; other bits are ignored. */
typedef uint64_t set_cells_fn(uint64_t word);

static inline bool scalar_line_holds(const struct table *table, const shared_word *line,
                                     uint64_t choice, set_cells_fn *set_cells)
{
    uint64_t missing = 0;
    UNROLLED
    for (unsigned half = 0; half < LINE_HALVES; half++)
        missing |= mask_of_half(table, choice, half) &
                   ~set_cells(word_load(line + word_of_half(choice, half)));
    return !missing;
}

static inline void scalar_targets(const struct table *table, const struct key_lines *at,
                                  unsigned lines, set_cells_fn *set_cells, struct targets *targets)
{
    targets->lacking = 0;
    UNROLLED
    for (unsigned i = 0; i < lines * LINE_HALVES; i++) {
        uint64_t choice = at->choice[i / LINE_HALVES];
        targets->word[i] = at->line[i / LINE_HALVES] + word_of_half(choice, i % LINE_HALVES);
        targets->mask[i] = mask_of_half(table, choice, i % LINE_HALVES);
        bool lacks = targets->mask[i] & ~set_cells(word_load(targets->word[i]));
        targets->lacking |= (uint32_t)lacks << i;
    }
}

#endif

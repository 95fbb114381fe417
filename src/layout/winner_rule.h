/* How an add sets its words so that, with no lock, just one caller is told "new". */
#ifndef EVB_WINNER_RULE_H
#define EVB_WINNER_RULE_H

#include "layout/probe.h"

/* At -O2 the compiler leaves even a loop of two rounds rolled. */
#define UNROLLED _Pragma("GCC unroll 4")

/*
 * A key's words, in the order of their addresses. Bit i of `lacking` says that word i had a cell
 * unset when it was loaded.
 */
struct targets {
    shared_word *word[MAX_KEY_WORDS];
    uint64_t mask[MAX_KEY_WORDS];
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
static inline bool set_bits_up_to(struct targets *targets, unsigned last)
{
    _Pragma("GCC unroll 5") for (unsigned i = 0; i < last; i++)
        word_or(targets->word[i], targets->mask[i]);
    return (word_or(targets->word[last], targets->mask[last]) & targets->mask[last]) !=
           targets->mask[last];
}

static inline bool set_bits(struct targets *targets, unsigned count)
{
    if (!targets->lacking)
        return false; /* writing nothing keeps the page clean */
    /* Nearly always the very last word decides, and the writes need not wait to be sure of it. */
    if (__builtin_expect(targets->lacking >> (count - 1), 1))
        return set_bits_up_to(targets, count - 1);
    unsigned last = last_lacking(targets);
    if (last >= count)
        __builtin_unreachable();
    return set_bits_up_to(targets, last);
}

/* For a private copy of the pages. */
static inline bool set_bits_privately(const struct targets *targets, unsigned count)
{
    UNROLLED
    for (unsigned i = 0; i < count; i++)
        word_copy(targets->word[i], word_load(targets->word[i]) | targets->mask[i]);
    return targets->lacking;
}

#endif

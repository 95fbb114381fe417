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

static inline bool completes(shared_word *word, uint64_t mask)
{
    return (word_or(word, mask) & mask) != mask;
}

/*
 * The winner is whoever completes the last word that it saw lacking, having completed all the
 * others first. A second winner would have to change a word that is already complete.
 */
static inline bool set_bits(struct targets *targets, unsigned count)
{
    if (!targets->lacking)
        return false; /* writing nothing keeps the page clean */
    /* Nearly always the very last word decides, and the writes need not wait to be sure of it. */
    unsigned last = count - 1;
    if (__builtin_expect(targets->lacking >> last, 1)) {
        UNROLLED
        for (unsigned i = 0; i < last; i++)
            word_or(targets->word[i], targets->mask[i]);
        return completes(targets->word[last], targets->mask[last]);
    }
    last = last_lacking(targets);
    if (last >= count)
        __builtin_unreachable();
    for (unsigned i = 0; i < last; i++)
        word_or(targets->word[i], targets->mask[i]);
    return completes(targets->word[last], targets->mask[last]);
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

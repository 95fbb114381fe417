/* Every access to memory that other processes write, with the reason for its ordering. */
#ifndef EVB_ATOMICS_H
#define EVB_ATOMICS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Atomics that fall back on locks would exclude only this process's threads. */
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2 && sizeof(void *) == 8, "needs a 64-bit processor");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are mapped as little-endian");

typedef _Atomic uint64_t shared_word;

/* tests/pause builds its own copy of the library, which it can stop at each access. */
#ifdef EVB_PAUSE_POINTS
void pause_point(const char *access, const void *place);
#define PAUSE_POINT() pause_point(__func__, __builtin_return_address(0))
#else
#define PAUSE_POINT() ((void)0)
#endif

/* Acquire: an add skips a word that it sees complete, so it must come after that word's writer. */
static inline uint64_t word_load(const shared_word *word)
{
    PAUSE_POINT();
    return atomic_load_explicit(word, memory_order_acquire);
}

/* Sequentially consistent: of two callers who each claim a slot and look again, one sees both. */
static inline uint64_t slot_load(const shared_word *word)
{
    PAUSE_POINT();
    return atomic_load(word);
}

/* Gives vector loads the ordering of those two. */
static inline void after_vector_loads(void)
{
    atomic_signal_fence(memory_order_acquire); /* x86 keeps loads in order by itself */
    PAUSE_POINT();
}

/*
 * Sequentially consistent, like all writes below: either an add sees the raised revision, or
 * whoever works from the new one sees the add's bits.
 */
static inline uint64_t revision_load(const shared_word *revision)
{
    PAUSE_POINT();
    uint64_t value = atomic_load(revision);
    PAUSE_POINT();
    return value;
}

/* Sequentially consistent: a winner's last word must become visible after its others. */
static inline uint64_t word_or(shared_word *word, uint64_t mask)
{
    PAUSE_POINT();
    uint64_t old = atomic_fetch_or(word, mask);
    PAUSE_POINT();
    return old;
}

static inline uint64_t word_add(shared_word *word, uint64_t amount)
{
    PAUSE_POINT();
    uint64_t old = atomic_fetch_add(word, amount);
    PAUSE_POINT();
    return old;
}

static inline void word_store(shared_word *word, uint64_t value)
{
    PAUSE_POINT();
    atomic_store(word, value);
    PAUSE_POINT();
}

/* On failure `expected` holds the word's present value. */
static inline bool word_swap(shared_word *word, uint64_t *expected, uint64_t value)
{
    PAUSE_POINT();
    bool swapped = atomic_compare_exchange_strong(word, expected, value);
    PAUSE_POINT();
    return swapped;
}

/* For bulk copies, which a later sync or catalog commit publishes. */
static inline void word_copy(shared_word *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_relaxed);
}

#endif

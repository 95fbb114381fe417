/*
 * What the library keeps for each thread: its last error, and its pin.
 *
 * A thread pins the view that it is working in, so that no other thread unmaps it. Pinning is a
 * plain store: the rare thread that retires a view pays for the fence, with membarrier(2).
 * A pinned thread never waits for a lock and never pins a second view.
 */
#ifndef EVB_THREAD_H
#define EVB_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    ERROR_BYTES = 1024
};

struct view;

struct thread {
    _Atomic(struct view *) pinned;
    atomic_bool needs_fence; /* the kernel has no membarrier */
    unsigned stripe;         /* spreads writers over the count's cache lines */
    bool met_damage;         /* a probe did, and answered "present" */
    unsigned small_batches;
    struct thread *next;
    char error[ERROR_BYTES];
};

/* glibc leaves room for this model even in a library that is loaded late. */
#ifdef __GLIBC__
#define FAST_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define FAST_THREAD_LOCAL _Thread_local
#endif

/* NULL until thread_state() has run in this thread. */
extern FAST_THREAD_LOCAL struct thread *this_thread;

/* NULL if out of memory. */
struct thread *thread_state(void);

static inline struct view *pin(struct thread *thread, _Atomic(struct view *) *current)
{
    for (;;) {
        struct view *view = atomic_load_explicit(current, memory_order_acquire);
        atomic_store_explicit(&thread->pinned, view, memory_order_release);
        atomic_signal_fence(memory_order_seq_cst);
        if (__builtin_expect(atomic_load_explicit(&thread->needs_fence, memory_order_relaxed), 0))
            atomic_exchange(&thread->pinned, view);
        if (__builtin_expect(atomic_load(current) == view, 1))
            return view;
    }
}

static inline void unpin(struct thread *thread)
{
    atomic_store_explicit(&thread->pinned, NULL, memory_order_release);
}

/* Returns once no thread is in a view that can no longer be pinned. */
void wait_until_unpinned(const struct view *view);

#endif

#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/membarrier.h>

FAST_THREAD_LOCAL struct thread *this_thread;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool ready;
static bool has_membarrier;
static pthread_key_t exit_key;
static pthread_mutex_t threads_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct thread *threads;
static unsigned stripes_given;

static bool fence_all_threads(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
           syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

static void lock_threads(void)
{
    pthread_mutex_lock(&threads_mutex);
}

static void unlock_threads(void)
{
    pthread_mutex_unlock(&threads_mutex);
}

static void forget_thread(void *thread)
{
    lock_threads();
    struct thread **link = &threads;
    while (*link != thread)
        link = &(*link)->next;
    *link = (*link)->next;
    unlock_threads();
    this_thread = NULL;
    free(thread);
}

/* The parent's other threads do not exist here, and would stay pinned for ever. */
static void start_child(void)
{
    while (threads) {
        struct thread *thread = threads;
        threads = thread->next;
        if (thread != this_thread)
            free(thread);
    }
    threads = this_thread;
    stripes_given = (unsigned)getpid();
    if (this_thread) {
        this_thread->next = NULL;
        this_thread->stripe = stripes_given++;
    }
    unlock_threads();
}

static void set_up(void)
{
    has_membarrier = fence_all_threads();
    stripes_given = (unsigned)getpid();
    ready = pthread_key_create(&exit_key, forget_thread) == 0 &&
            pthread_atfork(lock_threads, unlock_threads, start_child) == 0;
}

struct thread *thread_state(void)
{
    if (this_thread)
        return this_thread;
    pthread_once(&once, set_up);
    struct thread *thread = ready ? calloc(1, sizeof *thread) : NULL;
    if (!thread || pthread_setspecific(exit_key, thread) != 0) {
        free(thread);
        return NULL;
    }
    lock_threads();
    thread->needs_fence = !has_membarrier;
    thread->stripe = stripes_given++;
    thread->next = threads;
    threads = thread;
    unlock_threads();
    this_thread = thread;
    return thread;
}

/*
 * After a late seccomp filter. A pin that was made without a fence is in memory long before this
 * pause ends.
 */
static void do_without_membarrier(void)
{
    has_membarrier = false;
    for (struct thread *thread = threads; thread; thread = thread->next)
        thread->needs_fence = true;
    for (struct timespec pause = {0, 50000000}; nanosleep(&pause, &pause) && errno == EINTR;)
        continue;
}

void wait_until_unpinned(const struct view *view)
{
    lock_threads();
    bool alone = threads == this_thread && threads && !threads->next;
    if (!alone && has_membarrier && !fence_all_threads())
        do_without_membarrier();
    for (struct thread *thread = threads; thread; thread = thread->next)
        while (atomic_load(&thread->pinned) == view)
            sched_yield();
    unlock_threads();
}

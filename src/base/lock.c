#include "base/lock.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/futex.h>

#include "base/error.h"

enum {
    DEFAULT_LIMIT_SECONDS = 30,
    MAX_LIMIT_SECONDS = 86400,
    FIRST_PAUSE_US = 20,
    LONGEST_PAUSE_US = 1000
};

static unsigned forks = 1; /* one more in each child, to which its parent's gates are open */
static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool ready;
static pthread_mutex_t open_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lock *open_locks;

static void enter(void)
{
    pthread_mutex_lock(&open_mutex);
}

static void leave(void)
{
    pthread_mutex_unlock(&open_mutex);
}

static void start_child(void)
{
    for (; open_locks; open_locks = open_locks->next)
        sys_close(&open_locks->file.fd);
    forks++;
    leave();
}

static void set_up(void)
{
    ready = pthread_atfork(enter, leave, start_child) == 0;
}

int lock_open(struct lock *lock, struct path path)
{
    lock->file.fd = -1;
    pthread_once(&once, set_up);
    if (!ready)
        return fail_memory();
    enter();
    int code = sys_open_quietly(&lock->file, path, O_RDONLY);
    if (!code) {
        lock->next = open_locks;
        open_locks = lock;
    }
    leave();
    /* Setting a message may take the threads' mutex, which fork() may take before ours. */
    return code ? fail_errno("cannot open %s", path.text) : 0;
}

static int read_limit(uint64_t *limit_ms)
{
    const char *text = getenv("EVERBLOOM_LOCK_TIMEOUT");
    char *end = NULL;
    long seconds = text && text[0] ? strtol(text, &end, 10) : DEFAULT_LIMIT_SECONDS;
    *limit_ms = (uint64_t)seconds * 1000;
    if ((end && *end) || seconds < 1 || seconds > MAX_LIMIT_SECONDS)
        return fail(EVB_INVALID, "EVERBLOOM_LOCK_TIMEOUT must be whole seconds from 1 to %d",
                    MAX_LIMIT_SECONDS);
    return 0;
}

static int wait_for_lock(const struct file *file, bool exclusive)
{
    uint64_t limit_ms = 0;
    uint64_t began_ms = sys_steady_ms();
    bool taken = false;
    int code = read_limit(&limit_ms);
    for (unsigned pause_us = FIRST_PAUSE_US; !code && !taken;
         pause_us += pause_us < LONGEST_PAUSE_US ? pause_us / 2 : 0) {
        sys_sleep_us(pause_us);
        bool late = sys_steady_ms() - began_ms >= limit_ms;
        code = sys_try_lock(file, exclusive, &taken);
        if (!code && !taken && late)
            return fail(EVB_TIMEOUT,
                        "gave up after %u s: the lock on %s is held by %s; try again when it has "
                        "finished, or set EVERBLOOM_LOCK_TIMEOUT to more seconds",
                        (unsigned)(limit_ms / 1000), file->path.text, lock_holder(file).text);
    }
    return code;
}

/* By polling, as flock(2) cannot wait for a set time without a signal. */
int lock_take(struct lock *lock, struct path path, bool exclusive)
{
    bool taken = false;
    int code = lock_open(lock, path);
    if (!code)
        code = sys_try_lock(&lock->file, exclusive, &taken);
    if (!code && !taken && (code = wait_for_lock(&lock->file, exclusive)))
        errno = EWOULDBLOCK;
    if (code)
        lock_close(lock);
    return code;
}

void lock_close(struct lock *lock)
{
    if (lock->file.fd < 0)
        return;
    sys_unlock(lock->file.fd); /* posix_spawn() copies descriptors without running fork handlers */
    enter();
    struct lock **link = &open_locks;
    while (*link != lock)
        link = &(*link)->next;
    *link = lock->next;
    sys_close(&lock->file.fd);
    leave();
}

bool gate_enter(struct gate *gate)
{
    uint64_t limit_ms = 0;
    uint64_t began_ms = sys_steady_ms();
    for (;;) {
        unsigned holder = gate->holder;
        if (holder != forks && atomic_compare_exchange_strong(&gate->holder, &holder, forks))
            return true;
        if (read_limit(&limit_ms) || sys_steady_ms() - began_ms >= limit_ms)
            return false;
        syscall(SYS_futex, &gate->holder, FUTEX_WAIT_PRIVATE, forks, &(struct timespec){1, 0}, NULL,
                0);
    }
}

void gate_leave(struct gate *gate, bool entered)
{
    if (!entered)
        return;
    gate->holder = 0;
    syscall(SYS_futex, &gate->holder, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

#include "base/lock.h"

#include <pthread.h>

#include "base/error.h"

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

int lock_take(struct lock *lock, struct path path, bool exclusive)
{
    int code = lock_open(lock, path);
    if (!code)
        code = sys_lock(&lock->file, exclusive);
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

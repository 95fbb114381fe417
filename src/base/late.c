#include "base/late.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"

/*
 * fork() waits for it, so that no child inherits a library that is half loaded. It is taken before
 * the dynamic linker's lock, so a library's constructor must not race another thread to a first
 * use.
 */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static bool ready;

static void enter(void)
{
    pthread_mutex_lock(&loading);
}

static void leave(void)
{
    pthread_mutex_unlock(&loading);
}

static void watch_forks(void)
{
    ready = pthread_atfork(enter, leave, leave) == 0;
}

static bool is_full(const char *table, size_t size)
{
    void *last = NULL;
    memcpy((void *)&last, table + size - sizeof last, sizeof last);
    return last;
}

static bool fill(char *table, size_t size, const char *names, void *library)
{
    for (size_t at = 0; at < size; at += sizeof(void *), names += strlen(names) + 1) {
        void *function = dlsym(library, names);
        if (!function)
            return false;
        memcpy(table + at, (void *)&function, sizeof function);
    }
    return true;
}

/* A failure is not remembered, as it may come from a passing lack of descriptors. */
int late_load(void *table, size_t size, const char *names, const char *soname, const char *purpose)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!ready)
        return fail_memory();
    enter();
    bool full = is_full(table, size);
    if (!full) {
        void *library = dlopen(soname, RTLD_NOW);
        full = library && fill(table, size, names, library);
    }
    leave();
    if (full)
        return 0;
    /* Setting a message may take the threads' mutex, which fork() may take before ours. */
    const char *reason = dlerror();
    errno = ELIBACC; /* callers take ENOENT to mean a file of the store */
    return fail(EVB_IO, "%s needs the library %s, which cannot be loaded: %s", purpose, soname,
                reason ? reason : "a function is missing");
}

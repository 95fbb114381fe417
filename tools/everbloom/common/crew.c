#include "common/crew.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"

enum {
    SHARES_A_THREAD = 4, /* so that one who comes late still finds some */
    USUAL_THREADS = 8,   /* at most, as a batch has no work for more */
    LOCK_TRIES = 100,
    EAGER_NS = 200000, /* about a batch. Waking a thread takes longer than many a share. */
    BUSY_NS = 2000000  /* for this long after work was shared, more is likely to come at once */
};

struct job {
    void (*work)(void *context, unsigned share);
    void *context;
    unsigned shares;
    unsigned begun;
    unsigned helped; /* of those, by other threads than its owner */
    unsigned done;
    struct job *next;
};

static unsigned size = 1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards all below */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_uint changes;
static unsigned threads = 1;
static unsigned idle;
static uint64_t busy_until_ns;
static struct job *jobs; /* those with shares that nobody has begun */
static bool (*chore)(void *context);
static void *chore_context;

/* A container sees its own limit here, as "QUOTA PERIOD". Returns 0 if there is none. */
static unsigned long cores_by_quota(void)
{
    char text[64] = "";
    char *rest = NULL;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return 0;
    (void)!fgets(text, sizeof text, file);
    (void)fclose(file);
    unsigned long quota = strtoul(text, &rest, 10);
    unsigned long period = strtoul(rest, NULL, 10);
    return period ? (quota + period - 1) / period : 0;
}

unsigned usable_cores(void)
{
    cpu_set_t sets[8]; /* the kernel refuses a mask that is smaller than its own */
    if (sched_getaffinity(0, sizeof sets, sets) != 0)
        return 1;
    unsigned cores = (unsigned)CPU_COUNT_S(sizeof sets, sets);
    unsigned long quota = cores_by_quota();
    return quota && quota < cores ? (unsigned)quota : cores;
}

void crew_allow(unsigned count)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    size = count ? count : usable_cores();
    size = count || size < USUAL_THREADS ? size : USUAL_THREADS;
}

unsigned crew_size(void)
{
    return size;
}

void crew_join(void)
{
    threads++;
}

void crew_leave(void)
{
    threads--;
}

unsigned crew_shares(size_t work_size, size_t least)
{
    size_t most = SHARES_A_THREAD * size < MAX_SHARES ? SHARES_A_THREAD * size : MAX_SHARES;
    size_t shares = work_size / least < most ? work_size / least : most;
    return size > 1 && shares ? (unsigned)shares : 1;
}

/* It is held only for moments, which are not worth a sleep. */
void crew_lock(void)
{
    for (unsigned try = 0; try < LOCK_TRIES; try++)
        if (pthread_mutex_trylock(&lock) == 0)
            return;
    pthread_mutex_lock(&lock);
}

void crew_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void crew_notify_awake(void)
{
    changes++;
}

void crew_notify(void)
{
    pthread_cond_broadcast(&changed);
    changes++;
}

void crew_set_chore(bool (*work)(void *context), void *context)
{
    chore = work;
    chore_context = context;
}

/* Lets any other thread have the core meanwhile. */
static bool changes_soon(unsigned seen)
{
    crew_unlock();
    uint64_t end = clock_ns(CLOCK_MONOTONIC) + EAGER_NS;
    while (changes == seen && clock_ns(CLOCK_MONOTONIC) < end)
        (void)sched_yield();
    crew_lock();
    return changes != seen;
}

static bool await_change(uint64_t deadline_ms)
{
    if (clock_ns(CLOCK_MONOTONIC) < busy_until_ns && changes_soon(changes))
        return true;
    struct timespec deadline = timespec_of(deadline_ms);
    return (deadline_ms ? pthread_cond_timedwait(&changed, &lock, &deadline)
                        : pthread_cond_wait(&changed, &lock)) == 0;
}

/* Helpers start from the far end, so that a share's memory mostly stays in one core's cache. */
static void do_share(struct job *job, bool is_owner)
{
    unsigned share = is_owner ? job->begun - job->helped : job->shares - ++job->helped;
    job->begun++;
    for (struct job **link = &jobs; job->begun == job->shares && *link; link = &(*link)->next)
        if (*link == job) {
            *link = job->next;
            break;
        }
    crew_unlock();
    job->work(job->context, share);
    crew_lock();
    if (++job->done == job->shares)
        crew_notify();
}

/* The chore comes first, since only one thread at a time can do it. */
bool crew_help(uint64_t deadline_ms)
{
    if (deadline_ms && now_ms() >= deadline_ms)
        return false;
    if (chore && chore(chore_context))
        return true;
    if (jobs) {
        do_share(jobs, false);
        return true;
    }
    idle++;
    bool in_time = await_change(deadline_ms);
    idle--;
    return in_time;
}

bool crew_has_time(void)
{
    crew_lock();
    bool has_time = idle || threads < size;
    crew_unlock();
    return has_time;
}

static void *help_for_ever(void *unused)
{
    crew_lock();
    while (crew_help(0))
        continue;
    crew_unlock();
    return unused;
}

/* Helpers last as long as the process. Without those that cannot start, the work is only slower. */
static void start_helpers(void)
{
    for (pthread_t helper; threads < size; threads++)
        if (pthread_create(&helper, NULL, help_for_ever, NULL) == 0)
            pthread_detach(helper);
}

void crew_share(unsigned shares, void (*work)(void *context, unsigned share), void *context)
{
    if (shares == 1) {
        work(context, 0);
        return;
    }
    crew_lock();
    start_helpers();
    struct job job = {work, context, shares, .next = jobs};
    jobs = &job;
    busy_until_ns = clock_ns(CLOCK_MONOTONIC) + BUSY_NS;
    crew_notify();
    while (job.begun < shares)
        do_share(&job, true);
    while (job.done < shares)
        (void)await_change(0);
    crew_unlock();
} /* NOLINT(clang-analyzer-core.StackAddressEscape): beginning the last share unlinked the job. */

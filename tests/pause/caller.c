#include "caller.h"

#include <semaphore.h>
#include <sys/file.h>
#include <sys/select.h>

#define EVB_PAUSE_POINTS
#include "base/atomics.h"
#include "support/clock.h"
#include "support/support.h"

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_flock(int fd, int operation);
int __wrap_flock(int fd, int operation);
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
    FIRST_ROUNDS = 8,
    RARER = 4,
    MAX_PLACES = 1024
};

/* Code that has accessed shared memory during this call. */
struct place {
    const void *address;
    unsigned rounds, next_round;
};

struct caller {
    sem_t go, stopped;
    void (*call)(void *);
    void *argument;
    unsigned to_pass;
    struct point point;
    fd_set locked_files;
    int locks;
    struct place places[MAX_PLACES];
};

static _Thread_local struct caller *self;

static void hand_over(sem_t *theirs, sem_t *ours)
{
    SYS(sem_post(theirs));
    SYS(sem_wait(ours));
}

/* A loop over many keys, a page or the count's stripes gives its first rounds, then ever fewer. */
static bool repeats(const void *address)
{
    struct place *place = self->places;
    while (place->address && place->address != address)
        REQUIRE(++place < self->places + MAX_PLACES, "too many places");
    place->address = address;
    if (++place->rounds < place->next_round)
        return true;
    place->next_round = place->rounds < FIRST_ROUNDS ? place->rounds + 1 : place->rounds * RARER;
    return false;
}

void pause_point(const char *access, const void *place)
{
    bool at_word = place && strcmp(access, "revision_load") != 0;
    if (!self || (at_word && repeats(place)) || self->to_pass-- > 0)
        return;
    self->point = (struct point){access, at_word, self->locks > 0};
    hand_over(&self->stopped, &self->go);
}

static void at_clock(void)
{
    pause_point("clock", NULL);
}

int __wrap_flock(int fd, int operation)
{
    if (!self)
        return __real_flock(fd, operation);
    bool locking = operation != LOCK_UN;
    if (locking)
        pause_point("lock", NULL);
    int result = __real_flock(fd, operation);
    if (result == 0 && locking != (FD_ISSET(fd, &self->locked_files) != 0)) {
        self->locks += locking ? 1 : -1;
        if (locking)
            FD_SET(fd, &self->locked_files);
        else
            FD_CLR(fd, &self->locked_files);
    }
    if (!locking)
        pause_point("unlock", NULL);
    return result;
}

static void *serve(void *caller)
{
    self = caller;
    for (;;) {
        self->point = (struct point){0};
        hand_over(&self->stopped, &self->go);
        self->call(self->argument);
    }
    return NULL;
}

struct caller *caller_new(void)
{
    struct caller *caller = shared_memory(sizeof *caller);
    SYS(sem_init(&caller->go, 0, 0));
    SYS(sem_init(&caller->stopped, 0, 0));
    watch_clock(at_clock);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, serve, caller) == 0, "no thread");
    SYS(sem_wait(&caller->stopped));
    return caller;
}

void caller_prepare(struct caller *caller, void (*call)(void *), void *argument)
{
    caller->call = call;
    caller->argument = argument;
    memset(caller->places, 0, sizeof caller->places);
}

struct point caller_advance(struct caller *caller, unsigned points)
{
    caller->to_pass = points;
    hand_over(&caller->go, &caller->stopped);
    return caller->point;
}

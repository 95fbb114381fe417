/*
 * A thread that can be held in the middle of a call: at each access to shared memory, each reading
 * of the clock, and each taking or leaving of a file lock. Only one thread runs at a time.
 */
#ifndef TEST_CALLER_H
#define TEST_CALLER_H

#include <stdbool.h>

struct caller;

struct point {
    const char *access; /* NULL once the call has returned */
    bool at_word;       /* among the bits or counts, not at the revision, the clock or a lock */
    bool locked;        /* the caller has a lock, so others might wait for it */
};

/* It lasts until the test ends. */
struct caller *caller_new(void);

/* Nothing runs until caller_advance(). */
void caller_prepare(struct caller *caller, void (*call)(void *), void *argument);

/* Lets it pass so many points, and holds it at the next. */
struct point caller_advance(struct caller *caller, unsigned points);

#endif

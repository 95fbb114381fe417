/*
 * The threads of a command that reads keys. None of them has work of its own all the time, so one
 * that has to wait helps the others meanwhile. One lock guards all that they wait for.
 */
#ifndef CREW_H
#define CREW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_THREADS = 64,
    MAX_SHARES = 32
};

unsigned usable_cores(void);

/*
 * How many threads may work at once: 1 until this is called, and for 0 as many as suits the
 * machine. Helpers start when there is work to share.
 */
void crew_allow(unsigned count);
unsigned crew_size(void);

/* How many shares to make of work of this size, none smaller than `least`. 1 means "do not". */
unsigned crew_shares(size_t size, size_t least);

/* Whether a thread has nothing to do, or is yet to start. */
bool crew_has_time(void);

/* Calls `work` for each share, on any threads that are free, and returns when all are done. */
void crew_share(unsigned shares, void (*work)(void *context, unsigned share), void *context);

void crew_lock(void);
void crew_unlock(void);

/* The rest are called with the lock. These two follow a change that others may wait for. */
void crew_notify(void);
void crew_notify_awake(void); /* those who sleep hear of it later */

/* A thread that the caller has started takes a helper's place between these two. */
void crew_join(void);
void crew_leave(void);

/*
 * Does a piece of another thread's work, or waits for a change. False once `deadline_ms` has
 * passed, unless that is 0. The lock is let go meanwhile.
 */
bool crew_help(uint64_t deadline_ms);

/*
 * Work that may be done ahead, a piece at a time; NULL for none. It is called with the lock, lets
 * that go while it works, and returns false if there was nothing to do.
 */
void crew_set_chore(bool (*work)(void *context), void *context);

#endif

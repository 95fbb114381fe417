/*
 * File locks that end with their holder and mean the same in every container. A forked child
 * would share them, so it closes its copies at once.
 */
#ifndef EVB_LOCK_H
#define EVB_LOCK_H

#include <stdatomic.h>

#include "base/sys.h"

/*
 * Bytes of the store's directory, held shared to say "I am alive". Byte N is held by the writers
 * of the filter whose id is N, and by whoever is making its files. A process with many writers
 * holds every id at once.
 */
#define MIRROR_BYTE UINT64_C(0)
/* Held with the exclusive lock: this one always, and this one plus its id to change a filter. */
#define CHANGING_BYTE (UINT64_C(1) << 62)

struct lock {
    struct file file;
    struct lock *next;
};

/* Opens the file without locking it. After a failure, lock_close() is allowed but not needed. */
int lock_open(struct lock *lock, struct path path);
/* Opens it, and waits for flock(2) until the time limit, after which it is EVB_TIMEOUT. */
int lock_take(struct lock *lock, struct path path, bool exclusive);
void lock_close(struct lock *lock);

/* Lets one thread at a time do what all of a handle's would. Start from zeros; a fork opens it. */
struct gate {
    atomic_uint holder;
};

/* After the time limit it lets the caller by, to meet the lock that holds up the other thread. */
bool gate_enter(struct gate *gate);
void gate_leave(struct gate *gate, bool entered);

/* Who holds flock(2) on a file, in words for a message. */
struct holder {
    char text[96];
};

struct holder lock_holder(const struct file *file);

/* Whether a byte that is HELD_WITH_ALL may also have a lock of its own. */
bool byte_may_be_held_alone(const struct file *file, uint64_t byte);

#endif

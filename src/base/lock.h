/*
 * File locks that end with their holder and mean the same in every container. A forked child
 * would share them, so it closes its copies at once.
 */
#ifndef EVB_LOCK_H
#define EVB_LOCK_H

#include "base/sys.h"

/*
 * Bytes of the store's directory, held shared to say "I am alive". Byte N is held by the writers
 * of the filter whose id is N, and by whoever is making its files.
 */
enum {
    MIRROR_BYTE = 0
};

struct lock {
    struct file file;
    struct lock *next;
};

/* Opens the file without locking it. After a failure, lock_close() is allowed but not needed. */
int lock_open(struct lock *lock, struct path path);
/* Opens it, and waits for flock(2). */
int lock_take(struct lock *lock, struct path path, bool exclusive);
void lock_close(struct lock *lock);

#endif

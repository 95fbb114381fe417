/*
 * For a walk that reads the headers of many filters. A large store's are seldom all in the page
 * cache, and waiting for the disk once for each costs several times the rest. Asking ahead costs
 * calls of its own, so it is done only while the walk is meeting the disk.
 */
#ifndef EVB_READ_AHEAD_H
#define EVB_READ_AHEAD_H

#include "local/storage/entry.h"

/* Start the last two from zero. */
struct read_ahead {
    const char *directory;
    const struct entry *entries;
    size_t count;
    size_t asked;         /* the entries before this one need no asking for */
    uint64_t blocks_read; /* by this thread, at the last look */
};

/* Call it before each entry, in order. It is only advice, and reports nothing. */
void read_ahead_at(struct read_ahead *ahead, size_t index);

#endif

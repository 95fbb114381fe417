/*
 * Stands between a test program and libc, so that it sees the calls of LMDB as well as the
 * library's. It also owns the boot id, and leaves out real syncs, which no test here can observe.
 */
#ifndef CRASH_CALLS_H
#define CRASH_CALLS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "everbloom.h"

enum call_kind {
    LOOKS = 1,  /* opens, examines, reads, maps or locks */
    NAMES = 2,  /* changes a directory */
    WRITES = 4, /* or allocates */
    SYNCS = 8,
    CHANGES = NAMES | WRITES | SYNCS,
    ANY_CALL = LOOKS | CHANGES
};

/* A write to an O_DSYNC descriptor is two calls: the write, then a sync of those bytes alone. */
#define SYNC_OF_WRITE "the sync of pwrite"

/* In place of an inode, for syncfs(2). */
#define EVERY_FILE ((ino_t)-1)

struct call {
    const char *name;
    enum call_kind kind;
    ino_t inode; /* this and the range are given for syncs only */
    uint64_t start;
    uint64_t end;
};

/* Runs before each call, and sees none of its own. Returns 0, or an errno for the call to give. */
typedef int watcher_fn(const struct call *call);

/* NULL ends the watch. */
void watch_calls(watcher_fn *watcher);

enum {
    KILL = -1
};

/* Call number `skipped` + 1 of these kinds fails with errno `fault`, or is met with SIGKILL. */
void plan_fault(enum call_kind kinds, unsigned skipped, int fault);
/* Ends the watch. Returns the name of the call that failed, or NULL if it never came. */
const char *end_fault(void);

/* Changes the boot id, for this process and the workers that it starts later. */
void reboot_machine(void);
/* How many filters a reboot would leave unclean. The boot id stays as it is. */
size_t unclean_after_a_power_cut(evb_store *store);

/* Makes opening the boot id fail with this errno; 0 shows it again. */
void hide_boot_id(int error);

/* Makes statx() take a copy for the open file `original`, as a reboot keeps a file's identity. */
void disguise_file(const char *path, int original);

/* Makes getrandom(), and so the names of files, repeatable. */
void seed_randomness(uint64_t seed);

#endif

/*
 * A disk that keeps only what it promised to. It records every value that each sector, file size
 * and directory entry has had, and when a sync made it safe. After a power cut each of them has,
 * by itself, any value from its last safe one on: so pages land, vanish or tear, a synced file may
 * lack its name, and half of a rename may be there.
 */
#ifndef CRASH_DISK_H
#define CRASH_DISK_H

#include "calls.h"
#include "support/workers.h"

/* Starts on an empty directory. A moment passes at each call that changes or syncs anything. */
void disk_attach(const char *directory);
void disk_record(void);
/* Its watcher, for a test that has one of its own. */
watcher_fn disk_record_call;
/*
 * Records a worker, and kills it as it is about to make sync number `skipped` + 1. False if it
 * ended first.
 */
bool disk_record_until_killed(worker_fn *work, void *context, unsigned skipped);
/* Stops recording, and returns a moment at which every call so far had returned. */
unsigned disk_pause(void);
/* As if by sync(2). */
void disk_flush(void);

/* Makes `directory` hold what a power cut at this moment might have left. */
void disk_cut_power(unsigned moment, uint64_t seed, const char *directory);

#endif

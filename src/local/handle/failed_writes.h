/* Noting and finding a failed write in a filter's files without mapping them, for many filters. */
#ifndef EVB_FAILED_WRITES_H
#define EVB_FAILED_WRITES_H

#include "local/storage/entry.h"

/* In the newest header, if it can. Sets `sync_failed` in no entry. */
void note_failed_write(const char *directory, struct segment_range files);

/*
 * After a sync of the file system, which misses a failure that any program's earlier one was told
 * of. Each file still has its own. This asks for that, and notes it, as it is told only once.
 */
int find_failed_write(const char *directory, struct segment_range files, bool *found);

#endif

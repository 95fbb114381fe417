/*
 * The one order in which a filter's entry and files change, under the exclusive catalog lock:
 *
 *   1. raise the revision, so that every handle of the filter comes to wait for the lock
 *   2. give the new files their names, and sync the directory
 *   3. commit: before this the filter is wholly old, and after it wholly new
 *   4. label the files for repair, and delete those that were given up
 *
 * Dying at any step is harmless. Whoever comes next finishes step 4.
 */
#ifndef EVB_CHANGE_H
#define EVB_CHANGE_H

#include "local/storage/draft.h"
#include "local/storage/entry.h"

/* Any of these may be NULL. */
struct change {
    const struct entry *before;   /* the filter whose files `after` goes on with */
    const struct entry *replaced; /* the filter that ends, with its files and allow-list */
    struct entry *after;          /* its deadline is written with it */
    struct draft *draft;          /* new files of `after` */
};

int change_commit(struct catalog *catalog, struct change change);

/* Steps 1 and 4 by themselves, for mirror and repair, which change many filters in one commit. */
int raise_revision(struct catalog *catalog, struct segment_range files);
int label_files(const struct catalog *catalog, const struct entry *entry);
int discard_files(struct catalog *catalog, struct segment_range files);

/* Deletes a draft file, unless whoever is making it is alive. */
int discard_dead_draft(struct catalog *catalog, uint64_t id, uint64_t ordinal, bool *deleted);

/* Whether this label says what label_files() would write. */
bool label_matches(const struct label *label, const struct entry *entry);

#endif

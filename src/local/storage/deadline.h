/*
 * The records of whole filters' deadlines. Releases 1.0 and 1.1 pass over them and leave them
 * behind, so a record holds only while it has its entry's id and generation, and all of them hold
 * only until such a release's mirror pass writes the catalog. The others are stale.
 */
#ifndef EVB_DEADLINE_H
#define EVB_DEADLINE_H

#include "base/keylist.h"
#include "local/storage/entry.h"

/* Stored as it is. */
struct deadline {
    uint64_t at_ms;
    uint64_t id;
    uint64_t generation;
};

/* 0 if it is stale for the entry that has these. */
static inline uint64_t deadline_for(const struct deadline *deadline, uint64_t id,
                                    uint64_t generation)
{
    return deadline->id == id && deadline->generation == generation ? deadline->at_ms : 0;
}

/* Visits the records in order of their names, unless all are stale. */
typedef int deadline_fn(void *context, const char *name, const struct deadline *deadline);
int deadline_each(const struct catalog *catalog, deadline_fn *visit, void *context);

/* These fill in `deadline_ms`. The entries are in order of their names. */
int deadline_read(const struct catalog *catalog, struct entry *entry);
int deadline_read_all(const struct catalog *catalog, struct entry *entries, size_t count);

/* Makes the records under the entry's name say what it says, be that "none". */
int deadline_write(struct catalog *catalog, const struct entry *entry);
int deadline_delete(struct catalog *catalog, const char *name, bool *found);

/* The names, each with its NUL, whose records are due, stale or not. Reads no others. */
int deadlines_due(const struct catalog *catalog, uint64_t now_ms, struct keylist *names);

/* `entries` are all that the catalog has, in order of their names. */
int deadlines_delete_stale(struct catalog *catalog, const struct entry *entries, size_t count,
                           bool *found);
/* The same, only if all are stale, in a time that does not depend on the number of filters. */
int deadlines_delete_if_all_stale(struct catalog *catalog, bool *found);

/* Binds the records that hold to the last epoch, before theirs drops out of the history. */
int deadlines_renew_epoch(struct catalog *catalog);

/* For a mirror pass: gives the copy this history, under which its records go on holding. */
int deadlines_adopt_history(struct catalog *copy, const struct history *history);

#endif

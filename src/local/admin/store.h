/* What the functions that put new files under a name share. */
#ifndef EVB_STORE_H
#define EVB_STORE_H

#include "local/storage/change.h"

/* Makes `entry` the one that the handles of `replaced` follow. */
void inherit_handles(struct entry *entry, const struct entry *replaced);

/* Looks for a filter that is in the way. Without EVB_REPLACE, finding one is EVB_EXISTS. */
int find_existing(const struct catalog *catalog, const char *name, unsigned flags,
                  struct entry *existing, bool *found);

int local_import(evb_store *store, const char *name, int fd, unsigned flags);
int local_export(evb_filter *handle, int fd);

#endif

/* What the functions that put new files under a name share. */
#ifndef EVB_NAMES_H
#define EVB_NAMES_H

#include "local/storage/change.h"

/* Makes `entry` the one that the handles of `replaced` follow. */
void inherit_handles(struct entry *entry, const struct entry *replaced);

/* Looks for a filter that is in the way. Without EVB_REPLACE, finding one is EVB_EXISTS. */
int find_existing(const struct catalog *catalog, const char *name, unsigned flags,
                  struct entry *existing, bool *found);

#endif

/* What the functions that put new files under a name share. `flags` is 0 or EVB_REPLACE. */
#ifndef EVB_NAMES_H
#define EVB_NAMES_H

#include "base/keylist.h"
#include "local/storage/change.h"

/* Spares making a whole filter that could only be refused. */
int require_place(const char *directory, const char *name, unsigned flags);

int commit_new_filter(struct draft *draft, struct entry *entry, const struct keylist *allowed,
                      unsigned flags);

#endif

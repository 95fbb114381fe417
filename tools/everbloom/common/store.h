/* Questions about a store that several commands ask. */
#ifndef STORE_H
#define STORE_H

#include <everbloom.h>

/* NULL if it is missing or unreadable. */
evb_info *peek_filter(evb_store *store, const char *name);

/* A directory, not a server. */
bool is_local(const evb_store *store);

#endif

/* Putting filters on disk: one in sync.c, all in store_sync.c, and at their end in close.c. */
#ifndef EVB_SYNC_H
#define EVB_SYNC_H

#include "backend/backend.h"
#include "local/handle/view.h"

/* Notes a failure in the file's header only, so it needs no lock. */
int view_flush(const char *directory, const struct view *view);
/* Notes it in the catalog too, and returns it. */
int remember_failure(const char *directory, const struct view *view, int code);
int flush_and_remember(const char *directory, const struct view *view);
/* The same, and it also fails if an earlier sync did. */
int flush_unless_lost(const char *directory, const struct view *view, bool failed_before);

int filter_sync(evb_filter *handle, const char *mark, unsigned flags);
int filter_close(evb_filter *handle);

int local_store_sync(evb_store *store);
/* Syncs the filters that a crowd's lock has kept from being called clean, and calls them so. */
int sync_after_crowd(const struct file *directory);

/* When the last sync of the whole file system began; 0 if that is not known. */
uint64_t last_store_sync_ms(const char *directory);

#endif

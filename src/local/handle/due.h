/*
 * A filter is due once its deadline has passed, and no call finds it by name from then on. One that
 * cannot be read is never due: its catalog may be an old one, from before the deadline was ended.
 */
#ifndef EVB_DUE_H
#define EVB_DUE_H

#include "local/storage/entry.h"

static inline bool past_deadline(const struct entry *entry, uint64_t now_ms)
{
    return entry->deadline_ms && entry->deadline_ms <= now_ms;
}

/* entry_get(), and whether that filter is due. */
int entry_get_with_due(struct catalog *catalog, const char *name, struct entry *entry, bool *due);
/* entry_get(), with EVB_NOT_FOUND for a filter that is due. */
int entry_get_unless_due(struct catalog *catalog, const char *name, struct entry *entry);

int fail_due(const char *directory);

/* Whether its files are as the entry says. */
int require_readable(const struct catalog *catalog, const struct entry *entry);

#endif

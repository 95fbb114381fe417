#include "local/handle/due.h"

#include "base/error.h"
#include "local/handle/view.h"

int require_readable(const struct catalog *catalog, const struct entry *entry)
{
    struct view *view = NULL;
    int code = view_load(catalog, entry, EVB_OPEN_READ_ONLY | OPEN_WITHOUT_ALLOWED, NULL, &view);
    view_release(view);
    return code;
}

int fail_due(const char *directory)
{
    return fail(EVB_NOT_FOUND, "no such filter in %s: its deadline has passed", directory);
}

int entry_get_with_due(struct catalog *catalog, const char *name, struct entry *entry, bool *due)
{
    *due = false;
    int code = entry_get(catalog, name, entry);
    if (code || !entry->deadline_ms)
        return code;
    /* Before the clock is read, so that nobody finds it gone while a writer gives it more time. */
    if (catalog->txn && (code = catalog_will_change(catalog, entry->files.id)))
        return code;
    if (!past_deadline(entry, sys_now_ms()))
        return 0;
    code = require_readable(catalog, entry);
    *due = !code;
    return code == EVB_DAMAGED || code == EVB_NEWER_FORMAT ? 0 : code;
}

int entry_get_unless_due(struct catalog *catalog, const char *name, struct entry *entry)
{
    bool due = false;
    int code = entry_get_with_due(catalog, name, entry, &due);
    return due ? fail_due(catalog->directory) : code;
}

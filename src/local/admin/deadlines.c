/* Setting a whole filter's deadline, and dropping the filters that are due. */
#include <stdlib.h>
#include <string.h>

#include "local/admin/admin.h"
#include "local/handle/due.h"
#include "local/storage/deadline.h"

/* No deadline is later than any. */
static bool conditions_hold(unsigned conditions, uint64_t old_ms, uint64_t new_ms)
{
    unsigned met = old_ms ? EVB_IF_DEADLINE : EVB_IF_NO_DEADLINE | EVB_IF_EARLIER;
    if (old_ms && new_ms != old_ms)
        met |= new_ms > old_ms ? EVB_IF_LATER : EVB_IF_EARLIER;
    return !(conditions & ~met);
}

static int find_filter(struct catalog *catalog, const char *name, uint64_t id, struct entry *entry)
{
    int code = id ? entry_get(catalog, name, entry) : entry_get_unless_due(catalog, name, entry);
    if (!code && id && entry->files.id != id)
        return fail(EVB_NOT_FOUND,
                    "another filter has that name in %s now, so its deadline was not changed",
                    catalog->directory);
    return code ? code : require_readable(catalog, entry);
}

/* With a new generation, which tells open handles, and outdates the record in every copy. */
static int commit_deadline(struct catalog *catalog, const struct entry *before, uint64_t at_ms)
{
    struct entry after = *before;
    after.deadline_ms = at_ms;
    /* More records must not use up the room that lets a full disk drop a filter. */
    int code = before->deadline_ms ? 0 : catalog_reserve(catalog);
    return code ? code : change_commit(catalog, (struct change){.before = before, .after = &after});
}

int local_set_deadline(evb_store *store, const char *name, uint64_t id, uint64_t at_ms,
                       unsigned conditions, bool *set)
{
    struct catalog catalog;
    struct entry entry;
    int code = catalog_write(&catalog, store->location, 0);
    if (!code)
        code = find_filter(&catalog, name, id, &entry);
    *set = !code && conditions_hold(conditions, entry.deadline_ms, at_ms);
    if (*set && entry.deadline_ms != at_ms)
        code = commit_deadline(&catalog, &entry, at_ms);
    catalog_close(&catalog);
    return in_filter(code, name);
}

static int delete_stale_record(struct catalog *catalog, const char *name)
{
    bool found = false;
    int code = deadlines_delete_if_all_stale(catalog, &found);
    if (!code && !found)
        code = deadline_delete(catalog, name, &found);
    return code || !found ? code : catalog_commit(catalog);
}

/* All that was read without the lock may be out of date by now, so only the name is kept. */
static int drop_if_due(struct catalog *catalog, const char *name, bool *dropped)
{
    struct entry entry;
    bool due = false;
    if (!catalog->exists || catalog_is_mirror(catalog))
        return 0;
    int code = entry_get_with_due(catalog, name, &entry, &due);
    if (due)
        code = change_commit(catalog, (struct change){.replaced = &entry});
    else if (code ? code == EVB_NOT_FOUND : !entry.deadline_ms)
        code = delete_stale_record(catalog, name);
    *dropped = due && !code;
    return in_filter(code, name);
}

static int read_due_names(const char *directory, struct keylist *names)
{
    struct catalog catalog;
    unsigned tries = 0;
    int code = 0;
    do {
        names->size = names->count = 0;
        code = catalog_peek(&catalog, directory, tries);
        if (!code && !catalog_is_mirror(&catalog))
            code = deadlines_due(&catalog, sys_now_ms(), names);
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    return code;
}

/* One commit for each, so that other writers get their turns. */
int local_drop_due(evb_store *store, const char *name, evb_name_fn *visit, void *context)
{
    struct keylist names = {0};
    int code = name ? keylist_append(&names, (evb_key){name, strlen(name) + 1})
                    : read_due_names(store->location, &names);
    struct saved_error failure = {0}; /* of one filter, which must not hold up the rest for ever */
    for (size_t at = 0; !code && at < names.size;) {
        const char *next = keylist_next(&names, &at).data;
        bool dropped = false;
        struct catalog catalog;
        code = catalog_write(&catalog, store->location, 0);
        int result = code ? 0 : drop_if_due(&catalog, next, &dropped);
        catalog_close(&catalog);
        if (result)
            failure = save_error(result);
        if (dropped && visit)
            code = visit(context, next);
    }
    free(names.bytes);
    return code ? code : restore_error(&failure);
}

int delete_stale_deadlines(const char *directory, bool *found)
{
    struct catalog catalog;
    struct entry *entries = NULL;
    size_t count = 0;
    *found = false;
    int code = catalog_write(&catalog, directory, 0);
    if (!code && !catalog_is_mirror(&catalog) && !(code = entry_all(&catalog, &entries, &count)))
        code = deadlines_delete_stale(&catalog, entries, count, found);
    if (!code && *found)
        code = catalog_commit(&catalog);
    free(entries);
    catalog_close(&catalog);
    return code;
}

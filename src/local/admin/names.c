/* Giving names to filters: create, drop, clear and rename. */

#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "local/admin/admin.h"
#include "local/handle/due.h"

enum {
    SMALL_FILTER_BYTES = 64 << 10
};

static void add_alias(struct entry *entry, unsigned *count, uint64_t lineage)
{
    if (lineage && *count < MAX_ALIASES)
        entry->aliases[(*count)++] = lineage;
}

/* Makes `entry` the one that the handles of `replaced` follow. The name's lineage lives on, as its
 * handles are the ones that stay open for long. */
static void inherit_handles(struct entry *entry, const struct entry *replaced)
{
    struct entry own = *entry;
    unsigned count = 0;
    entry->lineage = replaced->lineage;
    if (own.generation) /* else it is new, and has no handles */
        add_alias(entry, &count, own.lineage);
    for (unsigned i = 0; i < MAX_ALIASES; i++) {
        add_alias(entry, &count, own.aliases[i]);
        add_alias(entry, &count, replaced->aliases[i]);
    }
}

/*
 * Looks for a filter that is in the way of `entry`. With EVB_REPLACE its handles pass to `entry`.
 * Otherwise it is EVB_EXISTS, unless it is due: then it is to be dropped.
 */
static int claim_name(struct catalog *catalog, struct entry *entry, unsigned flags,
                      struct entry *existing, bool *found)
{
    bool due = false;
    int code = entry_get_with_due(catalog, entry->name, existing, &due);
    *found = code == 0;
    if (*found && flags & EVB_REPLACE)
        inherit_handles(entry, existing);
    else if (*found && !due)
        return fail(EVB_EXISTS, "it already exists in %s", catalog->directory);
    return code == EVB_NOT_FOUND ? 0 : code;
}

static int read_entry(const char *directory, const char *name, struct entry *entry)
{
    struct catalog catalog;
    unsigned tries = 0;
    int code = 0;
    do
        if (!(code = catalog_peek(&catalog, directory, tries)))
            code = entry_get_unless_due(&catalog, name, entry);
    while (!catalog_confirm(&catalog, code, 0, &tries));
    return code;
}

static int draft_filter(struct draft *draft, const char *directory, const struct params *params)
{
    struct shape shape = plan_first_shape(params, sys_now_ms());
    int code = draft_open(draft, directory, 0);
    return code ? code : draft_empty_segment(draft, 0, params, &shape);
}

/* As an edit, since an export may have a key twice. */
static int store_allowed(struct catalog *catalog, struct entry *entry,
                         const struct keylist *allowed)
{
    evb_key *keys = malloc((allowed->count + 1) * sizeof *keys);
    if (!keys)
        return fail_memory();
    for (size_t i = 0, at = 0; i < allowed->count; i++)
        keys[i] = keylist_next(allowed, &at);
    int code = allow_list_edit(catalog, entry, true, keys, allowed->count, NULL);
    free(keys);
    return code;
}

int commit_new_filter(struct draft *draft, struct entry *entry, const struct keylist *allowed,
                      unsigned flags)
{
    struct catalog catalog;
    struct entry replaced;
    bool found = false;
    int code =
        catalog_write(&catalog, draft->directory, allowed_growth(allowed->count, allowed->size));
    if (!code)
        code = claim_name(&catalog, entry, flags, &replaced, &found);
    if (!code)
        code = store_allowed(&catalog, entry, allowed);
    if (!code)
        code =
            change_commit(&catalog, (struct change){NULL, found ? &replaced : NULL, entry, draft});
    catalog_close(&catalog);
    return code;
}

int require_place(const char *directory, const char *name, unsigned flags)
{
    struct entry existing;
    int code = read_entry(directory, name, &existing);
    if (!code && !(flags & EVB_REPLACE))
        return fail(EVB_EXISTS, "it already exists in %s", directory);
    return code == EVB_NOT_FOUND ? 0 : code;
}

static int make_filter(const char *directory, const char *name, const struct params *params,
                       unsigned flags)
{
    struct draft draft;
    struct entry entry;
    int code = draft_filter(&draft, directory, params);
    entry_init(&entry, name, draft.files, params);
    if (!code && flags & EVB_BEGIN_ADDS)
        code = machine_boot(&entry.writer_boot);
    if (!code)
        code = commit_new_filter(&draft, &entry, &(struct keylist){0}, 0);
    draft_close(&draft);
    return code;
}

/* Creators of large filters queue on the catalog's file, so that ten racers do not allocate ten. */
static int create_missing(const char *directory, const char *name, const struct params *params,
                          unsigned flags)
{
    struct shape shape = plan_first_shape(params, 0);
    struct lock turn;
    int code = catalog_ensure(directory);
    if (!code && file_bytes(&shape.geometry) <= SMALL_FILTER_BYTES)
        return make_filter(directory, name, params, flags);
    if (code || (code = lock_take(&turn, path_in(directory, CATALOG_FILE), true)))
        return code;
    if (!(code = require_place(directory, name, 0)))
        code = make_filter(directory, name, params, flags);
    lock_close(&turn);
    return code;
}

/* EVB_NOT_FOUND if another process made it first, for the caller to look again. */
static int create_or_match(const char *directory, const char *name, const struct params *params,
                           unsigned flags)
{
    struct entry entry;
    int code = read_entry(directory, name, &entry);
    if (code == EVB_NOT_FOUND) {
        code = create_missing(directory, name, params, flags);
        return code == EVB_EXISTS ? EVB_NOT_FOUND : code;
    }
    if (!code && !(flags & EVB_IF_MISSING))
        return fail(EVB_EXISTS, "it already exists in %s", directory);
    return code || (code = require_known(&entry)) ? code : params_match(&entry.params, params);
}

int local_create(evb_store *store, const char *name, const struct params *params, unsigned flags,
                 evb_filter **filter)
{
    int code = 0;
    do {
        code = in_filter(create_or_match(store->location, name, params, flags), name);
        if (!code && filter)
            code = filter_open(store, name, flags, filter);
    } while (code == EVB_NOT_FOUND);
    return code;
}

int local_drop(evb_store *store, const char *name)
{
    struct catalog catalog;
    struct entry entry;
    bool due = false;
    int code = catalog_write(&catalog, store->location, 0);
    if (!code)
        code = entry_get_with_due(&catalog, name, &entry, &due);
    if (!code && !(due && catalog_is_mirror(&catalog)))
        code = change_commit(&catalog, (struct change){.replaced = &entry});
    catalog_close(&catalog);
    return in_filter(!code && due ? fail_due(store->location) : code, name);
}

/* `done` stays false if the name has passed on, or the filter was grown, since `seen` was read. */
static int swap_in_empty(const char *directory, const struct entry *seen, bool *done)
{
    struct draft draft;
    struct params params = params_after_clearing(&seen->params);
    int code = draft_filter(&draft, directory, &params);
    if (!code) {
        struct catalog catalog;
        struct entry old;
        code = catalog_write(&catalog, directory, 0);
        if (!code)
            code = entry_get_unless_due(&catalog, seen->name, &old);
        *done = !code && old.files.id == seen->files.id && old.params.kind == seen->params.kind;
        if (*done && (code = require_readable(&catalog, &old)) != EVB_NEWER_FORMAT) {
            struct entry empty;
            entry_init(&empty, old.name, draft.files, &params);
            inherit_handles(&empty, &old);
            code = change_commit(&catalog, (struct change){NULL, &old, &empty, &draft});
        }
        catalog_close(&catalog);
    }
    draft_close(&draft);
    return code;
}

int local_clear(evb_store *store, const char *name)
{
    int code = 0;
    for (bool done = false; !code && !done;) {
        struct entry seen;
        code = read_entry(store->location, name, &seen);
        if (!code && (code = require_known(&seen)) == 0)
            code = swap_in_empty(store->location, &seen, &done);
    }
    return in_filter(code, name);
}

static int rename_entry(struct catalog *catalog, const struct entry *before, const char *name,
                        unsigned flags)
{
    /* A damaged filter must not take a good one's place. */
    int code = require_readable(catalog, before);
    if (code)
        return in_filter(code, before->name);
    struct entry replaced;
    bool found = false;
    struct entry after = *before;
    memcpy(after.name, name, strlen(name) + 1);
    after.deadline_ms = flags & EVB_KEEP_DEADLINE ? before->deadline_ms : 0;
    code = claim_name(catalog, &after, flags, &replaced, &found);
    if (code || strcmp(name, before->name) == 0)
        return in_filter(code, name);
    code = change_commit(catalog, (struct change){before, found ? &replaced : NULL, &after, NULL});
    return in_filter(code, before->name);
}

int local_rename(evb_store *store, const char *old_name, const char *new_name, unsigned flags)
{
    struct catalog catalog;
    struct entry before;
    int code = catalog_write(&catalog, store->location, 0);
    if (!code)
        code = entry_get_unless_due(&catalog, old_name, &before);
    code = code ? in_filter(code, old_name) : rename_entry(&catalog, &before, new_name, flags);
    catalog_close(&catalog);
    return code;
}

int local_facts(evb_store *store, struct store_facts *facts)
{
    struct catalog catalog;
    unsigned tries = 0;
    int code = 0;
    do {
        code = catalog_peek(&catalog, store->location, tries);
        facts->version = catalog.exists ? (unsigned)catalog.store.version : 1;
        facts->is_mirror = catalog_is_mirror(&catalog);
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    return code;
}

/*
 * A mirror pass: read the source's catalog, copy the bits, then commit the copy's catalog once.
 * Until that commit the copy is the store that it was, with some more bits set.
 */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "local/admin/admin.h"
#include "local/admin/mirror_files.h"
#include "local/admin/verify_segment.h"
#include "local/handle/health.h"
#include "local/storage/change.h"
#include "local/storage/dir_scan.h"

struct pass {
    const char *source;
    const char *target;
    struct lock copy_lock; /* keeps others from changing the copy meanwhile */
    struct history history;
    uint64_t identity;
    bool source_missing; /* a directory with no catalog is not missing, but empty */
    size_t count;
    struct entry *entries; /* as the copy shall have them, in order of id */
    struct view **views;   /* NULL for a later release's filter: the copy keeps what it has of it */
    struct saved_error left_out;
    unsigned version; /* that the copy needs */
    uint64_t growth;
};

static int read_filter(struct pass *pass, const struct catalog *catalog, size_t index)
{
    struct entry *entry = &pass->entries[index];
    struct health health;
    int code = view_load(catalog, entry, EVB_OPEN_READ_ONLY, NULL, &pass->views[index]);
    if (code == EVB_NEWER_FORMAT) {
        pass->left_out =
            save_error(fail(code, "filter '%s' was not copied: %s", entry->name, last_error()));
        return 0;
    }
    if (code || (code = view_health(pass->views[index], &health)))
        return in_filter(code, entry->name);
    bool written = false;
    code = sys_byte_held(catalog->lock.file.fd, entry->files.id, &written);
    /* A live writer's next add is one that the copy lacks. */
    entry->unclean = health.unclean || written;
    pass->version = entry_version(entry) > pass->version ? entry_version(entry) : pass->version;
    entry->sync_failed = false;
    entry->writer_boot = NO_WRITER;
    const struct keylist *allowed = &pass->views[index]->allowed.keys;
    pass->growth += sizeof *entry + allowed_growth(allowed->count, allowed->size);
    return code;
}

/* Marks are read here, before the bits. The maps outlive any drop or swap during the pass. */
static int read_source(struct pass *pass)
{
    struct catalog catalog;
    size_t count = 0;
    int code = catalog_read(&catalog, pass->source);
    if (!code)
        code = catalog_require_idle(&catalog);
    if (!code)
        code = entry_all(&catalog, &pass->entries, &count);
    if (!code && !(pass->views = calloc(count + 1, sizeof(struct view *))))
        code = fail_memory();
    pass->count = code ? 0 : count;
    sort_by_id(pass->entries, pass->count);
    for (size_t i = 0; !code && i < count; i++)
        code = read_filter(pass, &catalog, i);
    pass->history = catalog.store.history;
    pass->identity = catalog.identity;
    pass->source_missing = catalog.lock.file.fd < 0;
    catalog_close(&catalog);
    return code;
}

static int refuse(const struct pass *pass, const char *reason)
{
    return fail(EVB_MISMATCH, "will not mirror %s onto %s: %s", pass->source, pass->target, reason);
}

static int require_older_copy(struct pass *pass, const struct catalog *copy)
{
    struct entry *entries = NULL;
    size_t count = 0;
    bool written = false;
    int code = entry_all(copy, &entries, &count);
    for (size_t i = 0; !code && !written && i < count; i++)
        code = sys_byte_held(copy->lock.file.fd, entries[i].files.id, &written);
    free(entries);
    if (code)
        return code;
    if (copy->identity == pass->identity)
        return refuse(pass, "they are one store");
    if (count && !pass->count)
        return refuse(pass, "this store is empty, and the copy is not");
    const char *reason = history_for_copy(&pass->history, pass->identity,
                                          count ? &copy->store.history : &(struct history){0});
    if (!reason && written)
        reason = "a process is adding to it";
    return reason ? refuse(pass, reason) : 0;
}

/* Makes no copy. One that has filters shows that the source was lost, which is the graver error. */
static int refuse_missing_source(struct pass *pass)
{
    struct catalog copy;
    int code = catalog_read(&copy, pass->target);
    if (!code && copy.txn)
        code = require_older_copy(pass, &copy);
    catalog_close(&copy);
    return code ? code : fail(EVB_NOT_FOUND, "there is no store at %s", pass->source);
}

static int lock_target(struct pass *pass)
{
    int code = catalog_ensure(pass->target);
    if (code)
        return code;
    struct catalog copy;
    code = catalog_write(&copy, pass->target, 0);
    if (!code)
        code = require_older_copy(pass, &copy);
    if (!code)
        code = lock_open(&pass->copy_lock, path_in(pass->target, NULL));
    if (!code)
        code = sys_hold_byte(pass->copy_lock.file.fd, MIRROR_BYTE, true);
    if (!code && copy.store.version < pass->version) { /* before it has files that need that */
        copy.store.version = pass->version;
        copy.for_mirror = true;
        code = catalog_commit(&copy);
    }
    catalog_close(&copy);
    return code;
}

/* What the copy has of a filter that is left out: its files, or else those that had its name. */
static struct entry *earlier_copy(const struct pass *pass, const struct entry *left_out,
                                  struct entry *old, size_t count)
{
    struct entry *found = find_by_id(old, count, left_out->files.id);
    for (size_t i = 0; !found && i < count; i++)
        if (strcmp(old[i].name, left_out->name) == 0 &&
            !find_by_id(pass->entries, pass->count, old[i].files.id))
            found = &old[i];
    return found;
}

/* An equal generation means an equal name, files and allow-list. */
static int remove_changed(const struct pass *pass, struct catalog *copy, struct entry *old,
                          size_t count)
{
    bool *stays = calloc(count + 1, sizeof *stays);
    int code = stays ? 0 : fail_memory();
    for (size_t i = 0; !code && i < pass->count; i++) {
        const struct entry *next = &pass->entries[i];
        const struct entry *kept = pass->views[i] ? find_by_id(old, count, next->files.id)
                                                  : earlier_copy(pass, next, old, count);
        if (kept)
            stays[kept - old] = !pass->views[i] || kept->generation == next->generation;
        if (kept && strcmp(kept->name, next->name) != 0)
            code = entry_delete(copy, kept->name);
    }
    for (size_t i = 0; !code && i < count; i++)
        if (!stays[i] && !(code = raise_revision(copy, old[i].files)) &&
            !(code = entry_delete(copy, old[i].name)))
            code = allowed_delete_all(copy, old[i].files.id);
    free(stays);
    return code;
}

static int write_entry(struct catalog *copy, struct entry *entry, const struct view *view,
                       const struct entry *kept)
{
    int code = 0;
    if (!kept || kept->generation != entry->generation) {
        entry->allowed = 0;
        code = allowed_put_all(copy, entry, &view->allowed.keys);
    }
    bool same = kept && strcmp(kept->name, entry->name) == 0 &&
                memcmp((const char *)kept, entry, offsetof(struct entry, name)) == 0;
    return code || same ? code : entry_put(copy, entry);
}

static int write_entries(struct pass *pass, struct catalog *copy)
{
    struct entry *old = NULL;
    size_t count = 0;
    int code = entry_all(copy, &old, &count);
    sort_by_id(old, count);
    if (!code)
        code = remove_changed(pass, copy, old, count);
    for (size_t i = 0; !code && i < pass->count; i++) {
        struct entry *entry = &pass->entries[i];
        const struct entry *kept = NULL;
        if (pass->views[i]) {
            code =
                write_entry(copy, entry, pass->views[i], find_by_id(old, count, entry->files.id));
        } else if ((kept = earlier_copy(pass, entry, old, count))) {
            struct entry stale = *kept;
            memcpy(stale.name, entry->name, sizeof stale.name);
            stale.unclean = true;
            code = entry_put(copy, &stale);
        }
    }
    free(old);
    return code;
}

/* Whether this pass left them or an earlier one that was cut short. */
static int delete_unused_files(struct catalog *copy, const struct entry *entries, size_t count)
{
    struct dir_scan found;
    int code = scan_directory(&found, copy->directory, SEGMENT_SUFFIX);
    for (size_t i = 0; !code && i < found.count; i++)
        if (!entry_owns(find_by_id(entries, count, found.files[i].id), found.files[i]))
            code = discard_files(copy, range_of(found.files[i]));
    free(found.files);
    if (code)
        return code;
    code = scan_directory(&found, copy->directory, DRAFT_SUFFIX);
    for (size_t i = 0; !code && i < found.count; i++)
        code = discard_dead_draft(copy, found.files[i].id, found.files[i].ordinal, &(bool){false});
    free(found.files);
    return code;
}

static int commit_copy(struct pass *pass)
{
    struct catalog copy;
    int code = catalog_lock(&copy, pass->target, true);
    if (!code)
        code = catalog_begin(&copy, true, pass->growth);
    if (!code && !copy.txn)
        code = fail(EVB_DAMAGED, "%s has disappeared", copy.path.text);
    if (!code) /* a pass that was killed may have named files, and not synced their names */
        code = sys_sync(&copy.lock.file);
    if (!code)
        code = write_entries(pass, &copy);
    struct entry *entries = NULL;
    size_t count = 0;
    if (!code)
        code = entry_all(&copy, &entries, &count);
    sort_by_id(entries, count);
    copy.for_mirror = true;
    copy.store.history = pass->history;
    copy.store.garbage = (struct segment_range){0};
    if (!code)
        code = catalog_commit(&copy);
    for (size_t i = 0; !code && i < pass->count; i++)
        code = pass->views[i] ? label_files(&copy, &pass->entries[i]) : 0;
    if (!code)
        code = delete_unused_files(&copy, entries, count);
    free(entries);
    catalog_close(&copy);
    return code;
}

int local_mirror(evb_store *store, evb_store *target, uint64_t *bytes_written)
{
    struct pass pass = {store->location, target->location, .copy_lock.file.fd = -1};
    int code = read_source(&pass);
    if (!code)
        code = pass.source_missing ? refuse_missing_source(&pass) : lock_target(&pass);
    for (size_t i = 0; !code && i < pass.count; i++)
        if (pass.views[i] &&
            !(code = in_filter(verify_checksums(pass.views[i], pass.source), pass.entries[i].name)))
            code = mirror_files(pass.views[i], pass.target, bytes_written);
    if (!code)
        code = commit_copy(&pass);
    lock_close(&pass.copy_lock);
    for (size_t i = 0; i < pass.count; i++)
        view_release(pass.views[i]);
    free((void *)pass.views);
    free(pass.entries);
    return code ? code : restore_error(&pass.left_out);
}

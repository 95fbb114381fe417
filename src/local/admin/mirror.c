/*
 * A mirror pass: read the source's catalog, copy the bits, then commit the copy's catalog once.
 * Until that commit the copy is the store that it was, with some more bits set.
 */
#include <stdlib.h>
#include <string.h>

#include "local/admin/admin.h"
#include "local/admin/mirror_source.h"
#include "local/storage/deadline.h"
#include "local/storage/dir_scan.h"

struct pass {
    struct mirror_source source;
    const char *target;
    struct lock copy_lock; /* keeps others from changing the copy meanwhile */
};

static bool is_copied(const struct pass *pass, size_t index)
{
    return pass->source.filters[index].state == COPIED;
}

static int refuse(const struct pass *pass, const char *reason)
{
    return fail(EVB_MISMATCH, "will not mirror %s onto %s: %s", pass->source.directory,
                pass->target, reason);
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
    if (copy->identity == pass->source.identity)
        return refuse(pass, "they are one store; give another directory for the copy");
    if (count && !pass->source.count)
        return refuse(pass, "this store is empty, and the copy is not; if the store was lost, "
                            "restore it by mirroring the other way");
    const char *reason = history_for_copy(&pass->source.history, pass->source.identity,
                                          count ? &copy->store.history : &(struct history){0});
    if (!reason && written)
        reason =
            "a process is adding to the copy, which must only be read; mirror into a new directory";
    return reason ? refuse(pass, reason) : 0;
}

/*
 * Makes no copy of a store that is missing or cannot be read. A copy that has filters shows that
 * the source was lost, which is the graver error. A directory with no catalog is not missing, but
 * empty.
 */
static int require_source(struct pass *pass)
{
    struct catalog catalog;
    unsigned tries = 0;
    bool missing = false;
    int code = 0;
    do {
        code = catalog_peek(&catalog, pass->source.directory, tries);
        missing = catalog.lock.file.fd < 0;
        pass->source.identity = catalog.identity;
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    if (code || !missing)
        return code;
    code = catalog_read(&catalog, pass->target);
    if (!code && catalog.exists)
        code = require_older_copy(pass, &catalog);
    catalog_close(&catalog);
    return code ? code : fail(EVB_NOT_FOUND, "there is no store at %s", pass->source.directory);
}

/* The source is read under the copy's lock, so that no other pass can overtake this one. */
static int start_round(struct pass *pass)
{
    bool first = pass->copy_lock.file.fd < 0;
    struct catalog copy;
    int code = catalog_lock(&copy, pass->target, true);
    if (!code && first)
        code = catalog_require_idle(&copy);
    if (!code)
        code = catalog_begin(&copy, 0);
    if (!code && copy.identity != pass->source.identity)
        code = mirror_source_read(&pass->source);
    if (!code)
        code = require_older_copy(pass, &copy);
    if (!code && first && !(code = lock_open(&pass->copy_lock, path_in(pass->target, NULL))))
        code = sys_hold_byte(pass->copy_lock.file.fd, MIRROR_BYTE, true);
    if (!code &&
        copy.store.version < pass->source.version) { /* before it has files that need that */
        copy.store.version = pass->source.version;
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
            !find_by_id(pass->source.entries, pass->source.count, old[i].files.id))
            found = &old[i];
    return found;
}

/* A copy whose allow-list file is lost or damaged gets generation 0, so that it is written anew. */
static void outdate_if_list_is_damaged(const struct catalog *copy, struct entry *entry)
{
    struct allow_index index = {0};
    struct path path = allow_file_path(copy->directory, entry);
    if (allow_index_map(&index, path) || allow_index_verify(&index, path))
        entry->generation = 0;
    allow_index_free(&index);
}

/* An equal generation means an equal name, files and allow-list. */
static int remove_changed(const struct pass *pass, struct catalog *copy, struct entry *old,
                          size_t count)
{
    bool *stays = calloc(count + 1, sizeof *stays);
    int code = stays ? 0 : fail_memory();
    for (size_t i = 0; !code && i < pass->source.count; i++) {
        const struct entry *next = &pass->source.entries[i];
        const struct entry *kept = is_copied(pass, i) ? find_by_id(old, count, next->files.id)
                                                      : earlier_copy(pass, next, old, count);
        if (kept)
            stays[kept - old] = !is_copied(pass, i) || kept->generation == next->generation;
        if (kept && strcmp(kept->name, next->name) != 0)
            code = entry_delete(copy, kept->name);
    }
    for (size_t i = 0; !code && i < count; i++)
        if (!stays[i] && !(code = raise_revision(copy, old[i].files)) &&
            !(code = entry_delete(copy, old[i].name)))
            code = allow_records_delete(copy, old[i].files.id);
    free(stays);
    return code;
}

static int write_entry(struct catalog *copy, struct entry *entry,
                       const struct source_filter *filter, const struct entry *kept)
{
    int code = 0;
    entry->unclean = filter->unclean;
    entry->sync_failed = false;
    entry->writer_boot = NO_WRITER;
    if (kept && kept->generation == entry->generation)
        entry->allow_file = kept->allow_file;
    else
        code = allow_list_store(copy, entry, &filter->allowed, entry->allow_file);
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
    for (size_t i = 0; !code && i < pass->source.count; i++) {
        struct entry *kept = find_by_id(old, count, pass->source.entries[i].files.id);
        if (kept && is_copied(pass, i) && kept->allow_file)
            outdate_if_list_is_damaged(copy, kept);
    }
    if (!code)
        code = remove_changed(pass, copy, old, count);
    for (size_t i = 0; !code && i < pass->source.count; i++) {
        struct entry *entry = &pass->source.entries[i];
        const struct entry *kept = NULL;
        if (is_copied(pass, i)) {
            code = write_entry(copy, entry, &pass->source.filters[i],
                               find_by_id(old, count, entry->files.id));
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

/* `entries` are the copy's new ones, in order of their names. */
static int write_deadlines(const struct pass *pass, struct catalog *copy, struct entry *entries,
                           size_t count)
{
    int code = deadlines_delete_stale(copy, entries, count, &(bool){false});
    for (size_t i = 0; !code && i < count; i++) {
        struct entry *entry = &entries[i];
        const struct entry *original =
            find_by_id(pass->source.entries, pass->source.count, entry->files.id);
        uint64_t deadline_ms = original ? original->deadline_ms : 0;
        if (entry->deadline_ms == deadline_ms)
            continue;
        entry->deadline_ms = deadline_ms;
        code = deadline_write(copy, entry);
        /* After a pass by an older release, nothing else may differ. */
        if (!code && entry_known(entry))
            code = raise_revision(copy, entry->files);
    }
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
    code = scan_directory(&found, copy->directory, ALLOW_SUFFIX);
    for (size_t i = 0; !code && i < found.count; i++) {
        struct segment_file file = found.files[i];
        const struct entry *owner = find_by_id(entries, count, file.id);
        if (!owner || (entry_known(owner) && owner->allow_file != file.ordinal))
            (void)sys_unlink(
                segment_path(copy->directory, file.id, file.ordinal, ALLOW_SUFFIX).text);
    }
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
    uint64_t growth = 0;
    for (size_t i = 0; i < pass->source.count; i++) {
        const struct keylist *allowed = &pass->source.filters[i].allowed;
        growth += sizeof(struct entry) + allowed_growth(allowed->count, allowed->size);
    }
    struct catalog copy;
    int code = catalog_lock(&copy, pass->target, true);
    if (!code)
        code = catalog_begin(&copy, growth);
    if (!code && !copy.exists)
        code = fail(EVB_DAMAGED, "%s has disappeared", copy.path.text);
    if (!code) /* a pass that was killed may have named files, and not synced their names */
        code = sys_sync(&copy.lock.file);
    if (!code)
        code = write_entries(pass, &copy);
    if (!code)
        code = deadlines_adopt_history(&copy, &pass->source.history);
    struct entry *entries = NULL;
    size_t count = 0;
    if (!code)
        code = entry_all(&copy, &entries, &count);
    if (!code)
        code = write_deadlines(pass, &copy, entries, count);
    sort_by_id(entries, count);
    copy.for_mirror = true;
    copy.store.garbage = (struct segment_range){0};
    if (!code)
        code = catalog_commit(&copy);
    for (size_t i = 0; !code && i < pass->source.count; i++)
        code = is_copied(pass, i) ? label_files(&copy, &pass->source.entries[i]) : 0;
    for (size_t i = 0; !code && i < pass->source.count; i++)
        code = is_copied(pass, i) ? mirror_finish(&pass->source.entries[i], pass->target) : 0;
    if (!code)
        code = delete_unused_files(&copy, entries, count);
    free(entries);
    catalog_close(&copy);
    return code;
}

int local_mirror(evb_store *store, evb_store *target, uint64_t *bytes_written)
{
    struct pass pass = {{.directory = store->location}, target->location, .copy_lock.file.fd = -1};
    int code = require_source(&pass);
    if (!code)
        code = catalog_ensure(pass.target);
    while (!code && !pass.source.last_round)
        if (!(code = start_round(&pass)))
            code = mirror_source_copy(&pass.source, pass.target, bytes_written);
    if (!code)
        code = commit_copy(&pass);
    lock_close(&pass.copy_lock);
    mirror_source_free(&pass.source);
    return code ? code : restore_error(&pass.source.left_out);
}

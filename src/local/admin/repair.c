/* Repair, under the exclusive lock: carrying out what repair_plan.h decides. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/versions.h"
#include "local/admin/admin.h"
#include "local/admin/repair_plan.h"
#include "local/admin/report.h"
#include "local/handle/view.h"
#include "local/storage/deadline.h"

struct repair {
    struct report report;
    struct catalog catalog;
    struct repair_plan plan;
    bool lost_allow_file;
};

/* Damaged records condemn the catalog, but a damaged file only its own list. */
static int check_allow_list(struct repair *repair, struct entry *entry)
{
    struct catalog *catalog = &repair->catalog;
    struct allow_list list = {0};
    int code = allow_list_load(catalog, entry, &list);
    if (!code)
        code = allow_list_verify(&list, catalog->directory, entry);
    allow_list_free(&list);
    if (code != EVB_DAMAGED || !entry->allow_file)
        return code == EVB_NEWER_FORMAT ? 0 : code;
    (void)note_problem(&repair->report, entry->name,
                       fail(code,
                            "its allow-list is lost, so the keys on it are reported as present "
                            "again until you put them back: %s",
                            last_error()));
    repair->lost_allow_file = true;
    entry->allowed = entry->allow_file = 0;
    entry->generation = history_commits(&catalog->store.history) + 1;
    if ((code = allow_records_delete(catalog, entry->files.id)) ||
        (code = raise_revision(catalog, entry->files)) || (code = deadline_write(catalog, entry)))
        return code;
    return entry_put(catalog, entry);
}

static int read_catalog(struct repair *repair)
{
    catalog_force_check();
    int code = catalog_begin(&repair->catalog, repair->plan.found.count * sizeof(struct entry));
    if (!code)
        code = entry_all(&repair->catalog, &repair->plan.entries, &repair->plan.entry_count);
    for (size_t i = 0; !code && i < repair->plan.entry_count; i++)
        if (entry_known(&repair->plan.entries[i]))
            code = check_allow_list(repair, &repair->plan.entries[i]);
    repair->plan.catalog_lost = code == EVB_DAMAGED;
    if (code)
        repair->plan.entry_count = 0;
    sort_by_id(repair->plan.entries, repair->plan.entry_count);
    return repair->plan.catalog_lost ? 0 : code;
}

/* NAME.EXT becomes NAME.aside or, so that nothing is overwritten, NAME.2.aside and so on. */
static int move_aside(const struct path *path, struct path *aside)
{
    struct stat status;
    *aside = *path;
    char *ending = strrchr(aside->text, '.');
    size_t room = sizeof aside->text - (size_t)(ending - aside->text);
    (void)snprintf(ending, room, ".aside");
    for (unsigned number = 2; sys_stat(aside->text, &status) == 0; number++)
        (void)snprintf(ending, room, ".%u.aside", number);
    return errno == ENOENT ? sys_rename(path->text, aside->text) : code_for_errno(errno);
}

/* It holds the only copy of the marks and allow-lists, which an operator may want to dig out. */
static int set_catalog_aside(struct repair *repair)
{
    struct path aside;
    int code = move_aside(&repair->catalog.path, &aside);
    if (!code)
        note(&repair->report, NULL, "set the damaged catalog aside as %s", aside.text);
    return code && errno == ENOENT ? 0 : code;
}

static int write_catalog(struct repair *repair)
{
    struct catalog *catalog = &repair->catalog;
    bool changed = repair->plan.catalog_lost;
    int code =
        changed ? catalog_begin_afresh(catalog, repair->plan.count * sizeof(struct entry)) : 0;
    for (size_t i = 0; !code && i < repair->plan.count; i++) {
        const struct planned_filter *filter = &repair->plan.all[i];
        if (!filter->recorded || filter->action == KEEP)
            continue;
        changed = true;
        code = entry_delete(catalog, filter->recorded->name);
        if (!code)
            code = allow_records_delete(catalog, filter->recorded->files.id);
    }
    for (size_t i = 0; !code && i < repair->plan.count; i++) {
        struct entry *entry = &repair->plan.all[i].entry;
        if (repair->plan.all[i].action != REBUILD)
            continue;
        changed = true;
        if (!repair->plan.all[i].newer)
            code = raise_revision(catalog, entry->files);
        else if (catalog->store.version < EXTENSIBLE_VERSION)
            catalog->store.version = EXTENSIBLE_VERSION;
        if (!code)
            code = entry_put(catalog, entry);
    }
    if (code || !(changed || repair->lost_allow_file))
        return code;
    code = history_start_epoch(&catalog->store.history, repair->plan.last_generation);
    if (!code && repair->plan.catalog_lost)
        code = set_catalog_aside(repair);
    return code ? code : catalog_commit(catalog);
}

static int set_aside(struct repair *repair, struct segment_file file, const struct path *path,
                     const char *name)
{
    struct path aside;
    int code = raise_revision(&repair->catalog, range_of(file));
    if (code || (code = move_aside(path, &aside)))
        return code;
    code = fail(
        EVB_DAMAGED,
        "could not fit %s into any filter, and set it aside as %s for you to examine or delete",
        path->text, aside.text);
    return note_problem(&repair->report, name[0] ? name : NULL, code);
}

static int clear_files(struct repair *repair)
{
    const struct planned_filter *filter = repair->plan.all;
    int code = 0;
    for (size_t i = 0; !code && i < repair->plan.found.count; i++) {
        struct segment_file file = repair->plan.found.files[i];
        while (filter->entry.files.id != file.id)
            filter++;
        if (filter_survives(filter) && entry_owns(&filter->entry, file))
            continue;
        struct path path =
            segment_path(repair->catalog.directory, file.id, file.ordinal, SEGMENT_SUFFIX);
        if (filter->newer && !known_as_garbage(&repair->catalog, file.id, 0))
            code = note_problem(
                &repair->report, NULL,
                fail(EVB_NEWER_FORMAT,
                     "left %s alone, because only a later release of everbloom can read it",
                     path.text));
        else if (filter->action == SET_ASIDE ||
                 (filter->action == REBUILD && repair->plan.statuses[i].unreadable))
            code = set_aside(repair, file, &path, filter->entry.name);
        else if ((code = discard_files(&repair->catalog, range_of(file))) == 0)
            note(&repair->report, NULL, "deleted %s, which no filter uses", path.text);
    }
    return code;
}

/* One that may hold the only copy of a list is set aside. */
static int clear_allow_files(struct repair *repair)
{
    const char *directory = repair->catalog.directory;
    const struct planned_filter *filter = repair->plan.all;
    const struct planned_filter *end = filter + repair->plan.count;
    struct dir_scan found;
    int code = scan_directory(&found, directory, ALLOW_SUFFIX);
    for (size_t i = 0; !code && i < found.count; i++) {
        struct segment_file file = found.files[i];
        while (filter < end && filter->entry.files.id < file.id)
            filter++;
        bool known = filter < end && filter->entry.files.id == file.id;
        bool owned = known && filter_survives(filter);
        if (owned && (filter->newer || filter->entry.allow_file == file.ordinal))
            continue;
        struct path path = segment_path(directory, file.id, file.ordinal, ALLOW_SUFFIX);
        struct path aside;
        if (repair->plan.catalog_lost || (known && filter->action == SET_ASIDE) ||
            (owned && (filter->action == REBUILD || repair->lost_allow_file))) {
            if (!(code = move_aside(&path, &aside)))
                note(&repair->report, owned ? filter->entry.name : NULL, "set %s aside as %s",
                     path.text, aside.text);
        } else if (!sys_unlink(path.text)) {
            note(&repair->report, NULL, "deleted %s, which no filter uses", path.text);
        }
    }
    free(found.files);
    return code;
}

static int clear_drafts(struct repair *repair)
{
    const char *directory = repair->catalog.directory;
    struct dir_scan drafts;
    int code = scan_directory(&drafts, directory, DRAFT_SUFFIX);
    for (size_t i = 0; !code && i < drafts.count; i++) {
        struct segment_file file = drafts.files[i];
        bool deleted = false;
        code = discard_dead_draft(&repair->catalog, file.id, file.ordinal, &deleted);
        if (deleted)
            note(&repair->report, NULL, "deleted %s, an unfinished file that a dead process left",
                 segment_path(directory, file.id, file.ordinal, DRAFT_SUFFIX).text);
    }
    free(drafts.files);
    (void)sys_unlink(path_in(directory, CATALOG_DRAFT).text);
    return code ? code : sys_sync(&repair->catalog.lock.file);
}

/* A filter that lacks a file stays in the catalog: its users get an error, not an empty filter. */
static int check_survivor(struct repair *repair, const struct planned_filter *filter)
{
    const struct entry *entry = &filter->entry;
    struct view *view = NULL;
    int code =
        view_load(&repair->catalog, entry, EVB_OPEN_READ_ONLY | OPEN_WITHOUT_ALLOWED, NULL, &view);
    bool labelled = !code && view->labelled;
    view_release(view);
    if (!code && !labelled && filter->action == KEEP)
        note(&repair->report, entry->name,
             "updated the labels in its files, from which a lost catalog is rebuilt; no keys were "
             "affected");
    if (code == EVB_DAMAGED)
        code = fail(code, "cannot be recovered, so drop or replace it: %s", last_error());
    if (!code && filter->action == REBUILD)
        note(&repair->report, entry->name,
             "recovered, without its mark and allow-list; it is unclean, so recent keys may be "
             "missing: add them again, then sync it as recovered");
    code = note_problem(&repair->report, entry->name, code);
    return code || labelled || filter->newer ? code : label_files(&repair->catalog, entry);
}

static int repair_store(struct repair *repair, const char *directory)
{
    int code = catalog_lock(&repair->catalog, directory, true);
    if (!code && repair->catalog.lock.file.fd < 0)
        code = fail(EVB_NOT_FOUND, "there is no store at %s", directory);
    if (code || (code = catalog_require_idle(&repair->catalog)) ||
        (code = scan_directory(&repair->plan.found, directory, SEGMENT_SUFFIX)) ||
        (code = read_catalog(repair)) || (code = repair_plan_make(&repair->plan)))
        return code;
    code = write_catalog(repair);
    if (!code && repair->plan.catalog_lost)
        note(&repair->report, NULL,
             "rebuilt %s, the store's list of filters, from the files' headers",
             repair->catalog.path.text);
    for (size_t i = 0; !code && i < repair->plan.count; i++)
        if (filter_survives(&repair->plan.all[i]))
            code = check_survivor(repair, &repair->plan.all[i]);
    if (!code)
        code = clear_files(repair);
    if (!code)
        code = clear_allow_files(repair);
    return code ? code : clear_drafts(repair);
}

static int note_drop(void *report, const char *name)
{
    note(report, name, "dropped, as its deadline has passed");
    return 0;
}

/* With no server running, nothing else may come to free the space of a filter that is due. */
static int settle_deadlines(evb_store *store, struct report *report)
{
    bool found = false;
    int code = delete_stale_deadlines(store->location, &found);
    if (!code && found)
        note(report, NULL, "deleted leftover records of deadlines that no longer apply");
    return code ? code : local_drop_due(store, NULL, note_drop, report);
}

int local_repair(evb_store *store, evb_report_fn *callback, void *context)
{
    struct repair repair = {.report = {.callback = callback, .context = context}};
    repair.plan.catalog = &repair.catalog;
    int code = repair_store(&repair, store->location);
    catalog_close(&repair.catalog);
    repair_plan_free(&repair.plan);
    if (!code)
        code = settle_deadlines(store, &repair.report);
    return code ? code : report_result(&repair.report);
}

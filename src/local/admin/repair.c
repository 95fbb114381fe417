/* Repair, all under the exclusive lock: carrying out the verdicts of claims.h. */
#include <stdlib.h>

#include "backend/backend.h"
#include "local/admin/repair_plan.h"
#include "local/admin/report.h"
#include "local/handle/view.h"
#include "local/storage/change.h"

#define ASIDE_SUFFIX "aside"
#define CATALOG_ASIDE "catalog." ASIDE_SUFFIX

struct repair {
    struct findings findings;
    struct catalog catalog;
    struct claims claims;
};

static int read_catalog(struct repair *repair)
{
    catalog_distrust();
    int code =
        catalog_begin(&repair->catalog, true, repair->claims.found.count * sizeof(struct entry));
    if (!code)
        code = entry_all(&repair->catalog, &repair->claims.entries, &repair->claims.entry_count);
    for (size_t i = 0; !code && i < repair->claims.entry_count; i++) {
        struct keylist allowed = {0};
        code = allowed_get_all(&repair->catalog, &repair->claims.entries[i], &allowed);
        free(allowed.bytes);
    }
    repair->claims.catalog_lost = code == EVB_DAMAGED;
    if (code)
        repair->claims.entry_count = 0;
    sort_by_id(repair->claims.entries, repair->claims.entry_count);
    return repair->claims.catalog_lost ? 0 : code;
}

/* It holds the only copy of the marks and allow-lists, which an operator may want to dig out. */
static int set_catalog_aside(struct repair *repair)
{
    const struct catalog *catalog = &repair->catalog;
    struct path aside = path_in(catalog->directory, CATALOG_ASIDE);
    int code = sys_rename(catalog->path.text, aside.text);
    if (!code)
        note(&repair->findings, NULL, "set the damaged catalog aside as %s", aside.text);
    return code && errno == ENOENT ? 0 : code;
}

static int write_catalog(struct repair *repair)
{
    struct catalog *catalog = &repair->catalog;
    bool changed = repair->claims.catalog_lost;
    int code =
        changed ? catalog_begin_afresh(catalog, repair->claims.count * sizeof(struct entry)) : 0;
    for (size_t i = 0; !code && i < repair->claims.count; i++) {
        const struct claim *claim = &repair->claims.all[i];
        if (!claim->recorded || claim->verdict == KEEP)
            continue;
        changed = true;
        code = entry_delete(catalog, claim->recorded->name);
        if (!code)
            code = allowed_delete_all(catalog, claim->recorded->files.id);
    }
    for (size_t i = 0; !code && i < repair->claims.count; i++) {
        struct entry *entry = &repair->claims.all[i].entry;
        if (repair->claims.all[i].verdict != REBUILD)
            continue;
        changed = true;
        code = announce(catalog, entry->files);
        if (!code)
            code = entry_put(catalog, entry);
    }
    if (code || !changed)
        return code;
    code = history_part(&catalog->store.history, repair->claims.last_generation);
    if (!code && repair->claims.catalog_lost)
        code = set_catalog_aside(repair);
    return code ? code : catalog_commit(catalog);
}

static int set_aside(struct repair *repair, struct stocked file, const struct path *path,
                     const char *name)
{
    struct path aside =
        segment_path(repair->catalog.directory, file.id, file.ordinal, ASIDE_SUFFIX);
    int code = announce(&repair->catalog, span_of(file));
    if (code || (code = sys_rename(path->text, aside.text)))
        return code;
    code = fail(EVB_DAMAGED, "could not place %s, and set it aside as %s", path->text, aside.text);
    return note_damage(&repair->findings, name[0] ? name : NULL, code);
}

static int clear_files(struct repair *repair)
{
    const struct claim *claim = repair->claims.all;
    int code = 0;
    for (size_t i = 0; !code && i < repair->claims.found.count; i++) {
        struct stocked file = repair->claims.found.files[i];
        while (claim->entry.files.id != file.id)
            claim++;
        if (claim_stands(claim) && entry_owns(&claim->entry, file))
            continue;
        struct path path =
            segment_path(repair->catalog.directory, file.id, file.ordinal, SEGMENT_SUFFIX);
        if (claim->verdict == SET_ASIDE ||
            (claim->verdict == REBUILD && repair->claims.witnesses[i].unreadable))
            code = set_aside(repair, file, &path, claim->entry.name);
        else if ((code = discard_files(&repair->catalog, span_of(file))) == 0)
            note(&repair->findings, NULL, "deleted %s, which no filter uses", path.text);
    }
    return code;
}

static int clear_drafts(struct repair *repair)
{
    const char *directory = repair->catalog.directory;
    struct inventory drafts;
    int code = inventory_take(&drafts, directory, DRAFT_SUFFIX);
    for (size_t i = 0; !code && i < drafts.count; i++) {
        struct stocked file = drafts.files[i];
        bool deleted = false;
        code = discard_dead_draft(&repair->catalog, file.id, file.ordinal, &deleted);
        if (deleted)
            note(&repair->findings, NULL, "deleted %s, which a dead process left",
                 segment_path(directory, file.id, file.ordinal, DRAFT_SUFFIX).text);
    }
    free(drafts.files);
    (void)sys_unlink(path_in(directory, CATALOG_DRAFT).text);
    return code ? code : sys_sync(&repair->catalog.lock.file);
}

/* A filter that lacks a file stays in the catalog: its users get an error, not an empty filter. */
static int check_claim(struct repair *repair, const struct claim *claim)
{
    const struct entry *entry = &claim->entry;
    struct view *view = NULL;
    int code =
        view_load(&repair->catalog, entry, OPEN_HEADER_ONLY | OPEN_WITHOUT_ALLOWED, NULL, &view);
    bool labelled = !code && view->labelled;
    view_release(view);
    if (!code && !labelled && claim->verdict == KEEP)
        note(&repair->findings, entry->name, "brought its files' labels up to date");
    if (code == EVB_DAMAGED)
        code = fail(code, "cannot be recovered, so drop or replace it: %s", evb_last_error());
    if (!code && claim->verdict == REBUILD)
        note(&repair->findings, entry->name,
             "recovered, without its mark and allow-list; it is unclean");
    code = note_damage(&repair->findings, entry->name, code);
    return code || labelled ? code : label_files(&repair->catalog, entry);
}

static int repair_store(struct repair *repair, const char *directory)
{
    int code = catalog_lock(&repair->catalog, directory, true);
    if (!code && repair->catalog.lock.file.fd < 0)
        code = fail(EVB_NOT_FOUND, "there is no store at %s", directory);
    if (code || (code = catalog_require_idle(&repair->catalog)) ||
        (code = inventory_take(&repair->claims.found, directory, SEGMENT_SUFFIX)) ||
        (code = read_catalog(repair)) || (code = claims_judge(&repair->claims)))
        return code;
    code = write_catalog(repair);
    if (!code && repair->claims.catalog_lost)
        note(&repair->findings, NULL, "rebuilt %s from the files' headers",
             repair->catalog.path.text);
    for (size_t i = 0; !code && i < repair->claims.count; i++)
        if (claim_stands(&repair->claims.all[i]))
            code = check_claim(repair, &repair->claims.all[i]);
    if (!code)
        code = clear_files(repair);
    return code ? code : clear_drafts(repair);
}

int evb_repair(evb_store *store, evb_report_fn *report, void *context)
{
    int code = require_local_store(store, "repair", true);
    if (code)
        return code;
    struct repair repair = {.findings = {report, context, 0, ""}};
    repair.claims.catalog = &repair.catalog;
    code = repair_store(&repair, store->location);
    catalog_close(&repair.catalog);
    claims_free(&repair.claims);
    return code ? code : findings_result(&repair.findings);
}

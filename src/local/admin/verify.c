/* Checking a store, without changing it. */
#include <stdlib.h>
#include <string.h>

#include "local/admin/admin.h"
#include "local/admin/report.h"
#include "local/handle/health.h"
#include "local/storage/dir_scan.h"

static int verify_view(struct report *report, const char *directory, const struct view *view)
{
    struct health health;
    int code = view_health(view, &health);
    for (unsigned i = 0; !code && i < view->list.count; i++)
        code = note_problem(report, view->entry.name,
                            verify_segment(view, view->segments[i], directory, health.unclean));
    return code;
}

/* The filter works without them, but could not be recovered if the catalog were lost. */
static int check_labels(const char *directory, const struct view *view)
{
    for (unsigned i = 0; i < view->list.count; i++) {
        const struct segment *segment = view->segments[i];
        if (labels_damaged(segment->header))
            return fail(
                EVB_DAMAGED,
                "%s has a damaged label (the copy of the filter's name in its header); " RUN_REPAIR,
                segment_file_path(segment, directory).text);
    }
    return 0;
}

static int verify_filter(struct report *report, const char *directory, const struct entry *known)
{
    struct catalog catalog;
    struct entry entry;
    struct view *view = NULL;
    unsigned tries = 0;
    int code = 0;
    int labels = 0;
    do {
        view_release(view);
        view = NULL;
        code = catalog_peek(&catalog, directory, tries);
        if (!code)
            code = entry_follow(&catalog, known, &entry);
        if (!code)
            code = view_load(&catalog, &entry, EVB_OPEN_READ_ONLY, NULL, &view);
        labels = code ? 0 : check_labels(directory, view);
    } while (!catalog_confirm(&catalog, code ? code : labels, 0, &tries));
    (void)note_problem(report, known->name, labels);
    if (!code)
        code =
            note_problem(report, known->name, allow_list_verify(&view->allowed, directory, &entry));
    if (!code)
        code = verify_view(report, directory, view);
    view_release(view);
    code = note_problem(report, known->name, code);
    return code == EVB_DROPPED ? 0 : in_filter(code, known->name);
}

/* What a dead process leaves is no damage: it is retired, known as garbage, or never labelled. */
static int check_stray(const struct catalog *catalog, struct segment_file file)
{
    struct header header;
    int code = read_file_header(catalog->directory, file, &header);
    if (code == EVB_IO && errno == ENOENT) /* a drop is deleting its files */
        return 0;
    code = code == EVB_NEWER_FORMAT ? 0 : code; /* its label is still ours to read */
    if (code && code != EVB_DAMAGED)
        return code;
    const struct label *label = header_label(&header);
    if (known_as_garbage(catalog, file.id, label && !code ? label->generation : 0) ||
        (!code && (label ? label->retired : !labels_damaged(&header))))
        return 0;
    return fail(EVB_DAMAGED, "%s is not in the catalog, the store's list of filters; " RUN_REPAIR,
                segment_path(catalog->directory, file.id, file.ordinal, SEGMENT_SUFFIX).text);
}

static int find_strays(const struct catalog *catalog, const struct entry *entries, size_t count)
{
    struct dir_scan found;
    bool mirroring = catalog_require_idle(catalog) == EVB_BUSY; /* its files come and go */
    int code = scan_directory(&found, catalog->directory, SEGMENT_SUFFIX);
    for (size_t i = 0; !code && !mirroring && i < found.count; i++) {
        struct segment_file file = found.files[i];
        if (!find_by_id(entries, count, file.id))
            code = check_stray(catalog, file);
    }
    free(found.files);
    return code;
}

static int check_catalog(const struct catalog *catalog, const char *name, struct entry **entries,
                         size_t *count)
{
    if (catalog->lock.file.fd < 0)
        return fail(EVB_NOT_FOUND, "there is no store at %s", catalog->directory);
    int code = catalog->exists ? catalog_walk(&catalog->image, NULL) : 0;
    if (!code && name) {
        *entries = malloc(sizeof **entries);
        code = *entries ? in_filter(entry_get(catalog, name, *entries), name) : fail_memory();
        *count = !code;
    } else if (!code && (code = entry_all(catalog, entries, count)) == 0) {
        sort_by_id(*entries, *count);
        code = find_strays(catalog, *entries, *count);
    }
    return code;
}

static int read_entries(const char *directory, const char *name, struct entry **entries,
                        size_t *count)
{
    struct catalog catalog;
    unsigned tries = 0;
    int code = 0;
    do {
        free(*entries);
        *entries = NULL;
        *count = 0;
        if (!(code = catalog_peek(&catalog, directory, tries)))
            code = check_catalog(&catalog, name, entries, count);
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    return code;
}

static int compare_names(const void *first, const void *second)
{
    return strcmp(((const struct entry *)first)->name, ((const struct entry *)second)->name);
}

int local_verify(evb_store *store, const char *name, evb_report_fn *callback, void *context)
{
    struct report report = {.callback = callback, .context = context};
    struct entry *entries = NULL;
    size_t count = 0;
    int code = note_problem(&report, NULL, read_entries(store->location, name, &entries, &count));
    if (count)
        qsort(entries, count, sizeof *entries, compare_names);
    for (size_t i = 0; !code && i < count; i++)
        code = verify_filter(&report, store->location, &entries[i]);
    free(entries);
    return code ? code : report_result(&report);
}

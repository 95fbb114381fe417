/* One sync for all the filters of a store that may have adds which are not on disk. */
#include <stdlib.h>

#include "base/machine.h"
#include "local/handle/failed_writes.h"
#include "local/handle/filter.h"
#include "local/handle/health.h"
#include "local/handle/sync.h"

#define SYNC_NOTE "user.everbloom.synced"

enum {
    ONE_BY_ONE = 256,    /* more are worth a sync of the file system, with all else on it */
    IN_ONE_COMMIT = 8192 /* more would hold the lock for long, and leave many pages free */
};

/* Not error codes. */
enum {
    FILE_SYSTEM_FAILED = -2, /* the failure is kept, and has yet to be noted */
    ENOUGH = -3
};

/* Of the filters that have had a writer in this boot. */
enum wanted {
    ALL,
    NOT_FAILED,
    NOT_FAILED_NOR_OPEN
};

struct store_sync {
    const struct file *directory;
    uint64_t boot;
    enum wanted wanted;
    struct entry *found;
    size_t count;
    size_t most;
    bool failed_before;
    struct saved_error failure; /* of one filter, which must not keep the rest from the disk */
};

static bool is_written(const struct store_sync *sync, const struct entry *entry)
{
    return entry->writer_boot != NO_WRITER && (!sync->boot || entry->writer_boot == sync->boot);
}

static int note_if_wanted(void *context, const struct entry *entry)
{
    struct store_sync *sync = context;
    if (!is_written(sync, entry) || !entry_known(entry))
        return 0;
    sync->failed_before |= entry->sync_failed;
    if (sync->count == sync->most) /* evb_store_sync() must tell of a failure in any of the rest */
        return sync->wanted == ALL && !sync->failed_before ? 0 : ENOUGH;
    bool passed_over = sync->wanted != ALL && entry->sync_failed;
    int code = passed_over || sync->wanted != NOT_FAILED_NOR_OPEN
                   ? 0
                   : sys_byte_held(sync->directory->fd, entry->files.id, &passed_over);
    if (!code && !passed_over)
        sync->found[sync->count++] = *entry;
    return code;
}

static int visit_until_enough(struct store_sync *sync, const struct catalog *catalog,
                              entry_fn *visit)
{
    sync->count = 0;
    int code = entry_each(catalog, visit, sync);
    return code == ENOUGH ? 0 : code;
}

static int visit_entries(struct store_sync *sync, entry_fn *visit)
{
    struct catalog catalog;
    unsigned tries = 0;
    int code = 0;
    do {
        sync->count = 0;
        sync->failed_before = false;
        if (!(code = catalog_peek(&catalog, sync->directory->path.text, tries)))
            code = visit_until_enough(sync, &catalog, visit);
    } while (!catalog_confirm(&catalog, code, 0, &tries));
    return code;
}

/* The locks of a directory that has been moved away say nothing of the store that has its path. */
static int is_in_place(const struct store_sync *sync, const struct catalog *catalog, bool *in_place)
{
    struct stat ours;
    struct stat locked;
    *in_place = false;
    if (!catalog->exists)
        return 0;
    int code = sys_stat_file(sync->directory, &ours);
    if (!code && !(code = sys_stat_file(&catalog->lock.file, &locked)))
        *in_place = ours.st_dev == locked.st_dev && ours.st_ino == locked.st_ino;
    return code;
}

typedef int change_fn(struct store_sync *sync, const struct catalog *catalog);

static int change_some(struct store_sync *sync, struct catalog *catalog, change_fn *change,
                       bool *more)
{
    bool changed = false;
    /* Before it looks for writers, so that none can slip by. */
    int code = catalog_will_change_all(catalog);
    if (!code)
        code = visit_until_enough(sync, catalog, note_if_wanted);
    if (!code)
        code = change(sync, catalog);
    for (size_t i = 0; !code && i < sync->count; i++) {
        if (sync->found[i].writer_boot == NO_WRITER || sync->found[i].sync_failed) {
            code = entry_put(catalog, &sync->found[i]);
            changed = true;
        }
    }
    *more = changed && sync->count == IN_ONE_COMMIT;
    return code || !changed ? code : catalog_commit(catalog);
}

/* In as many commits as it takes. `change` calls each clean or failed, unless it cannot tell. */
static int change_entries(struct store_sync *sync, enum wanted wanted, change_fn *change)
{
    int code = 0;
    sync->wanted = wanted;
    sync->most = IN_ONE_COMMIT;
    for (bool more = true; !code && more;) {
        struct catalog catalog;
        code = catalog_write(&catalog, sync->directory->path.text, 0);
        if (!code)
            code = is_in_place(sync, &catalog, &more);
        if (!code && more)
            code = change_some(sync, &catalog, change, &more);
        catalog_close(&catalog);
    }
    return code;
}

static int note_failure_in_header(void *context, const struct entry *entry)
{
    const struct store_sync *sync = context;
    if (is_written(sync, entry) && entry_known(entry))
        note_failed_write(sync->directory->path.text, entry->files);
    return 0;
}

static int note_failure_in_entries(struct store_sync *sync, const struct catalog *catalog)
{
    (void)catalog;
    for (size_t i = 0; i < sync->count; i++)
        sync->found[i].unclean = sync->found[i].sync_failed = true;
    return 0;
}

/* The kernel does not say which file it could not write, so every filter has to take it. */
static int sync_file_system(struct store_sync *sync)
{
    uint64_t began_ms = sys_now_ms();
    int code = sys_sync_file_system(sync->directory);
    if (!code) {
        sys_set_note(sync->directory, SYNC_NOTE, began_ms);
        return 0;
    }
    sync->failure = save_error(fail(code,
                                    "%s; every filter that has been written is now unclean, and "
                                    "may lack keys added since its last sync; for each, " ADD_AGAIN,
                                    last_error()));
    return FILE_SYSTEM_FAILED;
}

uint64_t last_store_sync_ms(const char *directory)
{
    return sys_get_note_at(directory, SYNC_NOTE);
}

static void keep_failure(struct store_sync *sync, const struct entry *entry, int code)
{
    if (code && code != EVB_DROPPED)
        sync->failure = save_error(in_filter(code, entry->name));
}

static int fail_written_before(void)
{
    return fail(EVB_IO, "an earlier sync or write failed; the filter is now unclean, and may lack "
                        "keys added since its last sync; " ADD_AGAIN);
}

/* Asking every file would take long. These do for a failure that the catalog could not take. */
static void ask_found(struct store_sync *sync)
{
    for (size_t i = 0; i < sync->count; i++) {
        bool failed = false;
        (void)find_failed_write(sync->directory->path.text, sync->found[i].files, &failed);
        if (failed)
            keep_failure(sync, &sync->found[i], fail_written_before());
    }
}

static int flush_found(struct store_sync *sync)
{
    const char *directory = sync->directory->path.text;
    if (sync->count > ONE_BY_ONE) {
        int code = sync_file_system(sync);
        if (!code)
            ask_found(sync);
        return code;
    }
    for (size_t i = 0; i < sync->count; i++) {
        struct view *view = NULL;
        int code = view_follow(directory, &sync->found[i], OPEN_WITHOUT_ALLOWED, &view);
        keep_failure(sync, &sync->found[i],
                     code ? code : flush_unless_lost(directory, view, false));
        view_release(view);
    }
    return 0;
}

static int flush_entry(const struct catalog *catalog, const struct entry *entry, bool *failed)
{
    struct view *view = NULL;
    int code = view_load(catalog, entry, OPEN_WITHOUT_ALLOWED, NULL, &view);
    if (!code) {
        code = view_flush(catalog->directory, view);
        *failed = headers_say_sync_failed(view);
    }
    view_release(view);
    return code;
}

/* A writer may have come and gone since the first sync, so there is a short one under the lock. */
static int call_clean(struct store_sync *sync, const struct catalog *catalog)
{
    bool many = sync->count > ONE_BY_ONE;
    int code = many ? sync_file_system(sync) : 0;
    for (size_t i = 0; !code && i < sync->count; i++) {
        struct entry *entry = &sync->found[i];
        bool failed = false;
        int result = many ? find_failed_write(catalog->directory, entry->files, &failed)
                          : flush_entry(catalog, entry, &failed);
        if (failed)
            entry->unclean = entry->sync_failed = true;
        else if (!result)
            entry->writer_boot = NO_WRITER;
        keep_failure(sync, entry, failed && !result ? fail_written_before() : result);
    }
    return code;
}

/* Whether any of them might be called clean, which spares the lock while all have their writers. */
static int may_call_clean(struct store_sync *sync, bool *may)
{
    enum byte_holder holder = HELD_BY_NOBODY;
    int code = 0;
    *may = false;
    for (size_t i = 0; !code && !*may && holder != HELD_WITH_ALL && i < sync->count; i++) {
        code = sys_byte_holder(sync->directory->fd, sync->found[i].files.id, &holder);
        *may = !code && holder == HELD_BY_NOBODY && !sync->found[i].sync_failed;
    }
    *may |= sync->count > ONE_BY_ONE && holder != HELD_WITH_ALL;
    return code;
}

static int sync_wanted(struct store_sync *sync)
{
    bool cleans = false;
    int code = machine_boot(&sync->boot);
    if (code || (code = visit_entries(sync, note_if_wanted)))
        return code;
    if (sync->failed_before && sync->wanted == ALL)
        sync->failure =
            save_error(fail(EVB_IO,
                            "an earlier sync of a filter in %s failed, so it may lack recent keys; "
                            "list the filters and, for each unclean one, " ADD_AGAIN,
                            sync->directory->path.text));
    if (!(code = flush_found(sync)) && sync->boot)
        code = may_call_clean(sync, &cleans);
    if (cleans)
        code = change_entries(sync, NOT_FAILED_NOR_OPEN, call_clean);
    if (code != FILE_SYSTEM_FAILED)
        return code;
    /* The headers first, as the catalog's disk is failing too. */
    (void)visit_entries(sync, note_failure_in_header);
    (void)change_entries(sync, NOT_FAILED, note_failure_in_entries);
    return 0;
}

static int sync_store(const struct file *directory, enum wanted wanted)
{
    static struct gate one_at_a_time; /* the kernel tells only one of them of a failure */
    struct store_sync sync = {directory, .wanted = wanted, .most = ONE_BY_ONE + 1,
                              .found = malloc(IN_ONE_COMMIT * sizeof *sync.found)};
    if (!sync.found)
        return fail_memory();
    bool entered = gate_enter(&one_at_a_time);
    int code = sync_wanted(&sync);
    gate_leave(&one_at_a_time, entered);
    free(sync.found);
    return code ? code : restore_error(&sync.failure);
}

int local_store_sync(evb_store *store)
{
    struct file directory;
    int code = open_for_sync(store->location, &directory);
    if (code && errno == ENOENT)
        return 0;
    if (!code)
        code = sync_store(&directory, ALL);
    sys_close(&directory.fd);
    return code;
}

int sync_after_crowd(const struct file *directory)
{
    return sync_store(directory, NOT_FAILED_NOR_OPEN);
}

/* Closing a handle, which syncs its filter if no other writer is left to do that. */
#include <stdlib.h>

#include "local/handle/filter.h"
#include "local/handle/health.h"
#include "local/handle/sync.h"

static int find_writers(const char *directory, uint64_t id, enum byte_holder *writers)
{
    struct lock probe;
    int code = lock_open(&probe, path_in(directory, NULL));
    if (!code)
        code = sys_byte_holder(probe.file.fd, id, writers);
    lock_close(&probe);
    return code;
}

/* A writer may have come and gone since the first sync, so there is a short one under the lock. */
static int clear_writer_boot(const char *directory, const struct view *view, uint64_t boot)
{
    struct catalog catalog;
    struct entry entry;
    struct view *latest = NULL;
    bool busy = true;
    int failed_sync = 0;
    int code = begin_update(&catalog, directory, view, &entry);
    if (!code && entry.writer_boot == boot)
        code = sys_byte_held(catalog.lock.file.fd, entry.files.id, &busy);
    if (!code && !busy)
        code = view_load(&catalog, &entry, OPEN_WITHOUT_ALLOWED, view, &latest);
    if (!code && !busy)
        code = failed_sync = view_flush(directory, latest);
    entry.writer_boot = NO_WRITER;
    code = end_update(&catalog, busy ? NULL : &entry, code);
    view_release(latest);
    return failed_sync ? remember_failure(directory, view, code) : code;
}

/* Once the handle is no longer present. A crowd's lock may or may not stand for a writer. */
static int sync_if_last_writer(struct filter *filter)
{
    struct view *view = NULL;
    struct health health;
    enum byte_holder writers = HELD_ALONE;
    int code = filter_snapshot(filter, OPEN_WITHOUT_ALLOWED, &view);
    if (!code)
        code = view_health(view, &health);
    if (!code && health.boot && view->entry.writer_boot == health.boot)
        code = find_writers(filter->directory, view->entry.files.id, &writers);
    if (!code && writers != HELD_ALONE)
        code = flush_and_remember(filter->directory, view);
    if (!code && writers == HELD_BY_NOBODY && !health.sync_failed)
        code = clear_writer_boot(filter->directory, view, health.boot);
    view_release(view);
    return code == EVB_DROPPED || code == SWAPPED ? 0 : code;
}

int filter_close(evb_filter *handle)
{
    struct filter *filter = local(handle);
    struct file after_crowd = {presence_close(&filter->presence), path_in(filter->directory, NULL)};
    bool syncs = !(filter->flags & (EVB_OPEN_READ_ONLY | EVB_OPEN_NO_SYNC));
    int code = syncs ? filter_failure(filter, sync_if_last_writer(filter)) : 0;
    if (after_crowd.fd >= 0) {
        struct saved_error own = save_error(code);
        code = sync_after_crowd(&after_crowd);
        code = own.code ? restore_error(&own) : code;
        sys_close(&after_crowd.fd);
    }
    view_release(atomic_load(&filter->view));
    catalog_map_count_close();
    free(filter->rest);
    free(filter);
    return code;
}

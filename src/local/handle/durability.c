#include "local/handle/durability.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "local/keys/allow.h"
#include "local/storage/change.h"

int view_health(const struct view *view, struct health *health)
{
    const struct entry *entry = &view->entry;
    *health = (struct health){.sync_failed = entry->sync_failed};
    int code = machine_boot(&health->boot);
    for (unsigned i = 0; i < view->count; i++)
        health->sync_failed |= word_load(&view->segments[i]->header->sync_failed) != 0;
    health->interrupted = entry->writer_boot != NO_WRITER && entry->writer_boot != health->boot;
    health->unclean = entry->unclean || health->interrupted || health->sync_failed;
    return code;
}

int require_clean(const struct view *view)
{
    struct health health;
    int code = view_health(view, &health);
    if (!code && health.unclean)
        return fail(EVB_UNCLEAN, "it is unclean: adds made after its last sync may be missing");
    return code;
}

bool count_follows_bits(const struct view *view)
{
    return !view_is(view, EVB_COUNTING) && !(view->entry.params.flags & EVB_REFRESH);
}

uint64_t reconcile_count(uint64_t stored, uint64_t estimate)
{
    return fabs((double)stored - (double)estimate) <= (double)estimate / 100 ? stored : estimate;
}

/* The header may have reached the disk without the bits, or the bits without the header. */
static void recount(const struct view *view)
{
    for (unsigned i = 0; count_follows_bits(view) && i < view->count; i++) {
        const struct segment *segment = view->segments[i];
        struct fill_stats stats = segment_fill_stats(segment);
        uint64_t estimate = (uint64_t)llround(fill_stats_keys(&stats, &segment->table.geometry));
        uint64_t count = reconcile_count(header_count(segment->header), estimate);
        header_set_count(segment->header, count);
        uint64_t taken = word_load(&segment->header->reserved);
        if (view_is(view, EVB_GROWING) && taken < count)
            word_add(&segment->header->reserved, count - taken);
    }
}

/* Starts a change to the parts of an entry that handles do not watch. 0, SWAPPED or an error. */
static int begin_update(struct catalog *catalog, const char *directory, const struct view *view,
                        struct entry *entry)
{
    int code = catalog_write(catalog, directory, 0);
    if (!code)
        code = entry_follow(catalog, &view->entry, entry);
    return !code && entry->files.id != view->entry.files.id ? SWAPPED : code;
}

static int commit_update(struct catalog *catalog, const struct entry *entry)
{
    int code = entry_put(catalog, entry);
    return code ? code : catalog_commit(catalog);
}

int begin_writing(const char *directory, struct view *view)
{
    struct health health;
    int code = view_health(view, &health);
    if (code)
        return code;
    if (view->entry.writer_boot == health.boot && view->labelled) {
        view->writing = true;
        view->direct_add = view->direct_check && !view_is(view, EVB_GROWING);
        return 0;
    }
    if (health.interrupted)
        recount(view);
    struct catalog catalog;
    struct entry entry;
    code = begin_update(&catalog, directory, view, &entry);
    if (!code) /* no key goes into a file that repair could not place */
        code = label_files(&catalog, &entry);
    if (!code && entry.writer_boot != health.boot) {
        entry.unclean |= entry.writer_boot != NO_WRITER;
        entry.writer_boot = health.boot;
        code = commit_update(&catalog, &entry);
    }
    catalog_close(&catalog);
    return code == SWAPPED ? 0 : code;
}

int mark_unclean(const char *directory, const struct view *view, bool sync_failed)
{
    struct catalog catalog;
    struct entry entry;
    int code = begin_update(&catalog, directory, view, &entry);
    if (!code) {
        entry.unclean = true;
        entry.sync_failed |= sync_failed;
        code = commit_update(&catalog, &entry);
    }
    catalog_close(&catalog);
    return code == SWAPPED ? fail(EVB_DROPPED, "it was cleared or replaced meanwhile") : code;
}

/* The kernel calls a page clean once it has failed to write it, so a retry would skip it. */
static void dirty_every_page(const struct view *view)
{
    for (unsigned i = 0; i < view->count; i++)
        for (uint64_t page = 0; page < segment_pages(view->segments[i]); page++)
            word_or(segment_scan(view->segments[i], page), 0);
}

static int flush(const char *directory, const struct view *view)
{
    for (unsigned i = 0; i < view->count; i++) {
        struct header *header = view->segments[i]->header;
        uint64_t count = header_count(header);
        int code = segment_sync(view->segments[i], directory);
        if (code) {
            word_store(&header->sync_failed, 1); /* as the catalog's disk may be failing too */
            return code;
        }
        if (word_load(&header->synced_count) != count)
            word_store(&header->synced_count, count);
    }
    word_store(&view->newest->header->last_sync_ms, sys_now_ms());
    return 0;
}

static int remember_failure(const char *directory, const struct view *view, int code)
{
    char cause[ERROR_BYTES];
    (void)snprintf(cause, sizeof cause, "%s", evb_last_error());
    (void)mark_unclean(directory, view, true);
    return fail(code, "%s; the filter is now unclean", cause);
}

static int flush_and_remember(const char *directory, const struct view *view)
{
    int code = flush(directory, view);
    return code ? remember_failure(directory, view, code) : 0;
}

static int record_sync(const char *directory, const struct view *view, const struct health *health,
                       const char *mark, bool recovered)
{
    struct catalog catalog;
    struct entry entry;
    int code = begin_update(&catalog, directory, view, &entry);
    if (!code && recovered) {
        entry.unclean = entry.sync_failed = false;
        if (entry.writer_boot != health->boot)
            entry.writer_boot = NO_WRITER;
    } else if (!code && (health->unclean || entry.unclean)) {
        code = fail(EVB_UNCLEAN, "it is unclean, so its mark stays where to replay from; replay, "
                                 "then sync with 'recovered'");
    }
    if (!code && mark)
        entry_set_mark(&entry, mark);
    if (!code)
        code = commit_update(&catalog, &entry);
    catalog_close(&catalog);
    return code;
}

static int sync_view(const char *directory, const struct view *view, const char *mark,
                     bool recovered)
{
    struct health health;
    int code = view_health(view, &health);
    if (code)
        return code;
    recovered &= health.unclean;
    if (recovered && health.interrupted)
        recount(view);
    if (health.sync_failed)
        dirty_every_page(view);
    for (unsigned i = 0; recovered && health.sync_failed && i < view->count; i++)
        word_store(&view->segments[i]->header->sync_failed, 0);
    code = flush_and_remember(directory, view);
    if (!code && health.sync_failed && !recovered)
        return fail(EVB_IO, "an earlier sync failed, so adds may be missing; replay from the mark, "
                            "then sync with 'recovered'");
    bool moves = mark && (!view->entry.has_mark || strcmp(mark, view->entry.mark) != 0);
    if (!code && (moves || recovered))
        code = record_sync(directory, view, &health, mark, recovered);
    if (code && recovered && health.sync_failed)
        word_store(&view->newest->header->sync_failed, 1);
    return code;
}

/* Reading the filter afresh also shows that its files still have their names. */
int filter_sync(evb_filter *handle, const char *mark, unsigned flags)
{
    struct filter *filter = local(handle);
    int code = 0;
    do {
        struct view *view = NULL;
        code = filter_snapshot(filter, OPEN_WITHOUT_ALLOWED, &view);
        if (!code)
            code = sync_view(filter->directory, view, mark, flags & EVB_RECOVERED);
        view_release(view);
    } while (code == SWAPPED);
    return filter_failure(filter, code);
}

static int has_writers(const char *directory, uint64_t id, bool *found)
{
    struct lock probe;
    int code = lock_open(&probe, path_in(directory, NULL));
    if (!code)
        code = sys_byte_held(probe.file.fd, id, found);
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
        code = failed_sync = flush(directory, latest);
    if (!code && !busy) {
        entry.writer_boot = NO_WRITER;
        code = commit_update(&catalog, &entry);
    }
    catalog_close(&catalog);
    view_release(latest);
    return failed_sync ? remember_failure(directory, view, code) : code;
}

int sync_if_last_writer(struct filter *filter)
{
    struct view *view = NULL;
    struct health health;
    bool busy = true;
    int code = filter_snapshot(filter, OPEN_WITHOUT_ALLOWED, &view);
    if (!code)
        code = view_health(view, &health);
    if (!code && view->entry.writer_boot == health.boot)
        code = has_writers(filter->directory, view->entry.files.id, &busy);
    if (!code && !busy)
        code = flush_and_remember(filter->directory, view);
    if (!code && !busy && !health.sync_failed)
        code = clear_writer_boot(filter->directory, view, health.boot);
    view_release(view);
    return code == EVB_DROPPED || code == SWAPPED ? 0 : code;
}

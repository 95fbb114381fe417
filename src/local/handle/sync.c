#include "local/handle/sync.h"

#include <string.h>

#include "local/handle/filter.h"
#include "local/handle/health.h"
#include "local/storage/change.h"

/* The kernel calls a page clean once it has failed to write it, so a retry would skip it. */
static void dirty_every_page(const struct view *view)
{
    for (unsigned i = 0; i < view->list.count; i++)
        for (uint64_t page = 0;
             !view->segments[i]->table.layout->sealed && page < segment_pages(view->segments[i]);
             page++)
            word_or(segment_scan(view->segments[i], page), 0);
}

/* A power cut, or a mirror pass that died, may have left pages of slots blank, until recovery makes
 * a note of that. */
static bool may_have_blanks(const struct view *view)
{
    struct health health;
    return kind_is_dynamic(view->kind) && (view_health(view, &health) || health.unclean);
}

static void note_blanks(const struct view *view)
{
    for (unsigned i = 0; i < view->list.count; i++) {
        struct header *header = view->segments[i]->header;
        uint64_t count = header_count(header);
        uint64_t synced = word_load(&header->synced_count);
        word_add(&header->uneven, count > synced ? count - synced : 1);
        segment_end_copy(view->segments[i]);
    }
}

int view_flush(const char *directory, const struct view *view)
{
    bool even = !may_have_blanks(view);
    for (unsigned i = 0; i < view->list.count; i++) {
        struct header *header = view->segments[i]->header;
        uint64_t count = header_count(header);
        int code = segment_sync(view->segments[i], directory);
        if (code) {
            word_store(&header->sync_failed, 1); /* as the catalog's disk may be failing too */
            return code;
        }
        if (even && word_load(&header->synced_count) != count)
            word_store(&header->synced_count, count);
    }
    word_store(&view->newest->header->last_sync_ms, sys_now_ms());
    return 0;
}

int remember_failure(const char *directory, const struct view *view, int code)
{
    struct saved_error cause = save_error(code);
    (void)mark_unclean(directory, view, true);
    return fail(
        code,
        "%s; the filter is now unclean, and may lack keys added since its last sync; " ADD_AGAIN,
        cause.text);
}

int flush_and_remember(const char *directory, const struct view *view)
{
    int code = view_flush(directory, view);
    return code ? remember_failure(directory, view, code) : 0;
}

/* The kernel tells of a failed write once, maybe to another thread that syncs this map. */
int flush_unless_lost(const char *directory, const struct view *view, bool failed_before)
{
    int code = flush_and_remember(directory, view);
    if (!code && (failed_before || headers_say_sync_failed(view)))
        return fail(EVB_IO, "an earlier sync failed, so keys added since the last good one may be "
                            "missing; " ADD_AGAIN);
    return code;
}

static int sync_and_mark(const char *directory, const struct view *view,
                         const struct health *health, const char *mark)
{
    if (health->sync_failed)
        dirty_every_page(view);
    int code = flush_unless_lost(directory, view, health->sync_failed);
    if (code || !mark || (view->entry.has_mark && strcmp(mark, view->entry.mark) == 0))
        return code;
    struct catalog catalog;
    struct entry entry;
    code = begin_update(&catalog, directory, view, &entry);
    if (!code && (health->unclean || entry.unclean))
        code = fail_mark_while_unclean();
    entry_set_mark(&entry, mark);
    return end_update(&catalog, &entry, code);
}

static int record_recovery(const char *directory, const struct view *view, uint64_t boot,
                           const char *mark)
{
    struct catalog catalog;
    struct entry entry;
    int code = begin_update(&catalog, directory, view, &entry);
    if (!code && view->kind->layout->tags == COUNTS) /* handles refuse removes until they hear */
        code = raise_revision(&catalog, entry.files);
    entry.unclean = entry.sync_failed = false;
    entry.writer_boot = entry.writer_boot == boot ? boot : NO_WRITER;
    if (mark)
        entry_set_mark(&entry, mark);
    return end_update(&catalog, &entry, code);
}

static int recover(const char *directory, const struct view *view, const struct health *health,
                   const char *mark)
{
    if (health->interrupted || kind_is_dynamic(view->kind))
        recount(view);
    if (kind_is_dynamic(view->kind))
        note_blanks(view);
    if (health->sync_failed) {
        dirty_every_page(view);
        for (unsigned i = 0; i < view->list.count; i++)
            word_store(&view->segments[i]->header->sync_failed, 0);
        dirty_every_page(view); /* in case the flag stood for a failure since the first time */
    }
    int code = flush_unless_lost(directory, view, false);
    if (!code)
        code = record_recovery(directory, view, health->boot, mark);
    if (code && health->sync_failed)
        word_store(&view->newest->header->sync_failed, 1);
    return code;
}

/* Reading the filter afresh also shows that its files still have their names. */
int filter_sync(evb_filter *handle, const char *mark, unsigned flags)
{
    struct filter *filter = local(handle);
    bool recovered = flags & EVB_RECOVERED;
    int code = 0;
    do {
        struct view *view = NULL;
        struct health health;
        code = filter_snapshot(filter, OPEN_WITHOUT_ALLOWED, &view);
        if (!code)
            code = mark || recovered ? writer_health(view, &health) : view_health(view, &health);
        if (!code && recovered && health.unclean)
            code = recover(filter->directory, view, &health, mark);
        else if (!code)
            code = sync_and_mark(filter->directory, view, &health, mark);
        view_release(view);
    } while (code == SWAPPED);
    return filter_failure(filter, code);
}

#include "local/handle/health.h"

#include <math.h>

#include "base/error.h"
#include "base/machine.h"
#include "format/tallies.h"
#include "local/storage/change.h"

bool headers_say_sync_failed(const struct view *view)
{
    bool failed = false;
    for (unsigned i = 0; i < view->list.count; i++)
        failed |= word_load(&view->segments[i]->header->sync_failed) != 0;
    return failed;
}

bool headers_say_unclean(const struct view *view)
{
    bool unclean = headers_say_sync_failed(view);
    for (unsigned i = 0; i < view->list.count; i++)
        unclean |= segment_being_copied(view->segments[i]);
    return unclean;
}

int view_health(const struct view *view, struct health *health)
{
    const struct entry *entry = &view->entry;
    *health = (struct health){.sync_failed = entry->sync_failed || headers_say_sync_failed(view)};
    int code = machine_boot(&health->boot);
    health->interrupted = entry->writer_boot != NO_WRITER && entry->writer_boot != health->boot;
    health->unclean =
        entry->unclean || health->interrupted || health->sync_failed || headers_say_unclean(view);
    return code;
}

int writer_health(const struct view *view, struct health *health)
{
    int code = view_health(view, health);
    if (!code && !health->boot)
        return fail(EVB_IO,
                    "a writer must read %s to tell a crash from a power cut, but it is hidden; "
                    "make it readable (under systemd, remove ProcSubset=pid)",
                    BOOT_ID_PATH);
    return code;
}

int require_clean(const struct view *view)
{
    struct health health;
    int code = view_health(view, &health);
    if (!code && health.interrupted && !health.boot)
        return fail(EVB_UNCLEAN,
                    "it may be unclean: it has unsynced adds, which a restart of the machine may "
                    "have lost, and %s, which would tell, is hidden; make that readable",
                    BOOT_ID_PATH);
    if (!code && health.unclean)
        return fail(EVB_UNCLEAN, "it is unclean: adds made after its last sync may be missing; "
                                 "open it without requiring a clean filter, and " ADD_AGAIN);
    return code;
}

bool count_follows_bits(const struct view *view)
{
    return !view->kind->counts_repeats && !(view->entry.params.flags & EVB_REFRESH) &&
           view->kind->layout->tags != DEADLINES;
}

uint64_t reconcile_count(uint64_t stored, uint64_t estimate)
{
    return fabs((double)stored - (double)estimate) <= (double)estimate / 100 ? stored : estimate;
}

static void recount_bits(const struct view *view, const struct segment *segment)
{
    uint64_t stored = header_count(segment->header);
    uint64_t estimate = (uint64_t)llround(segment_measure(segment).keys);
    uint64_t count = reconcile_count(stored, estimate);
    if (count != stored) /* by the difference, which keeps what others count meanwhile */
        header_add_count(segment->header, 0, count - stored);
    uint64_t reserved = word_load(&segment->header->reserved);
    if (view->kind->reserves_room && reserved < count)
        word_add(&segment->header->reserved, count - reserved);
}

/* With deadlines the count comes right within a TTL, but the header must know the last of them. */
static void recount_slots(const struct segment *segment)
{
    struct header *header = segment->header;
    uint64_t before = header_count(header);
    uint64_t stuck = word_load(&header->stuck);
    struct census census = segment_census(segment, 0);
    if (segment->table.layout->tags == DEADLINES) {
        steps_cover(header, census.latest_tag);
        return;
    }
    uint64_t after = header_count(header); /* a census under other writers is an estimate */
    header_set_count(header, after == before ? census.live : reconcile_count(after, census.live));
    (void)word_swap(&header->stuck, &stuck, census.stuck);
}

void recount(const struct view *view)
{
    for (unsigned i = 0; i < view->list.count; i++)
        if (kind_is_dynamic(view->kind))
            recount_slots(view->segments[i]);
        else if (count_follows_bits(view))
            recount_bits(view, view->segments[i]);
}

int begin_update(struct catalog *catalog, const char *directory, const struct view *view,
                 struct entry *entry)
{
    *entry = view->entry;
    int code = catalog_write(catalog, directory, 0);
    if (!code) /* before the last writer looks for others, so that none can slip by */
        code = catalog_will_change(catalog, view->entry.files.id);
    return code ? code : entry_follow_files(catalog, &view->entry, entry);
}

int end_update(struct catalog *catalog, const struct entry *entry, int code)
{
    if (!code && entry)
        code = entry_put(catalog, entry);
    if (!code && entry)
        code = catalog_commit(catalog);
    catalog_close(catalog);
    return code;
}

bool writer_recorded(const struct view *view)
{
    uint64_t boot = 0;
    return view->entry.writer_boot != NO_WRITER && view->labelled && !machine_boot(&boot) &&
           view->entry.writer_boot == boot;
}

/* A filter that has been swapped or dropped since the view is passed over. */
static int record_writer(struct catalog *catalog, const struct view *view, uint64_t boot,
                         bool *changed)
{
    struct entry entry;
    int code = catalog_will_change(catalog, view->entry.files.id);
    if (!code)
        code = entry_follow_files(catalog, &view->entry, &entry);
    if (code)
        return code == SWAPPED || code == EVB_DROPPED ? 0 : code;
    /* No key goes into a file that repair could not place. */
    if (!view->labelled || entry.generation != view->entry.generation)
        code = label_files(catalog, &entry);
    if (code || entry.writer_boot == boot)
        return code;
    entry.unclean |= entry.writer_boot != NO_WRITER;
    entry.writer_boot = boot;
    *changed = true;
    return entry_put(catalog, &entry);
}

int record_writers(const char *directory, struct view *const *views, size_t count)
{
    struct health health = {0};
    for (size_t i = 0; i < count; i++) {
        int code = writer_health(views[i], &health);
        if (code)
            return code;
        if (health.interrupted ||
            (kind_is_dynamic(views[i]->kind) && headers_say_unclean(views[i])))
            recount(views[i]);
    }
    struct catalog catalog;
    bool changed = false;
    int code = catalog_write(&catalog, directory, 0);
    for (size_t i = 0; !code && i < count; i++)
        code = record_writer(&catalog, views[i], health.boot, &changed);
    if (!code && changed)
        code = catalog_commit(&catalog);
    catalog_close(&catalog);
    return code;
}

int begin_writing(const char *directory, struct view *view)
{
    view->writing = writer_recorded(view);
    return view->writing ? 0 : record_writers(directory, &view, 1);
}

int mark_unclean(const char *directory, const struct view *view, bool sync_failed)
{
    struct catalog catalog;
    struct entry entry;
    int code = begin_update(&catalog, directory, view, &entry);
    entry.unclean = true;
    entry.sync_failed |= sync_failed;
    code = end_update(&catalog, &entry, code);
    return code == SWAPPED
               ? fail(EVB_DROPPED, "another caller cleared or replaced it during this call")
               : code;
}

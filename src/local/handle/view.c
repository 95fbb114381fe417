#include "local/handle/view.h"

#include <stdlib.h>
#include <string.h>

#include "backend/info.h"
#include "base/error.h"
#include "kind/expiring.h"
#include "local/handle/durability.h"
#include "local/storage/change.h"

static int view_new(const struct entry *entry, struct view **view)
{
    static const shared_word never = 1;
    *view = malloc(sizeof **view);
    if (!*view)
        return fail_memory();
    **view = (struct view){.revision_at = &never, .entry = *entry, .holders = 1};
    return 0;
}

int view_dropped(const struct entry *entry, struct view **view)
{
    return view_new(entry, view);
}

int fail_files_replaced(void)
{
    return fail(EVB_DAMAGED, "its files were deleted and restored while it was open, and this "
                             "handle has the deleted ones: open it again and replay its adds");
}

void view_release(struct view *view)
{
    if (!view || atomic_fetch_sub(&view->holders, 1) > 1)
        return;
    for (unsigned i = 0; i < view->count; i++)
        segment_release(view->segments[i]);
    allow_index_free(&view->allowed);
    free(view);
}

static struct segment *known_segment(const struct view *previous, uint64_t id, uint64_t ordinal)
{
    if (!previous || previous->entry.files.id != id)
        return NULL;
    uint64_t index = ordinal - previous->entry.files.first;
    return index < previous->count ? previous->segments[index] : NULL;
}

static int load_segment(const struct catalog *catalog, struct view *view, uint64_t ordinal,
                        unsigned flags, const struct view *previous)
{
    const struct entry *entry = &view->entry;
    uint64_t id = entry->files.id;
    struct path path = segment_path(catalog->directory, id, ordinal, SEGMENT_SUFFIX);
    struct header seen;
    int code = segment_open(&path, id, ordinal, flags, known_segment(previous, id, ordinal), &seen,
                            &view->newest);
    if (code)
        return code;
    view->segments[view->count++] = view->newest;
    /* Both are copies of the same bytes. NOLINTNEXTLINE(*-memory-comparison,cert-*) */
    if (memcmp(&seen.fixed.params, &entry->params, sizeof entry->params) != 0)
        return fail(EVB_DAMAGED, "%s does not have the options that the catalog has", path.text);
    const struct label *label = header_label(&seen);
    if (label && label->generation > entry->generation)
        return fail(EVB_DAMAGED, "%s is older than %s; run repair", catalog->path.text, path.text);
    view->labelled &= label_matches(label, entry);
    return 0;
}

int view_load(const struct catalog *catalog, const struct entry *entry, unsigned flags,
              const struct view *previous, struct view **view)
{
    int code = view_new(entry, view);
    if (code)
        return code;
    struct view *made = *view;
    made->hasher = params_hasher(&entry->params);
    made->labelled = true;
    uint64_t ordinal = entry->files.first;
    do
        code = load_segment(catalog, made, ordinal, flags, previous);
    while (!code && ordinal++ < entry->files.last);
    if (!code && entry->allowed && !(flags & OPEN_WITHOUT_ALLOWED))
        code = allowed_get_all(catalog, entry, &made->allowed.keys);
    if (!code)
        code = allow_index_build(&made->allowed, &made->hasher);
    if (code) {
        view_release(made);
        *view = NULL;
        return code;
    }
    made->revision_at = &made->newest->header->revision;
    made->revision = revision_load(made->revision_at);
    made->direct_check = made->count == 1 && !entry->allowed && !view_is(made, EVB_EXPIRING);
    return 0;
}

uint64_t view_load_of(const struct view *view, const struct segment *segment)
{
    uint64_t copies = view_is(view, EVB_EXPIRING) ? word_load(&segment->header->renewed) : 0;
    return header_count(segment->header) + copies;
}

uint64_t view_count(const struct view *view, uint64_t now_ms, bool *over_capacity)
{
    uint64_t capacity = view->entry.params.capacity;
    uint64_t count = 0;
    uint64_t load = 0;
    bool over = false;
    for (unsigned i = 0; i < view->count; i++) {
        if (!segment_live(view, i, now_ms))
            continue;
        uint64_t keys = view_load_of(view, view->segments[i]);
        count += header_count(view->segments[i]->header);
        load += keys;
        over |= keys > capacity || load > 2 * capacity; /* an expiring filter holds two bursts */
    }
    *over_capacity = over && !view_is(view, EVB_GROWING);
    return count;
}

static int describe_segment(const struct view *view, unsigned index, const char *directory,
                            unsigned flags, uint64_t now_ms, evb_info *info)
{
    const struct segment *segment = view->segments[index];
    const struct geometry *geometry = &segment->table.geometry;
    info_add_size(info, geometry);
    if (segment_live(view, index, now_ms)) {
        struct fill_stats stats =
            flags & EVB_READ_BITS ? segment_fill_stats(segment) : (struct fill_stats){0};
        info_add_contents(info, geometry, view_load_of(view, segment), stats.pages ? &stats : NULL);
    }
    return info_add_file(
        info,
        segment_path(directory, segment->fixed.id, segment->fixed.ordinal, SEGMENT_SUFFIX).text);
}

int view_describe(const struct view *view, const char *directory, unsigned flags, uint64_t now_ms,
                  evb_info **info)
{
    const struct entry *entry = &view->entry;
    struct health health;
    evb_info *made = NULL;
    int code = view_health(view, &health);
    if (!code)
        code = info_new(&entry->params, entry->name, entry->has_mark ? entry->mark : NULL, &made);
    for (unsigned i = 0; !code && i < view->count; i++) {
        code = describe_segment(view, i, directory, flags, now_ms, made);
        uint64_t synced = word_load(&view->segments[i]->header->last_sync_ms);
        made->last_sync_ms = synced > made->last_sync_ms ? synced : made->last_sync_ms;
    }
    if (code) {
        evb_info_free(made);
        return code;
    }
    made->count = view_count(view, now_ms, &made->over_capacity);
    if (health.interrupted && flags & EVB_READ_BITS && count_follows_bits(view))
        made->count = reconcile_count(made->count, made->estimated_count);
    made->allowed = entry->allowed;
    made->unclean = health.unclean;
    made->sync_failed = health.sync_failed;
    made->past_cliff = view->newest->past_cliff;
    *info = made;
    return 0;
}

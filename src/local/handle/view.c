#include "local/handle/view.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "format/tallies.h"
#include "local/storage/change.h"

int view_new(const struct entry *entry, struct view **view)
{
    static const shared_word never = 1;
    *view = malloc(sizeof **view);
    if (!*view)
        return fail_memory();
    **view = (struct view){.revision_at = &never,
                           .kind = kind_of(&entry->params),
                           .generation = entry->generation,
                           .deadline_ms = entry->deadline_ms,
                           .list = {.kind = kind_of(&entry->params),
                                    .params = entry->params,
                                    .first = entry->files.first},
                           .entry = *entry,
                           .holders = 1};
    return 0;
}

int fail_files_replaced(void)
{
    return fail(EVB_DAMAGED,
                "its files were deleted and restored while it was open, so this process was still "
                "adding to the deleted ones; open it again, and add those keys again");
}

void view_release(struct view *view)
{
    if (!view || atomic_fetch_sub(&view->holders, 1) > 1)
        return;
    for (unsigned i = 0; i < view->list.count; i++)
        segment_release(view->segments[i]);
    allow_list_free(&view->allowed);
    free(view);
}

static struct segment *known_segment(const struct view *previous, uint64_t id, uint64_t ordinal)
{
    if (!previous || previous->entry.files.id != id)
        return NULL;
    uint64_t index = ordinal - previous->entry.files.first;
    return index < previous->list.count ? previous->segments[index] : NULL;
}

static bool same_params(const struct params *one, const struct params *other)
{
    /* Both are copies of the same bytes. NOLINTNEXTLINE(*-memory-comparison,cert-*) */
    return memcmp(one, other, sizeof *one) == 0;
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
    view->list.shapes[view->list.count] = view->newest->fixed.shape;
    view->segments[view->list.count++] = view->newest;
    struct params before = params_before_growing(&entry->params);
    if (!same_params(&seen.fixed.params, &entry->params) &&
        (ordinal || !same_params(&seen.fixed.params, &before)))
        return fail(
            EVB_DAMAGED,
            "%s was made with other options than the store's catalog records for this filter",
            path.text);
    const struct label *label = header_label(&seen);
    if (label && label->generation > entry->generation)
        return fail(EVB_DAMAGED,
                    "%s is older than %s, as if an old copy of it had been put back; " RUN_REPAIR,
                    catalog->path.text, path.text);
    view->labelled &= label_matches(label, entry);
    return 0;
}

/* A filter that grows has an end only where its hash has, which is mostly very far off. */
static bool may_fill(const struct view *view)
{
    if (!view->kind->room || !view->kind->reserves_room || kind_has_ttl(view->kind))
        return view->kind->room != NULL;
    struct shape_list full = view->list;
    for (unsigned i = 0; i < full.count; i++)
        full.loads[i] = full.shapes[i].room;
    return view->entry.params.flags & PARAM_GROWN || kind_room(&full, 0) < INT32_MAX;
}

int view_load(const struct catalog *catalog, const struct entry *entry, unsigned flags,
              const struct view *previous, struct view **view)
{
    *view = NULL;
    int code = require_known(entry);
    if (code || (code = view_new(entry, view)))
        return code;
    struct view *made = *view;
    made->labelled = true;
    uint64_t ordinal = entry->files.first;
    do
        code = load_segment(catalog, made, ordinal, flags, previous);
    while (!code && ordinal++ < entry->files.last);
    if (!code && entry->allowed && !(flags & OPEN_WITHOUT_ALLOWED))
        code = allow_list_load(catalog, entry, &made->allowed);
    if (code) {
        view_release(made);
        *view = NULL;
        return code;
    }
    made->revision_at = &made->newest->header->revision;
    made->revision = revision_load(made->revision_at);
    made->may_fill = may_fill(made);
    made->table = made->newest->table;
    made->simple = made->list.count == 1 && !kind_has_ttl(made->kind);
    if (made->simple && !entry->allowed && made->newest->probe)
        made->check_key = made->newest->probe->check_key;
    made->plain = made->check_key && !kind_is_dynamic(made->kind);
    return 0;
}

uint64_t view_load_of(const struct view *view, const struct segment *segment, uint64_t now_ms)
{
    const struct header *header = segment->header;
    const struct table *table = &segment->table;
    if (table->layout->tags == DEADLINES)
        return tallies_read(header, tag_of_step(table, step_at(table->slots.ttl_ms, now_ms))).keys;
    if (!kind_has_ttl(view->kind))
        return header_count(header);
    return view->kind->reserves_room ? word_load(&header->reserved)
                                     : header_count(header) + word_load(&header->renewed);
}

struct shape_list view_with_loads(const struct view *view, uint64_t now_ms)
{
    struct shape_list list = view->list;
    for (unsigned i = 0; i < list.count; i++)
        list.loads[i] =
            segment_live(view, i, now_ms) ? view_load_of(view, view->segments[i], now_ms) : 0;
    return list;
}

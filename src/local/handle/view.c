#include "local/handle/view.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "local/storage/change.h"

int view_new(const struct entry *entry, struct view **view)
{
    static const shared_word never = 1;
    *view = malloc(sizeof **view);
    if (!*view)
        return fail_memory();
    **view = (struct view){.revision_at = &never,
                           .kind = kind_of(&entry->params),
                           .list = {kind_of(&entry->params), entry->params, entry->files.first},
                           .entry = *entry,
                           .holders = 1};
    return 0;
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
    for (unsigned i = 0; i < view->list.count; i++)
        segment_release(view->segments[i]);
    allow_index_free(&view->allowed);
    free(view);
}

static struct segment *known_segment(const struct view *previous, uint64_t id, uint64_t ordinal)
{
    if (!previous || previous->entry.files.id != id)
        return NULL;
    uint64_t index = ordinal - previous->entry.files.first;
    return index < previous->list.count ? previous->segments[index] : NULL;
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
    *view = NULL;
    int code = require_known(entry);
    if (code || (code = view_new(entry, view)))
        return code;
    struct view *made = *view;
    struct hasher hasher = params_hasher(&entry->params);
    made->labelled = true;
    uint64_t ordinal = entry->files.first;
    do
        code = load_segment(catalog, made, ordinal, flags, previous);
    while (!code && ordinal++ < entry->files.last);
    if (!code && entry->allowed && !(flags & OPEN_WITHOUT_ALLOWED))
        code = allowed_get_all(catalog, entry, &made->allowed.keys);
    if (!code)
        code = allow_index_build(&made->allowed, &hasher);
    if (code) {
        view_release(made);
        *view = NULL;
        return code;
    }
    made->revision_at = &made->newest->header->revision;
    made->revision = revision_load(made->revision_at);
    made->table = made->newest->table;
    made->simple = made->list.count == 1 && !kind_has_ttl(made->kind);
    if (made->simple && !entry->allowed && made->newest->probe)
        made->check_key = made->newest->probe->check_key;
    return 0;
}

uint64_t view_load_of(const struct view *view, const struct segment *segment)
{
    uint64_t copies = kind_has_ttl(view->kind) ? word_load(&segment->header->renewed) : 0;
    return header_count(segment->header) + copies;
}

#include "local/keys/segment_append.h"

#include "base/error.h"
#include "local/storage/change.h"

size_t reserve_room(const struct segment *segment, size_t keys, bool overdraw)
{
    if (!segment->probe->add)
        return 0;
    uint64_t room = segment->fixed.shape.room;
    uint64_t reserved = word_load(&segment->header->reserved);
    for (;;) {
        uint64_t left = reserved < room ? room - reserved : 0;
        size_t given = overdraw || keys < left ? keys : left;
        if (!given || word_swap(&segment->header->reserved, &reserved, reserved + given))
            return given;
    }
}

void return_room(const struct segment *segment, size_t keys)
{
    word_add(&segment->header->reserved, -(uint64_t)keys);
}

static int commit_segment(const struct view *view, struct draft *draft, uint64_t now_ms)
{
    struct catalog catalog;
    struct entry before;
    int code = catalog_write(&catalog, draft->directory, 0);
    if (!code)
        code = entry_follow(&catalog, &view->entry, &before);
    if (!code && before.files.id == draft->id && before.files.last == view->entry.files.last) {
        struct entry after = before;
        after.files.last++;
        after.files.first +=
            kind_has_ttl(view->kind) ? view->kind->to_delete(&view->list, now_ms) : 0;
        code = change_commit(&catalog, (struct change){&before, NULL, &after, draft});
    }
    catalog_close(&catalog);
    return code;
}

static int make_segment(const char *directory, const struct view *view, uint64_t now_ms)
{
    const struct entry *entry = &view->entry;
    uint64_t ordinal = entry->files.last + 1;
    struct shape shape = view->kind->plan(&view->list, now_ms);
    if (view->list.count == MAX_SEGMENTS || !shape_valid(&shape, &entry->params))
        return fail(EVB_NO_SPACE, "it has reached the largest size that a filter can have");
    struct draft draft;
    int code = draft_open(&draft, directory, entry->files.id);
    if (!code)
        code = draft_empty_segment(&draft, ordinal, &entry->params, &shape);
    if (!code)
        code = commit_segment(view, &draft, now_ms);
    draft_close(&draft);
    return code;
}

/* Writers queue on the full segment, so one allocates the next and the catalog stays free. */
int append_segment(const char *directory, const struct view *view, uint64_t now_ms)
{
    const struct segment_range *files = &view->entry.files;
    struct lock turn;
    int code =
        lock_take(&turn, segment_path(directory, files->id, files->last, SEGMENT_SUFFIX), true);
    if (!view_current(view))
        code = 0;
    else if (!code)
        code = make_segment(directory, view, now_ms);
    if (!code && view_current(view))
        code = fail_files_replaced();
    lock_close(&turn);
    return code && code != EVB_DROPPED ? fail(code, "no next segment: %s", last_error()) : code;
}

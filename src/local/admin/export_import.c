/* Export and import of a local filter. */
#include <stdlib.h>

#include "format/export_format.h"
#include "local/admin/admin.h"
#include "local/handle/health.h"

enum {
    RUN_PAGES = 256,
    RUN_BYTES = RUN_PAGES * PAGE_BYTES
};

static uint64_t run_pages(uint64_t left)
{
    return left < RUN_PAGES ? left : RUN_PAGES;
}

/* Only segments with deadlines have them. */
static size_t tally_bytes(const struct shape *shape)
{
    return layout_of(&shape->geometry)->tags == DEADLINES ? TALLIES * sizeof(uint64_t) : 0;
}

static int export_segment(struct export_stream *stream, const struct segment *segment,
                          uint64_t *buffer)
{
    const struct header *header = segment->header;
    uint64_t count = header_count(header);
    uint64_t uneven = word_load(&header->uneven);
    int code = export_write_segment(stream, &segment->fixed.shape, count);
    for (uint64_t page = 0; !code && page < segment_pages(segment);) {
        /* Copied, so that writers cannot change the bits between the checksum and the write. */
        uint64_t *to = buffer;
        for (uint64_t end = page + run_pages(segment_pages(segment) - page); page < end; page++) {
            const shared_word *from = segment_scan(segment, page);
            for (unsigned i = 0; i < PAGE_WORDS; i++)
                *to++ = word_load(from + i);
        }
        code = export_write(stream, buffer, (size_t)(to - buffer) * sizeof *to);
    }
    struct export_tail tail = {word_load(&header->kind_word),
                               header_unevenness(header, count, uneven)};
    if (code || (code = export_write(stream, &tail, sizeof tail)))
        return code;
    for (unsigned i = 0; i < TALLIES; i++)
        buffer[i] = word_load(&header->tallies[i]);
    return export_write(stream, buffer, tally_bytes(&segment->fixed.shape));
}

static int export_view(const struct view *view, const struct keylist *allowed, int fd,
                       uint64_t *buffer)
{
    const struct entry *entry = &view->entry;
    struct health health;
    struct export_stream stream;
    int code = view_health(view, &health);
    struct export_head head = {.segments = view->list.count,
                               .params = entry->params,
                               .allowed = entry->allowed,
                               .unclean = health.unclean};
    if (!code)
        code = export_write_head(&stream, fd, head, entry->has_mark ? entry->mark : NULL);
    for (unsigned i = 0; !code && i < view->list.count; i++)
        code = export_segment(&stream, view->segments[i], buffer);
    if (!code && entry->allowed)
        code = export_write(&stream, allowed->bytes, allowed->size);
    return code ? code : export_write_end(&stream);
}

int local_export(evb_filter *handle, int fd)
{
    struct view *view = NULL;
    uint64_t *buffer = malloc(RUN_BYTES);
    int code = buffer ? filter_snapshot(local(handle), 0, &view) : fail_memory();
    if (!code)
        code = verify_checksums(view, local(handle)->directory);
    struct keylist allowed = {0};
    if (!code)
        code = allow_list_keys(&view->allowed, local(handle)->directory, &view->entry, &allowed);
    if (!code)
        code = export_view(view, &allowed, fd, buffer);
    free(allowed.bytes);
    view_release(view);
    free(buffer);
    return filter_failure(local(handle), code);
}

struct import {
    struct export_stream stream;
    struct export_head head;
    char mark[EVB_MAX_MARK + 1];
    struct draft draft;
    struct keylist allowed;
    char *buffer;
};

static int import_segment(struct import *import, uint64_t ordinal)
{
    struct export_segment segment;
    int code = export_read_segment(&import->stream, &import->head.params, &segment);
    if (code)
        return code;
    struct header header;
    header_init(&header, import->draft.id, ordinal, &import->head.params, &segment.shape);
    code = draft_begin_segment(&import->draft, &header);
    uint64_t pages = segment.shape.geometry.pages;
    for (uint64_t page = 0; !code && page < pages; page += RUN_PAGES) {
        size_t size = run_pages(pages - page) * PAGE_BYTES;
        code = export_read(&import->stream, import->buffer, size);
        if (!code)
            code = sys_write_at(&import->draft.file, import->buffer, size, (page + 1) * PAGE_BYTES);
    }
    struct export_tail tail;
    if (code || (code = export_read(&import->stream, &tail, sizeof tail)) ||
        (code = export_read(&import->stream, (void *)header.tallies, tally_bytes(&segment.shape))))
        return code;
    header_set_count(&header, segment.count);
    /* An unclean filter may have counted keys whose bits it lost. */
    word_store(&header.synced_count, import->head.unclean ? 0 : segment.count);
    word_store(&header.last_sync_ms, sys_now_ms());
    word_store(&header.kind_word, tail.kind_word);
    word_store(&header.uneven, tail.uneven);
    code = draft_seal_segment(&import->draft, &header);
    return code ? code
                : verify_file_checksums(import->draft.directory, &header.fixed, DRAFT_SUFFIX);
}

/* Piece by piece, so that a damaged size takes no more memory than the input has bytes. */
static int import_key(struct import *import)
{
    uint64_t left = 0;
    size_t at = import->allowed.size;
    int code = export_read(&import->stream, &left, sizeof left);
    if (!code)
        code = keylist_append(&import->allowed, (evb_key){0});
    for (size_t size = 0; !code && left; left -= size) {
        size = left < RUN_BYTES ? left : RUN_BYTES;
        code = export_read(&import->stream, import->buffer, size);
        if (!code)
            code = keylist_extend(&import->allowed, at, (evb_key){import->buffer, size});
    }
    return code;
}

static int commit_import(struct import *import, const char *name, unsigned flags)
{
    struct entry entry;
    entry_init(&entry, name, import->draft.files, &import->head.params);
    entry.unclean = import->head.unclean != 0;
    entry.writer_boot = entry.unclean ? UNKNOWN_BOOT : NO_WRITER; /* has its keys counted again */
    if (import->head.has_mark)
        entry_set_mark(&entry, import->mark);
    return commit_new_filter(&import->draft, &entry, &import->allowed, flags);
}

static int import_body(struct import *import, const char *directory, const char *name,
                       unsigned flags)
{
    int code = draft_open(&import->draft, directory, 0);
    for (uint64_t i = 0; !code && i < import->head.segments; i++)
        code = import_segment(import, i);
    for (uint64_t i = 0; !code && i < import->head.allowed; i++)
        code = import_key(import);
    if (!code)
        code = export_read_end(&import->stream);
    if (!code)
        code = commit_import(import, name, flags);
    draft_close(&import->draft);
    return code;
}

int local_import(evb_store *store, const char *name, int fd, unsigned flags)
{
    struct import import = {.buffer = malloc(RUN_BYTES)};
    int code = import.buffer ? require_place(store->location, name, flags) : fail_memory();
    if (!code)
        code = export_read_head(&import.stream, fd, &import.head, import.mark);
    if (!code)
        code = catalog_ensure(store->location);
    if (!code)
        code = import_body(&import, store->location, name, flags);
    free(import.allowed.bytes);
    free(import.buffer);
    return in_filter(code, name);
}

/* Bringing a copy's segment files up to date, with no word to its catalog. */
#include "local/admin/mirror_source.h"

#include <string.h>

#include "local/admin/admin.h"
#include "local/storage/draft.h"

/* In huge pages, one changed word would write 2 MiB. */
#define COPY_FLAGS (EVB_OPEN_SMALL_PAGES | OPEN_RAW_PAGES)

static void set_if_other(shared_word *word, uint64_t value)
{
    if (word_load(word) != value)
        word_store(word, value);
}

static int note_pass(const struct segment *to, const char *directory)
{
    word_store(&to->header->last_sync_ms, sys_now_ms());
    return sys_sync_map(to->header, PAGE_BYTES, directory);
}

/* For verify, if the pass is cut short. */
static int note_uneven(const struct segment *to, uint64_t uneven, const char *directory)
{
    word_store(&to->header->uneven, uneven);
    return sys_sync_map(to->header, PAGE_BYTES, directory);
}

static bool pages_differ(const shared_word *one, const shared_word *other)
{
    uint64_t differences = 0;
    for (unsigned i = 0; i < PAGE_WORDS; i++)
        differences |= word_load(one + i) ^ word_load(other + i);
    return differences;
}

/* With bits or counters, no state of a pass lacks a key that the last and the source have. */
static int before_bits(const struct segment *from, const struct segment *to, uint64_t uneven,
                       const char *directory)
{
    uint64_t behind = header_unevenness(from->header, header_count(to->header), uneven);
    return behind > word_load(&to->header->uneven) ? note_uneven(to, behind, directory) : 0;
}

/*
 * With slots it can, if the key was removed and then added to another slot. So the copy is unclean
 * from the first page that differs, which `page` is moved to.
 */
static int before_slots(const struct segment *from, const struct segment *to, uint64_t *page,
                        const char *directory)
{
    for (; *page < segment_pages(from); ++*page)
        if (pages_differ(segment_scan(to, *page), segment_scan(from, *page)))
            return note_uneven(to, BEING_COPIED, directory);
    return 0;
}

static int copy_segment(const struct segment *from, const struct segment *to, const char *directory,
                        uint64_t *bytes_written)
{
    const struct layout *layout = from->table.layout;
    uint64_t count = header_count(from->header);
    uint64_t synced = layout->tags ? word_load(&from->header->synced_count) : count;
    uint64_t uneven = word_load(&from->header->uneven);
    uint64_t page = 0;
    int code = layout->tags ? before_slots(from, to, &page, directory)
                            : before_bits(from, to, uneven, directory);
    for (; !code && page < segment_pages(from); page++)
        if (layout->combine(segment_scan(to, page), segment_scan(from, page)))
            *bytes_written += PAGE_BYTES;
    if (code || (code = segment_sync(to, directory)))
        return code;
    header_set_count(to->header, count);
    set_if_other(&to->header->synced_count, synced);
    set_if_other(&to->header->kind_word, word_load(&from->header->kind_word));
    for (unsigned i = 0; i < TALLIES; i++)
        set_if_other(&to->header->tallies[i], word_load(&from->header->tallies[i]));
    set_if_other(&to->header->uneven, header_unevenness(from->header, count, uneven) |
                                          (segment_being_copied(to) ? BEING_COPIED : 0));
    return note_pass(to, directory);
}

/* EVB_DAMAGED if the file is missing or is not this segment's. */
static int copy_onto(const struct segment *from, const char *directory, const char *suffix,
                     uint64_t *bytes_written)
{
    const struct fixed_header *fixed = &from->fixed;
    struct path path = segment_path(directory, fixed->id, fixed->ordinal, suffix);
    struct header seen;
    struct segment *to = NULL;
    int code = segment_open(&path, fixed->id, fixed->ordinal, COPY_FLAGS, NULL, &seen, &to);
    if (!code && seen.fixed.checksum != fixed->checksum)
        code = fail(EVB_DAMAGED, "%s is the copy of another file", path.text);
    /* A good copy of what never changes gets only the time of the pass, which tells its age. */
    bool whole = from->table.layout->sealed && strcmp(suffix, SEGMENT_SUFFIX) == 0;
    if (!code)
        code = whole ? note_pass(to, directory) : copy_segment(from, to, directory, bytes_written);
    /* The kernel may call a page clean that it failed to write, and the next pass would skip it. */
    bool suspect = code && to;
    segment_release(to);
    struct file file;
    if (suspect && sys_open_quietly(&file, path, O_RDONLY) == 0) {
        sys_uncache(&file);
        sys_close(&file.fd);
    }
    return code;
}

static int copy_afresh(const struct segment *from, const char *directory, uint64_t *bytes_written)
{
    const struct fixed_header *fixed = &from->fixed;
    struct draft draft;
    int code = draft_open(&draft, directory, fixed->id);
    if (!code)
        code = draft_empty_segment(&draft, fixed->ordinal, &fixed->params, &fixed->shape);
    if (!code)
        code = copy_onto(from, directory, DRAFT_SUFFIX, bytes_written);
    if (!code)
        code = verify_file_checksums(directory, fixed, DRAFT_SUFFIX);
    if (!code)
        code = draft_publish(&draft);
    draft_close(&draft);
    return code;
}

int mirror_files(const struct view *source, const char *directory, uint64_t *bytes_written)
{
    int code = 0;
    for (unsigned i = 0; !code && i < source->list.count; i++) {
        const struct segment *from = source->segments[i];
        code = verify_file_checksums(directory, &from->fixed, SEGMENT_SUFFIX);
        if (!code)
            code = copy_onto(from, directory, SEGMENT_SUFFIX, bytes_written);
        if (code == EVB_DAMAGED)
            code = copy_afresh(from, directory, bytes_written);
    }
    return in_filter(code, source->entry.name);
}

int mirror_finish(const struct entry *entry, const char *directory)
{
    const struct segment_range *files = &entry->files;
    int code = 0;
    for (uint64_t i = files->first; entry->params.kind == EVB_DYNAMIC && !code && i <= files->last;
         i++) {
        struct path path = segment_path(directory, files->id, i, SEGMENT_SUFFIX);
        struct header seen;
        struct segment *copy = NULL;
        code = segment_open(&path, files->id, i, COPY_FLAGS, NULL, &seen, &copy);
        if (!code && segment_being_copied(copy)) {
            segment_end_copy(copy);
            code = sys_sync_map(copy->header, PAGE_BYTES, directory);
        }
        segment_release(copy);
    }
    return in_filter(code, entry->name);
}

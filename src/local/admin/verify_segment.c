#include "local/admin/verify_segment.h"

#include "base/error.h"

struct mapped_reader {
    struct segment_reader base;
    const struct view *view;
    const struct segment *segment;
};

static const shared_word *read_page(const struct segment_reader *reader, uint64_t page)
{
    return segment_scan(((const struct mapped_reader *)reader)->segment, page);
}

static struct key_counts read_counts(const struct segment_reader *reader)
{
    const struct mapped_reader *mapped = (const struct mapped_reader *)reader;
    const struct header *header = mapped->segment->header;
    double spare = (double)mapped->segment->fixed.shape.room -
                   (double)view_load_of(mapped->view, mapped->segment);
    return (struct key_counts){
        .durable =
            (double)(reader->unclean ? word_load(&header->synced_count) : header_count(header)),
        .uneven = (double)word_load(&header->uneven),
        .spare_room = mapped->view->entry.params.error_rate < 0.2 ? spare : -1,
    };
}

int verify_segment(const struct view *view, const struct segment *segment, const char *directory,
                   bool unclean)
{
    struct path path = segment_file_path(segment, directory);
    struct mapped_reader reader = {
        {&segment->table, path.text, unclean, read_page, read_counts}, view, segment};
    uint64_t built = segment_pages(segment) > 1 ? segment->fixed.shape.room : 0;
    if (segment->table.layout->immutable && header_count(segment->header) != built)
        return fail(EVB_DAMAGED, "%s has a damaged count", path.text);
    return segment->table.layout->verify(&reader.base);
}

int verify_file_checksums(const char *directory, const struct fixed_header *fixed,
                          const char *suffix)
{
    if (!layout_of(&fixed->shape.geometry)->immutable)
        return 0;
    struct path path = segment_path(directory, fixed->id, fixed->ordinal, suffix);
    struct header seen;
    struct segment *segment = NULL;
    int code =
        segment_open(&path, fixed->id, fixed->ordinal, EVB_OPEN_READ_ONLY, NULL, &seen, &segment);
    if (!code && seen.fixed.checksum != fixed->checksum)
        code = fail(EVB_DAMAGED, "%s is the copy of another file", path.text);
    if (!code)
        code = verify_segment(NULL, segment, directory, false);
    segment_release(segment);
    return code;
}

int verify_checksums(const struct view *view, const char *directory)
{
    int code = 0;
    for (unsigned i = 0; !code && i < view->list.count; i++)
        if (view->segments[i]->table.layout->immutable)
            code = verify_segment(view, view->segments[i], directory, false);
    return code;
}

/* Having a segment's layout look for damage in its pages. */
#include <math.h>

#include "format/tallies.h"
#include "local/admin/admin.h"
#include "local/keys/probing.h"

struct mapped_reader {
    struct segment_reader base;
    const struct view *view;
    const struct segment *segment;
};

/* Mapped pages count as this process's memory, so a copy that is only being checked lets them go.
 */
static const shared_word *read_page(const struct segment_reader *reader, uint64_t page)
{
    enum {
        KEPT_PAGES = 2048
    };
    const struct mapped_reader *mapped = (const struct mapped_reader *)reader;
    if (!mapped->view && page && page % KEPT_PAGES == 0)
        sys_advise((void *)segment_page(mapped->segment, 0), page * PAGE_BYTES, MADV_DONTNEED);
    return segment_scan(mapped->segment, page);
}

static struct key_counts read_counts(const struct segment_reader *reader)
{
    const struct mapped_reader *mapped = (const struct mapped_reader *)reader;
    const struct header *header = mapped->segment->header;
    double spare = (double)mapped->segment->fixed.shape.room -
                   (double)view_load_of(mapped->view, mapped->segment, 0);
    return (struct key_counts){
        .durable =
            (double)(reader->unclean ? word_load(&header->synced_count) : header_count(header)),
        .uneven = (double)word_load(&header->uneven),
        .spare_room = mapped->view->entry.params.error_rate < 0.2 ? spare : -1,
        .stuck = (double)word_load(&header->stuck),
        .latest_tag = steps_read(header).last_end,
    };
}

/* A segment's error rate for the keys whose hashes lie between these shares of their range. */
static double error_rate_between(const struct segment *segment, double from, double to)
{
    const struct table *table = &segment->table;
    if (table->layout->sealed)
        return segment_measure(segment).error_rate;
    unsigned per_page = table->layout->lines_in_order ? PAGE_LINES : 1;
    uint64_t places = segment_pages(segment) * per_page;
    double first = from * (double)places;
    double end = to * (double)places;
    double sum = 0;
    for (uint64_t place = (uint64_t)first; place < places && (double)place < end; place++) {
        const shared_word *page = segment_scan(segment, place / per_page);
        struct fill_stats stats = {0};
        if (per_page == 1)
            table->layout->measure(&stats, table, page, 1);
        else
            stats.error_rates = line_error_rate(table, page + place % per_page * LINE_WORDS);
        sum += stats.error_rates * (fmin((double)place + 1, end) - fmax((double)place, first));
    }
    return sum / (end - first);
}

/* Segments that have been deleted are allowed for in the header's `uneven`. */
static struct passing read_passing(const struct segment_reader *reader, uint64_t page,
                                   uint64_t pages)
{
    const struct mapped_reader *mapped = (const struct mapped_reader *)reader;
    double all = (double)segment_pages(mapped->segment);
    struct passing passing = {1, 1};
    for (struct segment *const *earlier = mapped->view->segments; *earlier != mapped->segment;
         earlier++) {
        double rate =
            error_rate_between(*earlier, (double)page / all, (double)(page + pages) / all);
        passing.least = fmax(passing.least - rate, 0);
        if (!kind_has_ttl(mapped->view->kind)) /* or it may not have been answering */
            passing.most = fmin(passing.most, 1 - rate);
    }
    return passing;
}

/* A layout with its own hash takes keys from all pages alike. */
static bool read_passes(const struct segment_reader *reader, struct hash hash)
{
    const struct mapped_reader *mapped = (const struct mapped_reader *)reader;
    struct segment *const *earlier = mapped->view->segments;
    while (*earlier != mapped->segment && ((*earlier)->table.layout->reads_keys ||
                                           !segment_holds(*earlier, &(struct query){.hash = hash})))
        earlier++;
    return *earlier == mapped->segment;
}

int verify_segment(const struct view *view, const struct segment *segment, const char *directory,
                   bool unclean)
{
    struct path path = segment_file_path(segment, directory);
    struct mapped_reader reader = {
        {&segment->table, path.text, unclean, read_page, read_counts, read_passing, read_passes},
        view,
        segment};
    uint64_t count = header_count(segment->header);
    if (segment->table.layout->sealed && (count ? count : 1) != segment->fixed.shape.room)
        return fail(EVB_DAMAGED, "%s has a damaged count of keys", path.text);
    return segment->table.layout->verify(&reader.base);
}

int verify_file_checksums(const char *directory, const struct fixed_header *fixed,
                          const char *suffix)
{
    if (!layout_of(&fixed->shape.geometry)->sealed)
        return 0;
    struct path path = segment_path(directory, fixed->id, fixed->ordinal, suffix);
    struct header seen;
    struct segment *segment = NULL;
    int code =
        segment_open(&path, fixed->id, fixed->ordinal, EVB_OPEN_READ_ONLY, NULL, &seen, &segment);
    if (!code && seen.fixed.checksum != fixed->checksum)
        code =
            fail(EVB_DAMAGED, "%s is the copy of another file, and does not belong to this filter",
                 path.text);
    if (!code)
        code = verify_segment(NULL, segment, directory, false);
    segment_release(segment);
    return code;
}

int verify_checksums(const struct view *view, const char *directory)
{
    int code = 0;
    for (unsigned i = 0; !code && i < view->list.count; i++)
        if (view->segments[i]->table.layout->sealed)
            code = verify_segment(view, view->segments[i], directory, false);
    return code;
}

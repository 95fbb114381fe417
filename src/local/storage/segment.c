#include "local/storage/segment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* Linux 5.14; older kernels refuse it, which does no harm */
#endif

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    READ_PAGES = 32,    /* the most that MADV_WILLNEED is sure to read in one call */
    AHEAD_PAGES = 4096, /* how far a scan reads ahead */
};

static uint64_t body_bytes(const struct segment *segment)
{
    return segment_pages(segment) * PAGE_BYTES;
}

static void advise_body(const struct segment *segment, int advice)
{
    sys_advise((void *)segment->table.words, body_bytes(segment), advice);
}

/*
 * Huge pages spare TLB misses, but are read and written whole, which only pays while the kernel
 * lets the file stay dirty.
 */
static void choose_paging(struct segment *segment)
{
    bool outgrows_memory = segment->table.layout->sealed && body_bytes(segment) > HUGE_PAGE_BYTES &&
                           body_bytes(segment) >= machine_memory_bytes() / 8 * 7;
    segment->page_by_page =
        segment->past_cliff || outgrows_memory || segment->flags & EVB_OPEN_SMALL_PAGES;
    if (segment->page_by_page) {
        sys_advise(segment->header, PAGE_BYTES + body_bytes(segment), MADV_RANDOM);
    } else if (body_bytes(segment) >= HUGE_PAGE_BYTES) {
        sys_advise(segment->header, PAGE_BYTES, MADV_RANDOM);
        advise_body(segment, MADV_HUGEPAGE);
    }
}

static void lay_table(struct segment *segment, void *words)
{
    const struct fixed_header *fixed = &segment->fixed;
    table_init(&segment->table, &fixed->shape.geometry, words);
    if (layout_of(&fixed->shape.geometry)->tags == DEADLINES)
        slots_set_clock(&segment->table, fixed->params.ttl_ms, fixed->shape.start_ms);
}

static int attach(struct segment *segment, const struct file *file, const struct header *seen)
{
    const struct geometry *geometry = &segment->fixed.shape.geometry;
    if (segment->flags & OPEN_HEADER_ONLY) {
        segment->header = aligned_alloc(alignof(struct header), sizeof *seen);
        if (!segment->header)
            return fail_memory();
        memcpy(segment->header, seen, sizeof *seen);
        lay_table(segment, NULL);
        return 0;
    }
    void *map = NULL;
    int code = sys_map(file, file_bytes(geometry), !(segment->flags & EVB_OPEN_READ_ONLY), &map);
    if (code)
        return code;
    segment->header = map;
    segment->probe = choose_probe(geometry, segment->flags & EVB_OPEN_PLAIN_C);
    lay_table(segment, (char *)map + PAGE_BYTES);
    table_set_hasher(&segment->table, params_hasher(&segment->fixed.params));
    choose_paging(segment);
    const struct layout *layout = segment->table.layout;
    return layout->open && !(segment->flags & OPEN_RAW_PAGES)
               ? layout->open(&segment->table, file->path.text)
               : 0;
}

static int open_checked(const struct file *file, unsigned flags, struct segment *known,
                        const struct header *seen, struct segment **segment)
{
    struct file_state state;
    bool has_holes = false;
    int code = sys_file_state_and_holes(file, &state, &has_holes);
    if (code)
        return code;
    uint64_t size = state.size;
    uint64_t expected = file_bytes(&seen->fixed.shape.geometry);
    if (size != expected)
        return fail(EVB_DAMAGED, "%s is %s: it has %" PRIu64 " bytes, not %" PRIu64,
                    file->path.text, size < expected ? "cut short" : "too long", size, expected);
    if (known && known->identity == file_identity(&state)) {
        atomic_fetch_add(&known->holders, 1);
        *segment = known;
        return 0;
    }
    /* cp and tar may leave holes, and a store into one on a full disk raises SIGBUS. */
    if (!(flags & EVB_OPEN_READ_ONLY) && has_holes)
        code = sys_fill_holes(file, size);
    if (code)
        return code;
    const struct layout *layout = layout_of(&seen->fixed.shape.geometry);
    struct segment *made = malloc(sizeof *made);
    if (!made)
        return fail_memory();
    *made = (struct segment){
        .fixed = seen->fixed,
        .flags = layout->describe ? flags & ~OPEN_HEADER_ONLY : flags,
        .reserves = layout->sealed || kind_of(&seen->fixed.params)->reserves_room,
        /* Reading the machine's limits would take longer than the rest of a small open. */
        .past_cliff = !layout->sealed && size > HUGE_PAGE_BYTES && size > machine_cliff_bytes() &&
                      !sys_in_memory(file),
        .identity = file_identity(&state),
        .holders = 1,
    };
    code = attach(made, file, seen);
    if (code && made->header)
        segment_release(made);
    else if (code)
        free(made);
    else
        *segment = made;
    return code;
}

int segment_open(const struct path *path, uint64_t id, uint64_t ordinal, unsigned flags,
                 struct segment *known, struct header *seen, struct segment **segment)
{
    *segment = NULL;
    struct file file;
    int code = sys_open(&file, *path, flags & EVB_OPEN_READ_ONLY ? O_RDONLY : O_RDWR);
    if (code)
        return errno == ENOENT ? fail(EVB_DAMAGED, "%s is missing", path->text) : code;
    code = header_read(&file, id, ordinal, seen);
    if (!code)
        code = open_checked(&file, flags, known, seen, segment);
    sys_close(&file.fd);
    return code;
}

void segment_release(struct segment *segment)
{
    if (!segment || atomic_fetch_sub(&segment->holders, 1) > 1)
        return;
    if (segment->flags & OPEN_HEADER_ONLY)
        free(segment->header);
    else
        sys_unmap(segment->header, PAGE_BYTES + body_bytes(segment));
    free(segment->table.extra);
    free(segment);
}

shared_word *segment_scan(const struct segment *segment, uint64_t page)
{
    uint64_t pages = segment_pages(segment);
    if (segment->page_by_page && page % READ_PAGES == 0)
        for (uint64_t next = page ? page + AHEAD_PAGES : 0;
             next <= page + AHEAD_PAGES && next < pages; next += READ_PAGES)
            sys_advise((void *)segment_page(segment, next),
                       (pages - next < READ_PAGES ? pages - next : READ_PAGES) * PAGE_BYTES,
                       MADV_WILLNEED);
    return segment_page(segment, page);
}

void segment_begin_bulk(const struct segment *segment)
{
    if (!segment->page_by_page)
        return;
    advise_body(segment, MADV_SEQUENTIAL);
    if (!(segment->flags & EVB_OPEN_SMALL_PAGES))
        advise_body(segment, MADV_HUGEPAGE);
}

void segment_end_bulk(const struct segment *segment)
{
    if (!segment->page_by_page)
        return;
    advise_body(segment, MADV_NOHUGEPAGE);
    advise_body(segment, MADV_RANDOM);
}

void segment_warm(const struct segment *segment)
{
    /* Small pages only help a writer, whose adds would each dirty a huge one. */
    bool huge =
        (segment->flags & (EVB_OPEN_READ_ONLY | EVB_OPEN_SMALL_PAGES)) == EVB_OPEN_READ_ONLY;
    if (huge)
        segment_begin_bulk(segment);
    for (uint64_t page = 0; !huge && page < segment_pages(segment); page += READ_PAGES)
        (void)word_load(segment_scan(segment, page));
    advise_body(segment, MADV_POPULATE_READ);
    if (huge && segment->page_by_page)
        advise_body(segment, MADV_RANDOM);
}

struct census segment_census(const struct segment *segment, uint64_t step)
{
    struct census census = {0};
    for (uint64_t page = 0; page < segment_pages(segment); page++)
        census_add(&census, &segment->table, segment_scan(segment, page), step);
    return census;
}

struct contents segment_measure(const struct segment *segment)
{
    const struct table *table = &segment->table;
    if (table->layout->sealed)
        return table->layout->predict(table, (double)header_count(segment->header));
    struct fill_stats stats = {0};
    for (uint64_t page = 0; page < segment_pages(segment); page++)
        table->layout->measure(&stats, table, segment_scan(segment, page), 1);
    return table->layout->summarize(&stats, table);
}

int segment_sync(const struct segment *segment, const char *directory)
{
    struct path path = segment_file_path(segment, directory);
    return sys_sync_map(segment->header, PAGE_BYTES + body_bytes(segment), path.text);
}

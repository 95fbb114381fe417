/* One mapped file of a filter, and how its pages are best brought into memory. */
#ifndef EVB_SEGMENT_H
#define EVB_SEGMENT_H

#include "format/header.h"
#include "layout/slots.h"

/* Beside the EVB_OPEN_ flags: copy the header and map nothing. */
#define OPEN_HEADER_ONLY 0x10000U

/* Another: the pages are to be overwritten, so they need not make sense yet. */
#define OPEN_RAW_PAGES 0x40000U

struct segment {
    struct table table;
    const struct probe *probe;
    struct header *header;
    struct fixed_header fixed; /* a private copy, which no other program can change */
    unsigned flags;
    bool reserves;     /* a key needs some of its room, of which a sealed one has none */
    bool page_by_page; /* a fault reads one page and no more */
    bool past_cliff;
    /* What the last batch found, as a guess at the next. */
    atomic_bool had_hits;
    atomic_bool was_cold;
    uint64_t identity; /* of its file */
    atomic_uint holders;
};

/*
 * Checks the header and the size; a missing file is damage. If `known` is this same file it is
 * shared rather than mapped again. `seen` receives the header as it was read.
 */
int segment_open(const struct path *path, uint64_t id, uint64_t ordinal, unsigned flags,
                 struct segment *known, struct header *seen, struct segment **segment);
void segment_release(struct segment *segment);

static inline uint64_t segment_pages(const struct segment *segment)
{
    return segment->table.geometry.pages;
}

static inline shared_word *segment_page(const struct segment *segment, uint64_t page)
{
    return segment->table.words + page * PAGE_WORDS;
}

static inline struct path segment_file_path(const struct segment *segment, const char *directory)
{
    return segment_path(directory, segment->fixed.id, segment->fixed.ordinal, SEGMENT_SUFFIX);
}

static inline bool segment_being_copied(const struct segment *segment)
{
    return segment->table.layout->tags && word_load(&segment->header->uneven) & BEING_COPIED;
}

static inline void segment_end_copy(const struct segment *segment)
{
    word_store(&segment->header->uneven, word_load(&segment->header->uneven) & ~BEING_COPIED);
}

/* segment_page() for a scan from the first page to the last, which it reads ahead for. */
shared_word *segment_scan(const struct segment *segment, uint64_t page);
/* Between these two calls the segment is read and written in huge pages. */
void segment_begin_bulk(const struct segment *segment);
void segment_end_bulk(const struct segment *segment);
void segment_warm(const struct segment *segment);

/* These read every page: of slots, and of any other layout. */
struct census segment_census(const struct segment *segment, uint64_t step);
struct contents segment_measure(const struct segment *segment);
int segment_sync(const struct segment *segment, const char *directory);

#endif

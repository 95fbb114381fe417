/*
 * A layout is one way of laying keys in pages. Everything above this folder goes through its table.
 * To add one, write its file and list it in layout.c.
 */
#ifndef EVB_LAYOUT_H
#define EVB_LAYOUT_H

#include "layout/fill_stats.h"
#include "layout/probe.h"

/* Stored in each segment's geometry. */
enum {
    LAYOUT_BITS = 1,
    LAYOUT_ONE_LINE = 2,
    LAYOUT_STATIC = 3,
    LAYOUT_COUNTERS = 4,
    LAYOUT_FOREIGN = 5,
    LAYOUT_SLOTS = 6 /* and the five after it */
};

/* How many keys a segment's header says that it holds. */
struct key_counts {
    double durable;      /* those that no power cut has taken */
    double uneven;       /* by how many the counts, or one page's share, may rightly be off */
    double spare_room;   /* below 0 if a page may rightly have every cell set */
    double stuck;        /* slots: those with the highest count */
    uint64_t latest_tag; /* slots: no deadline is later */
};

/* The share of new keys that no earlier segment takes for its own. */
struct passing {
    double least;
    double most;
};

/* A segment that is being verified, while writers may go on. */
struct segment_reader {
    const struct table *table;
    const char *path;
    bool unclean; /* so each page may be of any age since the last sync */
    const shared_word *(*page)(const struct segment_reader *, uint64_t page); /* reads ahead */
    struct key_counts (*counts)(const struct segment_reader *);
    /* Of the keys that fall in these pages. Slow, as it reads the earlier segments. */
    struct passing (*passing)(const struct segment_reader *, uint64_t page, uint64_t pages);
    bool (*passes)(const struct segment_reader *, struct hash); /* the same for one key */
};

/* What a slot holds beside a fingerprint. */
enum tags {
    NO_SLOTS,
    COUNTS,
    DEADLINES
};

struct layout {
    uint32_t id;
    unsigned version; /* the first format version that has it */
    unsigned cell_bits;
    enum tags tags;      /* with slots, slots.h stands in for plan(), capacity() and measure() */
    unsigned print_bits; /* of a slot */
    bool sealed;         /* made whole, with checksums: it has no adds, capacity() or measure() */
    bool reads_keys;     /* it hashes them in its own way */
    bool lines_in_order; /* the hash picks a line as it picks a page, by its top bits */
    unsigned lanes;
    unsigned max_lines;
    const struct layout *faster; /* optional: needs fewer lines, and more memory */

    /* The fewest lines within `most_pages`, else the smallest. */
    struct geometry (*plan)(const struct layout *, double keys, double error_rate,
                            double most_pages);
    /* The most keys for which plan() would accept this geometry. */
    uint64_t (*capacity)(const struct table *, double error_rate);
    bool (*valid)(const struct layout *, const struct geometry *);

    /* Optional. These fill in what is particular to it, from the geometry and from the pages. */
    void (*prepare)(struct table *);
    int (*open)(struct table *, const char *path);
    const struct probe *(*probe)(const struct geometry *, enum simd simd);
    void (*locate)(const struct table *, struct hash, struct cells *); /* for bits on a server */

    struct contents (*predict)(const struct table *, double keys);
    void (*measure)(struct fill_stats *, const struct table *, const shared_word *words,
                    uint64_t pages);
    struct contents (*summarize)(const struct fill_stats *, const struct table *);
    /* Optional. Adds what only its pages can tell, so it is opened even for a listing. */
    void (*describe)(const struct table *, evb_info *);

    /* Gives `page` the keys of `source`, writing only what differs. True if anything did. */
    bool (*combine)(shared_word *page, const shared_word *source);
    /* 0, EVB_NO_MEMORY, or EVB_DAMAGED with a message that names the first bad page. */
    int (*verify)(const struct segment_reader *);
};

extern const struct layout bits_layout;
extern const struct layout one_line_layout;
extern const struct layout static_layout;
extern const struct layout counters_layout;
extern const struct layout foreign_layout;

enum goal {
    SMALLEST,
    BALANCED,
    FASTEST
};

/* In this layout or, for speed, in a faster one. */
struct geometry plan_layout(const struct layout *layout, double keys, double error_rate,
                            enum goal goal);
/* Its layout's capacity(). */
uint64_t planned_capacity(const struct geometry *geometry, double error_rate);

/* NULL if this release does not have it. */
const struct layout *layout_of(const struct geometry *geometry);

/* `words` is page-aligned, or NULL if only positions and statistics are wanted. */
void table_init(struct table *table, const struct geometry *geometry, void *words);

void table_set_hasher(struct table *table, struct hasher hasher);

/* The fastest, unless `plain` or the environment forbids SIMD. */
enum simd choose_simd(bool plain);
const struct probe *choose_probe(const struct geometry *geometry, bool plain);

/* The m of the literature. */
static inline uint64_t cells_in_all(const struct geometry *geometry)
{
    return geometry->pages * PAGE_WORDS * (64 / layout_of(geometry)->cell_bits);
}

/* And the k. */
static inline unsigned cells_per_key(const struct geometry *geometry)
{
    return layout_of(geometry)->tags ? 1 : (unsigned)geometry->lines * geometry->line_cells;
}

#endif

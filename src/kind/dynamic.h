/* What the policies of dynamic filters share, with a TTL and without. */
#ifndef EVB_DYNAMIC_H
#define EVB_DYNAMIC_H

#include "kind/kind.h"
#include "layout/slots.h"

/* What the most segments of the widest slots come to, when all are full. */
#define LOWEST_TTL_RATE 6e-11

enum {
    SMALL_FILTER_PAGES = 15500 /* under 64 MB, where few segments matter more than few bytes */
};

/*
 * The narrowest slots take no new keys once the filter has outgrown them. They would match keys in
 * later segments so often that those would pile up, as no remove could take them.
 */
static inline unsigned first_open_segment(const struct shape_list *list)
{
    const struct geometry *first = &list->shapes[0].geometry;
    bool outgrown = false;
    for (unsigned i = 1; first->layout == counted_16_layout.id && i < list->count; i++)
        outgrown |= list->shapes[i].geometry.pages >= first->pages;
    return outgrown;
}

/* A filter's segments together. Keys and room are those of the open ones. */
struct totals {
    double keys;
    double room;
    double pages;
    double largest; /* in pages */
};

struct totals totals_of(const struct shape_list *list);

/* Of a file that keeps to `bytes`, unless that is 0. */
static inline double pages_within(double pages, uint64_t bytes)
{
    double most = (double)bytes / PAGE_BYTES - 1;
    return bytes && pages > most ? most : pages;
}

/* False if a key found no room only because its own buckets were crowded. */
bool has_filled(double keys, double room, double pages);

/* The most that the next segment of a small filter with these pages should have. */
double small_growth(double pages);

/*
 * The narrowest of `layouts` that leaves the filter's error rate enough for `segments` of them, and
 * for any number of the widest. Even full slots cannot pass their share.
 */
const struct layout *affordable_layout(const struct shape_list *list,
                                       const struct layout *const *layouts, unsigned segments);

struct shape dynamic_shape(const struct shape_list *list, const struct layout *layout,
                           double pages);

#endif

/* A dynamic filter with no TTL. It gets a segment when a key finds no free slot, and keeps them. */
#include "kind/dynamic.h"

#include <math.h>

struct totals totals_of(const struct shape_list *list)
{
    struct totals all = {0};
    unsigned first_open = first_open_segment(list);
    for (unsigned i = 0; i < list->count; i++) {
        double pages = (double)list->shapes[i].geometry.pages;
        all.keys += i < first_open ? 0 : (double)list->loads[i];
        all.room += i < first_open ? 0 : (double)list->shapes[i].room;
        all.pages += pages;
        all.largest = fmax(all.largest, pages);
    }
    return all;
}

/* Writers count their keys after a batch, which is too late to judge a few pages by. */
bool has_filled(double keys, double room, double pages)
{
    return keys > 1.05 * room || pages < 8;
}

double small_growth(double pages)
{
    return fmin(7 * pages, SMALL_FILTER_PAGES - pages);
}

const struct layout *affordable_layout(const struct shape_list *list,
                                       const struct layout *const *layouts, unsigned segments)
{
    const struct layout *const *widest = layouts;
    while (widest[1])
        widest++;
    /* A hundredth is for keys with equal hashes. */
    double left = 0.99 * list->params.error_rate - MAX_SEGMENTS * slots_worst_rate(*widest);
    for (unsigned i = 0; i < list->count; i++)
        left -= slots_worst_rate(layout_of(&list->shapes[i].geometry));
    while (layouts < widest && segments * slots_worst_rate(*layouts) > left)
        layouts++;
    return *layouts;
}

struct shape dynamic_shape(const struct shape_list *list, const struct layout *layout, double pages)
{
    uint64_t whole = (uint64_t)fmax(pages, 1);
    unsigned salt = list->count ? salt_of(&list->shapes[list->count - 1].geometry) + 1 : 0;
    return (struct shape){slots_geometry(layout, whole, salt), (uint64_t)slots_room(layout, whole),
                          0};
}

/* For a few keys that were crowded out, or more if the last such segment has filled. */
static double overflow_pages(const struct shape_list *list, struct totals all)
{
    const struct shape *newest = &list->shapes[list->count - 1];
    bool filled = list->count > 1 && list->loads[list->count - 1] > newest->room;
    return fmin(fmax(all.pages / 256, filled ? 8 * (double)newest->geometry.pages : 0),
                all.largest);
}

/*
 * A remove that meets a second match leaves its key for ever, so only a segment that is meant to be
 * the only one has narrow slots. Small segments leave the error rate for large ones.
 */
static struct shape plan(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    if (!list->count && list->params.capacity) {
        const struct layout *layout = affordable_layout(list, COUNTED_LAYOUTS, 1);
        return dynamic_shape(list, layout,
                             (double)slots_pages(layout, (double)list->params.capacity));
    }
    struct totals all = totals_of(list);
    double pages = has_filled(all.keys, all.room, all.pages)
                       ? fmax(all.pages, small_growth(all.pages))
                       : overflow_pages(list, all);
    /* New keys go on filling the last slots of the segment before, so both must stay dirty. */
    pages = pages_within(pages, list->most_bytes / 2);
    static const struct layout *const WIDE[] = {&counted_32_layout, &counted_64_layout, NULL};
    unsigned alike = pages < SMALL_FILTER_PAGES / 8.0 ? MAX_SEGMENTS / 4 : 1;
    return dynamic_shape(list, affordable_layout(list, WIDE, alike), pages);
}

const struct kind dynamic_kind = {
    .name = "dynamic",
    .version = 2,
    .layout = &counted_32_layout,
    .hashed_keys = 1e12,
    .steady_segments = 1,
    .removes = true,
    .plan = plan,
};

/*
 * The kinds whose first segment is made whole and never changes: from a list of keys, or from
 * another library's filter. Later adds go to a growing filter after it.
 */
#include "layout/static.h"

#include <math.h>
#include <string.h>

#include "kind/kind.h"

enum {
    LEAST_FIRST_ROOM = 10000
};

static struct shape plan_growing(const struct shape_list *list, double first_room,
                                 double error_rate)
{
    struct shape_list added = {.kind = &growing_kind,
                               .params = list->params,
                               .count = list->count - 1,
                               .most_bytes = list->most_bytes};
    memcpy(added.shapes, list->shapes + 1, added.count * sizeof *added.shapes);
    added.params.capacity = (uint64_t)fmax(LEAST_FIRST_ROOM, first_room);
    added.params.error_rate = error_rate;
    return growing_kind.plan(&added, 0);
}

/* Adds get what the list left of the error rate, less 1% for collisions of the hash. */
static struct shape plan_static(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    double keys = (double)list->params.capacity;
    double rate = list->params.error_rate;
    if (list->count)
        return plan_growing(list, (double)list->shapes[0].room / 256,
                            0.99 * rate - ldexp(1, -(int)planes_for(rate)));
    return (struct shape){static_layout.plan(&static_layout, keys, rate, 0),
                          (uint64_t)fmax(keys, 1), 0};
}

/*
 * Its adds are likely to go on as before, unlike a list's. A saturated old part may claim many
 * keys for each bit, so its size bounds the new part's too.
 */
static struct shape plan_imported(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    const struct shape *old = list->shapes;
    double keys = fmin((double)old->room, (double)old->geometry.pages * PAGE_BYTES);
    return plan_growing(list, keys / 16, list->params.error_rate);
}

const struct kind static_kind = {
    .name = "static",
    .version = 2,
    .layout = &bits_layout,
    .sealed = LAYOUT_STATIC,
    .hashed_keys = 1e12,
    .steady_segments = 1,
    .built = true,
    .reserves_room = true,
    .plan = plan_static,
};

const struct kind imported_kind = {
    .name = "growing",
    .version = 2,
    .layout = &bits_layout,
    .sealed = LAYOUT_FOREIGN,
    .hashed_keys = 1e12,
    .steady_segments = 1,
    .reserves_room = true,
    .plan = plan_imported,
};

/*
 * A static filter's first segment is built whole from a list, and never changes. Later adds go to a
 * growing filter after it, which has what the list left of the error rate.
 */
#include "layout/static.h"

#include <math.h>
#include <string.h>

#include "kind/kind.h"

enum {
    LEAST_FIRST_ROOM = 10000,
    KEYS_PER_FIRST_ROOM = 256
};

static struct shape plan(const struct shape_list *list, uint64_t now_ms)
{
    double keys = (double)list->params.capacity;
    double rate = list->params.error_rate;
    if (!list->count)
        return (struct shape){static_layout.plan(&static_layout, keys, rate, 0),
                              (uint64_t)fmax(keys, 1), 0};
    struct shape_list added = {
        .kind = &growing_kind, .params = list->params, .count = list->count - 1};
    memcpy(added.shapes, list->shapes + 1, added.count * sizeof *added.shapes);
    added.params.capacity =
        (uint64_t)fmax(LEAST_FIRST_ROOM, (double)list->shapes[0].room / KEYS_PER_FIRST_ROOM);
    /* 1% is for collisions of the hash. */
    added.params.error_rate = 0.99 * rate - ldexp(1, -(int)planes_for(rate));
    return growing_kind.plan(&added, now_ms);
}

const struct kind static_kind = {
    .name = "static",
    .version = 2,
    .layout = &bits_layout,
    .hashed_keys = 1e12,
    .steady_segments = 1,
    .built = true,
    .reserves_room = true,
    .plan = plan,
};

/* A growing filter appends a larger segment whenever the newest is full. */
#include <math.h>

#include "kind/kind.h"

enum {
    GROWTH = 4
};

/* Segment i gets 0.2 * 0.8^i of the error rate, which sums to less than 1. */
static const double TIGHTENING = 0.8;

static struct shape plan(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    const struct params *params = &list->params;
    double rate = params->error_rate *
                  ((1 - TIGHTENING) * pow(TIGHTENING, (double)(list->first + list->count)));
    double room =
        (double)(list->count ? list->shapes[list->count - 1].room * GROWTH : params->capacity);
    /* A false positive takes no room, yet the model counts it. */
    double keys_per_room = 1 / (1 - rate);
    struct geometry geometry = plan_geometry(list, room * keys_per_room, rate);
    struct table table;
    table_init(&table, &geometry, NULL);
    double with_last_page = (double)table.layout->capacity(&table, rate) / keys_per_room;
    return (struct shape){geometry, (uint64_t)fmax(room, with_last_page), 0};
}

const struct kind growing_kind = {
    .name = "growing",
    .version = 1,
    .default_capacity = 100000,
    .hashed_keys = 1e12,
    .steady_segments = 1,
    .reserves_room = true,
    .layout = &bits_layout,
    .plan = plan,
};

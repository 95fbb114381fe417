/* A growing filter appends a larger segment whenever the newest is full. */
#include <math.h>

#include "kind/kind.h"

enum {
    GROWTH = 4,
    FAST_SEGMENTS = 12 /* later ones have such low rates that fewer lines would break the peak */
};

/* Past SMALL_BYTES, the most that it takes just after it grows, at an error rate of 1e-4. */
static const double PEAK_BYTES_PER_KEY = 6.9;
static const double SMALL_BYTES = 250e6;

/* Segment i gets 0.2 * 0.8^i of the error rate, which sums to less than 1. */
static const double TIGHTENING = 0.8;

/* The last may have been held under the writeback cliff, and be small beside the whole. */
static double most_room(const struct shape_list *list, double keys)
{
    return fmax((double)(list->shapes[list->count - 1].room * GROWTH), keys);
}

/* As much as leaves a large filter with not much more memory than it needs. */
static double affordable_room(const struct shape_list *list, double keys, double bytes_per_key)
{
    double bytes = 0;
    for (unsigned i = 0; i < list->count; i++)
        bytes += (double)file_bytes(&list->shapes[i].geometry);
    double stricter = fmax(1, log(list->params.error_rate) / log(1e-4));
    double affordable =
        (fmax(SMALL_BYTES, PEAK_BYTES_PER_KEY * stricter * keys) - bytes) / bytes_per_key;
    return floor(fmax(affordable, keys * 0.45));
}

static struct shape plan_for(const struct shape_list *list, double room)
{
    double rate = list->params.error_rate *
                  ((1 - TIGHTENING) * pow(TIGHTENING, (double)(list->first + list->count)));
    /* A false positive takes no room, yet the model counts it. */
    double keys_per_room = 1 / (1 - rate);
    struct shape_list planned = *list;
    if (list->count >= FAST_SEGMENTS)
        planned.params.flags &= ~EVB_FAST;
    struct geometry geometry = plan_geometry(&planned, room * keys_per_room, rate);
    double with_last_page = (double)planned_capacity(&geometry, rate) / keys_per_room;
    return (struct shape){geometry, (uint64_t)fmax(room, with_last_page), 0};
}

/* A grown filter that is cleared must not pass its capacity here, or it would look overfull. */
static struct shape plan_first(const struct shape_list *list)
{
    struct shape shape = plan_for(list, (double)list->params.capacity);
    if (list->params.flags & PARAM_GROWN)
        shape.room = list->params.capacity;
    return shape;
}

static struct shape plan_later(const struct shape_list *list)
{
    double keys = 0;
    for (unsigned i = 0; i < list->count; i++)
        keys += (double)list->shapes[i].room;
    double most = most_room(list, keys);
    struct shape shape = plan_for(list, most);
    double room =
        affordable_room(list, keys, (double)file_bytes(&shape.geometry) / (double)shape.room);
    return room < most ? plan_for(list, room) : shape;
}

static struct shape plan(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    return shape_within(list, list->count ? plan_later(list) : plan_first(list), plan_for);
}

/* It never fills, but a 64-bit hash collides too often among very many keys. */
static int64_t room_for_hash(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    double room =
        list->params.flags & PARAM_WIDE_HASH ? 1e18 : narrow_hash_keys(list->params.error_rate);
    for (unsigned i = 0; i < list->count; i++)
        room -= (double)list->loads[i];
    return (int64_t)floor(fmax(room, -1));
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
    .room = room_for_hash,
};

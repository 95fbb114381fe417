/*
 * An expiring filter that sizes itself. A segment ends with its step or when it is full, and the
 * next is sized by the recent flow. Each has an equal share of the error rate, so any number that a
 * filter can have keep to it.
 */
#include <math.h>

#include "kind/kind.h"

enum {
    STEPS = 4, /* with fewer, more memory would hold keys that are past their TTL */
    LEAST_ROOM = 1000,
    SMALL_BYTES = 32 << 20
};

static const double SLACK = 1.2;
static const double PEAK_BYTES_PER_KEY = 16; /* past SMALL_BYTES, at an error rate of 1e-4 */

/* How much more than the newest segment a whole step would need, if it has filled early. */
static double shortfall(const struct shape_list *list, uint64_t now_ms)
{
    const struct shape *newest = &list->shapes[list->count - 1];
    if (now_ms < newest->start_ms || now_ms >= newest->start_ms + step_ms(list))
        return 0;
    double most = file_bytes(&newest->geometry) < SMALL_BYTES ? 8 : 2; /* the burst may end soon */
    return (double)newest->room *
           fmin((double)step_ms(list) / (double)(now_ms - newest->start_ms + 1), most);
}

/* Half of what the peak leaves, as each later step of a burst's TTL needs a segment too. */
static double affordable_bytes(const struct shape_list *list, uint64_t now_ms)
{
    double keys = 0;
    double bytes = 0;
    for (unsigned i = 0; i < list->count; i++) {
        keys += (double)list->loads[i];
        if (segment_unexpired(list, i, now_ms))
            bytes += (double)file_bytes(&list->shapes[i].geometry);
    }
    double stricter = fmax(1, log(list->params.error_rate) / log(1e-4));
    return fmax((fmax(SMALL_BYTES, PEAK_BYTES_PER_KEY * stricter * keys) - bytes) / 2, bytes / 64);
}

static struct shape plan_for(const struct shape_list *list, double keys)
{
    double room = fmin(ceil(fmax(keys, LEAST_ROOM)), (double)EVB_MAX_CAPACITY);
    double rate = list->params.error_rate / MAX_SEGMENTS;
    return (struct shape){plan_geometry(list, room / (1 - rate), rate), (uint64_t)room, 0};
}

static struct shape plan_later(const struct shape_list *list, uint64_t now_ms)
{
    double keys = shortfall(list, now_ms);
    for (unsigned i = 0; i < list->count; i++)
        keys = fmax(keys, (double)list->loads[i]);
    struct shape wanted = plan_for(list, SLACK * keys);
    double keys_a_byte = (double)wanted.room / (double)file_bytes(&wanted.geometry);
    /* Whatever memory is sunk in older segments, a flow that goes on must not use up all 32. */
    double most = fmax(affordable_bytes(list, now_ms) * keys_a_byte,
                       2 * (double)list->loads[list->count - 1]);
    return shape_within(list, most < (double)wanted.room ? plan_for(list, most) : wanted, plan_for);
}

static struct shape plan(const struct shape_list *list, uint64_t now_ms)
{
    struct shape shape = list->count
                             ? plan_later(list, now_ms)
                             : plan_for(list, SLACK * ((double)list->params.capacity / STEPS));
    shape.start_ms = now_ms;
    return shape;
}

/* A full list gets no later segment to confirm the time, so there the caller's clock must do. */
static unsigned to_delete(const struct shape_list *list, uint64_t now_ms)
{
    unsigned count = 0;
    while (count + 1 < list->count && may_delete(list, count, now_ms))
        count++;
    return count || list->count < MAX_SEGMENTS ? count : !segment_unexpired(list, 0, now_ms);
}

const struct kind auto_expiring_kind = {
    .name = "expiring",
    .version = 2,
    .layout = &bits_layout,
    .default_capacity = 100000,
    .hashed_keys = 1e12,
    .steady_segments = STEPS + 2,
    .reserves_room = true,
    .plan = plan,
    .steps = STEPS,
    .answers = segment_unexpired,
    .step_is_over = step_is_over,
    .to_delete = to_delete,
};

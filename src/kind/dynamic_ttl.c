/*
 * A dynamic filter with a TTL. Adds go to the newest segment, and reuse its expired slots. The next
 * begins when a key finds no room, when a deadline no longer fits, or when a smaller one would do.
 * Older ones are deleted once their keys have expired.
 */
#include <math.h>

#include "kind/dynamic.h"

enum {
    SPARE_STEPS = 15 /* for jumps of the clock, which look like steps */
};

static const double SLACK = 1.15; /* for the flow to rise, and again for it to fall */
static const double BURST_PAGES_A_KEY = 19.5 / PAGE_BYTES;
static const double LIVE_FOR_EACH = (double)LIFE_STEPS / TTL_STEPS; /* of the keys in a TTL */

static const struct shape *newest_of(const struct shape_list *list)
{
    return &list->shapes[list->count - 1];
}

/* Of the newest segment; below 0 if the clock has been set back. */
static int64_t age_in_steps(const struct shape_list *list, uint64_t now_ms)
{
    uint64_t ttl_ms = list->params.ttl_ms;
    return (int64_t)step_at(ttl_ms, now_ms) - (int64_t)step_at(ttl_ms, newest_of(list)->start_ms);
}

/* Two clocks that disagree would otherwise start a segment on every add. */
static bool may_start_over(const struct shape_list *list, uint64_t now_ms)
{
    bool lately = false;
    for (unsigned i = 0; i < list->count; i++)
        lately |= now_ms - list->shapes[i].start_ms < 2 * list->params.ttl_ms;
    return list->count < (lately ? MAX_SEGMENTS / 2 : MAX_SEGMENTS);
}

/* Deadlines never wrap. One from before the segment's start can be put off, at worst. */
static bool deadline_misfits(const struct shape_list *list, uint64_t now_ms)
{
    int64_t deadline = age_in_steps(list, now_ms) + LIFE_STEPS;
    return deadline > (int64_t)highest_tag(layout_of(&newest_of(list)->geometry)) ||
           (deadline < 1 && may_start_over(list, now_ms));
}

/* Each slot answers for itself, so only a policy that has the history hears "no". */
static bool answers(const struct shape_list *list, unsigned index, uint64_t now_ms)
{
    return !list->history || list->history->last_ends[index] > step_at(list->params.ttl_ms, now_ms);
}

/*
 * By a step that two writers agree on, so that one wrong reading deletes nothing. If its keys lie
 * in the future, some clock was wrong, and only time that the newest segment has lived through
 * counts.
 */
static bool has_ended(const struct shape_list *list, unsigned index, uint64_t now_ms)
{
    const struct step_history *history = list->history;
    uint64_t end = history->last_ends[index];
    return end <= history->sure || (end > step_at(list->params.ttl_ms, now_ms) + LIFE_STEPS + 1 &&
                                    history->lived >= LIFE_STEPS + SPARE_STEPS);
}

/* A full list may get no later reading to confirm the time, so there the caller's must do. */
static unsigned to_delete(const struct shape_list *list, uint64_t now_ms)
{
    unsigned count = 0;
    while (count + 1 < list->count && has_ended(list, count, now_ms))
        count++;
    return count || list->count < MAX_SEGMENTS ? count : !answers(list, 0, now_ms);
}

/* Narrow slots need the error rate for two segments, or every other one would have wide slots. */
static const struct layout *layout_for(const struct shape_list *list, unsigned segments)
{
    struct shape_list empty = {.params = list->params};
    const struct layout *usual = affordable_layout(&empty, TIMED_LAYOUTS, 2);
    return usual == &timed_64_layout ? usual : affordable_layout(list, TIMED_LAYOUTS, segments);
}

/* Small segments get more, so that they change seldom. */
static double with_slack(double pages, double small_pages)
{
    return fmax(SLACK * pages, fmin(2 * pages, small_pages));
}

/* For this many live keys. A filter that was given a capacity keeps room for that. */
static double steady_pages(const struct shape_list *list, const struct layout *layout, double keys)
{
    double given = (double)list->params.capacity * LIVE_FOR_EACH;
    if (!has_filled(keys, given, HUGE_VAL))
        return (double)slots_pages(layout, given);
    double pages = (double)slots_pages(layout, keys);
    return with_slack(pages, pages > 1 ? SMALL_FILTER_PAGES / 2.0 : 1);
}

/* Keys that came in a few steps may be the start of many more. */
static double sure_keys(const struct step_history *history)
{
    bool recent = history->sure_span && history->sure_span < LIFE_STEPS / 2;
    return (double)history->sure_load * (recent ? LIFE_STEPS / (double)history->sure_span : 1);
}

static bool should_shrink(const struct shape_list *list)
{
    if (list->count > 1 || !list->history->sure)
        return false;
    double keys = fmax(sure_keys(list->history), (double)list->loads[0]);
    double pages = steady_pages(list, layout_for(list, 1), keys);
    return (double)list->shapes[0].geometry.pages > with_slack(pages, SMALL_FILTER_PAGES);
}

/* For the flow that filled the newest segment, as far as memory allows: a burst may end soon. */
static double grown_pages(const struct shape_list *list, const struct layout *layout,
                          uint64_t now_ms)
{
    double keys = totals_of(list).keys;
    double live_pages = 0;
    for (unsigned i = 0; i < list->count; i++)
        live_pages += answers(list, i, now_ms) ? (double)list->shapes[i].geometry.pages : 0;
    double steps = fmin(fmax((double)age_in_steps(list, now_ms) + 1, 1), LIFE_STEPS);
    double load = fmax((double)list->loads[list->count - 1], (double)newest_of(list)->room);
    double wanted = steady_pages(list, layout, fmax(load * LIFE_STEPS / steps, keys));
    double allowed = fmax(small_growth(live_pages), BURST_PAGES_A_KEY * keys - live_pages);
    return fmin(wanted, fmax(allowed, (double)slots_pages(layout, keys / 3)));
}

static double next_pages(const struct shape_list *list, const struct layout **layout,
                         uint64_t now_ms)
{
    const struct shape *newest = newest_of(list);
    double pages = (double)newest->geometry.pages;
    double keys = totals_of(list).keys;
    *layout = layout_for(list, 1);
    if (deadline_misfits(list, now_ms))
        return steady_pages(list, *layout, keys);
    if (should_shrink(list))
        return steady_pages(list, *layout, fmax(keys, sure_keys(list->history)));
    if (!has_filled((double)list->loads[list->count - 1], (double)newest->room, pages))
        return pages;
    *layout = layout_for(list, 2); /* leaves enough of the rate for when the flow has settled */
    return grown_pages(list, *layout, now_ms);
}

static struct shape plan(const struct shape_list *list, uint64_t now_ms)
{
    const struct layout *layout = layout_for(list, 1);
    double pages = list->count ? next_pages(list, &layout, now_ms) : steady_pages(list, layout, 0);
    double given = steady_pages(list, layout, 0);
    struct shape shape = dynamic_shape(
        list, layout, fmin(pages, fmax(pages_within(pages, list->most_bytes), given)));
    shape.room = (uint64_t)ceil((double)shape.room / LIVE_FOR_EACH);
    shape.start_ms = now_ms;
    return shape;
}

const struct kind dynamic_ttl_kind = {
    .name = "dynamic",
    .version = 2,
    .layout = &timed_32_layout,
    .hashed_keys = 1e12,
    .steady_segments = 2, /* for a TTL after each change of segment */
    .removes = true,
    .plan = plan,
    .steps = TTL_STEPS,
    .answers = answers,
    .step_is_over = deadline_misfits,
    .to_delete = to_delete,
    .should_shrink = should_shrink,
};

#include "kind/expiring.h"

/* Two clocks that disagree would otherwise start a segment on every add. */
enum {
    SET_BACK_SEGMENTS = 8,
    MOST_SEGMENTS = 16
};

static uint64_t start_of(const struct view *view, unsigned index)
{
    return view->segments[index]->fixed.shape.start_ms;
}

static uint64_t step_ms(const struct view *view)
{
    return view->entry.params.ttl_ms / 2;
}

static bool in_the_future(const struct view *view, unsigned index, uint64_t now_ms)
{
    return start_of(view, index) > now_ms + step_ms(view);
}

bool segment_unexpired(const struct view *view, unsigned index, uint64_t now_ms)
{
    uint64_t ttl_ms = view->entry.params.ttl_ms;
    if (!in_the_future(view, index, now_ms))
        return now_ms < start_of(view, index) + step_ms(view) + ttl_ms;
    /* The clock was set back. All that is known of these keys is that later segments are later. */
    for (unsigned later = index + 1; later < view->count; later++)
        if (start_of(view, later) + ttl_ms < now_ms)
            return false;
    return true;
}

static unsigned count_unexpired(const struct view *view, uint64_t now_ms)
{
    unsigned count = 0;
    for (unsigned i = 0; i < view->count; i++)
        count += segment_unexpired(view, i, now_ms);
    return count;
}

/* Never at the price of a live segment. */
static bool has_room_to_start_over(const struct view *view, uint64_t now_ms)
{
    return count_unexpired(view, now_ms) < SET_BACK_SEGMENTS &&
           (view->count < MOST_SEGMENTS || !segment_unexpired(view, 0, now_ms));
}

bool step_is_over(const struct view *view, uint64_t now_ms)
{
    unsigned newest = view->count - 1;
    return now_ms >= start_of(view, newest) + step_ms(view) ||
           (in_the_future(view, newest, now_ms) && has_room_to_start_over(view, now_ms));
}

/* It must have expired by the last step's clock too, so that one wrong clock deletes nothing. */
static bool may_go(const struct view *view, unsigned index, uint64_t now_ms)
{
    return !segment_unexpired(view, index, now_ms) &&
           !segment_unexpired(view, index, start_of(view, view->count - 1));
}

/* Two, so that extra files drain away; no more, so that a clock that stays ahead does little. */
unsigned segments_to_delete(const struct view *view, uint64_t now_ms)
{
    if (!may_go(view, 0, now_ms))
        return view->count >= MOST_SEGMENTS;
    return 1 + may_go(view, 1, now_ms); /* the newest never may, so there is a second */
}

/*
 * An expiring filter's segment takes adds for half a TTL and answers for one and a half. Each
 * caller judges by its own clock, so a reader needs no writer to make keys expire.
 */
#ifndef EVB_EXPIRING_H
#define EVB_EXPIRING_H

#include "local/handle/view.h"

bool segment_unexpired(const struct view *view, unsigned index, uint64_t now_ms);

/* For any kind of filter. */
static inline bool segment_live(const struct view *view, unsigned index, uint64_t now_ms)
{
    return !view_is(view, EVB_EXPIRING) || segment_unexpired(view, index, now_ms);
}

/* Whether an add needs a new segment. */
bool step_is_over(const struct view *view, uint64_t now_ms);

/* How many of the oldest segments go when a new one starts. */
unsigned segments_to_delete(const struct view *view, uint64_t now_ms);

#endif

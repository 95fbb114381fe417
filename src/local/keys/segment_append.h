/* Filters of several segments: sharing out a growing one's room, and appending the next segment. */
#ifndef EVB_SEGMENT_APPEND_H
#define EVB_SEGMENT_APPEND_H

#include "local/handle/view.h"

/* Room for as many of `keys` as fit or, if `overdraw`, for all. Return what is not used. */
size_t reserve_room(const struct segment *segment, size_t keys, bool overdraw);
void return_room(const struct segment *segment, size_t keys);

/* Succeeds, too, if the filter has changed since `view`: the caller looks again either way. */
int append_segment(const char *directory, const struct view *view, uint64_t now_ms);

#endif

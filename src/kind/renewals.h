/* Counting the keys of a filter with EVB_REFRESH, where a renewed key is in several segments. */
#ifndef EVB_RENEWALS_H
#define EVB_RENEWALS_H

#include "kind/kind.h"

/*
 * The different keys in the segments that answer. A renewed key is in several; it is taken to be in
 * an earlier one that answers if the loads allow that, so this can fall short.
 */
uint64_t different_keys(const struct shape_list *list);

/* Whether renewed keys set the same cells in each segment, so that they are wrong together. */
bool segments_overlap(const struct shape_list *list);

/* Corrects a sum over the segments' contents for the keys that are in several. */
void count_renewals_once(const struct shape_list *list, evb_info *info);
/* The same if they overlap, by what one segment with all their keys would hold. */
void count_overlap_once(struct contents united, evb_info *info);

#endif

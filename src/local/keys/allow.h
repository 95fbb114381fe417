/* Changing a filter's allow-list. */
#ifndef EVB_ALLOW_H
#define EVB_ALLOW_H

#include "local/handle/filter.h"

int local_allow_add(evb_filter *filter, const evb_key *keys, size_t count, bool *changed);
int local_allow_remove(evb_filter *filter, const evb_key *keys, size_t count, bool *changed);
int local_allow_list(evb_filter *filter, evb_key_fn *visit, void *context);

/* For keys whose bits were set in `view`. `changed` may be NULL. 0, SWAPPED or an error. */
int allow_take_off(const char *directory, const struct view *view, const evb_key *keys,
                   size_t count, bool *changed);

#endif

/* Changing a filter's allow-list. */
#ifndef EVB_ALLOW_H
#define EVB_ALLOW_H

#include "local/handle/view.h"

/* Not an error: the files are no longer those of the caller's view, so it must look again. */
enum {
    SWAPPED = -1
};

/* For keys whose bits were set in `view`. `changed` may be NULL. 0, SWAPPED or an error. */
int allow_take_off(const char *directory, const struct view *view, const evb_key *keys,
                   size_t count, bool *changed);

#endif

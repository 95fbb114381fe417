/* Putting a filter on disk, on request and when its last writer closes it. */
#ifndef EVB_SYNC_H
#define EVB_SYNC_H

#include "local/handle/filter.h"

int filter_sync(evb_filter *handle, const char *mark, unsigned flags);
int filter_close(evb_filter *handle);

#endif

/* A local filter's counts and statistics, and reading it into memory. */
#ifndef EVB_DESCRIBE_H
#define EVB_DESCRIBE_H

#include "local/handle/filter.h"

int view_describe(const struct view *view, const char *directory, unsigned flags, uint64_t now_ms,
                  evb_info **info);

int filter_count(evb_filter *handle, uint64_t *count, int64_t *room);
int filter_generation(evb_filter *handle, uint64_t *generation);
int filter_deadline(evb_filter *handle, uint64_t *deadline_ms);
int filter_describe(evb_filter *handle, unsigned flags, evb_info **info);
int filter_warm(evb_filter *handle);

#endif

/* Building an evb_info, for any back end. */
#ifndef EVB_INFO_H
#define EVB_INFO_H

#include "kind/params.h"

/* With the options filled in and everything else zero. `name` and `mark` may be NULL. */
int info_new(const struct params *params, const char *name, const char *mark, evb_info **info);

/* Appends a copy of `path` to `files`. */
int info_add_file(evb_info *info, const char *path);

/* Counts a segment's size in. Call it oldest first. */
void info_add_size(evb_info *info, const struct shape *shape);

/* What a segment holds, worked out from its count. */
struct contents predict_contents(const struct table *table, const struct kind *kind,
                                 uint64_t count);

/* Counts its contents in, after its size. Not for an expired segment. */
void info_add_contents(evb_info *info, const struct geometry *geometry, struct contents contents);

void info_free(evb_info *info);

#endif

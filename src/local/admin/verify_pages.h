/*
 * Finding pages whose fill is impossible. Keys fall on pages at random, so every page is within
 * a known distance of the typical one, and the count says how full that must be at least.
 */
#ifndef EVB_VERIFY_PAGES_H
#define EVB_VERIFY_PAGES_H

#include "local/handle/view.h"

/* 0, EVB_NO_MEMORY, or EVB_DAMAGED with a message that names `path` and the first bad page. */
int verify_pages(const struct view *view, const struct segment *segment, const char *path,
                 bool unclean);

#endif

/* Bringing a copy's segment files up to date, with no word to its catalog. */
#ifndef EVB_MIRROR_FILES_H
#define EVB_MIRROR_FILES_H

#include "local/handle/view.h"

/* Durably. Adds the size of the pages that changed to `*bytes_written`. */
int mirror_files(const struct view *source, const char *directory, uint64_t *bytes_written);

#endif

/* Having a segment's layout look for damage in its pages. */
#ifndef EVB_VERIFY_SEGMENT_H
#define EVB_VERIFY_SEGMENT_H

#include "local/handle/view.h"

int verify_segment(const struct view *view, const struct segment *segment, const char *directory,
                   bool unclean);

/* Before a copy is made of it. Only checksums are sure enough to refuse one. */
int verify_checksums(const struct view *view, const char *directory);
/* Of a copy that should have this header. */
int verify_file_checksums(const char *directory, const struct fixed_header *fixed,
                          const char *suffix);

#endif

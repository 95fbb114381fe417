/* Writing a static segment's pages in order: the levels, their checksums, the directory. */
#ifndef EVB_LEVEL_WRITER_H
#define EVB_LEVEL_WRITER_H

#include "base/checksum.h"
#include "layout/static.h"
#include "local/storage/draft.h"

/* Start from zeros and `file`, and free `sums`. */
struct level_writer {
    XXH3_state_t sum;
    const struct file *file;
    uint64_t bytes; /* of the levels so far */
    uint64_t pages; /* of those that have begun */
    uint64_t *sums;
    unsigned levels;
    struct level_directory directory;
};

#define fail_uneven()                                                                              \
    fail(EVB_INVALID, "the keys' hashes are too uneven to be chance; build with another seed")

/* Allocates its disk space. */
int level_begin(struct level_writer *writer, uint64_t pages);
int level_write(struct level_writer *writer, const unsigned char *lines, size_t size);
/* Gives the pages of the whole segment. */
int levels_end(struct level_writer *writer, uint64_t *pages);

#endif

/* A static segment's directory of levels, kept as they are written. */
#ifndef EVB_LEVEL_WRITER_H
#define EVB_LEVEL_WRITER_H

#include "layout/static.h"
#include "local/build/sealed_writer.h"

struct level_writer {
    struct sealed_writer sealed; /* which takes the levels' lines */
    unsigned levels;
    struct level_directory directory;
};

#define fail_uneven()                                                                              \
    fail(EVB_INVALID, "too many keys have similar hashes, as if they were chosen to collide; "     \
                      "build with another seed")

/* Allocates its disk space. */
int level_begin(struct level_writer *writer, uint64_t pages);
/* Gives the pages of the whole segment. */
int levels_end(struct level_writer *writer, uint64_t *pages);

#endif

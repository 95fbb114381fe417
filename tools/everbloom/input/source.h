/* The bytes of an input, decompressed if they start as a compressed file does. */
#ifndef SOURCE_H
#define SOURCE_H

#include "input/reader.h"

enum {
    SOURCE_FAILED = -1, /* or stopped, if there is no problem */
    SOURCE_LATE = -2
};

/* Start with all zero but for the first three fields. */
struct source {
    int fd;
    int stop_fd;
    bool is_plain; /* known not to be compressed, or not to be treated so */

    uint64_t bytes_read; /* from the descriptor; the caller may reset it */
    bool stopped;
    bool ended;
    char problem[512];

    const struct formats *formats;
    struct unpacker *unpacker;
    char *packed;
    size_t packed_size; /* read, and not yet given to the unpacker */
};

/*
 * Reads up to READ_BYTES, and returns their number or 0 at the end. Unless `deadline_ms` is 0, it
 * waits for plain input only until then.
 */
ssize_t source_read(struct source *source, char *into, uint64_t deadline_ms);

void source_close(struct source *source);

#endif

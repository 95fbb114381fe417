/* The bytes of an input, decompressed if they start as a compressed file does. */
#ifndef SOURCE_H
#define SOURCE_H

#include "input/reader.h"

enum {
    SOURCE_FAILED = -1, /* or stopped, if there is no problem */
    SOURCE_LATE = -2,
    MAX_LAYERS = 4 /* a web server may compress a file that is compressed already */
};

/* One compression, and the bytes that wait to be decompressed. */
struct layer {
    struct unpacker *unpacker;
    char *packed;
    struct flow flow;
    const char *problem; /* held back until the bytes before it are handed on */
};

/* Start with all zero but for the first four fields. */
struct source {
    int fd;
    int stop_fd;
    bool is_plain;  /* what the layers give is not compressed, or not to be treated so */
    bool is_filter; /* binary, with no records */

    _Atomic uint64_t bytes_read; /* from the descriptor; the caller may reset it */
    bool stopped;
    bool ended;
    char problem[512];

    const struct formats *formats;
    struct layer layers[MAX_LAYERS]; /* the outermost first */
    size_t depth;
};

/*
 * Reads up to READ_BYTES, and returns their number or 0 at the end. Unless `deadline_ms` is 0, it
 * waits only until then.
 */
ssize_t source_read(struct source *source, char *into, uint64_t deadline_ms);

/* False if the rest of this file is surely not compressed. It takes nothing from a pipe. */
bool filter_may_be_packed(int fd);

void source_close(struct source *source);

/* ---- ahead.c ---- */

struct ahead;

/*
 * For a source that has been read from. Other threads then use it, until ahead_end(). NULL if there
 * are none, or memory ran out.
 */
struct ahead *ahead_start(struct source *source);
ssize_t ahead_read(struct ahead *ahead, char *into, uint64_t deadline_ms); /* as source_read() */
void ahead_end(struct ahead *ahead);                                       /* takes NULL */

#endif

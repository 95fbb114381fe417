/* The progress line of a command that reads keys. */
#ifndef PROGRESS_H
#define PROGRESS_H

#include "input/request.h"

enum {
    TICK_MS = 250
};

struct progress {
    bool on_terminal;
    uint64_t started_ms;
    uint64_t ticked_ms;
    uint64_t input_bytes; /* 0 if not known */
    uint64_t bytes_read;  /* for the caller to count */
};

struct progress progress_start(const struct request *request, bool prints, uint64_t input_bytes);

/* True once in TICK_MS. */
bool progress_tick(struct progress *progress);

/* Only on a terminal, and not in a short run. */
bool progress_shows(const struct progress *progress);

/* Draws nothing unless progress shows. */
void draw_reading(const struct progress *progress, uint64_t keys);

#endif

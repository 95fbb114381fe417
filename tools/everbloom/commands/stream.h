/* Runs a command's input through a filter, with all that the key commands have in common. */
#ifndef STREAM_H
#define STREAM_H

#include "commands/filter.h"

struct stream;

struct action {
    /* Optional: after the filter is opened and before any input is read. */
    enum status (*begin)(struct stream *stream);
    enum status (*apply)(struct stream *stream, const struct batch *batch);
    bool prints; /* records go to standard output */
    bool adds;   /* so the filter may pass its capacity */
    bool syncs;
    bool warms;
};

struct stream {
    const struct request *request;
    struct filter filter;
    evb_loader *loader; /* if `begin` opens one, the stream flushes and closes it */
    uint64_t keys;
    uint64_t hits; /* for the action to count */
    bool answers[BATCH_KEYS];
};

/* `stream` starts as all zero but for the request. Its counts outlast the call. */
enum status run_stream(struct stream *stream, const struct action *action);

#endif

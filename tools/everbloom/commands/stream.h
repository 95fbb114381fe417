/* Runs a command's input through a filter, with all that the key commands have in common. */
#ifndef STREAM_H
#define STREAM_H

#include "commands/filter.h"

struct label;
struct stream;

struct action {
    /* Optional: after the filter is opened and before any input is read. */
    enum status (*begin)(struct stream *stream);
    enum status (*apply)(struct stream *stream, const struct batch *batch);
    /* Optional: after the input, even bad input, and before the sync. Returns a library code. */
    int (*finish)(struct stream *stream);
    /* Optional: after an input that ended well, with no error and no signal. */
    enum status (*commit)(struct stream *stream);
    /* Optional: when the input pauses. Returns a library code. */
    int (*pause)(struct stream *stream);
    /* Optional: what is printed before a table's header. */
    const struct label *header_label;
    bool prints; /* records go to standard output */
    bool adds;   /* so the filter may pass its capacity */
    bool checks; /* so its answers suffer if the filter is past that */
    bool syncs;
    bool warms;
};

struct stream {
    const struct request *request;
    struct filter filter;
    evb_loader *loader;    /* if `begin` opens one, the stream flushes and closes it */
    evb_loader *gatherer;  /* gather.c's own, which the user does not hear of */
    uint64_t input_bytes;  /* 0 unless every input is a regular file */
    uint64_t keys;         /* with the batch in hand */
    uint64_t hits;         /* for the action to count */
    uint64_t pause_due_ms; /* if not 0, the input has paused when nothing comes by this time */
    void *context;         /* the action's own */
    bool answers[BATCH_KEYS];
};

/* `stream` starts as all zero but for the request. Its counts outlast the call. */
enum status run_stream(struct stream *stream, const struct action *action);

/* Says how many of its keys were no hits, if any. `reason` is followed by the filter's name. */
void note_unchanged(const struct stream *stream, const char *reason);

/* ---- gather.c ---- */

/* evb_add_many(), except that the keys may wait until finish_gathering(). */
int add_or_gather(struct stream *stream, const struct batch *batch);

/* Adds what add_or_gather() has held back for the sake of a long allow-list. */
int add_held_keys(struct stream *stream);

/* Writes the keys that still wait, if any. */
int finish_gathering(struct stream *stream);

#endif

/* A command's whole input as batches, which a second thread reads and splits ahead if it may. */
#ifndef FEED_H
#define FEED_H

#include "input/request.h"

struct feed;

enum feed_use {
    FEED_PLAIN,
    FEED_PRINTED, /* records go to standard output */
    FEED_WHOLE    /* a part of the input is of no use */
};

/* Refuses inputs that cannot work, before anything is changed. `bytes` is 0 if not known. */
enum status check_inputs(const struct request *request, bool prints, uint64_t *bytes);

/* A signal now ends the input after what was already read. Returns NULL after a message. */
struct feed *feed_start(const struct request *request, enum feed_use use);

/* Whether the input is refused, within the time, before its header or first record. */
bool feed_fails_at_once(struct feed *feed, uint64_t timeout_ms);

/*
 * False once the input has ended. Otherwise `*batch` is valid until the next call, or NULL if
 * none came within the time.
 */
bool feed_next(struct feed *feed, uint64_t timeout_ms, const struct batch **batch);

/* Stops reading, reports bad input and frees the feed. */
enum status feed_finish(struct feed *feed);

/* report.c: tells the user what a reader skipped, or may have read wrongly. */
void report_findings(const char *name, const struct format *format, const struct findings *found);

#endif

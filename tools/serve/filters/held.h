/*
 * Finding filters for commands. In Redis no key expires in the middle of a transaction. So one
 * holds on to the filters with deadlines that it finds, and still finds them once they are due.
 */
#ifndef HELD_H
#define HELD_H

#include "filters/handles.h"

enum {
    MOST_HELD = 64 /* those that are due first */
};

struct holder {
    struct held {
        struct handle *handle;
        uint64_t deadline_ms;
    } held[MOST_HELD];
    size_t count;
    uint64_t earliest_ms; /* 0 until it holds one, and is in the list */
    struct link link;
};

/* As handle_acquire() and handle_release(). Release one before acquiring the next. */
int filter_acquire(const char *name, struct handle **handle);
void filter_release(struct handle *handle);

/*
 * Describes a filter without keeping it open, so that a tool which asks about every filter pushes
 * none out of the cache. Free the result with evb_info_free().
 */
int filter_peek(const char *name, evb_info **info);

/* 0 if it is missing or cannot be read. */
uint64_t filter_bytes(const char *name);

/* Around a transaction, on its thread. */
void holding_begin(struct holder *holder);
void holding_end(void);

/* 0 unless this thread holds a filter of that name. */
uint64_t held_id(const char *name);

/* For when the transaction itself has ended or replaced the filter. */
void held_forget(const char *name);

/* Whether dropping the filters that are due now could take one from any transaction. */
bool held_any_due(void);

#endif

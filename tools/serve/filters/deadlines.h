/*
 * When whole filters end, as EXPIRE set it. Each deadline is a file in the store's folder
 * `deadlines`, named by the filter's id, that holds the time, a space and the filter's name.
 */
#ifndef DEADLINES_H
#define DEADLINES_H

#include "filters/handles.h"

struct deadline {
    struct name name; /* first, as the tree compares it */
    uint64_t id;      /* it holds only while this filter has the name */
    int64_t at_ms;    /* since 1970; 0 for none */
};

int64_t calendar_ms(void);

enum status deadlines_load(void);

/* From memory. False if the name has none. */
bool deadline_of(const char *name, struct deadline *deadline);

/* The same from its file, which another server on this store may have changed. */
bool deadline_reread(struct deadline *deadline);

/* Durably sets or, with a time of 0, deletes it. One thread at a time. False with errno set. */
bool deadline_store(const struct deadline *deadline);

/* Those that have passed, in an array to free. */
size_t deadlines_due(struct deadline **due);

#endif

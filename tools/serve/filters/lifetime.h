/* Filters as clients see them: one that is past its deadline is gone. Results are EVB_ codes. */
#ifndef LIFETIME_H
#define LIFETIME_H

#include "filters/deadlines.h"

/* Not the library's: a deadline could not be written, and errno says why. */
enum {
    DEADLINE_FAILED = -1
};

/* As handle_acquire(). */
int find_filter(const char *name, struct handle **handle);

/* Drops the filter if its time has come. Call it before giving a name to another. */
int expire_if_due(const char *name);
void expire_all_due(void);

int drop_filter(const char *name);

/* Its deadline goes with it. */
int rename_filter(const char *old_name, const char *new_name, unsigned flags);

/* 0 if it has none. */
int64_t deadline_ms(const struct handle *handle);
int set_deadline(const struct handle *handle, int64_t at_ms);

#endif

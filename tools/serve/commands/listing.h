/* The names of the store's filters. */
#ifndef LISTING_H
#define LISTING_H

#include "commands/command.h"

/* Start from zeros. */
struct listing {
    struct pattern *pattern; /* optional */
    struct buffer names;     /* in byte order, each with its NUL */
    size_t count;
};

/* NULL once it has put an error. Otherwise free it. */
struct pattern *read_pattern(struct replies *out, evb_key word);

/* False once it has put an error. Otherwise free the names. An unreadable filter is listed too. */
bool list_names(struct replies *out, const evb_key *pattern, struct listing *listing);

static inline const char *type_name(bool cuckoo)
{
    return cuckoo ? "MBbloomCF" : "MBbloom--";
}

#endif

/*
 * What stands behind the public functions that every kind of store has. api.c has checked the
 * arguments, the flags and the right to write before any of these is called.
 */
#ifndef EVB_BACKEND_H
#define EVB_BACKEND_H

#include "kind/params.h"

/* A back end's own structs start with these. */
struct evb_store {
    const struct backend *backend;
    char *location; /* malloc'ed, and freed by api.c; never holds a password */
    bool read_only;
};

/* Filled in by api.c. */
struct evb_filter {
    const struct backend *backend;
    bool read_only;
    char opened_as[EVB_MAX_NAME + 1];
};

struct backend {
    const char *description; /* "a Redis store" */
    void (*store_close)(evb_store *store);
    /* `filter` may be NULL. */
    int (*create)(evb_store *store, const char *name, const struct params *params, unsigned flags,
                  evb_filter **filter);
    int (*open)(evb_store *store, const char *name, unsigned flags, evb_filter **filter);
    int (*list)(evb_store *store, evb_list_fn *visit, void *context);
    int (*drop)(evb_store *store, const char *name);
    int (*import)(evb_store *store, const char *name, int fd, unsigned flags);

    int (*close)(evb_filter *filter);
    /* `is_new` may be NULL. These two set their results on failure too. */
    int (*add)(evb_filter *filter, const void *key, size_t size, bool *is_new);
    int (*check)(evb_filter *filter, const void *key, size_t size, bool *present);
    /* `count` is not 0, `is_new` starts all false, and api.c sets `present` after a failure. */
    int (*add_many)(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new);
    int (*check_many)(evb_filter *filter, const evb_key *keys, size_t count, bool *present);
    int (*count)(evb_filter *filter, uint64_t *count, bool *over_capacity);
    int (*describe)(evb_filter *filter, unsigned flags, evb_info **info);
    int (*sync)(evb_filter *filter, const char *mark, unsigned flags);
    int (*export)(evb_filter *filter, int fd);
};

extern const struct backend local_backend;

/* Each allocates the store and sets `backend` and `location`. */
int local_store_open(const char *directory, evb_store **store);
int redis_store_open(const char *url, evb_store **store); /* only with EVB_WITH_REDIS */

/* Guards for the functions that only local stores have. `action` is a verb, such as "rename". */
int require_local_store(const evb_store *store, const char *action, bool writes);
int require_local_filter(const evb_filter *filter, const char *action, bool writes);
int require_keys(const evb_key *keys, size_t count);
int require_flags(unsigned flags, unsigned known);

#endif

/*
 * What stands behind the public functions. src/api has checked the arguments, the flags and the
 * right to write before any of these is called. A missing entry means "not supported".
 */
#ifndef EVB_BACKEND_H
#define EVB_BACKEND_H

#include "backend/sharing.h"
#include "kind/params.h"

struct evb_store {
    const struct backend *backend;
    void *state; /* the back end's own */
    bool read_only;
    char location[]; /* never holds a password */
};

/* A back end's own handle starts with this, which src/api fills in. */
struct evb_filter {
    const struct backend *backend;
    bool read_only;
    bool fails_when_full;
    enum simd simd;
    struct sharing sharing;
    char opened_as[EVB_MAX_NAME + 1];
};

enum {
    LEAST_LOADER_BUFFER = 1 << 20
};

/* So few keys are faster by single calls, whose reads overlap. A test of small batches lowers it.
 */
#ifndef FEW_KEYS
#define FEW_KEYS 6
#endif

struct loader;

/* A back end's own builder starts with this, which src/api fills in. */
struct evb_builder {
    const struct backend *backend;
    evb_build_state state;
    bool ended; /* by a failure, or by finishing */
};

typedef int keys_fn(evb_filter *filter, const evb_key *keys, size_t count, bool *results);

struct store_facts {
    unsigned version;
    bool is_mirror;
};

struct backend {
    const char *description; /* "a Redis store" */
    bool remote;
    void (*store_close)(evb_store *store);                     /* frees `state`, if there is any */
    int (*facts)(evb_store *store, struct store_facts *facts); /* optional */
    int (*may_evict)(evb_store *store, bool *may_evict);       /* optional */
    /* `filter` may be NULL. */
    int (*create)(evb_store *store, const char *name, const struct params *params, unsigned flags,
                  evb_filter **filter);
    int (*open)(evb_store *store, const char *name, unsigned flags, evb_filter **filter);
    int (*list)(evb_store *store, evb_list_fn *visit, void *context);
    int (*list_names)(evb_store *store, evb_name_fn *visit, void *context);
    int (*totals)(evb_store *store, evb_totals *totals);
    int (*store_sync)(evb_store *store);
    int (*drop)(evb_store *store, const char *name);
    int (*clear)(evb_store *store, const char *name);
    int (*grow)(evb_store *store, const char *name);
    int (*rename)(evb_store *store, const char *old_name, const char *new_name, unsigned flags);
    /* An `at_ms` of 0 ends the deadline. Without this entry, `rename` gets no EVB_KEEP_DEADLINE. */
    int (*set_deadline)(evb_store *store, const char *name, uint64_t id, uint64_t at_ms,
                        unsigned conditions, bool *set);
    int (*drop_due)(evb_store *store, const char *name, evb_name_fn *visit, void *context);
    int (*import)(evb_store *store, const char *name, int fd, unsigned flags);
    int (*import_from)(evb_store *store, const char *name, int fd,
                       const evb_import_options *options, unsigned flags);
    int (*mirror)(evb_store *store, evb_store *target, uint64_t *bytes_written);
    int (*verify)(evb_store *store, const char *name, evb_report_fn *report, void *context);
    int (*repair)(evb_store *store, evb_report_fn *report, void *context);

    int (*builder_open)(evb_store *store, const char *name, const struct params *params,
                        uint64_t buffer_bytes, unsigned flags, evb_builder **builder);
    int (*builder_add)(evb_builder *builder, const evb_key *keys, size_t count);
    int (*builder_finish)(evb_builder *builder, unsigned threads, evb_progress_fn *progress,
                          void *context);
    void (*builder_close)(evb_builder *builder);

    int (*close)(evb_filter *filter);
    /* These two may be missing where there is nothing to do. `count` is not 0. */
    int (*rest)(evb_filter *filter);
    int (*begin_adds)(evb_filter *const *filters, size_t count);
    void (*guard_growth)(evb_filter *filter, evb_growth_fn *allows, void *context);
    /* Optional short cuts for one key, which set their results on failure too. `is_new` may be
     * NULL. */
    int (*add)(evb_filter *filter, const void *key, size_t size, bool *is_new);
    int (*check)(evb_filter *filter, const void *key, size_t size, bool *present);
    /* `count` is not 0, `is_new` starts all false, and src/api sets `present` after a failure. */
    keys_fn *add_many;
    keys_fn *add_if_absent;   /* may be missing where no kind counts repeats */
    keys_fn *add_many_shared; /* these two in their place, for a handle with threads */
    keys_fn *add_if_absent_shared;
    keys_fn *check_many;
    int (*count)(evb_filter *filter, uint64_t *count, int64_t *room); /* as kind_room() */
    int (*room)(evb_filter *filter,
                int64_t *room); /* optional and faster; INT64_MAX if it has no end */
    int (*read_entry)(evb_filter *filter, uint64_t *generation, uint64_t *deadline_ms);
    int (*describe)(evb_filter *filter, unsigned flags, evb_info **info);
    int (*sync)(evb_filter *filter, const char *mark, unsigned flags);
    int (*export)(evb_filter *filter, int fd);
    int (*merge)(evb_filter *filter, evb_filter *const *sources, size_t count);
    int (*warm)(evb_filter *filter); /* may be missing where there is nothing to do */

    /* The results may be NULL, and start all false. */
    keys_fn *remove_many;
    int (*key_counts)(evb_filter *filter, const evb_key *keys, size_t count, unsigned *times);
    keys_fn *allow_add;
    keys_fn *allow_remove;
    int (*allow_list)(evb_filter *filter, evb_key_fn *visit, void *context);

    /* If this is missing, or leaves `loader` NULL, keys are added as they come. */
    int (*loader_open)(evb_filter *filter, uint64_t buffer_bytes, struct loader **loader);
    int (*loader_add)(struct loader *loader, const evb_key *keys, size_t count);
    int (*loader_flush)(struct loader *loader, uint64_t *bytes_written);
    void (*loader_free)(struct loader *loader);
};

int store_new(const struct backend *backend, const char *location, void *state, evb_store **store);

int local_store_open(const char *directory, evb_store **store);

#endif

/* The checks of arguments that the public functions share. Each gives 0 or the error. */
#ifndef EVB_REQUIRE_H
#define EVB_REQUIRE_H

#include "backend/backend.h"
#include "base/error.h"
#include "base/sys.h"

enum access {
    READING,
    WRITING
};

static inline int require_flags(unsigned flags, unsigned known)
{
    return flags & ~known ? fail(EVB_INVALID, "flags %#x do not apply here", flags & ~known) : 0;
}

static inline int require_keys(const evb_key *keys, size_t count)
{
    if (count && !keys)
        return fail(EVB_INVALID, "the array of keys is NULL");
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        if (__builtin_expect(!keys[i].data, 0) && keys[i].size)
            return fail(EVB_INVALID, "a key is NULL but its size is %zu", keys[i].size);
    return 0;
}

static inline int require_result(const void *pointer)
{
    return pointer ? 0 : fail(EVB_INVALID, "the argument for the result is NULL");
}

/* So that a failure leaves 0, false or NULL there. */
#define clear_result(pointer) ((pointer) ? (*(pointer) = 0, 0) : require_result(NULL))

static inline int require_visitor(bool given)
{
    return given ? 0 : fail(EVB_INVALID, "cannot list: the function to call is NULL");
}

static inline int draw_seed(struct params *params)
{
    return params->flags & EVB_RANDOM_SEED ? sys_random(&params->seed) : 0;
}

static inline int read_options(const evb_options *options, struct params *params)
{
    int code = params_from_options(options, EVB_AUTO, params);
    return code ? code : draw_seed(params);
}

/* That the handle exists, has this entry in its table, and allows this. `action` is a verb. */
#define require_store(store, entry, action, access)                                                \
    check_store(store, (store) && (store)->backend->entry, action, access)
#define require_filter(filter, entry, action, access)                                              \
    check_filter(filter, (filter) && (filter)->backend->entry, action, access)

static inline int fail_unsupported(const struct backend *backend, const char *action)
{
    return fail(EVB_UNSUPPORTED, "cannot %s: %s does not support that", action,
                backend->description);
}

static inline int check_store(const evb_store *store, bool supported, const char *action,
                              enum access access)
{
    if (!store)
        return fail(EVB_INVALID, "cannot %s: the store is NULL", action);
    if (!supported)
        return fail_unsupported(store->backend, action);
    if (access == WRITING && store->read_only)
        return fail(EVB_READ_ONLY, "cannot %s: %s was opened read-only", action, store->location);
    return 0;
}

static inline int check_filter(const evb_filter *filter, bool supported, const char *action,
                               enum access access)
{
    if (!filter)
        return fail(EVB_INVALID, "cannot %s: the filter is NULL", action);
    if (!supported)
        return fail_unsupported(filter->backend, action);
    if (access == WRITING && filter->read_only)
        return fail(EVB_READ_ONLY, "cannot %s: filter '%s' was opened read-only", action,
                    filter->opened_as);
    return 0;
}

#endif

/* The public functions that every back end has: argument checks, then the back end's own. */
#include <stdlib.h>
#include <string.h>

#include "backend/backend.h"
#include "base/error.h"
#include "base/sys.h"
#include "base/text.h"

#define OPEN_FLAGS                                                                                 \
    (EVB_OPEN_READ_ONLY | EVB_OPEN_CLEAN | EVB_OPEN_NO_SYNC | EVB_OPEN_PLAIN_C |                   \
     EVB_OPEN_SMALL_PAGES)

const char *evb_version(void)
{
    return EVB_VERSION;
}

int require_flags(unsigned flags, unsigned known)
{
    return flags & ~known ? fail(EVB_INVALID, "flags %#x do not apply here", flags & ~known) : 0;
}

int require_keys(const evb_key *keys, size_t count)
{
    if (count && !keys)
        return fail(EVB_INVALID, "the array of keys is NULL");
    for (size_t i = 0; i < count; i++)
        if (!keys[i].data && keys[i].size)
            return fail(EVB_INVALID, "a key is NULL but its size is %zu", keys[i].size);
    return 0;
}

static int require_result(const void *pointer)
{
    return pointer ? 0 : fail(EVB_INVALID, "the argument for the result is NULL");
}

static int require_store(const evb_store *store, const char *action, bool writes)
{
    if (!store)
        return fail(EVB_INVALID, "cannot %s: the store is NULL", action);
    if (writes && store->read_only)
        return fail(EVB_READ_ONLY, "cannot %s: %s was opened read-only", action, store->location);
    return 0;
}

static int require_filter(const evb_filter *filter, const char *action, bool writes)
{
    if (!filter)
        return fail(EVB_INVALID, "cannot %s: the filter is NULL", action);
    if (writes && filter->read_only)
        return fail(EVB_READ_ONLY, "cannot %s: filter '%s' was opened read-only", action,
                    filter->opened_as);
    return 0;
}

static int require_local(const struct backend *backend, const char *action)
{
    if (backend == &local_backend)
        return 0;
    return fail(EVB_UNSUPPORTED, "cannot %s: %s does not support that", action,
                backend->description);
}

int require_local_store(const evb_store *store, const char *action, bool writes)
{
    int code = store ? require_local(store->backend, action) : 0;
    return code ? code : require_store(store, action, writes);
}

int require_local_filter(const evb_filter *filter, const char *action, bool writes)
{
    int code = filter ? require_local(filter->backend, action) : 0;
    return code ? code : require_filter(filter, action, writes);
}

static int require_named(const evb_store *store, const char *name, const char *action, bool writes)
{
    int code = require_store(store, action, writes);
    return code ? code : require_name(name);
}

/* A mistyped URL must not become a private directory, nor be echoed: it may hold a password. */
static int open_location(const char *location, evb_store **store)
{
    if (location[strcspn(location, ":/")] != ':')
        return local_store_open(location, store);
    size_t scheme = strspn(location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+-");
    if (!scheme || strncmp(location + scheme, "://", 3) != 0)
        return fail(EVB_INVALID,
                    "the store's location has a colon but does not start with "
                    "redis://; if it is a directory, put ./ before it or give its full path");
    if (strncmp(location, "redis://", 8) != 0)
        return fail(EVB_UNSUPPORTED, "a store is a directory or redis://; %.*s:// is not supported",
                    (int)scheme, location);
#ifdef EVB_WITH_REDIS
    return redis_store_open(location, store);
#else
    return fail(EVB_UNSUPPORTED, "this everbloom was built without the Redis back end");
#endif
}

static int open_default(evb_store **store)
{
    const char *chosen = getenv("EVERBLOOM_STORE");
    const char *data = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    if (chosen && chosen[0])
        return open_location(chosen, store);
    if (data && data[0] == '/')
        return local_store_open(path_in(data, "everbloom").text, store);
    if (home && home[0])
        return local_store_open(path_in(home, ".local/share/everbloom").text, store);
    return fail(EVB_INVALID, "no store was given, and neither EVERBLOOM_STORE nor HOME is set");
}

int evb_store_open(const char *location, unsigned flags, evb_store **store)
{
    int code = require_result(store);
    if (code)
        return code;
    *store = NULL;
    code = require_flags(flags, EVB_OPEN_READ_ONLY);
    if (!code)
        code = location ? open_location(location, store) : open_default(store);
    if (!code)
        (*store)->read_only = flags & EVB_OPEN_READ_ONLY;
    return code;
}

void evb_store_close(evb_store *store)
{
    if (!store)
        return;
    char *location = store->location;
    store->backend->store_close(store);
    free(location);
}

const char *evb_store_location(const evb_store *store)
{
    return store ? store->location : NULL;
}

static void start_handle(evb_filter *filter, const evb_store *store, const char *name,
                         unsigned flags)
{
    filter->backend = store->backend;
    filter->read_only = flags & EVB_OPEN_READ_ONLY;
    memcpy(filter->opened_as, name, strlen(name) + 1);
}

int evb_create(evb_store *store, const char *name, const evb_options *options, unsigned flags,
               evb_filter **filter)
{
    if (filter)
        *filter = NULL;
    struct params params;
    int code = require_named(store, name, "create a filter", true);
    if (!code)
        code = require_flags(flags, OPEN_FLAGS | EVB_IF_MISSING);
    if (!code)
        code = in_filter(params_from_options(options, &params), name);
    if (!code)
        code = store->backend->create(store, name, &params, flags, filter);
    if (!code && filter)
        start_handle(*filter, store, name, flags);
    return code;
}

int evb_open(evb_store *store, const char *name, unsigned flags, evb_filter **filter)
{
    int code = require_result(filter);
    if (code)
        return code;
    *filter = NULL;
    code = require_named(store, name, "open a filter", false);
    if (!code)
        code = require_flags(flags, OPEN_FLAGS);
    if (code)
        return code;
    flags |= store->read_only ? EVB_OPEN_READ_ONLY : 0;
    code = store->backend->open(store, name, flags, filter);
    if (!code)
        start_handle(*filter, store, name, flags);
    return code;
}

int evb_list(evb_store *store, evb_list_fn *visit, void *context)
{
    int code = require_store(store, "list", false);
    if (!code && !visit)
        code = fail(EVB_INVALID, "cannot list: the function to call is NULL");
    return code ? code : store->backend->list(store, visit, context);
}

int evb_drop(evb_store *store, const char *name)
{
    int code = require_named(store, name, "drop a filter", true);
    return code ? code : store->backend->drop(store, name);
}

int evb_import(evb_store *store, const char *name, int fd, unsigned flags)
{
    int code = require_named(store, name, "import", true);
    if (!code)
        code = require_flags(flags, EVB_REPLACE);
    return code ? code : store->backend->import(store, name, fd, flags);
}

int evb_close(evb_filter *filter)
{
    return filter ? filter->backend->close(filter) : 0;
}

int evb_add_many(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new)
{
    if (is_new)
        memset(is_new, 0, count);
    int code = require_filter(filter, "add", true);
    if (!code)
        code = require_keys(keys, count);
    return code || !count ? code : filter->backend->add_many(filter, keys, count, is_new);
}

int evb_check_many(evb_filter *filter, const evb_key *keys, size_t count, bool *present)
{
    int code = require_filter(filter, "check", false);
    if (!code)
        code = require_keys(keys, count);
    if (!code && count)
        code = require_result(present);
    if (!code && count)
        code = filter->backend->check_many(filter, keys, count, present);
    if (code && present)
        memset(present, 1, count);
    return code;
}

/* Out of line, so that the usual calls below need no stack frame. */
__attribute__((noinline)) static int add_as_batch(evb_filter *filter, evb_key key, bool *is_new)
{
    return evb_add_many(filter, &key, 1, is_new);
}

__attribute__((noinline)) static int check_as_batch(evb_filter *filter, evb_key key, bool *present)
{
    return evb_check_many(filter, &key, 1, present);
}

int evb_add(evb_filter *filter, const void *key, size_t size, bool *is_new)
{
    if (!filter || !key || filter->read_only)
        return add_as_batch(filter, (evb_key){key, size}, is_new);
    return filter->backend->add(filter, key, size, is_new);
}

int evb_check(evb_filter *filter, const void *key, size_t size, bool *present)
{
    if (!filter || !key || !present)
        return check_as_batch(filter, (evb_key){key, size}, present);
    return filter->backend->check(filter, key, size, present);
}

int evb_count(evb_filter *filter, uint64_t *count, bool *over_capacity)
{
    uint64_t keys = 0;
    bool over = false;
    int code = require_filter(filter, "count", false);
    if (!code)
        code = filter->backend->count(filter, &keys, &over);
    if (count)
        *count = keys;
    if (over_capacity)
        *over_capacity = over;
    return code;
}

int evb_describe(evb_filter *filter, unsigned flags, evb_info **info)
{
    int code = require_result(info);
    if (code)
        return code;
    *info = NULL;
    code = require_filter(filter, "describe", false);
    if (!code)
        code = require_flags(flags, EVB_READ_BITS);
    return code ? code : filter->backend->describe(filter, flags, info);
}

int evb_sync_mark(evb_filter *filter, const char *mark, unsigned flags)
{
    int code = require_filter(filter, "sync", true);
    if (!code)
        code = require_flags(flags, EVB_RECOVERED);
    if (!code && mark)
        code = require_mark(mark);
    return code ? code : filter->backend->sync(filter, mark, flags);
}

int evb_sync(evb_filter *filter)
{
    return evb_sync_mark(filter, NULL, 0);
}

int evb_export(evb_filter *filter, int fd)
{
    int code = require_filter(filter, "export", false);
    return code ? code : filter->backend->export(filter, fd);
}

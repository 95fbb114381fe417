/* The Redis back end's store, and its table of functions. docs/format.md has what it stores. */
#include "redis/store/backend.h"

#include <stdlib.h>

#include "backend/info.h"
#include "redis/store/admin.h"
#include "redis/store/masters.h"

static void close_store(evb_store *store)
{
    pool_close(store->state);
}

static int may_evict(evb_store *store, bool *evicts)
{
    struct client *client = NULL;
    int code = pool_borrow(store->state, &client);
    if (!code)
        *evicts = masters_may_evict(client);
    return pool_return(store->state, client, code);
}

static int describe_named(evb_store *store, const char *name, evb_info **info)
{
    evb_filter *filter = NULL;
    int code = remote_open(store, name, EVB_OPEN_READ_ONLY, &filter);
    if (code)
        return code;
    code = remote_describe(filter, SURVEY_SHARDS, info);
    remote_close(filter);
    return code;
}

static int visit_names(evb_store *store, const struct names *names, evb_list_fn *visit,
                       void *context)
{
    struct saved_error problem = {0};
    for (size_t i = 0; i < names->count; i++) {
        evb_info *info = NULL;
        int code = describe_named(store, names->names[i], &info);
        if (code == EVB_NOT_FOUND || code == EVB_DROPPED)
            continue;
        if (code == EVB_UNAVAILABLE) /* each of the others would wait as long */
            return code;
        if (code)
            problem = save_error(code);
        int stop = visit(context, names->names[i], info, code ? problem.text : NULL);
        info_free(info);
        if (stop)
            return stop;
    }
    return restore_error(&problem);
}

static int list_filters(evb_store *store, evb_list_fn *visit, void *context)
{
    struct client *client = NULL;
    struct names names = {0};
    int code = pool_borrow(store->state, &client);
    if (!code)
        code = pool_return(store->state, client, redis_catalog_names(client, &names));
    if (!code)
        code = visit_names(store, &names, visit, context);
    free(names.names);
    return code;
}

static const struct backend redis_backend = {
    .description = "a Redis store",
    .remote = true,
    .store_close = close_store,
    .may_evict = may_evict,
    .create = remote_create,
    .open = remote_open,
    .list = list_filters,
    .drop = remote_drop,
    .clear = remote_clear,
    .rename = remote_rename,
    .import = remote_import,
    .close = remote_close,
    .add_many = remote_add_many,
    .check_many = remote_check_many,
    .count = remote_count,
    .describe = remote_describe,
    .sync = remote_sync,
    .export = remote_export,
};

int redis_store_open(const char *url, evb_store **store)
{
    struct pool *pool = NULL;
    int code = pool_open(url, &pool);
    if (!code && (code = store_new(&redis_backend, pool_location(pool), pool, store)))
        pool_close(pool);
    return code;
}

/* The public functions on an open filter as a whole. */
#include "api/require.h"

int evb_close(evb_filter *filter)
{
    return filter ? filter->backend->close(filter) : 0;
}

int evb_rest(evb_filter *filter)
{
    int code = check_filter(filter, true, "rest", READING);
    return code || !filter->backend->rest ? code : filter->backend->rest(filter);
}

int evb_count(evb_filter *filter, uint64_t *count, bool *over_capacity)
{
    uint64_t keys = 0;
    int64_t room = 0;
    int code = require_filter(filter, count, "count", READING);
    if (!code)
        code = filter->backend->count(filter, &keys, &room);
    if (count)
        *count = keys;
    if (over_capacity)
        *over_capacity = room < 0;
    return code;
}

int evb_generation(evb_filter *filter, uint64_t *generation)
{
    int code = clear_result(generation);
    if (code || (code = require_filter(filter, read_entry, "read a generation", READING)))
        return code;
    return filter->backend->read_entry(filter, generation, &(uint64_t){0});
}

int evb_deadline(evb_filter *filter, uint64_t *deadline_ms)
{
    int code = clear_result(deadline_ms);
    if (code || (code = require_filter(filter, read_entry, "read a deadline", READING)))
        return code;
    return filter->backend->read_entry(filter, &(uint64_t){0}, deadline_ms);
}

int evb_describe(evb_filter *filter, unsigned flags, evb_info **info)
{
    int code = clear_result(info);
    if (code || (code = require_filter(filter, describe, "describe", READING)) ||
        (code = require_flags(flags, EVB_READ_BITS | EVB_BRIEF)))
        return code;
    if (flags == (EVB_READ_BITS | EVB_BRIEF))
        return fail(EVB_INVALID, "EVB_BRIEF and EVB_READ_BITS exclude each other");
    return filter->backend->describe(filter, flags, info);
}

int evb_sync_mark(evb_filter *filter, const char *mark, unsigned flags)
{
    int code = require_filter(filter, sync, "sync", WRITING);
    if (code || (code = require_flags(flags, EVB_RECOVERED)) ||
        (mark && (code = require_mark(mark))))
        return code;
    return filter->backend->sync(filter, mark, flags);
}

int evb_sync(evb_filter *filter)
{
    return evb_sync_mark(filter, NULL, 0);
}

int evb_begin_adds(evb_filter *const *filters, size_t count)
{
    int code = count && !filters ? fail(EVB_INVALID, "the array of filters is NULL") : 0;
    for (size_t i = 0; !code && i < count; i++)
        code = check_filter(filters[i], true, "add", WRITING);
    for (size_t first = 0, end = 0; !code && first < count; first = end) {
        const struct backend *backend = filters[first]->backend;
        while (end < count && filters[end]->backend == backend)
            end++;
        if (backend->begin_adds)
            code = backend->begin_adds(filters + first, end - first);
    }
    return code;
}

int evb_guard_growth(evb_filter *filter, evb_growth_fn *allows, void *context)
{
    int code = require_filter(filter, guard_growth, "guard its growth", WRITING);
    if (!code)
        filter->backend->guard_growth(filter, allows, context);
    return code;
}

int evb_use_threads(evb_filter *filter, unsigned threads, evb_run_fn *run, void *context)
{
    int code = require_filter(filter, add_many_shared, "use threads", READING);
    if (!code && (!threads || (threads > 1 && !run)))
        code = fail(EVB_INVALID, threads ? "cannot use threads: the function that runs them is NULL"
                                         : "cannot use 0 threads");
    if (!code)
        filter->sharing = sharing_among(threads, run, context);
    return code;
}

int evb_warm(evb_filter *filter)
{
    int code = check_filter(filter, true, "warm", READING);
    return code || !filter->backend->warm ? code : filter->backend->warm(filter);
}

int evb_merge(evb_filter *filter, evb_filter *const *sources, size_t count)
{
    int code = require_filter(filter, merge, "merge", WRITING);
    if (!code && count && !sources)
        code = fail(EVB_INVALID, "cannot merge: the array of sources is NULL");
    for (size_t i = 0; !code && i < count; i++)
        code = check_filter(sources[i], sources[i] && sources[i]->backend == filter->backend,
                            "merge", READING);
    return code ? code : filter->backend->merge(filter, sources, count);
}

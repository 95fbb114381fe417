/* The public functions that build a static filter. */
#include "api/require.h"

static int read_build_options(const evb_options *options, struct params *params)
{
    int code = params_from_options(options, EVB_STATIC, params);
    if (!code && !kind_of(params)->built)
        return fail(EVB_INVALID, "a build makes a static filter, not a %s one",
                    kind_of(params)->name);
    params->capacity = 0;
    return code ? code : draw_seed(params);
}

int evb_builder_open(evb_store *store, const char *name, const evb_options *options,
                     uint64_t buffer_bytes, unsigned flags, evb_builder **builder)
{
    struct params params = {0};
    int code = clear_result(builder);
    if (code || (code = require_store(store, builder_open, "build a static filter", WRITING)) ||
        (code = require_name(name)) || (code = require_flags(flags, EVB_REPLACE)) ||
        (code = in_filter(read_build_options(options, &params), name)))
        return code;
    if (buffer_bytes && buffer_bytes < LEAST_LOADER_BUFFER)
        return fail(EVB_INVALID, "a builder's buffer must be at least 1 MiB");
    code = store->backend->builder_open(store, name, &params, buffer_bytes, flags, builder);
    if (!code)
        (*builder)->backend = store->backend;
    return code;
}

static int require_builder(const evb_builder *builder)
{
    if (!builder)
        return fail(EVB_INVALID, "cannot build: the builder is NULL");
    return builder->ended ? fail(EVB_INVALID,
                                 "cannot build: this build has failed or finished; start a new one")
                          : 0;
}

/* Any failure ends the build, as a list that lacks some keys must never be published. */
int evb_builder_add(evb_builder *builder, const evb_key *keys, size_t count)
{
    int code = require_builder(builder);
    if (code)
        return code;
    if ((code = require_keys(keys, count)) ||
        (code = builder->backend->builder_add(builder, keys, count)))
        builder->ended = true;
    return code;
}

const evb_build_state *evb_builder_state(const evb_builder *builder)
{
    return builder ? &builder->state : NULL;
}

int evb_builder_finish(evb_builder *builder, unsigned threads, evb_progress_fn *progress,
                       void *context)
{
    int code = require_builder(builder);
    if (code)
        return code;
    builder->ended = true;
    return builder->backend->builder_finish(builder, threads, progress, context);
}

void evb_builder_close(evb_builder *builder)
{
    if (builder)
        builder->backend->builder_close(builder);
}

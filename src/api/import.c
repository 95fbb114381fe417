/* The public functions for other libraries' filters. */
#include "api/require.h"
#include "foreign/formats.h"

static int require_options(const evb_import_options *options)
{
    if (!options || options->size < sizeof *options)
        return fail(EVB_INVALID, "options must start from EVB_IMPORT_INIT");
    for (size_t i = sizeof *options; i < options->size; i++)
        if (((const char *)options)[i])
            return fail(
                EVB_UNSUPPORTED,
                "the options use a field of a later release of everbloom; upgrade the library");
    enum foreign_format format = 0;
    int code = foreign_format_named(options->from, &format);
    if (code || (code = require_keys(options->keys, options->key_count)) ||
        (code = require_keys(&options->first_chunk, 1)))
        return code;
    if (options->first_chunk.data && format != FROM_REDISBLOOM)
        return fail(EVB_INVALID,
                    "only the format 'redisbloom' has a first chunk; leave first_chunk empty");
    if (options->deadline_ms > INT64_MAX)
        return fail(EVB_INVALID, "a deadline is at most 2^63 - 1 milliseconds since 1970");
    return 0;
}

int evb_import_from(evb_store *store, const char *name, int fd, const evb_import_options *options,
                    unsigned flags)
{
    int code = require_store(store, import_from, "import another library's filter", WRITING);
    if (code || (code = require_name(name)) || (code = require_flags(flags, EVB_REPLACE)) ||
        (code = require_options(options)))
        return code;
    return store->backend->import_from(store, name, fd, options, flags);
}

int evb_scandump_size(const void *first_chunk, size_t size, uint64_t *bytes)
{
    evb_key chunk = {first_chunk, size};
    int code = require_result(bytes);
    if (code)
        return code;
    *bytes = 0;
    code = require_keys(&chunk, 1);
    return code ? code : scandump_size(chunk, bytes);
}

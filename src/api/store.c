/* The public functions on a store. */
#include <stdlib.h>
#include <string.h>

#include "api/require.h"
#include "redis/store/backend.h"

#define OPEN_FLAGS                                                                                 \
    (EVB_OPEN_READ_ONLY | EVB_OPEN_CLEAN | EVB_OPEN_NO_SYNC | EVB_OPEN_PLAIN_C |                   \
     EVB_OPEN_SMALL_PAGES | EVB_OPEN_FAIL_WHEN_FULL | EVB_OPEN_BY_NAME)

static int require_open_flags(const evb_store *store, unsigned flags, unsigned more)
{
    if (flags & EVB_OPEN_BY_NAME && store->backend->remote)
        return fail_unsupported(store->backend, "open a filter with EVB_OPEN_BY_NAME");
    return require_flags(flags, OPEN_FLAGS | more);
}

static int then_name(int code, const char *name)
{
    return code ? code : require_name(name);
}

#define require_named(store, entry, name, action, access)                                          \
    then_name(require_store(store, entry, action, access), name)

/* A mistyped URL must not become a private directory, nor be echoed: it may hold a password. */
static int open_location(const char *location, evb_store **store)
{
    if (location[strcspn(location, ":/")] != ':')
        return local_store_open(location, store);
    size_t scheme = strspn(location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+-");
    if (!scheme || strncmp(location + scheme, "://", 3) != 0)
        return fail(EVB_INVALID, "the store's location has a colon but does not start with "
                                 "redis://, rediss:// or unix://; if it is a directory, put ./ "
                                 "before it or give its full path");
    if (strncmp(location, "redis:", 6) != 0 && strncmp(location, "rediss:", 7) != 0 &&
        strncmp(location, "unix:", 5) != 0)
        return fail(
            EVB_UNSUPPORTED,
            "a store is a directory, redis://, rediss:// or unix://; %.*s:// is not supported",
            (int)scheme, location);
#ifdef EVB_WITH_REDIS
    return redis_store_open(location, store);
#else
    return fail(
        EVB_UNSUPPORTED,
        "this everbloom was built without the Redis back end, so its store must be a directory");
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
    int code = clear_result(store);
    if (code || (code = require_flags(flags, EVB_OPEN_READ_ONLY)))
        return code;
    code = location ? open_location(location, store) : open_default(store);
    if (!code)
        (*store)->read_only = flags & EVB_OPEN_READ_ONLY;
    return code;
}

void evb_store_close(evb_store *store)
{
    if (store && store->state)
        store->backend->store_close(store);
    free(store);
}

const char *evb_store_location(const evb_store *store)
{
    return store ? store->location : NULL;
}

bool evb_store_is_local(const evb_store *store)
{
    return store && !store->backend->remote;
}

static int read_facts(evb_store *store, const void *result, struct store_facts *facts)
{
    *facts = (struct store_facts){.version = 1};
    int code = require_result(result);
    if (code || (code = check_store(store, true, "read the format", READING)))
        return code;
    return store->backend->facts ? store->backend->facts(store, facts) : 0;
}

int evb_store_format(evb_store *store, unsigned *version)
{
    struct store_facts facts;
    int code = read_facts(store, version, &facts);
    if (version)
        *version = facts.version;
    return code;
}

int evb_store_is_mirror(evb_store *store, bool *is_mirror)
{
    struct store_facts facts;
    int code = read_facts(store, is_mirror, &facts);
    if (is_mirror)
        *is_mirror = !code && facts.is_mirror;
    return code;
}

int evb_store_may_evict(evb_store *store, bool *may_evict)
{
    int code = clear_result(may_evict);
    if (code || (code = check_store(store, true, "read the eviction policy", READING)))
        return code;
    return store->backend->may_evict ? store->backend->may_evict(store, may_evict) : 0;
}

static void start_handle(evb_filter *filter, const evb_store *store, const char *name,
                         unsigned flags)
{
    filter->backend = store->backend;
    filter->read_only = flags & EVB_OPEN_READ_ONLY;
    filter->fails_when_full = flags & EVB_OPEN_FAIL_WHEN_FULL;
    filter->simd = choose_simd(flags & EVB_OPEN_PLAIN_C);
    memcpy(filter->opened_as, name, strlen(name) + 1);
}

int evb_create(evb_store *store, const char *name, const evb_options *options, unsigned flags,
               evb_filter **filter)
{
    if (filter)
        *filter = NULL;
    struct params params;
    int code = require_named(store, create, name, "create a filter", WRITING);
    if (code || (code = require_open_flags(store, flags, EVB_IF_MISSING | EVB_BEGIN_ADDS)) ||
        (code = in_filter(read_options(options, &params), name)))
        return code;
    if (flags & EVB_BEGIN_ADDS && flags & EVB_OPEN_READ_ONLY)
        return fail(EVB_INVALID, "EVB_BEGIN_ADDS and EVB_OPEN_READ_ONLY exclude each other");
    if (kind_of(&params)->built)
        return in_filter(fail(EVB_INVALID, "a static filter cannot be created empty; use build, "
                                           "which makes it from the whole list of keys"),
                         name);
    code = store->backend->create(store, name, &params, flags, filter);
    if (!code && filter)
        start_handle(*filter, store, name, flags);
    return code;
}

int evb_open(evb_store *store, const char *name, unsigned flags, evb_filter **filter)
{
    int code = clear_result(filter);
    if (code || (code = require_named(store, open, name, "open a filter", READING)) ||
        (code = require_open_flags(store, flags, 0)))
        return code;
    flags |= store->read_only ? EVB_OPEN_READ_ONLY : 0;
    code = store->backend->open(store, name, flags, filter);
    if (!code)
        start_handle(*filter, store, name, flags);
    return code;
}

int evb_list(evb_store *store, evb_list_fn *visit, void *context)
{
    int code = require_store(store, list, "list", READING);
    if (!code)
        code = require_visitor(visit);
    return code ? code : store->backend->list(store, visit, context);
}

int evb_list_names(evb_store *store, evb_name_fn *visit, void *context)
{
    int code = require_store(store, list_names, "list names alone", READING);
    if (!code)
        code = require_visitor(visit);
    return code ? code : store->backend->list_names(store, visit, context);
}

int evb_store_totals(evb_store *store, evb_totals *totals)
{
    int code = require_result(totals);
    if (!code && totals->size < sizeof *totals)
        code = fail(EVB_INVALID, "start the totals from EVB_TOTALS_INIT");
    if (code)
        return code;
    *totals = (evb_totals)EVB_TOTALS_INIT;
    code = require_store(store, totals, "add up the filters", READING);
    return code ? code : store->backend->totals(store, totals);
}

int evb_store_sync(evb_store *store)
{
    int code = require_store(store, store_sync, "sync every filter", WRITING);
    return code ? code : store->backend->store_sync(store);
}

int evb_drop(evb_store *store, const char *name)
{
    int code = require_named(store, drop, name, "drop a filter", WRITING);
    return code ? code : store->backend->drop(store, name);
}

int evb_import(evb_store *store, const char *name, int fd, unsigned flags)
{
    int code = require_named(store, import, name, "import", WRITING);
    if (!code)
        code = require_flags(flags, EVB_REPLACE);
    return code ? code : store->backend->import(store, name, fd, flags);
}

int evb_clear(evb_store *store, const char *name)
{
    int code = require_named(store, clear, name, "clear a filter", WRITING);
    return code ? code : store->backend->clear(store, name);
}

int evb_grow(evb_store *store, const char *name)
{
    int code = require_named(store, grow, name, "grow a filter", WRITING);
    return code ? code : store->backend->grow(store, name);
}

int evb_rename(evb_store *store, const char *old_name, const char *new_name, unsigned flags)
{
    int code = require_named(store, rename, old_name, "rename a filter", WRITING);
    if (code || (code = require_name(new_name)) ||
        (code = require_flags(flags, EVB_REPLACE | EVB_KEEP_DEADLINE)))
        return code;
    if (flags & EVB_KEEP_DEADLINE)
        code = require_store(store, set_deadline, "keep a deadline", WRITING);
    return code ? code : store->backend->rename(store, old_name, new_name, flags);
}

static int require_conditions(unsigned flags)
{
    const unsigned order = EVB_IF_LATER | EVB_IF_EARLIER;
    int code = require_flags(flags, EVB_IF_NO_DEADLINE | EVB_IF_DEADLINE | order);
    if (!code &&
        ((flags & EVB_IF_NO_DEADLINE && flags != EVB_IF_NO_DEADLINE) || (flags & order) == order))
        return fail(EVB_INVALID,
                    "these conditions for a deadline contradict each other: EVB_IF_NO_DEADLINE "
                    "must stand alone, and EVB_IF_LATER excludes EVB_IF_EARLIER");
    return code;
}

int evb_set_deadline(evb_store *store, const char *name, uint64_t id, uint64_t deadline_ms,
                     unsigned flags, bool *set)
{
    bool done = false;
    int code = require_named(store, set_deadline, name, "set a deadline", WRITING);
    if (!code)
        code = require_conditions(flags);
    if (!code && (!deadline_ms || deadline_ms > INT64_MAX))
        code = fail(EVB_INVALID, "a deadline is from 1 to 2^63 - 1 milliseconds since 1970");
    if (!code)
        code = store->backend->set_deadline(store, name, id, deadline_ms, flags, &done);
    if (set)
        *set = !code && done;
    return code;
}

int evb_clear_deadline(evb_store *store, const char *name, bool *had_one)
{
    bool done = false;
    int code = require_named(store, set_deadline, name, "clear a deadline", WRITING);
    if (!code)
        code = store->backend->set_deadline(store, name, 0, 0, EVB_IF_DEADLINE, &done);
    if (had_one)
        *had_one = !code && done;
    return code;
}

int evb_drop_due(evb_store *store, const char *name, evb_name_fn *visit, void *context)
{
    int code = require_store(store, drop_due, "drop filters at their deadlines", WRITING);
    if (!code && name)
        code = require_name(name);
    return code ? code : store->backend->drop_due(store, name, visit, context);
}

int evb_mirror(evb_store *store, const char *directory, uint64_t *bytes_written)
{
    uint64_t written = 0;
    evb_store *target = NULL;
    int code = require_store(store, mirror, "mirror", READING);
    if (!code && !directory)
        code = fail(EVB_INVALID, "cannot mirror: the directory is NULL");
    if (!code)
        code = evb_store_open(directory, 0, &target);
    if (!code)
        code = check_store(target, target->backend == store->backend, "mirror", WRITING);
    if (!code)
        code = store->backend->mirror(store, target, &written);
    evb_store_close(target);
    if (bytes_written)
        *bytes_written = written;
    return code;
}

int evb_verify(evb_store *store, const char *name, evb_report_fn *report, void *context)
{
    int code = require_store(store, verify, "verify", READING);
    if (!code && name)
        code = require_name(name);
    return code ? code : store->backend->verify(store, name, report, context);
}

int evb_repair(evb_store *store, evb_report_fn *report, void *context)
{
    int code = require_store(store, repair, "repair", WRITING);
    return code ? code : store->backend->repair(store, report, context);
}

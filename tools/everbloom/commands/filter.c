#include "commands/filter.h"

#include "commands/version.h"
#include "common/units.h"

static bool creates_with_sizing(const struct request *request)
{
    return given(request, OPT_CREATE) && request->given & SIZING_OPTIONS;
}

void warn_of_eviction(evb_store *store)
{
    bool may_evict = false;
    if (!evb_store_may_evict(store, &may_evict) && may_evict)
        say("warning: a Redis server has an allkeys- eviction policy, so when its memory is full "
            "it deletes parts of filters, and those filters stop working; set its maxmemory-policy "
            "to noeviction");
}

enum status status_of_naming(int code)
{
    if (code == EVB_EXISTS)
        return fail("%s; --replace overwrites it", evb_last_error());
    return status_of(code);
}

void advise_on_damage(evb_store *store)
{
    if (evb_store_is_local(store))
        say("if 'everbloom repair' does not mend this, restore the filter from a backup, or drop "
            "it and add its keys again");
}

int create_filter(const struct request *request, const char *name, unsigned flags,
                  evb_filter **handle)
{
    int code = evb_create(request->store, name, &request->sizing, flags, handle);
    if (!code)
        warn_of_eviction(request->store);
    return code;
}

static int open_or_create(const struct request *request, const char *name, unsigned flags,
                          evb_filter **handle)
{
    if (creates_with_sizing(request))
        return create_filter(request, name, flags | EVB_IF_MISSING, handle);
    int code = evb_open(request->store, name, flags, handle);
    if (code != EVB_NOT_FOUND || !given(request, OPT_CREATE))
        return code;
    /* With no sizing any filter will do, also one that a rival makes first. */
    code = create_filter(request, name, flags, handle);
    return code == EVB_EXISTS ? evb_open(request->store, name, flags, handle) : code;
}

bool would_create(const struct request *request)
{
    if (!given(request, OPT_CREATE))
        return false;
    evb_filter *handle = NULL;
    evb_info *plan = NULL;
    bool missing = evb_open(request->store, request->operands[0], EVB_OPEN_READ_ONLY, &handle) ==
                   EVB_NOT_FOUND;
    bool can_be_made = missing && evb_plan(&request->sizing, &plan) == 0;
    (void)evb_close(handle);
    evb_info_free(plan);
    return can_be_made;
}

static enum status status_of_opening(evb_store *store, int code)
{
    if (code == EVB_NOT_FOUND)
        return fail("%s; 'add' and 'dedup' make one if you give --create", evb_last_error());
    if (code == EVB_MISMATCH)
        return fail("%s; the filter already exists with other options than you gave, so leave them "
                    "out to use it as it is, or choose another name",
                    evb_last_error());
    enum status status = status_of(code);
    if (code == EVB_DAMAGED)
        advise_on_damage(store);
    return status;
}

enum status open_filter(const struct request *request, const char *name, unsigned flags,
                        struct filter *filter)
{
    *filter = (struct filter){.name = name};
    flags |= (given(request, OPT_NO_SYNC) ? EVB_OPEN_NO_SYNC : 0) |
             (given(request, OPT_SMALL_PAGES) ? EVB_OPEN_SMALL_PAGES : 0) |
             (request->fails_when_full ? EVB_OPEN_FAIL_WHEN_FULL : 0);
    /* The default filter is version 1, so most runs need not read the store's version. */
    struct version_watch watch =
        watch_version(creates_with_sizing(request) ? request->store : NULL, name);
    int code = open_or_create(request, name, flags, &filter->handle);
    enum status status = status_of_opening(request->store, code);
    warn_if_version_rose(&watch);
    return status ? status : adopt_filter(request, filter);
}

enum status adopt_filter(const struct request *request, struct filter *filter)
{
    if (status_of(evb_describe(filter->handle, 0, &filter->info)))
        return close_filter(filter, STATUS_ERROR);
    const evb_info *info = filter->info;
    if (info->unclean && !given(request, OPT_RECOVERED))
        say("warning: filter '%s' is unclean: keys added after its last sync may be missing, "
            "because %s. Add them again%s%s%s%s, then run 'everbloom sync --recovered' on it",
            filter->name,
            info->sync_failed ? "a sync failed"
                              : "of a power cut, a repair, or a copy made while it was in use",
            info->mark ? ", reading your input from the mark '" : "", info->mark ? info->mark : "",
            info->mark ? "'" : "", info->count_limit ? " (but do not repeat any remove)" : "");
    return STATUS_OK;
}

enum status close_filter(struct filter *filter, enum status status)
{
    evb_info_free(filter->info);
    int code = evb_close(filter->handle);
    *filter = (struct filter){0};
    return status == STATUS_ERROR ? status : worse(status, status_of(code));
}

bool takes_bulk_loads(const evb_info *info)
{
    return (info->kind == EVB_FIXED || info->kind == EVB_COUNTING) && info->file_count;
}

void note_cliff(const evb_info *info)
{
    if (info->past_cliff)
        say("note: at %s, filter '%s' is too large for the kernel to buffer its writes to disk "
            "(the writeback cliff), so adds can be a thousand times slower. %s the store on tmpfs "
            "(such as /dev/shm) and copy it to disk with 'everbloom mirror DIR --every SECONDS'",
            readable_bytes(info->bytes).text, info->name,
            takes_bulk_loads(info)
                ? "'everbloom add' avoids that by sorting its keys first; for other adds, keep"
                : "To avoid that, keep");
}

static bool takes_removes(const evb_info *info)
{
    return info->kind == EVB_COUNTING || info->kind == EVB_DYNAMIC;
}

/* What the users of a replaced filter may rely on. Its size and error rate are meant to change. */
static const char *lost_trait(const evb_info *old, const evb_info *next)
{
    if ((old->flags ^ next->flags) & EVB_IGNORE_CASE)
        return "--ignore-case";
    if (old->ttl_ms != next->ttl_ms || (old->flags ^ next->flags) & EVB_REFRESH)
        return "--ttl or --refresh";
    return old->kind != next->kind && (takes_removes(old) || takes_removes(next)) ? "--kind" : NULL;
}

void warn_of_replacement(const char *name, const evb_info *old, const evb_info *next)
{
    if (!old || !next)
        return;
    if (lost_trait(old, next))
        say("warning: filter '%s' differs in %s from the one it replaced, so programs that use it "
            "may get other answers; if you did not mean that, replace it again with the old "
            "options",
            name, lost_trait(old, next));
    if (why_1_1_refuses(next) && !why_1_1_refuses(old))
        say("warning: filter '%s' %s, so programs of release 1.1 cannot use it in place of the one "
            "it replaced; upgrade any that you have",
            name, why_1_1_refuses(next));
    if (old->allowed && !next->allowed)
        say("warning: filter '%s' has no allow-list, but the one that it replaced had an "
            "allow-list of %s; those may be reported as present again until you run 'everbloom "
            "allow add'",
            name, counted(old->allowed, "key").text);
}

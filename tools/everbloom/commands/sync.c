/* sync: one filter or, with --all, a whole store. */
#include <stdio.h>

#include "commands/commands.h"
#include "commands/filter.h"

static enum status sync_one(const struct request *request)
{
    struct filter filter;
    if (open_filter(request, request->operands[0], 0, &filter))
        return STATUS_ERROR;
    unsigned flags = given(request, OPT_RECOVERED) ? EVB_RECOVERED : 0;
    int code = request->mark || flags ? evb_sync_mark(filter.handle, request->mark, flags)
                                      : evb_sync(filter.handle);
    return close_filter(&filter, status_of(code));
}

struct recovery {
    evb_store *store;
    enum status status;
};

/* One that fails holds up no other, unless the rest would wait for the same lock. */
static int recover_if_unclean(void *context, const char *name, const evb_info *info,
                              const char *problem)
{
    struct recovery *recovery = context;
    if (!info)
        recovery->status = fail("cannot recover '%s': %s", name, problem);
    if (!info || !info->unclean)
        return 0;
    evb_filter *filter = NULL;
    int code = evb_open(recovery->store, name, EVB_OPEN_BY_NAME | EVB_OPEN_NO_SYNC, &filter);
    if (!code)
        code = evb_sync_mark(filter, NULL, EVB_RECOVERED);
    if (!code)
        printf("%s\n", name);
    else if (code != EVB_NOT_FOUND && code != EVB_DROPPED)
        recovery->status = status_of(code);
    (void)evb_close(filter);
    return code == EVB_TIMEOUT ? code : 0;
}

static enum status sync_all(const struct request *request)
{
    struct recovery recovery = {request->store, STATUS_OK};
    if (!evb_store_is_local(request->store))
        return fail("--all needs a local store; on Redis, sync each filter by name");
    int code =
        given(request, OPT_RECOVERED) ? evb_list(request->store, recover_if_unclean, &recovery) : 0;
    if (code && (code == EVB_TIMEOUT || !recovery.status))
        return recovery.status ? recovery.status : status_of(code);
    return worse(recovery.status, status_of(evb_store_sync(request->store)));
}

enum status run_sync(const struct request *request)
{
    bool all = given(request, OPT_ALL);
    if (all && request->operand_count)
        return fail("sync takes a NAME or --all, not both");
    if (!all && !request->operand_count)
        return fail("an operand is missing; usage: everbloom sync NAME, or sync --all");
    return all ? sync_all(request) : sync_one(request);
}

#include "filters/lifetime.h"

#include <string.h>

#include "filters/space.h"
#include "filters/transfers.h"
#include "settings.h"

static _Atomic uint64_t expired;

/* One that was due is not found, but its files go too. */
int drop_filter(const char *name)
{
    transfer_cancel_load(name);
    bool was_held = held_id(name);
    struct booking booking = {0};
    space_expect_end(&booking, name, filter_bytes);
    int code = missing_if_bad_name(evb_drop(settings.store, name));
    space_settle(&booking, !code, 0);
    if (code && code != EVB_NOT_FOUND)
        return code;
    code = was_held ? 0 : code;
    held_forget(name);
    handle_forget(name);
    return code;
}

static int forget_dropped(void *context, const char *name)
{
    bool (**stopping)(void) = context;
    expired++;
    handle_forget(name);
    return *stopping && (*stopping)() ? STOPPED : 0;
}

int drop_due(const char *name, bool (*stopping)(void))
{
    if (name)
        held_forget(name);
    else if (held_any_due())
        return 0;
    int code = evb_drop_due(settings.store, name, forget_dropped, (void *)&stopping);
    return code == STOPPED ? 0 : code;
}

uint64_t filters_expired(void)
{
    return expired;
}

int rename_filter(const char *old_name, const char *new_name, unsigned flags)
{
    struct booking booking = {0};
    if (flags & EVB_REPLACE && strcmp(old_name, new_name) != 0)
        space_expect_end(&booking, new_name, filter_bytes);
    int code = evb_rename(settings.store, old_name, new_name, flags | EVB_KEEP_DEADLINE);
    space_settle(&booking, !code, 0);
    if (!code) {
        held_forget(new_name);
        held_forget(old_name);
        handle_forget(new_name);
        handle_forget(old_name);
    }
    return code;
}

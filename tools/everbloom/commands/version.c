#include "commands/version.h"

#include "common/message.h"
#include "common/store.h"

static bool filter_needs_version_2(const evb_info *info)
{
    return info && (info->flags & (EVB_FAST | EVB_AUTO_CAPACITY) || info->grown ||
                    info->kind == EVB_STATIC);
}

/* A directory has one version, and on a server each filter has its own. False if unreadable. */
static bool needs_version_2(evb_store *store, const char *name)
{
    unsigned version = 0;
    if (is_local(store))
        return evb_store_format(store, &version) == 0 && version > 1;
    evb_info *info = name ? peek_filter(store, name) : NULL;
    bool needs = filter_needs_version_2(info);
    evb_info_free(info);
    return needs;
}

struct version_watch watch_version(evb_store *store, const char *name)
{
    return (struct version_watch){store && !needs_version_2(store, name) ? store : NULL, name};
}

void warn_if_version_rose(struct version_watch *watch)
{
    if (!watch->store || !needs_version_2(watch->store, watch->name))
        return;
    if (is_local(watch->store))
        say("warning: %s now has format version 2, so the whole store is closed to programs "
            "of release 1.0; later ones can use it",
            evb_store_location(watch->store));
    else
        say("warning: filter '%s' has format version 2, so programs of release 1.0 cannot use it",
            watch->name);
    watch->store = NULL;
}

void warn_of_export_version(const evb_info *info)
{
    if (filter_needs_version_2(info))
        say("warning: the export of filter '%s' has format version 2, so programs of release 1.0 "
            "cannot import it",
            info->name);
}

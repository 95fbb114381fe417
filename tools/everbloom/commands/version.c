#include "commands/version.h"

#include <string.h>

#include "common/common.h"
#include "common/message.h"

const char *why_1_1_refuses(const evb_info *info)
{
    if (info->imported_from)
        return "came from another library";
    return info->kind == EVB_DYNAMIC ? "is dynamic" : NULL;
}

/* A directory has one version, and on a server each filter has its own. False if unreadable. */
static bool needs_version_2(evb_store *store, const char *name)
{
    unsigned version = 0;
    if (evb_store_is_local(store))
        return evb_store_format(store, &version) == 0 && version > 1;
    evb_info *info = name ? peek_filter(store, name) : NULL;
    bool needs = info && info->format_version > 1;
    evb_info_free(info);
    return needs;
}

static int stop_at_other(void *own, const char *name, const evb_info *info, const char *problem)
{
    (void)info, (void)problem;
    return own && strcmp(name, own) == 0 ? 0 : -1;
}

/* It reads every filter. A store whose catalog is damaged or lost has filters too. */
static bool has_filters_besides(evb_store *store, const char *name)
{
    return evb_list(store, stop_at_other, (void *)name) != 0;
}

static bool exists(evb_store *store, const char *name)
{
    evb_filter *filter = NULL;
    int code = evb_open(store, name, EVB_OPEN_READ_ONLY, &filter);
    (void)evb_close(filter);
    return code != EVB_NOT_FOUND;
}

/* A command with a name makes no other filter, so the rest are looked for only if it matters. */
struct version_watch watch_version(evb_store *store, const char *name)
{
    if (!store || needs_version_2(store, name))
        return (struct version_watch){0};
    return (struct version_watch){store, name,
                                  name ? exists(store, name) : has_filters_besides(store, NULL)};
}

void warn_if_version_rose(struct version_watch *watch)
{
    if (!watch->store)
        return;
    bool rose = needs_version_2(watch->store, watch->name);
    /* With no name it may be a mirror, whose next pass will find what this one brought. */
    if (!watch->in_use && (watch->name ? rose : !rose))
        watch->in_use = has_filters_besides(watch->store, watch->name);
    if (!rose)
        return;
    evb_info *info = watch->in_use && watch->name ? peek_filter(watch->store, watch->name) : NULL;
    bool refused = info && why_1_1_refuses(info);
    evb_info_free(info);
    if (watch->in_use && evb_store_is_local(watch->store))
        say("warning: %s now has format version 2, so programs that use everbloom release 1.0 are "
            "shut out of the whole store. Upgrade any that you have; later releases can use it%s",
            evb_store_location(watch->store),
            refused ? ", though 1.1 refuses this one filter" : "");
    else if (watch->in_use)
        say("warning: filter '%s' has format version 2, so programs of everbloom release 1.0 "
            "cannot use it; upgrade any that you have",
            watch->name);
    watch->store = NULL;
}

void warn_of_export_version(const evb_info *info)
{
    if (why_1_1_refuses(info))
        say("warning: filter '%s' %s, so programs of everbloom release 1.0 or 1.1 cannot import "
            "its export; later ones can",
            info->name, why_1_1_refuses(info));
    else if (info->format_version > 1)
        say("warning: the export of filter '%s' has format version 2, so programs of everbloom "
            "release 1.0 cannot import it; later ones can",
            info->name);
}

/* Warns when a command puts data out of the reach of release 1.0. */
#ifndef VERSION_H
#define VERSION_H

#include <everbloom.h>

/* All zero watches nothing. */
struct version_watch {
    evb_store *store; /* NULL once there is nothing left to warn of */
    const char *name;
    bool in_use; /* it has had a filter, so release 1.0 may be using it */
};

/* Before the change. `name` is the filter that it may make, or NULL. */
struct version_watch watch_version(evb_store *store, const char *name);

/* After it, even if it failed. Warns once at most, and not of a store that had no filter. It
 * overwrites evb_last_error(). */
void warn_if_version_rose(struct version_watch *watch);

void warn_of_export_version(const evb_info *info);

/* Words to follow the filter's name, or NULL if release 1.1 can use it. */
const char *why_1_1_refuses(const evb_info *info);

#endif

/*
 * The newest version of each format. Each thing is written in the oldest version that can hold it,
 * so that earlier releases can go on using it.
 */
#ifndef EVB_VERSIONS_H
#define EVB_VERSIONS_H

#include "base/error.h"

enum {
    SEGMENT_VERSION = 2,
    CATALOG_VERSION = 2,
    EXPORT_VERSION = 2,
    ALLOW_FILE_VERSION = 2,
    PLACEMENT_VERSION = 2, /* of a filter on Redis */
    /* From this version on, a kind, layout or flag that we do not know is no sign of damage. */
    EXTENSIBLE_VERSION = 2
};

/* For a version number above ours. Every version keeps its first checksum in the same place. */
static inline int fail_version(const char *what, unsigned version, bool checksum_matches)
{
    return fail(checksum_matches ? EVB_NEWER_FORMAT : EVB_DAMAGED,
                "%s %s format version %u, which needs a later release of everbloom; upgrade this "
                "program to use it",
                what, checksum_matches ? "has" : "is damaged or has", version);
}

static inline int fail_unknown(const char *what)
{
    return fail(EVB_NEWER_FORMAT,
                "%s has a kind, layout or option that needs a later release of everbloom; upgrade "
                "this program to use it",
                what);
}

#endif

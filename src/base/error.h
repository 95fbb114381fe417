/* Each of these sets evb_last_error() and gives the code to return. */
#ifndef EVB_ERROR_H
#define EVB_ERROR_H

#include <errno.h>

#include "everbloom.h"

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* The arguments may include evb_last_error(). Keeps errno, and appends the text of `cause`. */
PRINTF_LIKE(2) void set_error(int cause, const char *format, ...);

static inline int code_for_errno(int cause)
{
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return EVB_NO_SPACE;
    if (cause == EACCES || cause == EPERM || cause == EROFS)
        return EVB_READ_ONLY;
    return cause == ENOMEM ? EVB_NO_MEMORY : EVB_IO;
}

#define fail(code, ...) (set_error(0, __VA_ARGS__), (code))
#define fail_errno(...) (set_error(errno, __VA_ARGS__), code_for_errno(errno))
#define fail_memory() fail(EVB_NO_MEMORY, "out of memory")

/* For a version number above ours. Every version keeps its first checksum in the same place. */
static inline int fail_version(const char *what, unsigned version, bool checksum_matches)
{
    return fail(checksum_matches ? EVB_NEWER_FORMAT : EVB_DAMAGED,
                "%s %s format version %u, which needs a later release of everbloom", what,
                checksum_matches ? "has" : "is damaged or has", version);
}

/* Puts the filter's name before the message of a failure; passes 0 through. */
static inline int in_filter(int code, const char *name)
{
    return code ? fail(code, "filter '%s': %s", name, evb_last_error()) : 0;
}

#endif

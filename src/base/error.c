#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/thread.h"

void set_error(int cause, const char *format, ...)
{
    int kept_errno = errno;
    char text[ERROR_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (cause) {
        size_t length = strlen(text);
        errno = cause;
        (void)snprintf(text + length, sizeof text - length, ": %m");
    }
    struct thread *thread = thread_state();
    if (thread)
        memcpy(thread->error, text, strlen(text) + 1);
    errno = kept_errno;
}

const char *evb_last_error(void)
{
    struct thread *thread = thread_state();
    return thread ? thread->error : evb_strerror(EVB_NO_MEMORY);
}

const char *evb_strerror(int code)
{
    static const char *const texts[] = {
        [0] = "success",
        [EVB_INVALID] = "invalid argument",
        [EVB_NOT_FOUND] = "no such filter",
        [EVB_EXISTS] = "the filter already exists",
        [EVB_MISMATCH] = "the filters or stores do not match",
        [EVB_READ_ONLY] = "read-only, or permission denied",
        [EVB_DROPPED] = "the filter was dropped",
        [EVB_DAMAGED] = "a file is missing or damaged",
        [EVB_NEWER_FORMAT] = "written by a later release",
        [EVB_NO_SPACE] = "no space left",
        [EVB_NO_MEMORY] = "out of memory",
        [EVB_IO] = "a system call failed",
        [EVB_UNCLEAN] = "the filter is unclean",
        [EVB_UNSUPPORTED] = "not supported by this kind of filter or store",
        [EVB_BUSY] = "the store is being mirrored onto",
        [EVB_UNAVAILABLE] = "the server is unavailable",
        [EVB_OUTCOME_UNKNOWN] = "the outcome of some adds is unknown",
    };
    return code >= 0 && (size_t)code < sizeof texts / sizeof *texts ? texts[code] : "unknown error";
}

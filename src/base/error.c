#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

const char *last_error(void)
{
    struct thread *thread = thread_state();
    return thread ? thread->error : "out of memory";
}

struct saved_error save_error(int code)
{
    struct saved_error saved = {.code = code};
    (void)snprintf(saved.text, sizeof saved.text, "%s", last_error());
    return saved;
}

#include "common/message.h"

#include <everbloom.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool progress_shown; /* guarded by the lock of stderr */

void show_progress(const char *text)
{
    flockfile(stderr);
    if (text || progress_shown)
        (void)fprintf(stderr, "\r%s\033[K", text ? text : "");
    progress_shown = text;
    funlockfile(stderr);
}

/* A URL typed in the wrong place is echoed as a command, file or name, so all text passes here. */
static void drop_credentials(char *text)
{
    char *scheme_end = strstr(text, "://");
    const char *at_sign = scheme_end ? strrchr(scheme_end, '@') : NULL;
    if (at_sign)
        memmove(scheme_end + 3, at_sign + 1, strlen(at_sign + 1) + 1);
}

void say(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        (void)fputs("everbloom: out of memory\n", stderr);
        return;
    }
    drop_credentials(text);
    for (char *at = text; *at; at++)
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == '\x7f')
            *at = '?';
    flockfile(stderr);
    show_progress(NULL);
    (void)fprintf(stderr, "everbloom: %s\n", text);
    funlockfile(stderr);
    free(text);
}

enum status status_of(int code)
{
    return code ? fail("%s", evb_last_error()) : STATUS_OK;
}

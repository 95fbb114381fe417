#include "history.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    HISTORY_BYTES = 1 << 16
};

static char history[HISTORY_BYTES];
static size_t history_size;

void note(const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    REQUIRE(history_size + sizeof line < sizeof history, "the history is too long");
    history_size += (size_t)snprintf(history + history_size, sizeof line + 1, "%s\n", line);
}

void print_history(void)
{
    (void)fputs(history, stderr);
}

void forget_history(void)
{
    history_size = 0;
}

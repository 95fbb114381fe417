/*
 * Debian has no libraries built for musl. Its builds for glibc run on musl too, given these calls
 * that musl lacks. They are loaded only at run time, so everbloom itself cannot link with them.
 */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* NOLINTBEGIN: the names and arguments are glibc's. */
#define WITH_ARGUMENTS(call)                                                                       \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    int result = (call);                                                                           \
    va_end(arguments);                                                                             \
    return result

int __fprintf_chk(FILE *file, int level, const char *format, ...)
{
    WITH_ARGUMENTS(vfprintf(file, format, arguments));
}

int __sprintf_chk(char *to, int level, size_t room, const char *format, ...)
{
    WITH_ARGUMENTS(vsprintf(to, format, arguments));
}

int __snprintf_chk(char *to, size_t size, int level, size_t room, const char *format, ...)
{
    WITH_ARGUMENTS(vsnprintf(to, size, format, arguments));
}

int __vfprintf_chk(FILE *file, int level, const char *format, va_list arguments)
{
    return vfprintf(file, format, arguments);
}

int __vsnprintf_chk(char *to, size_t size, int level, size_t room, const char *format,
                    va_list arguments)
{
    return vsnprintf(to, size, format, arguments);
}

void *__memcpy_chk(void *to, const void *from, size_t size, size_t room)
{
    return memcpy(to, from, size);
}

void *__memset_chk(void *to, int byte, size_t size, size_t room)
{
    return memset(to, byte, size);
}

char *__strcat_chk(char *to, const char *from, size_t room)
{
    return strcat(to, from);
}

char *__strncpy_chk(char *to, const char *from, size_t size, size_t room)
{
    return strncpy(to, from, size);
}

long __fdelt_chk(long fd)
{
    return fd / 64;
}

void arc4random_buf(void *to, size_t size)
{
    if (getrandom(to, size, 0) != (ssize_t)size)
        abort();
}

uint32_t arc4random(void)
{
    uint32_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}

/* Parts of OpenSSL that everbloom does not use refer to these. */
#define NEVER_CALLED(name)                                                                         \
    void name(void)                                                                                \
    {                                                                                              \
        abort();                                                                                   \
    }
NEVER_CALLED(__syslog_chk)
NEVER_CALLED(getcontext)
NEVER_CALLED(makecontext)
NEVER_CALLED(setcontext)
/* NOLINTEND */

#include "common/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name; /* NULL ends a list */
    long double size;
};

static const struct unit DURATIONS[] = {{"d", 864e5}, {"h", 36e5}, {"m", 6e4},
                                        {"s", 1e3},   {"ms", 1},   {NULL, 0}};

/* A decimal number with optional underscores, times its unit; NAN for anything else. */
static long double parse_scaled(const char *text, const struct unit *units)
{
    char digits[64];
    size_t length = 0;
    for (; *text && strchr("0123456789_.eE+-", *text) && length + 1 < sizeof digits; text++)
        if (*text != '_')
            digits[length++] = *text;
    digits[length] = '\0';
    char *end;
    long double number = strtold(digits, &end);
    if (end == digits || *end)
        return NAN;
    text += *text == ' ';
    for (; units->name; units++)
        if (strcasecmp(text, units->name) == 0)
            return number * units->size;
    return NAN;
}

static bool parse_whole(const char *text, const struct unit *units, uint64_t *result)
{
    long double number = parse_scaled(text, units);
    long double whole = roundl(number);
    /* 1.1M is whole, although 1.1 has no exact binary form. */
    if (!(whole >= 1 && whole < 0x1p63L && fabsl(number - whole) <= whole * 1e-15L))
        return false;
    *result = (uint64_t)whole;
    return true;
}

bool parse_count(const char *text, uint64_t *count)
{
    static const struct unit units[] = {{"", 1},    {"k", 1e3},  {"M", 1e6}, {"G", 1e9},
                                        {"B", 1e9}, {"T", 1e12}, {NULL, 0}};
    return parse_whole(text, units, count);
}

bool parse_bytes(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},     {"K", 0x1p10}, {"KiB", 0x1p10}, {"kB", 1e3}, {"M", 0x1p20}, {"MiB", 0x1p20},
        {"MB", 1e6}, {"G", 0x1p30}, {"GiB", 0x1p30}, {"GB", 1e9}, {NULL, 0}};
    long double number = parse_scaled(text, units);
    if (!(number >= 1 && number < 0x1p63L))
        return false;
    *bytes = (uint64_t)number;
    return true;
}

bool parse_duration(const char *text, uint64_t *ms)
{
    return !strchr(text, 'M') /* months? */ && parse_whole(text, DURATIONS, ms);
}

bool parse_seconds(const char *text, uint64_t *ms)
{
    static const struct unit bare[] = {{"", 1e3}, {NULL, 0}};
    return parse_whole(text, bare, ms) || parse_duration(text, ms);
}

bool parse_rate(const char *text, double *rate)
{
    static const struct unit units[] = {{"", 1}, {"%", 0.01L}, {NULL, 0}};
    *rate = (double)parse_scaled(text, units);
    return isfinite(*rate);
}

bool parse_seed(const char *text, uint64_t *seed)
{
    char *end;
    errno = 0;
    *seed = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

struct words grouped(uint64_t number)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct words words = {""};
    char *out = words.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return words;
}

struct words counted(uint64_t number, const char *thing)
{
    struct words words = grouped(number);
    size_t used = strlen(words.text);
    (void)snprintf(words.text + used, sizeof words.text - used, " %s%s", thing,
                   number == 1 ? "" : "s");
    return words;
}

struct words readable_bytes(uint64_t bytes)
{
    if (bytes < 1000)
        return counted(bytes, "byte");
    const char *prefix = "kMGTPE";
    double size = (double)bytes / 1000;
    for (; size >= 999.5; prefix++)
        size /= 1000;
    struct words words;
    (void)snprintf(words.text, sizeof words.text, "%.3g %cB", size, *prefix);
    return words;
}

struct words readable_duration(uint64_t ms)
{
    const struct unit *unit = DURATIONS;
    while (ms % (uint64_t)unit->size)
        unit++;
    struct words words;
    (void)snprintf(words.text, sizeof words.text, "%" PRIu64 "%s", ms / (uint64_t)unit->size,
                   unit->name);
    return words;
}

/* Numbers with units, as people write them in options and settings. */
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/require.h"

/* Long doubles, so that 4.1M comes out whole. */
static const struct unit {
    const char *name; /* NULL ends a list */
    long double size;
} UNITS[][11] = {
    [EVB_COUNT] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"B", 1e9}, {"T", 1e12}},
    [EVB_BYTES] = {{"", 1},
                   {"K", 0x1p10},
                   {"KiB", 0x1p10},
                   {"kB", 1e3},
                   {"M", 0x1p20},
                   {"MiB", 0x1p20},
                   {"MB", 1e6},
                   {"G", 0x1p30},
                   {"GiB", 0x1p30},
                   {"GB", 1e9}},
    [EVB_SECONDS] = {{"", 1}, {"ms", 0.001L}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}},
    [EVB_RATE] = {{"", 1}, {"%", 0.01L}},
};

int evb_parse(evb_quantity quantity, const char *text, double *value)
{
    int code = clear_result(value);
    if (code || !text || (unsigned)quantity >= sizeof UNITS / sizeof *UNITS)
        return code ? code : fail(EVB_INVALID, "cannot parse: no text, or an unknown quantity");
    char digits[256] = "";
    const char *rest = text;
    for (size_t used = 0; *rest && strchr("0123456789_.eE+-", *rest) && used < 255; rest++)
        if (*rest != '_')
            digits[used++] = *rest;
    rest += *rest == ' ';
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* the caller's may have a decimal comma */
    if (!plain)
        return fail_memory();
    char *end = NULL;
    long double number = strtold_l(digits, &end, plain);
    const struct unit *unit = UNITS[quantity];
    while (unit->name && strcasecmp_l(rest, unit->name, plain) != 0)
        unit++;
    freelocale(plain);
    if (end == digits || *end || !unit->name || !isfinite((double)(number * unit->size)) ||
        (quantity == EVB_SECONDS && *rest == 'M')) /* months? */
        return fail(EVB_INVALID, "'%s' is not a number, or its unit does not suit this quantity",
                    text);
    *value = (double)(number * unit->size);
    return 0;
}

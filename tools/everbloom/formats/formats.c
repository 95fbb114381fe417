#include <idn2.h>

#include "formats/parts.h"

/* Browsers look up names that IDNA 2008 forbids, such as emoji, by the rules before it. */
static char *ascii_name(const char *name)
{
    uint8_t *ascii = NULL;
    if (idn2_lookup_u8((const uint8_t *)name, &ascii, IDN2_NONTRANSITIONAL) == IDN2_OK ||
        idn2_lookup_u8((const uint8_t *)name, &ascii, IDN2_TRANSITIONAL) == IDN2_OK)
        return (char *)ascii;
    return NULL;
}

__attribute__((visibility("default"))) const struct formats everbloom_formats = {
    json_open, json_find, json_close, unpack_open, unpack, unpack_close, ascii_name,
};

#include "kind/kind.h"

#include <math.h>

static const struct kind *const KINDS[] = {
    [EVB_FIXED] = &fixed_kind,       [EVB_GROWING] = &growing_kind, [EVB_COUNTING] = &counting_kind,
    [EVB_EXPIRING] = &expiring_kind, [EVB_STATIC] = &static_kind,   [EVB_DYNAMIC] = &dynamic_kind,
};

const struct kind *kind_of(const struct params *params)
{
    if (params->kind == EVB_EXPIRING && params->flags & EVB_AUTO_CAPACITY)
        return &auto_expiring_kind;
    if (params->flags & PARAM_IMPORTED)
        return params->kind == EVB_GROWING ? &imported_kind : NULL;
    if (params->kind == EVB_DYNAMIC && params->ttl_ms)
        return &dynamic_ttl_kind;
    return params->kind < sizeof KINDS / sizeof(struct kind *) ? KINDS[params->kind] : NULL;
}

uint64_t bytes_under_cliff(const struct shape_list *list, uint64_t cliff_bytes)
{
    const double usual_growth = 1.56; /* of a whole filter, with each segment that is not held */
    const double trillion_keys_bytes = 5e12;
    double bytes = (double)cliff_bytes;
    for (unsigned i = 0; i < list->count; i++)
        bytes += (double)file_bytes(&list->shapes[i].geometry);
    double left = MAX_SEGMENTS - 1.0 - list->count;
    return bytes * pow(usual_growth, left) >= trillion_keys_bytes ? cliff_bytes : 0;
}

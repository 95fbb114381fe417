#include "kind/kind.h"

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

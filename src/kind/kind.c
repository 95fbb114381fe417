#include "kind/kind.h"

#include <math.h>
#include <string.h>

static const struct kind *const KINDS[] = {
    [EVB_FIXED] = &fixed_kind,       [EVB_GROWING] = &growing_kind, [EVB_COUNTING] = &counting_kind,
    [EVB_EXPIRING] = &expiring_kind, [EVB_STATIC] = &static_kind,
};

const struct kind *kind_of(const struct params *params)
{
    if (params->kind == EVB_EXPIRING && params->flags & EVB_AUTO_CAPACITY)
        return &auto_expiring_kind;
    return params->kind < sizeof KINDS / sizeof(struct kind *) ? KINDS[params->kind] : NULL;
}

uint64_t different_keys(const struct shape_list *list)
{
    uint64_t keys = 0;
    for (unsigned i = 0; i < list->count; i++) {
        keys += list->counts[i];
        if (list->params.flags & EVB_REFRESH && keys < list->loads[i])
            keys = list->loads[i];
    }
    return keys;
}

bool segments_overlap(const struct shape_list *list)
{
    bool alike = list->params.flags & EVB_REFRESH;
    for (unsigned i = 1; alike && i < list->count; i++)
        alike =
            !memcmp(&list->shapes[i].geometry, &list->shapes[0].geometry, sizeof(struct geometry));
    return alike;
}

void count_renewals_once(const struct shape_list *list, evb_info *info)
{
    double loads = 0;
    for (unsigned i = 0; i < list->count; i++)
        loads += (double)list->loads[i];
    double keys = (double)different_keys(list);
    if (list->params.flags & EVB_REFRESH && keys < loads)
        info->estimated_count = (uint64_t)llround((double)info->estimated_count * keys / loads);
}

void count_overlap_once(struct contents united, evb_info *info)
{
    info->estimated_count = (uint64_t)llround(fmin((double)info->estimated_count, united.keys));
    info->current_error_rate = fmin(info->current_error_rate, united.error_rate);
}

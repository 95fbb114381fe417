#include "kind/renewals.h"

#include <math.h>
#include <string.h>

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

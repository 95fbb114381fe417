/* The kinds of one segment: fixed, and counting, which has counters for bits. */
#include "kind/sizing.h"

static struct shape plan_in(const struct layout *layout, const struct params *params)
{
    return (struct shape){
        plan_geometry(params, layout, (double)params->capacity, params->error_rate),
        params->capacity, 0};
}

static struct shape plan_bits(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    return plan_in(&bits_layout, &list->params);
}

static struct shape plan_counters(const struct shape_list *list, uint64_t now_ms)
{
    (void)now_ms;
    return plan_in(&counters_layout, &list->params);
}

static bool over_capacity(const struct shape_list *list, const uint64_t *loads)
{
    return loads[0] > list->params.capacity;
}

const struct kind fixed_kind = {
    .name = "fixed",
    .version = 1,
    .merges = true,
    .plan = plan_bits,
    .over_capacity = over_capacity,
};

const struct kind counting_kind = {
    .name = "counting",
    .version = 1,
    .removes = true,
    .plan = plan_counters,
    .over_capacity = over_capacity,
};

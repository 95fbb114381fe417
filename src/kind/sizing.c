#include "kind/sizing.h"

/* Memory that fewer cache lines may cost, as a multiple of a classic Bloom filter's. */
static const double DEFAULT_ALLOWANCE = 1.1;

struct geometry plan_geometry(const struct params *params, const struct layout *layout, double keys,
                              double error_rate)
{
    return layout->plan(layout, keys, error_rate,
                        params->flags & EVB_COMPACT ? 0 : DEFAULT_ALLOWANCE);
}

/* Holds the segments that a filter sizes itself under the writeback cliff. */
#include "kind/kind.h"

#include <math.h>

uint64_t bytes_under_cliff(const struct shape_list *list, uint64_t cliff_bytes)
{
    const uint64_t least_useful = 4 << 20;
    const double largest_filter = 6e12; /* over a trillion keys in a growing one */
    /* Of the whole filter, with each segment that is not held back. */
    double growth = list->params.kind == EVB_DYNAMIC && !list->params.ttl_ms ? 2 : 1.56;
    double bytes = (double)cliff_bytes;
    for (unsigned i = 0; i < list->count; i++)
        bytes += (double)file_bytes(&list->shapes[i].geometry);
    bool can_spare = bytes * pow(growth, MAX_SEGMENTS - 1.0 - list->count) >= largest_filter;
    return can_spare && cliff_bytes >= least_useful ? cliff_bytes : 0;
}

struct shape shape_within(const struct shape_list *list, struct shape shape,
                          struct shape (*plan_for)(const struct shape_list *, double room))
{
    double room = (double)shape.room;
    while (list->most_bytes && file_bytes(&shape.geometry) > list->most_bytes) {
        room *= 0.995 * (double)list->most_bytes / (double)file_bytes(&shape.geometry);
        shape = plan_for(list, floor(room));
    }
    return shape;
}

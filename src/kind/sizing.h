/* From the options to a layout and a size, for any kind. */
#ifndef EVB_SIZING_H
#define EVB_SIZING_H

#include "kind/kind.h"

struct geometry plan_geometry(const struct params *params, const struct layout *layout, double keys,
                              double error_rate);

#endif

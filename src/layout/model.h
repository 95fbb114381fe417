/* The error rate of a geometry, with pages, lines and words loaded as unevenly as they are. */
#ifndef EVB_MODEL_H
#define EVB_MODEL_H

#include "layout/geometry.h"

/* Expected, once `keys` distinct keys are in. */
double model_error_rate(const struct geometry *geometry, double keys);
double model_fill(const struct geometry *geometry, double keys);

/* The chance that one key sets a given cell in this half of some line. */
double model_cell_chance(const struct geometry *geometry, unsigned half);

/*
 * The geometry that keeps `error_rate` at `keys`: the one with the fewest lines that is within 10%
 * of a classic Bloom filter's cells or, if `compact` or there is none, the smallest.
 */
struct geometry model_geometry(double keys, double error_rate, unsigned cell_bits, bool compact);

/* The most keys for which model_geometry() would accept this geometry. */
uint64_t model_capacity(const struct geometry *geometry, double error_rate);

#endif

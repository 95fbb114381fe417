/* A filter's options once they are checked and complete, and the plans made from them. */
#ifndef EVB_PARAMS_H
#define EVB_PARAMS_H

#include "everbloom.h"
#include "layout/geometry.h"

enum {
    FORMAT_VERSION = 1
};

#define PARAM_WIDE_HASH 0x100U

/* Stored as it is in headers, catalog entries and exports. */
struct params {
    uint32_t kind;
    uint32_t flags; /* those of evb_options, and PARAM_WIDE_HASH */
    uint64_t capacity;
    double error_rate;
    uint64_t ttl_ms;
    uint64_t seed;
};

/* What is decided about one segment before it is made. Stored as it is. */
struct shape {
    struct geometry geometry;
    uint64_t room;     /* keys that it is sized for */
    uint64_t start_ms; /* expiring: when its time step began */
};

_Static_assert(sizeof(struct params) == 40 && sizeof(struct shape) == 32, "file format");

/* An expiring filter has three live segments, and keeps one more against a wrong clock. */
enum {
    EXPIRING_FILES = 4,
    MAX_SEGMENTS = 32
};

int params_from_options(const evb_options *options, struct params *params);

/* For what was read from a file. */
bool params_valid(const struct params *params);
bool shape_valid(const struct shape *shape, const struct params *params);

/* 0, or EVB_MISMATCH with a message that names the option. */
int params_match(const struct params *existing, const struct params *wanted);

struct hasher params_hasher(const struct params *params);

/* The first segment if `previous` is NULL, else the one to follow it as number `ordinal`. */
struct shape plan_shape(const struct params *params, uint64_t ordinal, const struct shape *previous,
                        uint64_t now_ms);

static inline uint64_t file_bytes(const struct geometry *geometry)
{
    return (geometry->pages + 1) * PAGE_BYTES;
}

#endif

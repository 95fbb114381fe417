#include "kind/params.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/sys.h"
#include "layout/model.h"

#define OPTION_FLAGS (EVB_COMPACT | EVB_IGNORE_CASE | EVB_REFRESH | EVB_RANDOM_SEED)

enum {
    FIRST_GROWING_CAPACITY = 100000,
    DEFAULT_KEYS_PER_TTL = 1000000,
    GROWTH = 4
};

/* Segment i of a growing filter gets 0.2 * 0.8^i of the error rate, which sums to less than 1. */
static const double TIGHTENING = 0.8;

const char *evb_kind_name(evb_kind kind)
{
    static const char *const names[] = {NULL, "fixed", "growing", "counting", "expiring"};
    return (unsigned)kind <= EVB_EXPIRING ? names[kind] : NULL;
}

static int check_params(const struct params *params)
{
    const char *kind = evb_kind_name((evb_kind)params->kind);
    if (!kind)
        return fail(EVB_INVALID, "unknown kind of filter %" PRIu32, params->kind);
    if (!(params->error_rate >= EVB_MIN_ERROR_RATE && params->error_rate < 1))
        return fail(EVB_INVALID, "the error rate must be at least %g and below 1, not %g",
                    EVB_MIN_ERROR_RATE, params->error_rate);
    if (params->capacity == 0)
        return fail(EVB_INVALID, "a %s filter needs a capacity of at least 1", kind);
    if (params->capacity > EVB_MAX_CAPACITY)
        return fail(EVB_INVALID, "the capacity must be at most %" PRIu64 ", not %" PRIu64,
                    EVB_MAX_CAPACITY, params->capacity);
    if (params->kind != EVB_EXPIRING && (params->ttl_ms || params->flags & EVB_REFRESH))
        return fail(EVB_INVALID, "a %s filter has no TTL to %s; only an expiring one has", kind,
                    params->ttl_ms ? "set" : "refresh");
    if (params->kind == EVB_EXPIRING &&
        (params->ttl_ms < EVB_MIN_TTL_MS || params->ttl_ms > EVB_MAX_TTL_MS))
        return fail(EVB_INVALID, "an expiring filter needs a TTL from %" PRIu64 " ms to ten years",
                    EVB_MIN_TTL_MS);
    return 0;
}

/* A 64-bit hash is faster, and will do while its collisions add under 1% to the error rate. */
static bool needs_wide_hash(const struct params *params)
{
    double keys = (double)params->capacity;
    if (params->kind == EVB_GROWING)
        keys = fmax(keys, 1e12);
    return ldexp(keys, -64) > params->error_rate / 100;
}

int params_from_options(const evb_options *options, struct params *params)
{
    if (!options || options->size < sizeof *options)
        return fail(EVB_INVALID, "options must start from EVB_OPTIONS_INIT");
    for (size_t i = sizeof *options; i < options->size; i++)
        if (((const char *)options)[i])
            return fail(EVB_UNSUPPORTED, "the options use a field of a later release");
    if (options->flags & ~OPTION_FLAGS)
        return fail(EVB_INVALID, "unknown option flags %#x", options->flags & ~OPTION_FLAGS);
    *params = (struct params){options->kind,       options->flags,  options->capacity,
                              options->error_rate, options->ttl_ms, options->seed};
    if (params->kind == EVB_AUTO)
        params->kind = params->ttl_ms ? EVB_EXPIRING : params->capacity ? EVB_FIXED : EVB_GROWING;
    if (!params->capacity && params->kind == EVB_GROWING)
        params->capacity = FIRST_GROWING_CAPACITY;
    if (!params->capacity && params->kind == EVB_EXPIRING)
        params->capacity = DEFAULT_KEYS_PER_TTL;
    int code = check_params(params);
    if (code)
        return code;
    if (needs_wide_hash(params))
        params->flags |= PARAM_WIDE_HASH;
    return params->flags & EVB_RANDOM_SEED ? sys_random(&params->seed) : 0;
}

bool params_valid(const struct params *params)
{
    return !(params->flags & ~(OPTION_FLAGS | PARAM_WIDE_HASH)) && check_params(params) == 0;
}

static unsigned cell_bits_of(const struct params *params)
{
    return params->kind == EVB_COUNTING ? 4 : 1;
}

bool shape_valid(const struct shape *shape, const struct params *params)
{
    const uint64_t limit = UINT64_C(1) << 48; /* keeps every product and sum of these in range */
    const struct geometry *geometry = &shape->geometry;
    return geometry->pages >= 1 && geometry->pages < limit && geometry->lines >= 1 &&
           geometry->lines <= MAX_LINES && geometry->line_cells >= MIN_LINE_CELLS &&
           geometry->line_cells <= MAX_LINE_CELLS && geometry->cell_bits == cell_bits_of(params) &&
           shape->room >= 1 && shape->room < limit && shape->start_ms < limit;
}

static int match_flag(const struct params *existing, const struct params *wanted, unsigned flag,
                      const char *option)
{
    if (!((existing->flags ^ wanted->flags) & flag))
        return 0;
    return fail(EVB_MISMATCH, "it was made %s %s", existing->flags & flag ? "with" : "without",
                option);
}

int params_match(const struct params *existing, const struct params *wanted)
{
    if (existing->kind != wanted->kind)
        return fail(EVB_MISMATCH, "its kind is %s, not %s", evb_kind_name((evb_kind)existing->kind),
                    evb_kind_name((evb_kind)wanted->kind));
    if (existing->capacity != wanted->capacity)
        return fail(EVB_MISMATCH, "its capacity is %" PRIu64 ", not %" PRIu64, existing->capacity,
                    wanted->capacity);
    /* 0.07% and 0.0007 may differ in their last bit. */
    if (fabs(existing->error_rate - wanted->error_rate) > 1e-12 * wanted->error_rate)
        return fail(EVB_MISMATCH, "its error rate is %g, not %g", existing->error_rate,
                    wanted->error_rate);
    if (existing->ttl_ms != wanted->ttl_ms)
        return fail(EVB_MISMATCH, "its TTL is %g s, not %g s", (double)existing->ttl_ms / 1000,
                    (double)wanted->ttl_ms / 1000);
    bool any_seed = existing->flags & wanted->flags & EVB_RANDOM_SEED;
    if (existing->seed != wanted->seed && !any_seed)
        return wanted->flags & EVB_RANDOM_SEED
                   ? fail(EVB_MISMATCH, "its seed is %" PRIu64 ", not a random one", existing->seed)
                   : fail(EVB_MISMATCH, "its seed is %" PRIu64 ", not %" PRIu64, existing->seed,
                          wanted->seed);
    int code = match_flag(existing, wanted, EVB_IGNORE_CASE, "ignore-case");
    if (!code)
        code = match_flag(existing, wanted, EVB_REFRESH, "refresh");
    return code ? code : match_flag(existing, wanted, EVB_COMPACT, "compact");
}

struct hasher params_hasher(const struct params *params)
{
    return (struct hasher){params->seed, params->flags & PARAM_WIDE_HASH,
                           params->flags & EVB_IGNORE_CASE};
}

struct shape plan_shape(const struct params *params, uint64_t ordinal, const struct shape *previous,
                        uint64_t now_ms)
{
    struct shape shape = {.room = params->capacity};
    double rate = params->error_rate;
    double keys_per_room = 1;
    if (params->kind == EVB_GROWING) {
        rate *= (1 - TIGHTENING) * pow(TIGHTENING, (double)ordinal);
        shape.room = previous ? previous->room * GROWTH : shape.room;
        keys_per_room =
            1 / (1 - rate); /* a false positive takes no room, yet the model counts it */
    } else if (params->kind == EVB_EXPIRING) {
        rate /= 2; /* the live segments span 1.5 TTLs, so they may hold two full bursts */
        shape.start_ms = now_ms;
        if (previous) {
            shape.geometry = previous->geometry;
            return shape;
        }
    }
    shape.geometry = model_geometry((double)shape.room * keys_per_room, rate, cell_bits_of(params),
                                    params->flags & EVB_COMPACT);
    if (params->kind == EVB_GROWING) /* use all of the last page */
        shape.room = (uint64_t)fmax((double)shape.room,
                                    (double)model_capacity(&shape.geometry, rate) / keys_per_room);
    return shape;
}

#include "kind/params.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "kind/dynamic.h"

#define OPTION_FLAGS                                                                               \
    (EVB_AUTO_CAPACITY | EVB_COMPACT | EVB_FAST | EVB_IGNORE_CASE | EVB_REFRESH | EVB_RANDOM_SEED)

static int check_dynamic(const struct params *params)
{
    if (params->flags & (EVB_FAST | EVB_COMPACT))
        return fail(EVB_INVALID, "a dynamic filter has one layout, so it cannot be fast or "
                                 "compact; leave that option out");
    if (params->flags & EVB_AUTO_CAPACITY)
        return fail(EVB_INVALID, "a dynamic filter always makes room by itself; give a number as "
                                 "its capacity, or none");
    if (params->flags & EVB_REFRESH && !params->ttl_ms)
        return fail(EVB_INVALID,
                    "a dynamic filter needs a TTL to refresh; give a TTL, or leave refresh out");
    if (params->ttl_ms && params->error_rate < LOWEST_TTL_RATE)
        return fail(EVB_INVALID,
                    "the lowest error rate of a dynamic filter with a TTL is %g, not %g",
                    LOWEST_TTL_RATE, params->error_rate);
    return 0;
}

static int check_params(const struct params *params)
{
    const struct kind *kind = kind_of(params);
    if (!kind)
        return fail(EVB_INVALID, "unknown kind of filter %" PRIu32, params->kind);
    if (!(params->error_rate >= EVB_MIN_ERROR_RATE && params->error_rate < 1))
        return fail(EVB_INVALID,
                    "the error rate must be at least %g and below 1, not %g; 0.01 means 1%%",
                    EVB_MIN_ERROR_RATE, params->error_rate);
    bool dynamic = kind_is_dynamic(kind);
    if (dynamic && check_dynamic(params))
        return EVB_INVALID;
    if (params->flags & EVB_FAST && params->flags & EVB_COMPACT)
        return fail(EVB_INVALID, "a filter can be fast or compact, not both");
    if (params->flags & EVB_AUTO_CAPACITY && !kind_has_ttl(kind))
        return fail(EVB_INVALID, "only an expiring filter has an automatic capacity; with no TTL "
                                 "and no capacity a filter grows");
    if (kind->built && params->flags & (EVB_FAST | EVB_COMPACT))
        return fail(
            EVB_INVALID,
            "a %s filter has one layout, so it cannot be fast or compact; leave that option out",
            kind->name);
    if (params->capacity == 0 && !kind->built && !dynamic)
        return fail(EVB_INVALID, "a %s filter needs a capacity of at least 1", kind->name);
    if (params->capacity > EVB_MAX_CAPACITY)
        return fail(EVB_INVALID, "the capacity must be at most %" PRIu64 ", not %" PRIu64,
                    EVB_MAX_CAPACITY, params->capacity);
    if (!kind_has_ttl(kind) && (params->ttl_ms || params->flags & EVB_REFRESH))
        return fail(EVB_INVALID, "a %s filter has no TTL to %s; only a dynamic or expiring one has",
                    kind->name, params->ttl_ms ? "set" : "refresh");
    if (kind_has_ttl(kind) && (params->ttl_ms < EVB_MIN_TTL_MS || params->ttl_ms > EVB_MAX_TTL_MS))
        return fail(EVB_INVALID, "%s filter needs a TTL from %" PRIu64 " ms to ten years",
                    dynamic ? "a dynamic" : "an expiring", EVB_MIN_TTL_MS);
    return 0;
}

static bool needs_wide_hash(const struct params *params)
{
    return fmax((double)params->capacity, kind_of(params)->hashed_keys) >
           narrow_hash_keys(params->error_rate);
}

int params_from_options(const evb_options *options, evb_kind usual, struct params *params)
{
    if (!options || options->size < sizeof *options)
        return fail(EVB_INVALID, "options must start from EVB_OPTIONS_INIT");
    for (size_t i = sizeof *options; i < options->size; i++)
        if (((const char *)options)[i])
            return fail(
                EVB_UNSUPPORTED,
                "the options use a field of a later release of everbloom; upgrade the library");
    if (options->flags & ~OPTION_FLAGS)
        return fail(EVB_INVALID, "unknown option flags %#x", options->flags & ~OPTION_FLAGS);
    *params = (struct params){options->kind,       options->flags,  options->capacity,
                              options->error_rate, options->ttl_ms, options->seed};
    params->kind = params->kind == EVB_AUTO ? usual : params->kind;
    if (params->kind == EVB_AUTO)
        params->kind = params->ttl_ms ? EVB_EXPIRING : params->capacity ? EVB_FIXED : EVB_GROWING;
    if (!params->capacity && kind_of(params))
        params->capacity = kind_of(params)->default_capacity;
    int code = check_params(params);
    if (!code && needs_wide_hash(params))
        params->flags |= PARAM_WIDE_HASH;
    return code;
}

bool params_known(const struct params *params)
{
    return kind_of(params) &&
           !(params->flags & ~(OPTION_FLAGS | PARAM_WIDE_HASH | PARAM_GROWN | PARAM_IMPORTED));
}

bool params_valid(const struct params *params)
{
    return params_known(params) && check_params(params) == 0 &&
           !(kind_of(params)->built && params->capacity);
}

unsigned params_version(const struct params *params)
{
    return params->flags & (EVB_FAST | PARAM_GROWN) ? 2 : kind_of(params)->version;
}

bool shape_valid(const struct shape *shape, const struct params *params)
{
    const uint64_t limit = UINT64_C(1) << 48; /* keeps every product and sum of these in range */
    const struct geometry *geometry = &shape->geometry;
    const struct layout *layout = layout_of(geometry);
    const struct layout *usual = kind_of(params)->layout;
    return layout && layout->version <= params_version(params) && layout->valid(layout, geometry) &&
           (!layout->sealed || layout->id == kind_of(params)->sealed) &&
           layout->tags == usual->tags && (layout->tags || layout->cell_bits == usual->cell_bits) &&
           geometry->pages >= 1 && geometry->pages < limit && shape->room >= 1 &&
           shape->room < limit && shape->start_ms < limit;
}

struct params params_after_growing(const struct params *params)
{
    struct params grown = *params;
    grown.kind = EVB_GROWING;
    grown.flags |= PARAM_GROWN;
    return grown;
}

struct params params_before_growing(const struct params *params)
{
    struct params before = *params;
    before.kind = params->flags & PARAM_GROWN ? EVB_FIXED : params->kind;
    before.flags &= ~PARAM_GROWN;
    return before;
}

struct params params_after_clearing(const struct params *params)
{
    struct params cleared = *params;
    cleared.flags &= ~PARAM_IMPORTED;
    if (params->flags & PARAM_IMPORTED)
        cleared.capacity = growing_kind.default_capacity;
    return cleared;
}

static int match_flag(const struct params *existing, const struct params *wanted, unsigned flag,
                      const char *option)
{
    if (!((existing->flags ^ wanted->flags) & flag))
        return 0;
    return fail(EVB_MISMATCH, "it was made %s %s", existing->flags & flag ? "with" : "without",
                option);
}

/* No options made an imported filter. It suits those of the program that it was taken from. */
int params_match(const struct params *existing, const struct params *wanted)
{
    bool imported = existing->flags & PARAM_IMPORTED;
    bool was_fixed = imported || existing->flags & PARAM_GROWN;
    if (existing->kind != wanted->kind && !(was_fixed && wanted->kind == EVB_FIXED))
        return fail(EVB_MISMATCH, "its kind is %s, not %s", kind_of(existing)->name,
                    kind_of(wanted)->name);
    int code = match_flag(existing, wanted, EVB_AUTO_CAPACITY, "an automatic capacity");
    if (code)
        return code;
    if (existing->kind == EVB_DYNAMIC && !existing->capacity != !wanted->capacity)
        return fail(EVB_MISMATCH, "it was made %s a capacity",
                    existing->capacity ? "with" : "without");
    if (!imported && existing->capacity != wanted->capacity)
        return fail(EVB_MISMATCH, "its capacity is %" PRIu64 ", not %" PRIu64, existing->capacity,
                    wanted->capacity);
    double excess = existing->error_rate / wanted->error_rate - 1;
    if ((imported ? excess : fabs(excess)) > 1e-12) /* 0.07% and 0.0007 may differ in a last bit */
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
    code = match_flag(existing, wanted, EVB_IGNORE_CASE, "ignore-case");
    if (!code)
        code = match_flag(existing, wanted, EVB_REFRESH, "refresh");
    if (!code)
        code = match_flag(existing, wanted, EVB_FAST, "fast");
    return code ? code : match_flag(existing, wanted, EVB_COMPACT, "compact");
}

struct hasher params_hasher(const struct params *params)
{
    return (struct hasher){params->seed, params->flags & PARAM_WIDE_HASH,
                           params->flags & EVB_IGNORE_CASE};
}

struct shape plan_first_shape(const struct params *params, uint64_t now_ms)
{
    struct shape_list list = {.kind = kind_of(params), .params = *params};
    return list.kind->plan(&list, now_ms);
}

int plan_next_segment(const struct shape_list *list, uint64_t now_ms, struct shape *shape,
                      unsigned *ending)
{
    *shape = list->kind->plan(list, now_ms);
    *ending = kind_has_ttl(list->kind) ? list->kind->to_delete(list, now_ms) : 0;
    if (list->count - *ending == MAX_SEGMENTS || !shape_valid(shape, &list->params))
        return fail(
            EVB_NO_SPACE,
            "it has reached the largest size that a filter can have, so it takes no new keys; "
            "replace it with one that starts larger or, if it has a TTL, wait for keys to expire");
    return 0;
}

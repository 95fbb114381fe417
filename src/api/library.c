/* The public functions that need no store. */
#include "api/require.h"
#include "backend/info.h"
#include "base/machine.h"

const char *evb_version(void)
{
    return EVB_VERSION;
}

const char *evb_strerror(int code)
{
    static const char *const texts[] = {
        [0] = "success",
        [EVB_INVALID] = "invalid argument",
        [EVB_NOT_FOUND] = "no such filter",
        [EVB_EXISTS] = "the filter already exists",
        [EVB_MISMATCH] = "the filters or stores do not match",
        [EVB_READ_ONLY] = "read-only, or permission denied",
        [EVB_DROPPED] = "the filter was dropped",
        [EVB_DAMAGED] = "a file is missing or damaged",
        [EVB_NEWER_FORMAT] = "written by a later release",
        [EVB_NO_SPACE] = "no space left",
        [EVB_NO_MEMORY] = "out of memory",
        [EVB_IO] = "a system call failed",
        [EVB_UNCLEAN] = "the filter is unclean: recent adds may be missing",
        [EVB_UNSUPPORTED] = "not supported by this kind of filter or store",
        [EVB_BUSY] = "a mirror is being written into the store",
        [EVB_UNAVAILABLE] = "the server is unavailable",
        [EVB_OUTCOME_UNKNOWN] = "the outcome of some adds is unknown",
        [EVB_FULL] = "the filter is full",
        [EVB_TIMEOUT] = "another process held a lock for too long",
    };
    return code >= 0 && (size_t)code < sizeof texts / sizeof *texts ? texts[code] : "unknown error";
}

const char *evb_last_error(void)
{
    return last_error();
}

const char *evb_kind_name(evb_kind kind)
{
    const struct kind *known = kind_of(&(struct params){.kind = kind});
    return known ? known->name : NULL;
}

void evb_info_free(evb_info *info)
{
    info_free(info);
}

unsigned evb_advice(const evb_info *info)
{
    if (!info)
        return 0;
    /* Most other libraries' files give only an estimate of the count, or of the capacity. */
    bool overfull =
        info->old_part_count > info->capacity + (info->imported_from ? info->capacity / 2 : 0);
    /* Each of two parts may use the whole rate. Any closer than 5%, and rates look the same. */
    bool missed = info->current_error_rate > 1.05 * (overfull ? 2 : 1) * info->error_rate;
    missed |= overfull && info->imported_from;
    bool fixed_ttl = info->kind == EVB_EXPIRING && !(info->flags & EVB_AUTO_CAPACITY);
    return (missed && (overfull || info->over_capacity) ? EVB_RATE_MISSED : 0) |
           (overfull ? EVB_OLD_PART_OVERFULL : 0) | (fixed_ttl ? EVB_TRY_AUTO_CAPACITY : 0) |
           (info->kind == EVB_FIXED && info->file_count ? EVB_TRY_GROW : 0); /* not on Redis */
}

int evb_plan(const evb_options *options, evb_info **info)
{
    struct params params;
    int code = clear_result(info);
    if (code || (code = read_options(options, &params)) ||
        (code = info_new(&params, NULL, NULL, info)))
        return code;
    struct shape shape = plan_first_shape(&params, 0);
    info_add_size(*info, &shape);
    (*info)->past_cliff = file_bytes(&shape.geometry) > machine_cliff_bytes();
    return 0;
}

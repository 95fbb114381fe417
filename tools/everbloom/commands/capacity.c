#include "commands/capacity.h"

#include <math.h>

#include "common/units.h"

static const char *remedy(const evb_info *info)
{
    if (evb_advice(info) & EVB_TRY_AUTO_CAPACITY)
        return "replace it with a larger one, or one with '--capacity auto'";
    return "replace it with a larger one";
}

bool is_past_capacity(const struct filter *filter)
{
    bool over = false;
    return old_part_overfull(filter->info) || (!evb_count(filter->handle, NULL, &over) && over);
}

void warn_of_old_part(const evb_info *info)
{
    if (info->imported_from)
        say("warning: filter '%s' was overfull when it was imported, with about %s for a capacity "
            "of %s, so its error rate is at least %.2g; rebuild the filter if you have its keys",
            info->name, counted(info->old_part_count, "key").text, grouped(info->capacity).text,
            info->old_part_error_rate);
    else
        say("warning: filter '%s' was overfull when it grew, and growing does not undo that: its "
            "error rate is %.2g, where %g was asked for; rebuild the filter from its keys",
            info->name, info->current_error_rate, info->error_rate);
}

bool warn_if_over_capacity(const struct filter *filter, unsigned describe_flags)
{
    evb_info *info = NULL;
    if (!is_past_capacity(filter) || evb_describe(filter->handle, 0, &info))
        return false;
    /* Reading the bits is slow, so the count decides whether it is worth it. */
    if (describe_flags && misses_error_rate(info) && !info->imported_from) {
        evb_info_free(info);
        if (evb_describe(filter->handle, describe_flags, &info))
            return false;
    }
    bool warns = misses_error_rate(info);
    if (warns && old_part_overfull(info))
        warn_of_old_part(info);
    else if (warns)
        say("warning: filter '%s' is over its capacity of %s: its error rate is now %.2g, where %g "
            "was asked for; %s",
            filter->name, counted(info->capacity, "key").text, info->current_error_rate,
            info->error_rate,
            evb_advice(info) & EVB_TRY_GROW
                ? "run 'everbloom grow' on it to stop the rate from rising, or rebuild it larger "
                  "to bring the rate back down"
                : remedy(info));
    evb_info_free(info);
    return warns;
}

enum status fail_as_full(const struct filter *filter, uint64_t taken)
{
    return fail(
        "filter '%s' is full: stopped after %s of the input, at the first new key with no room; %s",
        filter->name, counted(taken, "key").text,
        evb_advice(filter->info) & EVB_TRY_GROW
            ? "run 'everbloom grow' on it, then give it the rest of the input"
            : remedy(filter->info));
}

double error_rate_bound(const evb_info *info)
{
    if (info->imported_from)
        return fmin(info->old_part_error_rate + info->error_rate, 1);
    /* The old part's own rate is not on record, but the whole filter's is no lower. */
    double old_part = old_part_overfull(info) ? fmax(info->current_error_rate, info->error_rate)
                                              : info->error_rate;
    return fmin(old_part + info->error_rate, 1);
}

/* The commands that make, change and mend filters as a whole. */
#include <stdio.h>

#include "commands/capacity.h"
#include "commands/commands.h"
#include "common/units.h"

enum status run_create(const struct request *request)
{
    struct filter filter = {.name = request->operands[0]};
    unsigned flags = EVB_OPEN_READ_ONLY | (given(request, OPT_IF_MISSING) ? EVB_IF_MISSING : 0);
    int code = create_filter(request, filter.name, flags, &filter.handle);
    if (status_of(code) || adopt_filter(request, &filter))
        return STATUS_ERROR;
    note_cliff(filter.info);
    return close_filter(&filter, STATUS_OK);
}

enum status run_drop(const struct request *request)
{
    return status_of(evb_drop(request->store, request->operands[0]));
}

enum status run_clear(const struct request *request)
{
    return status_of(evb_clear(request->store, request->operands[0]));
}

static void report_growth(const evb_info *info)
{
    if (info->imported_from) {
        say("filter '%s' was imported, and grows already, so nothing changed", info->name);
        return;
    }
    if (!info->grown) {
        say("filter '%s' was made as a growing one, so nothing changed", info->name);
        return;
    }
    say("filter '%s' now grows as keys come; its error rate is at most %.2g: the rate that it had "
        "reached, plus %g for the keys to come",
        info->name, error_rate_bound(info), info->error_rate);
    if (old_part_overfull(info))
        say("warning: it was already overfull, with %s keys for a capacity of %s, and growing does "
            "not undo that; rebuild the filter from its keys to get back to %g",
            grouped(info->old_part_count).text, grouped(info->capacity).text, info->error_rate);
}

enum status run_grow(const struct request *request)
{
    struct filter filter;
    if (status_of(evb_grow(request->store, request->operands[0])) ||
        open_filter(request, request->operands[0], EVB_OPEN_READ_ONLY, &filter))
        return STATUS_ERROR;
    /* The count of an overfull part says little about its rate, so that is measured. */
    bool overfull = old_part_overfull(filter.info) && !filter.info->imported_from;
    evb_info *info = NULL;
    enum status status =
        status_of(evb_describe(filter.handle, overfull ? EVB_READ_BITS : 0, &info));
    if (!status)
        report_growth(info);
    evb_info_free(info);
    return close_filter(&filter, status);
}

enum status run_rename(const struct request *request)
{
    const char *from = request->operands[0];
    const char *to = request->operands[1];
    bool replaces = given(request, OPT_REPLACE);
    evb_info *old = replaces ? peek_filter(request->store, to) : NULL;
    evb_info *next = old ? peek_filter(request->store, from) : NULL;
    int code = evb_rename(request->store, from, to, replaces ? EVB_REPLACE : 0);
    if (!code)
        warn_of_replacement(to, old, next);
    evb_info_free(old);
    evb_info_free(next);
    return status_of_naming(code);
}

static void print_finding(void *count, const char *name, const char *message)
{
    ++*(size_t *)count;
    printf("%s%s%s\n", name ? name : "", name ? ": " : "", message);
}

enum status run_verify(const struct request *request)
{
    size_t findings = 0;
    const char *name = request->operand_count ? request->operands[0] : NULL;
    int code = evb_verify(request->store, name, print_finding, &findings);
    (void)fflush(stdout); /* so that the verdict comes last */
    if (!code)
        say("no damage found");
    enum status status = status_of(code);
    if (code == EVB_DAMAGED)
        advise_on_damage(request->store);
    return code == EVB_DAMAGED ? STATUS_NO : status;
}

enum status run_repair(const struct request *request)
{
    size_t findings = 0;
    int code = evb_repair(request->store, print_finding, &findings);
    (void)fflush(stdout);
    if (!code && !findings)
        say("nothing to repair");
    return status_of(code);
}

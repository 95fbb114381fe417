#include "local/admin/report.h"

#include <stdio.h>

void report_last_error(const struct report *report, const char *name)
{
    char message[ERROR_BYTES]; /* the callback may make another error */
    (void)snprintf(message, sizeof message, "%s", evb_last_error());
    if (report->callback)
        report->callback(report->context, name, message);
}

int note_damage(struct report *report, const char *name, int code)
{
    if (code != EVB_DAMAGED)
        return code;
    if (!report->damage++)
        (void)snprintf(report->first_damage, sizeof report->first_damage, "%s", evb_last_error());
    report_last_error(report, name);
    return 0;
}

int report_result(const struct report *report)
{
    if (report->damage > 1)
        return fail(EVB_DAMAGED, "%s (and %u more)", report->first_damage, report->damage - 1);
    return report->damage ? fail(EVB_DAMAGED, "%s", report->first_damage) : 0;
}

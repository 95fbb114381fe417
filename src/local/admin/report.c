#include "local/admin/report.h"

#include <stdio.h>

void report_last_error(const struct findings *findings, const char *name)
{
    char message[ERROR_BYTES]; /* the callback may make another error */
    (void)snprintf(message, sizeof message, "%s", evb_last_error());
    if (findings->report)
        findings->report(findings->context, name, message);
}

int note_damage(struct findings *findings, const char *name, int code)
{
    if (code != EVB_DAMAGED)
        return code;
    if (!findings->damage++)
        (void)snprintf(findings->first_damage, sizeof findings->first_damage, "%s",
                       evb_last_error());
    report_last_error(findings, name);
    return 0;
}

int findings_result(const struct findings *findings)
{
    if (findings->damage > 1)
        return fail(EVB_DAMAGED, "%s (and %u more)", findings->first_damage, findings->damage - 1);
    return findings->damage ? fail(EVB_DAMAGED, "%s", findings->first_damage) : 0;
}

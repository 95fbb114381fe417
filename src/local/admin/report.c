#include "local/admin/report.h"

void report_last_error(const struct report *report, const char *name)
{
    struct saved_error message = save_error(0); /* the callback may make another error */
    if (report->callback)
        report->callback(report->context, name, message.text);
}

int note_problem(struct report *report, const char *name, int code)
{
    if (code != EVB_DAMAGED && code != EVB_NEWER_FORMAT)
        return code;
    if (!report->problems++ || (code == EVB_DAMAGED && report->worst.code != code))
        report->worst = save_error(code);
    report_last_error(report, name);
    return 0;
}

int report_result(const struct report *report)
{
    if (report->problems > 1)
        return fail(report->worst.code, "%s (and %u more)", report->worst.text,
                    report->problems - 1);
    return restore_error(&report->worst);
}

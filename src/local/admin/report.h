/* What verify and repair have to tell. */
#ifndef EVB_REPORT_H
#define EVB_REPORT_H

#include "base/error.h"

struct report {
    evb_report_fn *callback; /* may be NULL */
    void *context;
    unsigned problems;
    struct saved_error worst; /* the first damage, else the first filter of a later release */
};

/* Reports something that was done. */
#define note(report, name, ...) (set_error(0, __VA_ARGS__), report_last_error(report, name))
void report_last_error(const struct report *report, const char *name);

/* Reports an EVB_DAMAGED or EVB_NEWER_FORMAT, and gives 0 for it; passes other results through. */
int note_problem(struct report *report, const char *name, int code);

/* 0, or the worst problem. */
int report_result(const struct report *report);

#endif

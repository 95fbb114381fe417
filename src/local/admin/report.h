/* What verify and repair have to tell. */
#ifndef EVB_REPORT_H
#define EVB_REPORT_H

#include "base/error.h"
#include "base/thread.h"

struct report {
    evb_report_fn *callback; /* may be NULL */
    void *context;
    unsigned damage;
    char first_damage[ERROR_BYTES];
};

/* Reports something that was done. */
#define note(report, name, ...) (set_error(0, __VA_ARGS__), report_last_error(report, name))
void report_last_error(const struct report *report, const char *name);

/* Reports and counts an EVB_DAMAGED, and gives 0 for it; passes any other result through. */
int note_damage(struct report *report, const char *name, int code);

/* 0, or EVB_DAMAGED with the first damage as the message. */
int report_result(const struct report *report);

#endif

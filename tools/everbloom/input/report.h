/* Tells the user what a reader skipped, or may have read wrongly. */
#ifndef REPORT_H
#define REPORT_H

#include "input/reader.h"

void report_findings(const char *name, const struct format *format, const struct findings *found);

#endif

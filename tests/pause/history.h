/* What has happened in a trial, for a failure to print. */
#ifndef TEST_HISTORY_H
#define TEST_HISTORY_H

#include "support/suite.h"

#define EXPECT(condition, ...)                                                                     \
    ((condition) ? (void)0 : (print_history(), fail_at(__FILE__, __LINE__, __VA_ARGS__)))

/* Adds a line. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_history(void);
void forget_history(void);

#endif

/* What every Check program shares: main(), its cases, a scratch directory and assertions. */
#ifndef TEST_SUITE_H
#define TEST_SUITE_H

#include <check.h>
#include <limits.h>

#include "everbloom.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

/* Each program defines this. main() runs it, and fails if no test ran. */
Suite *test_suite(void);

/* A case whose tests each get an empty scratch directory and a timeout that only a hang meets. */
TCase *add_case(Suite *suite, const char *name);

/* Says why a case is left out. A program left with no tests then exits as skipped. */
void skip_case(const char *name, const char *reason);

/* How far a sweep goes. "make check-all" sets LONG_SWEEPS, for the second. */
int sweep_size(int usual, int longer);
/* A number from the environment, such as a first seed. */
uint64_t setting(const char *name, uint64_t otherwise);

struct test_path {
    char text[PATH_MAX];
};

/* A path in the running test's scratch directory. */
struct test_path scratch_path(const char *name);
void remove_tree(const char *path);

/*
 * Check's own assertions write to a file each time they pass. These do nothing until they fail,
 * so they also suit long loops, threads and workers.
 */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
#define OK(call) require_result_at(__FILE__, __LINE__, #call, (call), 0, NULL)
/* The call must return `code`, with `text` somewhere in evb_last_error(). */
#define FAILS(call, code, text) require_result_at(__FILE__, __LINE__, #call, (call), code, text)
/* For system calls, which return -1 and set errno. */
#define SYS(call) REQUIRE((call) != -1, "%s: %m", #call)

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void require_result_at(const char *file, int line, const char *call, int result, int expected,
                       const char *text);

#endif

#include "suite.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 300,
    EXIT_SKIPPED = 77,
    EXIT_BROKEN = 99,
    OPEN_DIRECTORIES = 16
};

static char scratch_root[PATH_MAX / 2];
static bool skipped_some;

struct test_path scratch_path(const char *name)
{
    struct test_path path;
    int length = snprintf(path.text, sizeof path.text, "%s/%s", scratch_root, name);
    REQUIRE(length < (int)sizeof path.text, "the path of %s is too long", name);
    return path;
}

/* Spares the top, so that the scratch directory's name stays ours between tests. */
static int remove_below_top(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type;
    return walk->level ? remove(path) : 0;
}

static void empty_directory(const char *path)
{
    nftw(path, remove_below_top, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

void remove_tree(const char *path)
{
    empty_directory(path);
    (void)remove(path);
}

/* Done before a test, as one that fails never reaches its teardown. */
static void empty_scratch(void)
{
    empty_directory(scratch_root);
}

TCase *add_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tests, empty_scratch, NULL);
    suite_add_tcase(suite, tests);
    return tests;
}

void skip_case(const char *name, const char *reason)
{
    printf("Skipped: %s: %s\n", name, reason);
    (void)fflush(stdout);
    skipped_some = true;
}

uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

int sweep_size(int usual, int longer)
{
    return getenv("LONG_SWEEPS") ? longer : usual;
}

void fail_at(const char *file, int line, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* Check keeps one message a test, and a worker's would be lost. */
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, message);
    ck_abort_msg("%s:%d: %s", file, line, message);
    abort();
}

void require_result_at(const char *file, int line, const char *call, int result, int expected,
                       const char *text)
{
    if (result != expected)
        fail_at(file, line, "%s gave %d, not %d: %s", call, result, expected,
                result ? evb_last_error() : "no error");
    if (text && !strstr(evb_last_error(), text))
        fail_at(file, line, "%s said \"%s\", which lacks \"%s\"", call, evb_last_error(), text);
}

int main(void)
{
    const char *parent = getenv("TMPDIR");
    (void)snprintf(scratch_root, sizeof scratch_root, "%s/everbloom-test-XXXXXX",
                   parent && parent[0] ? parent : "/tmp");
    umask(022);
    /* Readable by all, for the tests that become another user. */
    if (!mkdtemp(scratch_root) || chmod(scratch_root, 0755) != 0) {
        perror(scratch_root);
        return EXIT_BROKEN;
    }
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int ran = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    remove_tree(scratch_root);
    if (ran)
        return failed ? EXIT_FAILURE : EXIT_SUCCESS;
    (void)fputs("No test ran.\n", stderr);
    return skipped_some ? EXIT_SKIPPED : EXIT_FAILURE;
}

/* A list asks ahead for the headers that it must read from the disk, and for no others. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/sys.h"
#include "support/many.h"
#include "support/support.h"

enum {
    FILTERS = 200
};

static size_t asked;

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(sys_read_soon) __real_sys_read_soon, __wrap_sys_read_soon;

void __wrap_sys_read_soon(const struct file *file, uint64_t offset, uint64_t size)
{
    asked += offset == 0 && size == HEADER_BYTES;
    __real_sys_read_soon(file, offset, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void evict(const char *path)
{
    int fd = open(path, O_RDONLY);
    SYS(fsync(fd));
    SYS(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    SYS(close(fd));
}

static int evict_filter(void *context, const char *name, const evb_info *info, const char *problem)
{
    (void)context, (void)name, (void)problem;
    evict(info->files[0]);
    return 0;
}

static int count_readable(void *count, const char *name, const evb_info *info, const char *problem)
{
    (void)name, (void)problem;
    *(size_t *)count += info != NULL;
    return 0;
}

START_TEST(only_a_list_that_meets_the_disk_asks_ahead)
{
    create_many(the_store, FILTERS);
    evb_filter *last = open_numbered(the_store, 99, 0); /* by name */
    struct test_path lost = file_of(last, 0);
    OK(evb_close(last));

    asked = 0;
    OK(evb_list(the_store, evict_filter, NULL));
    ck_assert_uint_eq(asked, 0);

    SYS(unlink(lost.text));
    size_t readable = 0;
    FAILS(evb_list(the_store, count_readable, &readable), EVB_DAMAGED, "is missing");
    ck_assert_uint_eq(readable, FILTERS - 1);
    ck_assert_uint_gt(asked, FILTERS / 2);
    ck_assert_uint_lt(asked, FILTERS);
}
END_TEST

static bool disk_reads_are_counted(void)
{
    const char *directory = getenv("TMPDIR");
    struct test_path path = path_under(directory ? directory : "/tmp", "everbloom-XXXXXX");
    int fd = mkstemp(path.text);
    struct rusage before;
    struct rusage after;
    char page[PAGE] = {1};
    bool counted = write(fd, page, PAGE) == PAGE && !fsync(fd) &&
                   !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) &&
                   !getrusage(RUSAGE_SELF, &before) && pread(fd, page, PAGE, 0) == PAGE &&
                   !getrusage(RUSAGE_SELF, &after) && after.ru_inblock > before.ru_inblock;
    close(fd);
    unlink(path.text);
    return counted;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("read ahead");
    if (disk_reads_are_counted())
        tcase_add_test(add_store_case(suite, "list"), only_a_list_that_meets_the_disk_asks_ahead);
    else
        skip_case("list", "$TMPDIR is not on a disk whose reads the kernel counts");
    return suite;
}

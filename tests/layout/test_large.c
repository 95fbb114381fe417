/* Sizes at which 32-bit arithmetic wraps. Only a few thousand pages are ever touched. */
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "support/support.h"

#define GIB (UINT64_C(1) << 30)

enum {
    KEYS = 3000,
    TAIL_BYTES = 32 << 20
};

static const uint64_t sizes_in_bits[] = {UINT64_C(1) << 32, (4 * GIB + TAIL_BYTES) * 8};

static evb_options options_for_bits(uint64_t bits)
{
    uint64_t low = 1;
    uint64_t high = bits;
    while (low < high) {
        evb_options options = sized(EVB_FIXED, (low + high) / 2, 1e-4);
        evb_info *plan = NULL;
        OK(evb_plan(&options, &plan));
        if (plan->m < bits)
            low = options.capacity + 1;
        else
            high = options.capacity;
        evb_info_free(plan);
    }
    return sized(EVB_FIXED, low, 1e-4);
}

static size_t pages_in_memory(void *map, size_t bytes)
{
    unsigned char *resident = calloc(bytes / PAGE, 1);
    SYS(mincore(map, bytes, resident));
    size_t count = 0;
    for (size_t page = 0; page < bytes / PAGE; page++)
        count += resident[page] & 1;
    free(resident);
    return count;
}

static void reopen(unsigned flags)
{
    OK(evb_close(the_filter));
    OK(evb_open(the_store, "seen", flags | EVB_OPEN_NO_SYNC, &the_filter));
}

START_TEST(a_large_filter_opens_by_its_header_and_answers)
{
    static char zeros[TAIL_BYTES];
    the_filter = create_filter(the_store, "seen", options_for_bits(sizes_in_bits[_i]));
    evb_info info = info_of(the_filter, 0);
    ck_assert_uint_eq(info.m, sizes_in_bits[_i]);
    int fd = open(file_of(the_filter, 0).text, O_RDONLY | O_CLOEXEC);
    char *map = mmap(NULL, info.bytes, PROT_READ, MAP_SHARED, fd, 0);
    ck_assert_ptr_ne(map, MAP_FAILED);

    reopen(0);
    ck_assert_uint_eq(info_of(the_filter, 0).count, 0);
    /* The kernel may read ahead of the header, by a fixed amount. */
    ck_assert_uint_lt(pages_in_memory(map, info.bytes), TAIL_BYTES / PAGE);

    reopen(EVB_OPEN_SMALL_PAGES);
    ck_assert_uint_eq(add_range(the_filter, 0, KEYS), KEYS);
    reopen(EVB_OPEN_SMALL_PAGES | EVB_OPEN_READ_ONLY);
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS);
    ck_assert_uint_eq(find_range(the_filter, NEVER_ADDED, KEYS), 0);
    ck_assert_uint_eq(count_of(the_filter), KEYS);
    ck_assert_msg(memcmp(map + info.bytes - TAIL_BYTES, zeros, TAIL_BYTES) != 0,
                  "no key reached the end of the file");
    munmap(map, info.bytes);
    close(fd);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("large");
    struct statvfs disk;
    if (statvfs(scratch_path("").text, &disk) == 0 && disk.f_bavail * disk.f_frsize < 5 * GIB)
        skip_case("large filters", "TMPDIR has less than 5 GiB free");
    else
        tcase_add_loop_test(add_store_case(suite, "large"),
                            a_large_filter_opens_by_its_header_and_answers, 0,
                            LENGTH(sizes_in_bits));
    return suite;
}

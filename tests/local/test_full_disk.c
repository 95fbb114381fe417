/* A full or read-only disk, on a small tmpfs that only the running test can see. */
#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "support/clock.h"
#include "support/support.h"

static void mount_small_disk(void)
{
    struct test_path disk = scratch_path("store");
    SYS(mkdir(disk.text, 0755));
    SYS(unshare(CLONE_NEWNS));
    SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    SYS(mount("tmpfs", disk.text, "tmpfs", 0, "size=4m"));
    stop_clock();
}

static void fill_disk(void)
{
    static const char page[4096];
    int fd = open(scratch_path("store/ballast").text, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    while (write(fd, page, sizeof page) > 0)
        continue;
    REQUIRE(errno == ENOSPC, "cannot fill the disk: %m");
    close(fd);
}

static void free_disk(void)
{
    SYS(unlink(scratch_path("store/ballast").text));
}

START_TEST(a_filter_too_large_for_the_disk_is_refused_at_create)
{
    evb_options options = sized(_i, 10000000, 1e-4);
    FAILS(evb_create(the_store, "seen", &options, 0, &the_filter), EVB_NO_SPACE, "seen");
    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_NOT_FOUND, "seen");
    create_the_filter(EVB_FIXED, 1200000, 1e-4); /* fits only if nothing was left behind */
}
END_TEST

/* The disk runs out at each page of the catalog and the file in turn. */
START_TEST(the_first_create_fails_cleanly_wherever_the_disk_ends)
{
    fill_disk();
    struct stat ballast;
    SYS(stat(scratch_path("store/ballast").text, &ballast));
    evb_options options = sized(EVB_FIXED, 5000, 1e-4);
    int failures = 0;
    for (int code = 0;
         (code = evb_create(the_store, "seen", &options, EVB_IF_MISSING, &the_filter));
         failures++) {
        REQUIRE(code == EVB_NO_SPACE, "with %d pages free: %s", failures, evb_last_error());
        SYS(truncate(scratch_path("store/ballast").text, ballast.st_size -= 4096));
    }
    ck_assert_int_gt(failures, 3);
    ck_assert(add_text(the_filter, "key"));
}
END_TEST

/* The temporary files alone would not fit, and then they would but the filter would not. */
START_TEST(a_build_that_fills_the_disk_leaves_the_old_filter)
{
    size_t count = _i ? 400000 : 700000;
    evb_options options = sized(EVB_STATIC, 0, _i ? 1e-5 : 1e-4);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, count);
    OK(build_from(the_store, "seen", options, keys, 1000));
    uint64_t before = fingerprint(scratch_path("store").text);
    FAILS(build_from(the_store, "seen", options, keys, count), EVB_NO_SPACE, "seen");
    ck_assert_uint_eq(fingerprint(scratch_path("store").text), before);
    OK(build_from(the_store, "seen", options, keys, 200000));
    free(keys);
}
END_TEST

START_TEST(a_filter_needs_no_more_space_once_it_is_made)
{
    create_the_filter(_i, 200000, 1e-4);
    fill_disk();
    ck_assert_uint_eq(find_range(the_filter, 0, 200000), 0);
    add_range(the_filter, 0, 200000);
    ck_assert_uint_eq(find_range(the_filter, 0, 200000), 200000);
    free_disk();
}
END_TEST

/* Returns the first key that it had no room for. */
static uint64_t add_until_refused(uint64_t next)
{
    enum {
        BATCH = 700
    };
    uint64_t most = next + 100000;
    for (int code = 0; !code;) {
        evb_key *keys = make_keys(DECIMAL_KEYS, next, BATCH);
        bool is_new[BATCH];
        code = evb_add_many(the_filter, keys, BATCH, is_new);
        REQUIRE(code == 0 || code == EVB_NO_SPACE, "%s", evb_last_error());
        REQUIRE(next < most, "the filter took keys that it had no room for");
        for (size_t i = 0; i < BATCH; i++)
            REQUIRE(is_new[i] == has_number(the_filter, next + i), "a win went untold");
        next += count_true(is_new, BATCH);
        free(keys);
    }
    return next;
}

START_TEST(a_full_disk_while_growing_loses_nothing)
{
    create_the_filter(EVB_GROWING, 10000, 1e-9);
    fill_disk();
    uint64_t added = add_until_refused(0);
    ck_assert_uint_ge(added, 10000 - 700);
    ck_assert_uint_eq(find_range(the_filter, 0, added), added);
    ck_assert_uint_eq(count_of(the_filter), added);
    free_disk();
    ck_assert_uint_eq(add_range(the_filter, 0, 50000), 50000 - added);
    ck_assert_uint_eq(find_range(the_filter, 0, 50000), 50000);
}
END_TEST

static void create_dynamic(double error_rate, uint64_t ttl_ms)
{
    evb_options options = sized(EVB_DYNAMIC, 0, error_rate);
    options.ttl_ms = ttl_ms;
    the_filter = create_filter(the_store, "seen", options);
}

START_TEST(a_dynamic_filter_on_a_full_disk_loses_nothing_and_still_removes)
{
    create_dynamic(1e-9, _i ? DAY_MS : 0);
    add_range(the_filter, 0, 1000);
    fill_disk();
    uint64_t added = add_until_refused(1000);
    ck_assert_uint_eq(find_range(the_filter, 0, added), added);
    ck_assert_uint_eq(count_of(the_filter), added);

    evb_key *keys = make_keys(DECIMAL_KEYS, 100, added - 100);
    OK(evb_remove_many(the_filter, keys, added - 100, NULL));
    free(keys);
    ck_assert_uint_eq(find_range(the_filter, 0, added), 100);
    ck_assert_uint_eq(add_range(the_filter, added, 1000), 1000);
    OK(evb_sync(the_filter));
    free_disk();
    ck_assert_uint_eq(add_range(the_filter, 0, 50000), 50000 - 1100);
    ck_assert_uint_eq(find_range(the_filter, 0, 50000), 50000);
}
END_TEST

/* Its expired files also leave room for a new one, once a deadline no longer fits the newest. */
START_TEST(a_dynamic_filter_with_a_ttl_recovers_on_a_full_disk)
{
    create_dynamic(1e-4, DAY_MS);
    add_range(the_filter, 0, 1000);
    fill_disk();
    evb_key *flood = make_keys(DECIMAL_KEYS, 0, 100000);
    FAILS(evb_add_many(the_filter, flood, 100000, NULL), EVB_NO_SPACE, "seen");
    free(flood);
    uint64_t next = 100000;
    move_clock(DAY_MS + DAY_MS / 32);
    for (int day = 0; day < 300; day++, next += 10) {
        evb_key *keys = make_keys(DECIMAL_KEYS, next, 10);
        REQUIRE(!evb_add_many(the_filter, keys, 10, NULL), "day %d: %s", day, evb_last_error());
        free(keys);
        move_clock(DAY_MS);
        ck_assert_uint_eq(find_range(the_filter, next, 10), 10);
    }
    free_disk();
}
END_TEST

START_TEST(a_full_disk_at_a_new_time_step_loses_nothing)
{
    create_the_filter(EVB_EXPIRING, 10000, 1e-9);
    add_text(the_filter, "early");
    fill_disk();
    move_clock(DAY_MS - 1);
    bool is_new = true;
    FAILS(evb_add(the_filter, "late", 4, &is_new), EVB_NO_SPACE, "seen");
    ck_assert(!is_new && has_text(the_filter, "early"));
    free_disk();
    ck_assert(add_text(the_filter, "late"));
}
END_TEST

START_TEST(expired_files_make_room_on_a_full_disk)
{
    create_the_filter(EVB_EXPIRING, 10000, 1e-9);
    for (uint64_t step = 0; step < 4; step++) {
        add_number(the_filter, step);
        move_clock(DAY_MS / 2);
    }
    fill_disk();
    move_clock(INT64_C(3) * DAY_MS);
    ck_assert(add_text(the_filter, "late") && has_text(the_filter, "late"));
    free_disk();
}
END_TEST

/* Into the catalog or a file, with more room each time. */
START_TEST(a_large_allow_add_without_space_says_so_and_changes_nothing)
{
    size_t count = _i ? 60000 : 20000;
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, count);
    create_the_filter(EVB_FIXED, 1000, 1e-4);
    add_number(the_filter, 0);
    fill_disk();
    struct test_path ballast = scratch_path("store/ballast");
    int failures = 0;
    for (int code = 0; (code = evb_allow_add(the_filter, keys, count, NULL)); failures++) {
        FAILS(code, EVB_NO_SPACE, "seen");
        ck_assert(has_number(the_filter, 0) && info_of(the_filter, 0).allowed == 0);
        ck_assert_uint_eq(count_files(evb_store_location(the_store), ".allow", NULL), 0);
        SYS(truncate(ballast.text, (off_t)size_of(ballast.text) - 150000));
    }
    ck_assert(failures > 1 && info_of(the_filter, 0).allowed == count);
    free(keys);
    free_disk();
}
END_TEST

START_TEST(a_clear_without_space_keeps_the_filter)
{
    create_the_filter(_i, 10000, 1e-4);
    add_text(the_filter, "kept");
    fill_disk();
    FAILS(evb_clear(the_store, "seen"), EVB_NO_SPACE, "seen");
    ck_assert(has_text(the_filter, "kept"));
    free_disk();
}
END_TEST

START_TEST(a_drop_makes_room_on_a_full_disk)
{
    OK(evb_close(create_filter(the_store, "large", sized(EVB_FIXED, 1000000, 1e-4))));
    fill_disk();
    OK(evb_drop(the_store, "large"));
    create_the_filter(EVB_FIXED, 500000, 1e-4);
}
END_TEST

START_TEST(a_read_only_mount_can_be_checked)
{
    create_the_filter(_i, 1000, 1e-4);
    add_text(the_filter, "key");
    OK(evb_close(the_filter));
    SYS(mount(NULL, evb_store_location(the_store), NULL, MS_REMOUNT | MS_RDONLY, NULL));
    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_READ_ONLY, "seen");
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &the_filter));
    ck_assert(has_text(the_filter, "key"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("full disk");
    if (!may_unshare(CLONE_NEWNS)) {
        skip_case("full disk", "no privilege to make a mount namespace");
        return suite;
    }
    TCase *tests = add_store_case(suite, "full disk");
    tcase_add_checked_fixture(tests, mount_small_disk, NULL);
    add_test_of_each_kind(tests, a_filter_too_large_for_the_disk_is_refused_at_create);
    tcase_add_test(tests, the_first_create_fails_cleanly_wherever_the_disk_ends);
    tcase_add_loop_test(tests, a_build_that_fills_the_disk_leaves_the_old_filter, 0, 2);
    add_test_of_each_kind(tests, a_filter_needs_no_more_space_once_it_is_made);
    tcase_add_test(tests, a_full_disk_while_growing_loses_nothing);
    tcase_add_loop_test(tests, a_dynamic_filter_on_a_full_disk_loses_nothing_and_still_removes, 0,
                        2);
    tcase_add_test(tests, a_dynamic_filter_with_a_ttl_recovers_on_a_full_disk);
    tcase_add_test(tests, a_full_disk_at_a_new_time_step_loses_nothing);
    tcase_add_test(tests, expired_files_make_room_on_a_full_disk);
    tcase_add_loop_test(tests, a_large_allow_add_without_space_says_so_and_changes_nothing, 0, 2);
    add_test_of_each_kind(tests, a_clear_without_space_keeps_the_filter);
    tcase_add_test(tests, a_drop_makes_room_on_a_full_disk);
    add_test_of_each_kind(tests, a_read_only_mount_can_be_checked);
    return suite;
}

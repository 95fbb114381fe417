/* One commit before the first adds to many filters, and one sync after them. */
#include <errno.h>

#include "calls.h"
#include "disk.h"
#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    FEW = 4,
    ONE_BY_ONE = 256,
    IN_ONE_COMMIT = 8192
};

static const size_t sizes[] = {ONE_BY_ONE, ONE_BY_ONE + 1, 2 * IN_ONE_COMMIT + 1, IN_ONE_COMMIT};

static struct {
    unsigned commits, of_maps, of_file_system;
} syncs;

static int count_syncs(const struct call *call)
{
    syncs.commits += strcmp(call->name, "fdatasync") == 0;
    syncs.of_maps += strcmp(call->name, "msync") == 0;
    syncs.of_file_system += strcmp(call->name, "syncfs") == 0;
    return 0;
}

static void begin_counting(void)
{
    memset(&syncs, 0, sizeof syncs);
    watch_calls(count_syncs);
}

static void write_and_leave_unsynced(size_t count)
{
    struct handles handles = open_many(the_store, count, EVB_OPEN_NO_SYNC);
    add_to_many(handles);
    close_many(handles);
}

static evb_info info_of_numbered(size_t number)
{
    evb_filter *filter = open_numbered(the_store, number, EVB_OPEN_READ_ONLY);
    evb_info info = info_of(filter, 0);
    OK(evb_close(filter));
    return info;
}

START_TEST(one_commit_serves_the_first_adds_of_many)
{
    enum {
        COUNT = 3 * LONE_WRITERS
    };
    create_many(the_store, COUNT + FEW);
    struct handles handles = open_many(the_store, COUNT, 0);
    ck_assert(info_of(handles.at[0], 0).first_add_waits);
    begin_counting();
    OK(evb_begin_adds(handles.at, COUNT));
    ck_assert_uint_eq(syncs.commits, 1);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), COUNT);
    plan_fault(CHANGES, 0, EIO);
    for (size_t i = 0; i < COUNT; i++)
        ck_assert(!info_of(handles.at[i], 0).first_add_waits && add_number(handles.at[i], i));
    ck_assert_ptr_null(end_fault());
    close_many(handles);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

START_TEST(beginning_adds_takes_dropped_swapped_and_repeated_handles_of_several_stores)
{
    evb_store *other = open_store("other");
    create_many(the_store, FEW);
    create_many(other, FEW);
    struct handles here = open_many(the_store, FEW, 0);
    struct handles there = open_many(other, FEW, 0);
    OK(evb_drop(the_store, numbered(0).text));
    OK(evb_clear(the_store, numbered(1).text));
    evb_filter *mixed[] = {here.at[0],  here.at[1],  here.at[2], here.at[2],
                           there.at[0], there.at[1], here.at[1]};
    size_t count = sizeof mixed / sizeof(evb_filter *);
    begin_counting();
    OK(evb_begin_adds(mixed, count));
    FAILS(evb_add(mixed[0], "key", 3, NULL), EVB_DROPPED, numbered(0).text);
    for (size_t i = 1; i < count; i++)
        add_number(mixed[i], 0);
    ck_assert_uint_eq(syncs.commits, 2);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 2);
    ck_assert_uint_eq(unclean_after_a_power_cut(other), 2);
    close_many(here);
    close_many(there);
    evb_store_close(other);
}
END_TEST

START_TEST(a_filter_made_for_adds_needs_no_second_commit)
{
    evb_options options = sized(EVB_FIXED, 100, 1e-6);
    FAILS(evb_create(the_store, "seen", &options, EVB_BEGIN_ADDS | EVB_OPEN_READ_ONLY, NULL),
          EVB_INVALID, "EVB_BEGIN_ADDS");
    OK(evb_create(the_store, "seen", &options, EVB_BEGIN_ADDS, NULL));
    bool cleaned_first = _i;
    if (cleaned_first)
        OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), !cleaned_first);
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", 0, &filter));
    begin_counting();
    add_number(filter, 0);
    ck_assert_uint_eq(syncs.commits, cleaned_first);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
    OK(evb_close(filter));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

START_TEST(a_writer_at_rest_keeps_its_record_until_it_closes)
{
    create_many(the_store, 1);
    struct handles lone = _i ? take_lone_places(the_store) : (struct handles){0};
    evb_filter *filter = open_numbered(the_store, 0, 0);
    add_number(filter, 0);
    OK(evb_rest(filter));
    OK(evb_store_sync(the_store));
    OK(evb_close(open_numbered(the_store, 0, 0)));
    plan_fault(CHANGES, 0, EIO);
    ck_assert(add_number(filter, 1));
    ck_assert_ptr_null(end_fault());
    OK(evb_rest(filter));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
    begin_counting();
    OK(evb_close(filter));
    ck_assert_uint_gt(syncs.of_maps, 0);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
    close_many(lone);
}
END_TEST

START_TEST(a_handle_that_fails_to_wake_wakes_later)
{
    bool changed = _i;
    create_the_filter(EVB_GROWING, 10, 1e-6);
    add_range(the_filter, 0, 5000);
    const char *failed = "";
    for (unsigned skipped = 0; failed; skipped++) {
        bool present = false;
        OK(evb_rest(the_filter));
        if (changed)
            OK(evb_set_deadline(the_store, "seen", 0, (UINT64_C(1) << 42) + skipped, 0, NULL));
        plan_fault(ANY_CALL, skipped, EIO);
        int code = evb_check(the_filter, "0", 1, &present);
        failed = end_fault();
        REQUIRE(present && (!code || strstr(evb_last_error(), "seen")), "after %s", failed);
        ck_assert(has_number(the_filter, 4999));
    }
}
END_TEST

START_TEST(neither_call_hides_an_earlier_power_cut)
{
    create_many(the_store, sizes[_i] + FEW);
    write_and_leave_unsynced(FEW);
    reboot_machine();
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(count_unclean(the_store), FEW);
    write_and_leave_unsynced(sizes[_i]);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(count_unclean(the_store), FEW);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), FEW);
}
END_TEST

START_TEST(adds_are_recorded_however_their_beginning_fails)
{
    create_many(the_store, FEW);
    for (unsigned skipped = 0;; skipped++) {
        struct handles handles = open_many(the_store, FEW, 0);
        plan_fault(ANY_CALL, skipped, EIO);
        int code = evb_begin_adds(handles.at, FEW);
        const char *failed = end_fault();
        size_t recorded = unclean_after_a_power_cut(the_store);
        REQUIRE(recorded == FEW || (code && !recorded), "%zu after %s failed", recorded, failed);
        for (size_t i = 0; i < FEW; i++)
            add_number(handles.at[i], i);
        ck_assert_uint_eq(unclean_after_a_power_cut(the_store), FEW);
        close_many(handles);
        if (!failed)
            break;
    }
}
END_TEST

START_TEST(a_sync_of_the_store_cleans_the_filters_that_have_no_writer)
{
    size_t count = sizes[_i];
    stop_clock();
    create_many(the_store, count + 1);
    write_and_leave_unsynced(count);
    the_filter = open_numbered(the_store, 0, 0);
    add_number(the_filter, 0);
    move_clock(1000);
    begin_counting();
    OK(evb_store_sync(the_store));
    ck_assert(count > ONE_BY_ONE ? syncs.of_file_system : !syncs.of_file_system);
    ck_assert_uint_le(syncs.of_maps, 2 * ONE_BY_ONE);
    ck_assert_uint_eq(syncs.commits, (count - 2) / IN_ONE_COMMIT + 1);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
    ck_assert_uint_lt(info_of_numbered(count).last_sync_ms, clock_ms());
    if (count <= ONE_BY_ONE || has_attributes(evb_store_location(the_store)))
        ck_assert_uint_eq(info_of_numbered(0).last_sync_ms, clock_ms());

    begin_counting();
    OK(evb_store_sync(the_store));
    ck_assert(syncs.of_maps == 1 && !syncs.commits && !syncs.of_file_system);
}
END_TEST

START_TEST(a_sync_beside_a_crowd_is_one_call_and_no_commit)
{
    create_many(the_store, ONE_BY_ONE + 1);
    struct handles handles = open_many(the_store, ONE_BY_ONE + 1, EVB_OPEN_NO_SYNC);
    add_to_many(handles);
    begin_counting();
    OK(evb_store_sync(the_store));
    ck_assert(syncs.of_file_system == 1 && !syncs.commits && !syncs.of_maps);
    close_many(handles);
}
END_TEST

START_TEST(a_store_with_nothing_written_needs_no_sync)
{
    OK(evb_store_sync(the_store));
    ck_assert(!exists(evb_store_location(the_store)));
    create_many(the_store, FEW);
    plan_fault(CHANGES, 0, EIO);
    OK(evb_store_sync(the_store));
    ck_assert_ptr_null(end_fault());
}
END_TEST

static evb_filter *latecomer;

/* A writer that comes and goes between the first sync and the lock. */
static int add_before_the_lock(const struct call *call)
{
    if (latecomer && strcmp(call->name, "flock") == 0) {
        add_number(latecomer, 0);
        OK(evb_close(latecomer));
        latecomer = NULL;
    }
    return disk_record_call(call);
}

START_TEST(no_power_cut_during_a_sync_leaves_a_clean_filter_without_its_key)
{
    size_t count = _i ? ONE_BY_ONE + 1 : FEW;
    disk_attach(scratch_path("store").text);
    create_many(the_store, count);
    struct handles handles = open_many(the_store, count, EVB_OPEN_NO_SYNC);
    OK(evb_begin_adds(handles.at, count));
    disk_flush();
    for (size_t i = 1; i < count; i++)
        add_number(handles.at[i], i);
    close_many(handles);
    latecomer = open_numbered(the_store, 0, EVB_OPEN_NO_SYNC);
    unsigned began = disk_pause();
    watch_calls(add_before_the_lock);
    OK(evb_store_sync(the_store));
    unsigned ended = disk_pause();
    ck_assert_ptr_null(latecomer);
    reboot_machine();
    unsigned cuts = (unsigned)sweep_size(_i ? 3 : 10, 30);
    for (unsigned cut = began * cuts; cut < (ended + 1) * cuts; cut++) {
        disk_cut_power(cut / cuts, cut, scratch_path("after").text);
        evb_store *after = open_store("after");
        size_t unclean = count_unclean(after);
        REQUIRE(!unclean || (unclean == count && cut / cuts < ended), "%zu unclean", unclean);
        if (!unclean)
            require_keys_in_many(after, count);
        evb_store_close(after);
    }
}
END_TEST

static const char *failing_call;
static unsigned calls_to_spare;
static bool catalog_fails;

/* Once, as the kernel tells of a failure. */
static int fail_one_call(const struct call *call)
{
    if (strcmp(call->name, failing_call) == 0 && !calls_to_spare--)
        return EIO;
    return catalog_fails && strcmp(call->name, "fdatasync") == 0 ? EIO : 0;
}

static void fail_in_sync(const char *call, unsigned spared, bool with_catalog, const char *text)
{
    failing_call = call;
    calls_to_spare = spared;
    catalog_fails = with_catalog;
    watch_calls(fail_one_call);
    FAILS(evb_store_sync(the_store), EVB_IO, text);
    watch_calls(NULL);
}

START_TEST(a_failed_sync_of_the_file_system_makes_every_written_filter_unclean)
{
    enum {
        COUNT = ONE_BY_ONE + 1
    };
    bool under_the_lock = _i & 1;
    bool with_catalog = _i & 2;
    create_many(the_store, COUNT + FEW);
    write_and_leave_unsynced(COUNT);
    fail_in_sync("syncfs", under_the_lock, with_catalog, "now unclean");
    ck_assert_uint_eq(count_unclean(the_store), COUNT);
    FAILS(evb_store_sync(the_store), EVB_IO, "an earlier sync");
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), COUNT);

    struct handles handles = open_many(the_store, COUNT, EVB_OPEN_NO_SYNC);
    FAILS(evb_sync(handles.at[0]), EVB_IO, "an earlier sync");
    for (size_t i = 0; i < COUNT; i++)
        OK(evb_sync_mark(handles.at[i], NULL, EVB_RECOVERED));
    close_many(handles);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

START_TEST(one_filters_failure_does_not_keep_the_rest_from_the_disk)
{
    bool under_the_lock = _i;
    create_many(the_store, FEW);
    write_and_leave_unsynced(FEW);
    fail_in_sync("msync", under_the_lock ? FEW + 1 : 1, false, numbered(1).text);
    ck_assert(info_of_numbered(1).sync_failed);
    FAILS(evb_store_sync(the_store), EVB_IO, "an earlier sync");
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
}
END_TEST

/* Any program's syncfs(2) can take the news of a failure. Then only the file itself still has it.
 */
START_TEST(a_failure_that_the_file_system_has_told_to_another_is_found)
{
    enum {
        COUNT = ONE_BY_ONE + 2
    };
    create_many(the_store, COUNT);
    write_and_leave_unsynced(COUNT);
    fail_in_sync("sync_file_range", _i ? COUNT + FEW : 0, false, "now unclean");
    ck_assert_uint_eq(count_unclean(the_store), 1);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
    FAILS(evb_store_sync(the_store), EVB_IO, "an earlier sync");
}
END_TEST

START_TEST(an_earlier_failure_is_told_however_many_filters_come_before_it)
{
    create_many(the_store, ONE_BY_ONE + FEW);
    write_and_leave_unsynced(ONE_BY_ONE + FEW);
    create_the_filter(EVB_FIXED, 100, 1e-6);
    add_number(the_filter, 0);
    plan_fault(SYNCS, 0, EIO);
    FAILS(evb_sync(the_filter), EVB_IO, "now unclean");
    ck_assert_ptr_nonnull(end_fault());
    FAILS(evb_store_sync(the_store), EVB_IO, "an earlier sync");
}
END_TEST

START_TEST(a_damaged_filter_does_not_keep_the_rest_from_being_clean)
{
    create_many(the_store, sizes[_i]);
    write_and_leave_unsynced(sizes[_i]);
    evb_filter *filter = open_numbered(the_store, 0, EVB_OPEN_READ_ONLY);
    SYS(truncate(file_of(filter, 0).text, 0));
    OK(evb_close(filter));
    FAILS(evb_store_sync(the_store), EVB_DAMAGED, numbered(0).text);
    OK(evb_drop(the_store, numbered(0).text));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("many");
    TCase *tests = add_store_case(suite, "many");
    tcase_add_test(tests, one_commit_serves_the_first_adds_of_many);
    tcase_add_test(tests,
                   beginning_adds_takes_dropped_swapped_and_repeated_handles_of_several_stores);
    tcase_add_loop_test(tests, a_filter_made_for_adds_needs_no_second_commit, 0, 2);
    tcase_add_loop_test(tests, a_writer_at_rest_keeps_its_record_until_it_closes, 0, 2);
    tcase_add_loop_test(tests, a_handle_that_fails_to_wake_wakes_later, 0, 2);
    tcase_add_loop_test(tests, neither_call_hides_an_earlier_power_cut, 0, 2);
    tcase_add_test(tests, adds_are_recorded_however_their_beginning_fails);
    tcase_add_loop_test(tests, a_sync_of_the_store_cleans_the_filters_that_have_no_writer, 0,
                        sweep_size(2, LENGTH(sizes)));
    tcase_add_test(tests, a_sync_beside_a_crowd_is_one_call_and_no_commit);
    tcase_add_test(tests, a_store_with_nothing_written_needs_no_sync);
    tcase_add_loop_test(tests, no_power_cut_during_a_sync_leaves_a_clean_filter_without_its_key, 0,
                        2);
    tcase_add_loop_test(tests, a_failed_sync_of_the_file_system_makes_every_written_filter_unclean,
                        0, 4);
    tcase_add_loop_test(tests, one_filters_failure_does_not_keep_the_rest_from_the_disk, 0, 2);
    tcase_add_loop_test(tests, a_failure_that_the_file_system_has_told_to_another_is_found, 0, 2);
    tcase_add_test(tests, an_earlier_failure_is_told_however_many_filters_come_before_it);
    tcase_add_loop_test(tests, a_damaged_filter_does_not_keep_the_rest_from_being_clean, 0, 2);
    return suite;
}

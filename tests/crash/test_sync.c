/* When a filter is unclean, what that forbids, and what alone clears it. */
#include <errno.h>

#include "calls.h"
#include "recovery/harm.h"

enum {
    KEYS = 5000
};

static bool is_unclean(void)
{
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &filter));
    bool unclean = info_of(filter, 0).unclean;
    OK(evb_close(filter));
    int code = evb_open(the_store, "seen", EVB_OPEN_READ_ONLY | EVB_OPEN_CLEAN, &filter);
    REQUIRE(code == (unclean ? EVB_UNCLEAN : 0), "EVB_OPEN_CLEAN gave %d", code);
    if (!code)
        OK(evb_close(filter));
    return unclean;
}

static void add_and_close(uint64_t number)
{
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", 0, &filter));
    add_number(filter, number);
    OK(evb_close(filter));
}

static void cut_power_under_a_writer(evb_kind kind)
{
    the_filter = filled("seen", kind, KEYS);
    OK(evb_sync_mark(the_filter, "first", 0));
    add_number(the_filter, KEYS);
    ck_assert(!is_unclean());
    close_the_filter(); /* with no sync */
    reboot_machine();
}

START_TEST(a_reboot_after_the_last_writer_closed_leaves_it_clean)
{
    OK(evb_close(filled("seen", _i, KEYS)));
    add_and_close(KEYS);
    reboot_machine();
    ck_assert(!is_unclean());
}
END_TEST

START_TEST(a_writer_that_closes_does_not_speak_for_one_that_goes_on)
{
    the_filter = filled("seen", _i, KEYS);
    add_and_close(KEYS);
    close_the_filter();
    reboot_machine();
    ck_assert(is_unclean());
}
END_TEST

START_TEST(only_recovered_clears_the_flag)
{
    cut_power_under_a_writer(_i);
    ck_assert(is_unclean());
    add_and_close(KEYS + 1);
    OK(evb_rename(the_store, "seen", "other", 0));
    OK(evb_rename(the_store, "other", "seen", 0));
    OK(repair());
    reboot_machine();
    the_filter = open_filter(the_store, "seen");
    OK(evb_sync(the_filter));
    ck_assert(is_unclean());

    OK(evb_sync_mark(the_filter, NULL, EVB_RECOVERED));
    ck_assert(!is_unclean());
    require_mark_of(the_filter, "first");
}
END_TEST

START_TEST(the_mark_of_an_unclean_filter_stays_where_to_replay_from)
{
    cut_power_under_a_writer(_i);
    the_filter = open_filter(the_store, "seen");
    FAILS(evb_sync_mark(the_filter, "second", 0), EVB_UNCLEAN, "add the recent keys again");
    require_mark_of(the_filter, "first");
    OK(evb_sync_mark(the_filter, "second", EVB_RECOVERED));
    require_mark_of(the_filter, "second");
}
END_TEST

START_TEST(copies_of_an_unclean_filter_are_unclean)
{
    cut_power_under_a_writer(_i);
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &the_filter));
    export_to(the_filter, scratch_path("export").text);
    OK(import_from(scratch_path("export").text, "seen", EVB_REPLACE));
    ck_assert(is_unclean());
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    evb_store_close(the_store);
    the_store = open_store("copy");
    ck_assert(is_unclean());
}
END_TEST

START_TEST(a_hidden_boot_id_allows_checks_and_refuses_adds)
{
    OK(evb_close(filled("seen", _i, KEYS)));
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", 0, &filter));
    OK(evb_add(filter, "apple", 5, NULL));
    OK(evb_close(filter));

    hide_boot_id(ENOENT);
    ck_assert(!is_unclean());
    bool found = false;
    OK(evb_open(the_store, "seen", 0, &filter));
    OK(evb_check(filter, "apple", 5, &found));
    ck_assert(found);
    FAILS(evb_add(filter, "pear", 4, NULL), EVB_IO, "ProcSubset");
    OK(evb_sync(filter));
    OK(evb_close(filter));
    hide_boot_id(0);
    ck_assert(!is_unclean());
}
END_TEST

START_TEST(a_hidden_boot_id_does_not_hide_a_power_cut)
{
    cut_power_under_a_writer(_i);
    hide_boot_id(EACCES);
    ck_assert(is_unclean());
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", 0, &filter));
    FAILS(evb_sync_mark(filter, "second", EVB_RECOVERED), EVB_IO, "hidden");
    OK(evb_close(filter));
    hide_boot_id(0);
    ck_assert(is_unclean());
}
END_TEST

START_TEST(a_lack_of_descriptors_is_not_taken_for_a_hidden_boot_id)
{
    the_filter = filled("seen", EVB_FIXED, KEYS);
    evb_info *info = NULL;
    hide_boot_id(EMFILE);
    FAILS(evb_describe(the_filter, 0, &info), EVB_IO, "cannot read");
    hide_boot_id(0);
}
END_TEST

START_TEST(a_failed_sync_is_reported_and_remembered)
{
    the_filter = filled("seen", _i, KEYS);
    OK(evb_sync_mark(the_filter, "first", 0));
    add_number(the_filter, KEYS);
    plan_fault(SYNCS, 0, EIO);
    FAILS(evb_sync_mark(the_filter, "second", 0), EVB_IO, "now unclean");
    ck_assert_ptr_nonnull(end_fault());
    close_the_filter();
    reboot_machine();

    the_filter = open_filter(the_store, "seen");
    ck_assert(is_unclean() && info_of(the_filter, 0).sync_failed);
    require_mark_of(the_filter, "first");
    FAILS(evb_sync(the_filter), EVB_IO, "an earlier sync failed");
    OK(evb_sync_mark(the_filter, "second", EVB_RECOVERED));
    ck_assert(!is_unclean() && !info_of(the_filter, 0).sync_failed);
    OK(evb_sync(the_filter));
}
END_TEST

static int fail_every_change(const struct call *call)
{
    return call->kind & CHANGES ? EIO : 0;
}

START_TEST(a_failed_sync_is_remembered_when_the_catalog_cannot_be_written_either)
{
    the_filter = filled("seen", _i, KEYS);
    watch_calls(fail_every_change);
    FAILS(evb_sync(the_filter), EVB_IO, "now unclean");
    FAILS(evb_sync_mark(the_filter, NULL, EVB_RECOVERED), EVB_IO, "seen");
    watch_calls(NULL);
    ck_assert(is_unclean());
    FAILS(evb_sync(the_filter), EVB_IO, "an earlier sync failed");
}
END_TEST

START_TEST(a_close_reports_a_failed_sync)
{
    OK(evb_close(filled("seen", _i, KEYS)));
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", 0, &filter));
    add_number(filter, KEYS);
    plan_fault(SYNCS, 0, EIO);
    FAILS(evb_close(filter), EVB_IO, "now unclean");
    end_fault();
    ck_assert(is_unclean());
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sync");
    TCase *tests = add_store_case(suite, "sync");
    add_test_of_each_kind(tests, a_reboot_after_the_last_writer_closed_leaves_it_clean);
    add_test_of_each_kind(tests, a_writer_that_closes_does_not_speak_for_one_that_goes_on);
    add_test_of_each_kind(tests, only_recovered_clears_the_flag);
    add_test_of_each_kind(tests, the_mark_of_an_unclean_filter_stays_where_to_replay_from);
    add_test_of_each_kind(tests, copies_of_an_unclean_filter_are_unclean);
    add_test_of_each_kind(tests, a_hidden_boot_id_allows_checks_and_refuses_adds);
    add_test_of_each_kind(tests, a_hidden_boot_id_does_not_hide_a_power_cut);
    tcase_add_test(tests, a_lack_of_descriptors_is_not_taken_for_a_hidden_boot_id);
    add_test_of_each_kind(tests, a_failed_sync_is_reported_and_remembered);
    add_test_of_each_kind(tests,
                          a_failed_sync_is_remembered_when_the_catalog_cannot_be_written_either);
    add_test_of_each_kind(tests, a_close_reports_a_failed_sync);
    return suite;
}

/* A mirror is a whole, ordinary store, costs only what changed, and cannot be wiped by mistake. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "harm.h"
#include "support/clock.h"

enum {
    KEYS = 20000
};

static int mirror(const char *from, const char *to, uint64_t *bytes_written)
{
    evb_store *store = open_store(from);
    int code = evb_mirror(store, scratch_path(to).text, bytes_written);
    evb_store_close(store);
    return code;
}

static evb_filter *read_in(const char *store_name, const char *name)
{
    evb_store *store = open_store(store_name);
    evb_filter *filter = NULL;
    OK(evb_open(store, name, EVB_OPEN_READ_ONLY, &filter));
    OK(evb_verify(store, NULL, NULL, NULL));
    evb_store_close(store);
    return filter;
}

static void add_in(const char *store_name, uint64_t number)
{
    evb_store *store = open_store(store_name);
    evb_options options = sized(EVB_FIXED, KEYS, 1e-3);
    evb_filter *filter = NULL;
    OK(evb_create(store, "seen", &options, EVB_IF_MISSING, &filter));
    add_number(filter, number);
    OK(evb_close(filter));
    evb_store_close(store);
}

static void require_refusal(const char *from, const char *to, const char *reason)
{
    uint64_t before = fingerprint(scratch_path(to).text);
    FAILS(mirror(from, to, NULL), EVB_MISMATCH, reason);
    REQUIRE(fingerprint(scratch_path(to).text) == before, "a refused pass changed the copy");
}

START_TEST(a_restored_store_has_the_bits_the_mark_and_the_allow_list)
{
    the_filter = filled("seen", _i, KEYS);
    allow_text(the_filter, "7");
    OK(evb_sync_mark(the_filter, "row 20000", 0));
    close_the_filter();
    OK(mirror("store", "copy", NULL));
    OK(mirror("copy", "restored", NULL));

    the_filter = read_in("store", "seen");
    evb_filter *restored = read_in("restored", "seen");
    require_same_bits(the_filter, restored);
    require_mark_of(restored, "row 20000");
    ck_assert_uint_eq(find_range(restored, 0, KEYS), KEYS - 1);
    ck_assert_uint_eq(count_of(restored), count_of(the_filter));
    ck_assert(!info_of(restored, 0).unclean);
    OK(evb_close(restored));
}
END_TEST

static void require_format(const char *store_name, unsigned expected)
{
    evb_store *store = open_store(store_name);
    unsigned version = 0;
    OK(evb_store_format(store, &version));
    REQUIRE(version == expected, "%s has version %u", store_name, version);
    evb_store_close(store);
}

START_TEST(a_store_and_its_copy_stay_at_version_1_until_a_filter_is_fast)
{
    the_filter = filled("seen", _i, KEYS);
    OK(mirror("store", "copy", NULL));
    require_format("store", 1);
    require_format("copy", 1);

    evb_options options = sized(_i, KEYS, 1e-3);
    options.flags = EVB_FAST;
    evb_filter *fast = create_filter(the_store, "fast", options);
    require_format("store", 2);
    ck_assert_uint_eq(field_of(file_of(fast, 0).text, VERSION_AT), 2);
    ck_assert_uint_eq(field_of(file_of(fast, 0).text, LAYOUT_AT), _i == EVB_COUNTING ? 4 : 2);
    ck_assert_uint_eq(field_of(file_of(the_filter, 0).text, VERSION_AT), 1);
    OK(mirror("store", "copy", NULL));
    require_format("copy", 2);
    OK(evb_close(fast));
}
END_TEST

static void mirror_small_files_only(int index, void *context)
{
    (void)index, (void)context;
    REQUIRE(signal(SIGXFSZ, SIG_IGN) != SIG_ERR, "signal: %m");
    SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 << 20, 4 << 20}));
    REQUIRE(mirror("store", "copy", NULL) != 0, "the large file was copied");
}

START_TEST(the_version_of_a_copy_is_raised_before_a_fast_file_reaches_it)
{
    add_in("store", 1);
    OK(mirror("store", "copy", NULL));
    evb_options options = sized(EVB_FIXED, 3000000, 1e-4);
    options.flags = EVB_FAST;
    the_filter = create_filter(the_store, "fast", options);
    run_workers(1, mirror_small_files_only, NULL);
    ck_assert_uint_eq(count_files(scratch_path("copy").text, ".seg", NULL), 1);
    require_format("copy", 2);
}
END_TEST

START_TEST(only_changed_pages_are_written)
{
    the_filter = filled("seen", _i, KEYS);
    uint64_t written = 0;
    OK(mirror("store", "copy", &written));
    ck_assert_uint_gt(written, 5 * PAGE);
    OK(mirror("store", "copy", &written));
    ck_assert_uint_eq(written, 0);
    add_text(the_filter, "one more");
    OK(mirror("store", "copy", &written));
    ck_assert_uint_eq(written, PAGE);
}
END_TEST

START_TEST(a_pass_holds_every_add_finished_before_it)
{
    enum {
        MOST = 400000
    };
    create_the_filter(_i, _i == EVB_GROWING ? 100 : MOST, 1e-4);
    struct writer *writer = start_writer("seen", 0, MOST);
    for (int pass = 0; pass < 8; pass++) {
        uint64_t finished = await_more(writer);
        OK(mirror("store", "copy", NULL));
        evb_filter *copy = read_in("copy", "seen");
        ck_assert_uint_eq(find_range(copy, 0, finished), finished);
        ck_assert(info_of(copy, 0).unclean);
        OK(evb_close(copy));
    }
    kill_worker(writer->pid);
}
END_TEST

START_TEST(drops_renames_clears_and_removes_reach_the_copy)
{
    the_filter = filled("counted", EVB_COUNTING, KEYS);
    OK(evb_close(filled("dropped", EVB_GROWING, KEYS)));
    OK(evb_close(filled("cleared", EVB_FIXED, KEYS)));
    OK(mirror("store", "copy", NULL));
    evb_filter *counted = read_in("copy", "counted");
    evb_filter *dropped = read_in("copy", "dropped");
    evb_filter *cleared = read_in("copy", "cleared");

    OK(evb_remove(the_filter, "7", 1, NULL));
    OK(evb_rename(the_store, "counted", "renamed", 0));
    OK(evb_drop(the_store, "dropped"));
    OK(evb_clear(the_store, "cleared"));
    OK(mirror("store", "copy", NULL));

    require_same_bits(the_filter, counted);
    ck_assert_uint_eq(find_range(cleared, 0, KEYS), 0);
    FAILS(evb_check(dropped, "7", 1, &(bool){false}), EVB_DROPPED, "dropped");
    ck_assert_uint_eq(count_files(scratch_path("copy").text, ".seg", NULL), 2);
    OK(evb_close(read_in("copy", "renamed")));
    OK(evb_close(counted));
    OK(evb_close(dropped));
    OK(evb_close(cleared));
}
END_TEST

START_TEST(a_damaged_file_of_the_copy_is_made_again)
{
    the_filter = filled("seen", _i, KEYS);
    OK(mirror("store", "copy", NULL));
    evb_filter *copy = read_in("copy", "seen");
    struct test_path file = file_of(copy, 0);
    OK(evb_close(copy));
    SYS(truncate(file.text, PAGE));
    OK(mirror("store", "copy", NULL));
    copy = read_in("copy", "seen");
    require_same_bits(the_filter, copy);
    OK(evb_close(copy));
}
END_TEST

START_TEST(a_damaged_store_leaves_the_copy_alone)
{
    the_filter = filled("seen", EVB_FIXED, KEYS);
    struct test_path file = file_of(the_filter, 0);
    close_the_filter();
    OK(mirror("store", "copy", NULL));
    uint64_t before = fingerprint(scratch_path("copy").text);
    SYS(unlink(file.text));
    FAILS(mirror("store", "copy", NULL), EVB_DAMAGED, file.text);
    ck_assert_uint_eq(fingerprint(scratch_path("copy").text), before);
}
END_TEST

static void make_a_good_copy(void)
{
    add_in("store", 1);
    OK(mirror("store", "copy", NULL));
}

START_TEST(an_empty_store_is_refused)
{
    require_refusal("missing", "copy", "empty");
    SYS(mkdir(scratch_path("blank").text, 0777));
    require_refusal("blank", "copy", "empty");
    OK(evb_drop(the_store, "seen"));
    require_refusal("store", "copy", "empty");
}
END_TEST

START_TEST(a_missing_store_is_an_error_and_makes_no_copy)
{
    FAILS(mirror("missing", "other", NULL), EVB_NOT_FOUND, "there is no store at");
    ck_assert_int_ne(access(scratch_path("other").text, F_OK), 0);
    SYS(mkdir(scratch_path("blank").text, 0777));
    OK(mirror("blank", "other", NULL));
    FAILS(mirror("missing", "other", NULL), EVB_NOT_FOUND, "there is no store at");
}
END_TEST

START_TEST(a_store_made_afresh_with_the_same_names_is_refused)
{
    remove_tree(scratch_path("store").text);
    add_in("store", 2);
    require_refusal("store", "copy", "different store");
}
END_TEST

START_TEST(a_store_is_not_mirrored_onto_itself)
{
    require_refusal("store", "store", "one store");
}
END_TEST

START_TEST(an_older_copy_is_refused)
{
    add_in("store", 2);
    OK(mirror("store", "newer", NULL));
    require_refusal("copy", "newer", "newer");
    require_refusal("copy", "store", "newer");
}
END_TEST

START_TEST(a_store_restored_from_an_older_copy_is_refused_however_it_went_on)
{
    add_in("store", 2);
    OK(mirror("store", "newer", NULL));
    OK(mirror("copy", "restored", NULL));
    for (uint64_t number = 3; number < 10; number++)
        add_in("restored", number);
    require_refusal("restored", "newer", "newer");
}
END_TEST

START_TEST(a_copy_that_was_written_to_is_refused)
{
    add_in("copy", 2);
    add_in("store", 3);
    require_refusal("store", "copy", "has changes");
}
END_TEST

/* A directory in the way of its draft stops the restore at one file, with others perhaps done. */
START_TEST(a_half_restored_store_is_refused_until_the_restore_is_finished)
{
    the_filter = filled("grown", EVB_GROWING, KEYS);
    struct test_path last = file_of(the_filter, info_of(the_filter, 0).file_count - 1);
    close_the_filter();
    OK(mirror("store", "copy", NULL));
    remove_tree(scratch_path("store").text);
    SYS(mkdir(scratch_path("store").text, 0777));
    memcpy(strrchr(last.text, '.'), ".tmp", sizeof ".tmp");
    SYS(mkdir(last.text, 0777));
    ck_assert_int_ne(mirror("copy", "store", NULL), 0);
    ck_assert_uint_gt(segments_on_disk(), 0);
    require_refusal("store", "copy", "empty");

    SYS(rmdir(last.text));
    OK(mirror("copy", "store", NULL));
    require_keys_in("grown", KEYS);
    add_in("store", 2);
    OK(mirror("store", "copy", NULL));
    the_filter = read_in("copy", "seen");
    ck_assert_uint_eq(find_range(the_filter, 1, 2), 2);
}
END_TEST

START_TEST(a_copy_of_a_static_filter_has_the_time_of_the_last_pass)
{
    stop_clock();
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, 5);
    OK(build_from(the_store, "list", sized(EVB_STATIC, 0, 1e-4), keys, 5));
    free(keys);
    evb_store *standby = open_store("standby");
    for (int pass = 0; pass < 2; pass++) {
        uint64_t written = 0;
        move_clock(DAY_MS);
        OK(evb_mirror(the_store, evb_store_location(standby), &written));
        ck_assert((written == 0) == (pass == 1));
        evb_filter *list = open_filter(standby, "list");
        ck_assert_uint_eq(info_of(list, 0).last_sync_ms, (uint64_t)clock_ms());
        OK(evb_close(list));
    }
    evb_store_close(standby);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mirror");
    TCase *tests = add_store_case(suite, "passes");
    add_test_of_each_kind(tests, a_restored_store_has_the_bits_the_mark_and_the_allow_list);
    add_test_of_each_kind(tests, a_store_and_its_copy_stay_at_version_1_until_a_filter_is_fast);
    tcase_add_test(tests, a_copy_of_a_static_filter_has_the_time_of_the_last_pass);
    tcase_add_test(tests, the_version_of_a_copy_is_raised_before_a_fast_file_reaches_it);
    add_test_of_each_kind(tests, only_changed_pages_are_written);
    add_test_of_each_kind(tests, a_pass_holds_every_add_finished_before_it);
    tcase_add_test(tests, drops_renames_clears_and_removes_reach_the_copy);
    add_test_of_each_kind(tests, a_damaged_file_of_the_copy_is_made_again);
    tcase_add_test(tests, a_damaged_store_leaves_the_copy_alone);

    tests = add_store_case(suite, "refusals");
    tcase_add_checked_fixture(tests, make_a_good_copy, NULL);
    tcase_add_test(tests, an_empty_store_is_refused);
    tcase_add_test(tests, a_missing_store_is_an_error_and_makes_no_copy);
    tcase_add_test(tests, a_store_made_afresh_with_the_same_names_is_refused);
    tcase_add_test(tests, a_store_is_not_mirrored_onto_itself);
    tcase_add_test(tests, an_older_copy_is_refused);
    tcase_add_test(tests, a_store_restored_from_an_older_copy_is_refused_however_it_went_on);
    tcase_add_test(tests, a_copy_that_was_written_to_is_refused);
    tcase_add_test(tests, a_half_restored_store_is_refused_until_the_restore_is_finished);
    tests = add_fast_case(suite);
    add_test_of_each_kind(tests, a_restored_store_has_the_bits_the_mark_and_the_allow_list);
    add_test_of_each_kind(tests, only_changed_pages_are_written);
    add_test_of_each_kind(tests, a_pass_holds_every_add_finished_before_it);
    return suite;
}

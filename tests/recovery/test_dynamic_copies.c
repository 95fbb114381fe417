/* Dynamic filters through export, mirror, repair and merge. */
#include <signal.h>
#include <sys/prctl.h>

#include "harm.h"
#include "support/clock.h"

enum sort {
    NO_TTL,
    TTL,
    REFRESH,
    SORTS
};

enum {
    KEYS = 6000,
    REMOVED = 500, /* the first so many */
    STEP_MS = DAY_MS / 32
};

static void create_dynamic(enum sort sort)
{
    evb_options options = sized(EVB_DYNAMIC, 0, 1e-9);
    options.ttl_ms = sort == NO_TTL ? 0 : DAY_MS;
    options.flags = sort == REFRESH ? EVB_REFRESH : 0;
    the_filter = create_filter(the_store, "seen", options);
}

static void fill_dynamic(enum sort sort)
{
    create_dynamic(sort);
    add_text(the_filter, "early");
    move_clock(DAY_MS / 2);
    add_range(the_filter, 0, KEYS);
    remove_range(the_filter, 0, REMOVED);
    for (int i = 0; i < 20; i++)
        add_text(the_filter, i < 2 ? "twice" : "often");
    add_text(the_filter, "allowed");
    allow_text(the_filter, "allowed");
    OK(evb_sync_mark(the_filter, "row 7", 0));
    ck_assert_uint_gt(info_of(the_filter, 0).file_count, 1);
}

/* It must also go on as the filter that fill_dynamic() made would. */
static void require_filled(evb_filter *filter, enum sort sort)
{
    evb_info info = info_of(filter, 0);
    ck_assert(info.kind == EVB_DYNAMIC && info.flags == (sort == REFRESH ? EVB_REFRESH : 0));
    ck_assert_uint_eq(info.count, KEYS - REMOVED + 4);
    ck_assert_uint_eq(info.stuck_keys, sort == NO_TTL);
    ck_assert_uint_eq(find_range(filter, 0, REMOVED), 0);
    ck_assert_uint_eq(find_range(filter, REMOVED, KEYS), KEYS - REMOVED);
    ck_assert_uint_eq(times_of(filter, "twice"), sort == NO_TTL ? 2 : 1);
    ck_assert_uint_eq(times_of(filter, "often"), sort == NO_TTL ? EVB_STUCK : 1);

    OK(evb_remove(filter, "twice", 5, NULL));
    ck_assert(has_text(filter, "twice") == (sort == NO_TTL));
    move_clock(DAY_MS / 2);
    ck_assert(has_text(filter, "early"));
    for (int i = 0; i < 3; i++) {
        move_clock(STEP_MS);
        add_text(filter, "late");
    }
    ck_assert(has_text(filter, "early") == (sort == NO_TTL));
    ck_assert_uint_eq(find_range(filter, REMOVED, KEYS), KEYS - REMOVED);
    move_clock(DAY_MS / 2);
    ck_assert_uint_eq(count_of(filter), sort == NO_TTL ? KEYS - REMOVED + 5 : 1);
}

static void require_copy(evb_store *store, const char *name, enum sort sort)
{
    OK(evb_verify(store, name, NULL, NULL));
    evb_filter *copy = open_filter(store, name);
    ck_assert(!has_text(copy, "allowed") && !info_of(copy, 0).unclean);
    require_mark_of(copy, "row 7");
    require_filled(copy, sort);
    ck_assert(add_text(copy, "allowed"));
    OK(evb_close(copy));
}

static void mirror(void)
{
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
}

START_TEST(an_export_carries_everything)
{
    fill_dynamic(_i);
    export_to(the_filter, scratch_path("export").text);
    ck_assert_uint_eq(field_of(scratch_path("export").text, VERSION_AT), 2);
    OK(import_from(scratch_path("export").text, "copy", 0));
    require_copy(the_store, "copy", _i);
}
END_TEST

/* Its last 512 bytes before the allow-list are the tallies, if it has a TTL. */
START_TEST(a_damaged_export_is_refused)
{
    fill_dynamic(_i);
    struct test_path export = scratch_path("export");
    export_to(the_filter, export.text);
    for (size_t back = 1; back < 700; back += 29) {
        flip_byte(export.text, size_of(export.text) - back);
        FAILS(import_from(export.text, "copy", 0), EVB_DAMAGED, "");
        flip_byte(export.text, size_of(export.text) - back);
    }
    require_no_filter("copy");
}
END_TEST

START_TEST(a_mirror_carries_everything)
{
    fill_dynamic(_i);
    close_the_filter(); /* or the copy would be unclean */
    mirror();
    uint64_t written = 0;
    OK(evb_mirror(the_store, scratch_path("copy").text, &written));
    ck_assert_uint_eq(written, 0);
    evb_store *copy = open_store("copy");
    require_copy(copy, "seen", _i);
    evb_store_close(copy);
}
END_TEST

START_TEST(repair_rebuilds_it_from_its_labels)
{
    fill_dynamic(_i);
    close_the_filter();
    SYS(unlink(CATALOG));
    OK(repair());
    OK(verify(NULL));
    the_filter = open_filter(the_store, "seen");
    if (info_of(the_filter, 0).unclean)
        OK(evb_sync_mark(the_filter, NULL, EVB_RECOVERED));
    require_filled(the_filter, _i);
}
END_TEST

START_TEST(the_copies_of_an_unclean_filter_refuse_removes_too)
{
    enum {
        SYNC_FAILED_AT = 408
    };
    fill_dynamic(NO_TTL);
    fill_bytes(file_of(the_filter, 0).text, SYNC_FAILED_AT, 1, 1);
    export_to(the_filter, scratch_path("export").text);
    OK(import_from(scratch_path("export").text, "copy", 0));
    mirror();
    evb_store *store = open_store(_i ? "copy" : "store");
    evb_filter *copy = open_filter(store, _i ? "seen" : "copy");
    FAILS(evb_remove(copy, "twice", 5, NULL), EVB_UNCLEAN, "add the recent keys again");
    OK(evb_sync_mark(copy, NULL, EVB_RECOVERED));
    require_filled(copy, NO_TTL);
    OK(evb_close(copy));
    evb_store_close(store);
}
END_TEST

START_TEST(merge_refuses_it_by_name)
{
    create_dynamic(_i);
    evb_filter *fixed = filled("fixed", EVB_FIXED, 100);
    FAILS(evb_merge(fixed, &the_filter, 1), EVB_MISMATCH, "'seen' is dynamic");
    FAILS(evb_merge(the_filter, &fixed, 1), EVB_MISMATCH, "'seen' is dynamic");
    ck_assert_uint_eq(count_of(the_filter), 0);
    OK(evb_close(fixed));
}
END_TEST

enum {
    STAYING = 300, /* the first so many keys */
    ROUNDS_PER_PASS = 4,
    PASSES = 40
};

struct churn {
    enum sort sort;
    _Atomic uint64_t rounds;
    _Atomic uint64_t allowed_rounds;
};

/* A burst, and then a trickle, in which a filter with a TTL deletes segments and shrinks. */
static void churn(int index, void *context)
{
    (void)index;
    struct churn *shared = context;
    SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
    evb_filter *filter = open_filter(the_store, "seen");
    for (uint64_t next = STAYING;; shared->rounds++) {
        while (shared->rounds == shared->allowed_rounds)
            usleep(100);
        size_t count = shared->rounds < 40 ? 3000 : 30;
        add_range(filter, next, count);
        add_range(filter, 0, STAYING);
        if (shared->sort == NO_TTL)
            remove_range(filter, 0, STAYING);
        if (shared->sort == NO_TTL) /* with a TTL it could take a twin */
            remove_range(filter, next, count / 2);
        next += count;
        move_clock(STEP_MS);
    }
}

static void require_staying(evb_store *store, const char *name)
{
    evb_filter *copy = NULL;
    OK(evb_open(store, name, EVB_OPEN_READ_ONLY, &copy));
    ck_assert_uint_eq(find_range(copy, 0, STAYING), STAYING);
    OK(evb_verify(store, name, NULL, NULL));
    OK(evb_close(copy));
}

START_TEST(copies_under_a_busy_writer_have_the_keys_that_stay)
{
    struct churn *shared = shared_memory(sizeof *shared);
    shared->sort = _i % 2 ? REFRESH : NO_TTL;
    narrow_slots(_i / 2 ? 200 : 0, 0);
    create_dynamic(shared->sort);
    add_range(the_filter, 0, STAYING);
    evb_store *copy = open_store("copy");
    pid_t writer = start_worker(churn, 0, shared);
    size_t most_files = 0;
    for (int pass = 0; pass < PASSES; pass++) {
        shared->allowed_rounds += ROUNDS_PER_PASS;
        if (pass % 2) {
            mirror();
            require_staying(copy, "seen");
        } else {
            export_to(the_filter, scratch_path("export").text);
            OK(import_from(scratch_path("export").text, "copy", EVB_REPLACE));
            require_staying(the_store, "copy");
            OK(evb_drop(the_store, "copy"));
        }
        await_progress(writer, &shared->rounds, shared->allowed_rounds);
        most_files = most_files > segments_on_disk() ? most_files : segments_on_disk();
    }
    kill_worker(writer);
    mirror();
    ck_assert_uint_gt(most_files, shared->sort == NO_TTL ? 2 : segments_on_disk());
    ck_assert_uint_eq(count_files(scratch_path("copy").text, ".seg", NULL), segments_on_disk());
    evb_filter *last = open_filter(copy, "seen");
    ck_assert_uint_eq(count_of(last), count_of(the_filter));
    ck_assert_uint_eq(info_of(last, 0).stuck_keys, info_of(the_filter, 0).stuck_keys);
    OK(evb_close(last));
    evb_store_close(copy);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic copies");
    TCase *tests = add_store_case(suite, "copies");
    tcase_add_checked_fixture(tests, stop_clock, NULL);
    tcase_add_loop_test(tests, an_export_carries_everything, 0, SORTS);
    tcase_add_loop_test(tests, a_damaged_export_is_refused, 0, REFRESH);
    tcase_add_loop_test(tests, a_mirror_carries_everything, 0, SORTS);
    tcase_add_loop_test(tests, repair_rebuilds_it_from_its_labels, 0, SORTS);
    tcase_add_loop_test(tests, the_copies_of_an_unclean_filter_refuse_removes_too, 0, 2);
    tcase_add_loop_test(tests, merge_refuses_it_by_name, 0, REFRESH);
    tcase_add_loop_test(tests, copies_under_a_busy_writer_have_the_keys_that_stay, 0, 4);
    return suite;
}

/* Counting filters: a remove undoes one add, and never harms another key. */
#include "support/support.h"

START_TEST(a_key_stays_until_every_add_is_undone)
{
    create_the_filter(EVB_COUNTING, 100, 1e-4);
    for (int i = 0; i < 7; i++)
        ck_assert_int_eq(add_text(the_filter, "a"), i == 0);
    for (uint64_t left = 7; left > 0; left--) {
        ck_assert_uint_eq(count_of(the_filter), left);
        ck_assert(has_text(the_filter, "a") && remove_text(the_filter, "a"));
    }
    ck_assert(!has_text(the_filter, "a") && !remove_text(the_filter, "a"));
    ck_assert_uint_eq(count_of(the_filter), 0);
    ck_assert(add_text(the_filter, "a"));
}
END_TEST

START_TEST(counters_stick_at_their_maximum)
{
    create_the_filter(EVB_COUNTING, 100, 1e-4);
    add_text(the_filter, "b");
    for (int i = 0; i < 20; i++) {
        add_text(the_filter, "a");
        ck_assert(has_text(the_filter, "a"));
    }
    for (int i = 0; i < 19; i++)
        ck_assert(remove_text(the_filter, "a"));
    ck_assert(has_text(the_filter, "a") && has_text(the_filter, "b"));
    ck_assert_uint_eq(count_of(the_filter), 2);
    /* A stuck key can be removed for ever; the count must not wrap. */
    for (int i = 0; i < 5; i++)
        ck_assert(remove_text(the_filter, "a"));
    ck_assert_uint_le(count_of(the_filter), 2);
    ck_assert(!info_of(the_filter, 0).over_capacity);
}
END_TEST

START_TEST(a_key_counts_as_its_smallest_counter)
{
    static const double rates[] = {1e-2, 1e-4, 1e-9};
    create_the_filter(EVB_COUNTING, 1000, rates[_i]);
    add_range(the_filter, 0, 100);
    evb_key key = text_key("a");
    unsigned times = 0;
    for (unsigned adds = 0; adds < 20; adds++) {
        OK(evb_key_counts(the_filter, &key, 1, &times));
        ck_assert_uint_eq(times, adds < 15 ? adds : EVB_STUCK);
        add_text(the_filter, "a");
    }
    OK(evb_allow_add(the_filter, &key, 1, NULL));
    OK(evb_key_counts(the_filter, &key, 1, &times));
    ck_assert_uint_eq(times, 0);
}
END_TEST

START_TEST(full_counters_harm_no_neighbour)
{
    create_the_filter(EVB_COUNTING, 1000, 1e-2);
    add_range(the_filter, 0, 1000);
    for (int pass = 0; pass < 20; pass++)
        add_range(the_filter, 1000, 300);
    for (int pass = 0; pass < 20; pass++)
        remove_all(the_filter, 1000, 300);
    ck_assert_uint_eq(find_range(the_filter, 0, 1000), 1000);
}
END_TEST

START_TEST(removing_an_absent_key_changes_nothing)
{
    create_the_filter(EVB_COUNTING, 10000, 1e-9);
    evb_filter *untouched = create_filter(the_store, "untouched", sized(EVB_COUNTING, 10000, 1e-9));
    add_range(the_filter, 0, 10000);
    add_range(untouched, 0, 10000);
    evb_key *keys = make_keys(DECIMAL_KEYS, NEVER_ADDED, 1000);
    bool removed[1000];
    memset(removed, 1, sizeof removed);
    OK(evb_remove_many(the_filter, keys, 1000, removed));
    ck_assert_uint_eq(count_true(removed, 1000), 0);
    ck_assert_uint_eq(count_of(the_filter), 10000);
    require_same_bits(the_filter, untouched);
    OK(evb_close(untouched));
    free(keys);
}
END_TEST

START_TEST(other_kinds_refuse_a_remove_by_name)
{
    static const evb_kind kinds[] = {EVB_FIXED, EVB_GROWING, EVB_EXPIRING};
    create_the_filter(kinds[_i], 100, 1e-4);
    add_text(the_filter, "a");
    bool removed = true;
    FAILS(evb_remove(the_filter, "a", 1, &removed), EVB_UNSUPPORTED, evb_kind_name(kinds[_i]));
    FAILS(evb_remove_many(the_filter, NULL, 0, NULL), EVB_UNSUPPORTED, evb_kind_name(kinds[_i]));
    unsigned times = 0;
    FAILS(evb_key_count(the_filter, "a", 1, &times), EVB_UNSUPPORTED, evb_kind_name(kinds[_i]));
    ck_assert(!removed && times == EVB_STUCK && has_text(the_filter, "a"));
}
END_TEST

enum {
    RESIDENTS = 500,
    CHURNERS = 4,
    VISITORS = 100
};

static void churn(int index, void *context)
{
    (void)context;
    uint64_t first = RESIDENTS + (uint64_t)index * VISITORS;
    for (int pass = 0; pass < 1000; pass++) {
        add_range(the_filter, first, VISITORS);
        remove_all(the_filter, first, VISITORS);
        REQUIRE(pass % 10 || find_range(the_filter, 0, RESIDENTS) == RESIDENTS, "lost a key");
    }
}

/* The filter is a few pages, so the writers keep meeting in one word. */
static void require_no_lost_update(runner_fn *run)
{
    create_the_filter(EVB_COUNTING, 1000, 1e-4);
    evb_filter *quiet = create_filter(the_store, "quiet", sized(EVB_COUNTING, 1000, 1e-4));
    add_range(the_filter, 0, RESIDENTS);
    add_range(quiet, 0, RESIDENTS);
    run(CHURNERS, churn, NULL);
    require_same_bits(the_filter, quiet);
    ck_assert_uint_eq(count_of(the_filter), RESIDENTS);
    OK(evb_close(quiet));
}

START_TEST(racing_processes_lose_no_update)
{
    require_no_lost_update(run_workers);
}
END_TEST

START_TEST(racing_threads_lose_no_update)
{
    require_no_lost_update(run_threads);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("counting");
    TCase *tests = add_store_case(suite, "counting");
    tcase_add_test(tests, a_key_stays_until_every_add_is_undone);
    tcase_add_test(tests, counters_stick_at_their_maximum);
    tcase_add_loop_test(tests, a_key_counts_as_its_smallest_counter, 0, 3);
    tcase_add_test(tests, full_counters_harm_no_neighbour);
    tcase_add_test(tests, removing_an_absent_key_changes_nothing);
    tcase_add_loop_test(tests, other_kinds_refuse_a_remove_by_name, 0, 3);
    tcase_add_test(tests, racing_processes_lose_no_update);
    tcase_add_test(add_store_case(suite, "threads"), racing_threads_lose_no_update);
    return suite;
}

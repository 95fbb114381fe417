/* Dynamic filters with a TTL: when keys leave, how the size follows the flow, and wrong clocks. */
#include "format/header.h"
#include "support/clock.h"
#include "support/support.h"

enum {
    STEP_MS = DAY_MS / 32,
    PAGE_FILE = 8192
};

static const int64_t YEAR_MS = 365 * (int64_t)DAY_MS;

static void create_timed(uint64_t ttl_ms, uint64_t capacity, double error_rate, unsigned flags)
{
    evb_options options = sized(EVB_DYNAMIC, capacity, error_rate);
    options.ttl_ms = ttl_ms;
    options.flags = flags;
    stop_clock();
    the_filter = create_filter(the_store, "seen", options);
}

static uint64_t next_key;

/* Adds so many new keys in each step, of a TTL of a day. Returns the filter's peak size. */
static uint64_t flow(uint64_t keys, int steps)
{
    uint64_t peak = 0;
    for (int i = 0; i < steps; i++) {
        add_range(the_filter, next_key, keys);
        next_key += keys;
        if (steps < 1000 || i % 16 == 0) {
            evb_info info = info_of(the_filter, 0);
            REQUIRE(info.current_error_rate <= info.error_rate, "the error rate was passed");
            peak = info.bytes > peak ? info.bytes : peak;
        }
        move_clock(STEP_MS);
    }
    return peak;
}

static const uint64_t ttls[] = {100, 127, 1000, 59999, DAY_MS, EVB_MAX_TTL_MS};

START_TEST(a_key_leaves_between_1_and_1_05_ttls)
{
    int64_t ttl = (int64_t)ttls[_i];
    uint64_t seed = 1;
    create_timed((uint64_t)ttl, 0, _i % 2 ? 1e-4 : 1e-9, 0);
    for (uint64_t key = 0; key < 100; key++) {
        move_clock((int64_t)random_below(&seed, (uint64_t)ttl / 8));
        REQUIRE(add_number(the_filter, key % 3), "it was not new");
        move_clock(ttl / 2);
        REQUIRE(!add_number(the_filter, key % 3), "a repeat was new");
        move_clock(ttl - ttl / 2);
        REQUIRE(has_number(the_filter, key % 3) && count_of(the_filter) == 1, "it left early");
        move_clock(ttl / 20);
        REQUIRE(!has_number(the_filter, key % 3) && !count_of(the_filter), "it left late");
    }
}
END_TEST

/* Long enough for deadlines to outgrow their segment. */
START_TEST(with_refresh_every_add_starts_the_ttl_again)
{
    create_timed(DAY_MS, 1000, 1e-4, EVB_REFRESH);
    struct test_path first = file_of(the_filter, 0);
    for (int day = 0; day < 300; day++) {
        REQUIRE(add_range(the_filter, 0, 1000) == (day ? 0 : 1000), "a renewal was new");
        move_clock(DAY_MS);
        REQUIRE(find_range(the_filter, 0, 1000) == 1000, "a renewed key left");
        REQUIRE(count_of(the_filter) == 1000, "renewals were counted");
    }
    ck_assert(access(first.text, F_OK) != 0);
    move_clock(DAY_MS / 20);
    ck_assert_uint_eq(find_range(the_filter, 0, 1000), 0);
}
END_TEST

START_TEST(a_removed_key_is_new_again)
{
    create_timed(DAY_MS, 0, 1e-9, _i ? EVB_REFRESH : 0);
    add_text(the_filter, "order");
    add_range(the_filter, 0, 5000); /* so that a renewal has a second slot, in a later segment */
    move_clock(DAY_MS / 2);
    ck_assert(!add_text(the_filter, "order") && count_of(the_filter) == 5001);
    unsigned times = 0;
    OK(evb_key_count(the_filter, "order", 5, &times));
    ck_assert(times == 1 && remove_text(the_filter, "order") && count_of(the_filter) == 5000);
    ck_assert(!has_text(the_filter, "order") && !remove_text(the_filter, "order"));
    ck_assert(add_text(the_filter, "order"));
    move_clock(DAY_MS);
    ck_assert(has_text(the_filter, "order") && count_of(the_filter) == 1);
    ck_assert(!remove_text(the_filter, "0"));
}
END_TEST

START_TEST(a_listed_key_gets_a_whole_ttl)
{
    create_timed(DAY_MS, 0, 1e-4, 0);
    add_text(the_filter, "a");
    allow_text(the_filter, "a");
    move_clock(DAY_MS / 2);
    ck_assert(!has_text(the_filter, "a") && !remove_text(the_filter, "a") &&
              add_text(the_filter, "a"));
    move_clock(DAY_MS);
    ck_assert(has_text(the_filter, "a"));
}
END_TEST

START_TEST(a_thousand_lifetimes_stay_within_the_plan)
{
    const uint64_t each = (uint64_t)sweep_size(60, 300);
    create_timed(DAY_MS, 32 * each, _i ? 1e-9 : 1e-4, 0);
    evb_info plan = info_of(the_filter, 0);
    ck_assert_uint_eq(plan.peak_bytes, 2 * plan.bytes);
    ck_assert_uint_le(flow(each, 32 * 1000), plan.peak_bytes);
    ck_assert_uint_ge(find_range(the_filter, next_key - 32 * each, 32 * each), 32 * each - 2);
    ck_assert_uint_le(find_range(the_filter, 0, 100000), 10);
    OK(evb_verify(the_store, NULL, NULL, NULL));
}
END_TEST

START_TEST(its_size_follows_the_flow)
{
    const uint64_t each = 10000;
    create_timed(DAY_MS, 0, (double[]){1e-2, 1e-4, 5e-5, 6e-11}[_i], 0);
    uint64_t steady = (_i < 2 ? 12 : 24) * 32 * each * 2;
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, PAGE_FILE);
    flow(each, 32 * 4);
    ck_assert(flow(each, 32) <= steady && info_of(the_filter, 0).file_count == 1);
    ck_assert_uint_eq(count_of(the_filter), info_of(the_filter, EVB_READ_BITS).estimated_count);
    require_error_rate(the_filter, URL_KEYS, info_of(the_filter, 0).error_rate, 200000);
    flow(each / 100, 32 * 5);
    ck_assert_uint_le(info_of(the_filter, 0).bytes, steady / 100 + PAGE_FILE);
    move_clock(10 * (int64_t)DAY_MS);
    flow(1, 40);
    ck_assert_uint_le(info_of(the_filter, 0).bytes, 3 * PAGE_FILE / 2);
    ck_assert_uint_eq(segments_on_disk(), 1);
}
END_TEST

START_TEST(it_keeps_the_capacity_that_it_was_given)
{
    create_timed(DAY_MS, 32000, 1e-4, 0);
    uint64_t planned = info_of(the_filter, 0).bytes;
    ck_assert_uint_gt(flow(10000, 32), 5 * planned);
    flow(1, 32 * 4);
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, planned);
}
END_TEST

/* As from a daily job. The slots of the last burst are taken again at once. */
START_TEST(bursts_of_its_capacity_need_no_second_segment)
{
    const uint64_t keys = 100000;
    create_timed(DAY_MS, _i ? keys : 0, 1e-9, 0);
    uint64_t settled = 0;
    for (int burst = 0; burst < 12; burst++) {
        uint64_t peak = flow(keys, 1);
        ck_assert_uint_eq(find_range(the_filter, next_key - keys, keys), keys);
        move_clock(DAY_MS + (burst % 3) * DAY_MS);
        ck_assert(burst < (_i ? 1 : 6) || (peak == settled && segments_on_disk() == 1));
        settled = peak;
    }
}
END_TEST

/* Verify expects keys in every page by the header's count, which these must not inflate. */
START_TEST(keys_that_come_back_count_as_few_used_slots)
{
    create_timed(DAY_MS, 100000, 1e-4, 0);
    for (int round = 0; round < 200; round++) {
        add_range(the_filter, 0, 100);
        move_clock(2 * (int64_t)DAY_MS / 200 + (round % 10 ? 0 : DAY_MS));
        remove_text(the_filter, "7");
    }
    ck_assert_uint_eq(info_of(the_filter, 0).file_count, 1);
    struct header header;
    int fd = open(file_of(the_filter, 0).text, O_RDONLY);
    ck_assert(read(fd, &header, sizeof header) == sizeof header && close(fd) == 0);
    ck_assert_uint_le(header_count(&header), 200);
}
END_TEST

START_TEST(crowding_starts_no_larger_segment)
{
    narrow_slots(0, 2);
    create_timed(DAY_MS, 100000, 1e-4, 0);
    uint64_t planned = info_of(the_filter, 0).bytes;
    add_range(the_filter, 0, 500);
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.file_count > 5 && info.bytes <= info.file_count * planned);
}
END_TEST

START_TEST(at_its_limit_of_segments_it_fails_until_keys_expire)
{
    enum {
        KEYS = 2000
    };
    narrow_slots(0, 1);
    create_timed(DAY_MS, 0, 1e-9, 0);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    bool is_new[KEYS];
    FAILS(evb_add_many(the_filter, keys, KEYS, is_new), EVB_NO_SPACE, "largest size");
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), count_true(is_new, KEYS));
    move_clock(2 * (int64_t)DAY_MS);
    ck_assert_uint_eq(add_range(the_filter, 0, 500), 500);
    free(keys);
}
END_TEST

static const int64_t jumps[] = {STEP_MS, DAY_MS / 2, 3 * (int64_t)DAY_MS, 126 * (int64_t)DAY_MS,
                                365 * (int64_t)DAY_MS};

static void expect_recovery(uint64_t each)
{
    flow(each, 32 * 4);
    ck_assert_uint_eq(info_of(the_filter, 0).file_count, 1);
    ck_assert(add_text(the_filter, "after"));
    move_clock(DAY_MS);
    ck_assert(has_text(the_filter, "after"));
    move_clock(DAY_MS / 20);
    ck_assert(!has_text(the_filter, "after"));
}

START_TEST(a_clock_set_back_loses_no_key)
{
    create_timed(DAY_MS, 0, _i % 2 ? 1e-4 : 1e-9, EVB_REFRESH);
    flow(100, 32 * 5);
    uint64_t first = next_key - 100;
    move_clock(-STEP_MS - jumps[_i]);
    for (int step = 0; step < 32; step++) {
        flow(100, 1);
        REQUIRE(find_range(the_filter, first, next_key - first) == next_key - first, "lost a key");
    }
    expect_recovery(100);
}
END_TEST

START_TEST(a_clock_that_is_ahead_for_a_moment_loses_no_key)
{
    const uint64_t each = 1000;
    create_timed(DAY_MS, _i % 2 ? 32 * each : 0, 1e-4, EVB_REFRESH);
    flow(each, 32 * 5);
    uint64_t first = next_key - 31 * each;
    move_clock(jumps[_i]);
    for (uint64_t i = 0; i < 200; i++)
        add_number(the_filter, NEVER_ADDED + i);
    move_clock(-jumps[_i]);
    flow(each, 1);
    ck_assert_uint_eq(find_range(the_filter, first, 32 * each), 32 * each);
    expect_recovery(each);
}
END_TEST

START_TEST(a_clock_that_is_behind_for_a_moment_loses_no_key)
{
    create_timed(DAY_MS, 0, 1e-4, EVB_REFRESH);
    flow(100, 32 * 5);
    uint64_t first = next_key - 2900;
    move_clock(-jumps[_i]);
    add_range(the_filter, NEVER_ADDED, 100);
    move_clock(jumps[_i]);
    flow(100, 3);
    ck_assert_uint_eq(find_range(the_filter, first, 3200), 3200);
    expect_recovery(100);
}
END_TEST

/* As after a boot with a stale clock. A jump forward must not pass for time gone by. */
START_TEST(a_clock_that_is_put_right_in_jumps_loses_no_key)
{
    static const int64_t steps_behind[][4] = {{40, 0, 2, 0}, {100, 10, 9, 3}, {9000, 500, 60, 5}};
    create_timed(DAY_MS, 0, 1e-9, 0);
    add_range(the_filter, 0, 1000);
    for (int i = 0; i < 4; i++) {
        move_clock(-steps_behind[_i][i] * STEP_MS);
        add_number(the_filter, NEVER_ADDED + (uint64_t)i);
        move_clock(steps_behind[_i][i] * STEP_MS);
    }
    ck_assert_uint_eq(find_range(the_filter, 0, 1000), 1000);
}
END_TEST

START_TEST(clocks_that_take_turns_do_not_pass_for_time_going_by)
{
    static const int64_t steps_behind[][3] = {{2, 1, 0}, {30, 29, 0}, {100, 40, 0}, {100, 99, 98}};
    create_timed(DAY_MS, 0, 1e-9, 0);
    add_range(the_filter, 0, 5000);
    for (uint64_t i = 0; i < 300; i++) {
        move_clock(-steps_behind[_i][i % 3] * STEP_MS);
        add_number(the_filter, NEVER_ADDED + i);
        move_clock(steps_behind[_i][i % 3] * STEP_MS);
    }
    ck_assert_uint_eq(find_range(the_filter, 0, 5000), 5000);
}
END_TEST

START_TEST(two_clocks_that_disagree_do_not_use_up_the_segments)
{
    int64_t ahead = _i ? 110 * YEAR_MS : YEAR_MS; /* past the deadlines of either width */
    create_timed(DAY_MS, 0, _i ? 1e-9 : 1e-4, EVB_REFRESH);
    add_range(the_filter, NEVER_ADDED, 100);
    for (uint64_t key = 0; key < 200; key++) {
        move_clock(key % 2 ? -ahead : ahead);
        add_number(the_filter, key);
        REQUIRE(has_number(the_filter, key), "a key that was just added is absent");
    }
    ck_assert_uint_eq(find_range(the_filter, NEVER_ADDED, 100), 100);
    ck_assert_uint_le(segments_on_disk(), 17);
    expect_recovery(10);
}
END_TEST

START_TEST(calls_end_even_if_each_outlasts_a_step)
{
    create_timed(100, 0, 1e-4, 0);
    hurry_clock(1000, 20000);
    add_text(the_filter, "slow");
    hurry_clock(0, 0);
    ck_assert_uint_le(segments_on_disk(), 4);
    ck_assert(add_text(the_filter, "quick") && has_text(the_filter, "quick"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic with a TTL");
    TCase *tests = add_store_case(suite, "ttl");
    tcase_add_loop_test(tests, a_key_leaves_between_1_and_1_05_ttls, 0, LENGTH(ttls));
    tcase_add_test(tests, with_refresh_every_add_starts_the_ttl_again);
    tcase_add_loop_test(tests, a_removed_key_is_new_again, 0, 2);
    tcase_add_test(tests, a_listed_key_gets_a_whole_ttl);
    tests = add_store_case(suite, "sizes");
    tcase_add_loop_test(tests, a_thousand_lifetimes_stay_within_the_plan, 0, 2);
    tcase_add_loop_test(tests, its_size_follows_the_flow, 0, 4);
    tcase_add_test(tests, it_keeps_the_capacity_that_it_was_given);
    tcase_add_loop_test(tests, bursts_of_its_capacity_need_no_second_segment, 0, 2);
    tcase_add_test(tests, keys_that_come_back_count_as_few_used_slots);
    tcase_add_test(tests, crowding_starts_no_larger_segment);
    tcase_add_test(tests, at_its_limit_of_segments_it_fails_until_keys_expire);
    tests = add_store_case(suite, "clocks");
    tcase_add_loop_test(tests, a_clock_set_back_loses_no_key, 0, LENGTH(jumps));
    tcase_add_loop_test(tests, a_clock_that_is_ahead_for_a_moment_loses_no_key, 0, LENGTH(jumps));
    tcase_add_loop_test(tests, a_clock_that_is_behind_for_a_moment_loses_no_key, 0, LENGTH(jumps));
    tcase_add_loop_test(tests, a_clock_that_is_put_right_in_jumps_loses_no_key, 0, 3);
    tcase_add_loop_test(tests, clocks_that_take_turns_do_not_pass_for_time_going_by, 0, 4);
    tcase_add_loop_test(tests, two_clocks_that_disagree_do_not_use_up_the_segments, 0, 2);
    tcase_add_test(tests, calls_end_even_if_each_outlasts_a_step);
    return suite;
}

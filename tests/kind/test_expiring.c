/* Expiring filters keep a key for its TTL and forget it by 1.5 TTLs, whatever the clock does. */
#include "support/clock.h"
#include "support/support.h"

#define TTL ((int64_t)DAY_MS)
#define YEAR (365 * TTL)

static void create_expiring(uint64_t capacity, double rate, int64_t ttl_ms, unsigned flags)
{
    evb_options options = sized(EVB_EXPIRING, capacity, rate);
    options.ttl_ms = (uint64_t)ttl_ms;
    options.flags = flags;
    stop_clock();
    the_filter = create_filter(the_store, "seen", options);
}

static const int64_t ttls[] = {EVB_MIN_TTL_MS, 101, 90000, EVB_MAX_TTL_MS};

/* Keys come at random points of the time steps, and every one is checked at every later point. */
START_TEST(a_key_lives_between_one_and_one_and_a_half_ttls)
{
    enum {
        KEYS = 300
    };
    int64_t ttl = ttls[_i];
    create_expiring(1000, 1e-9, ttl, 0);
    int64_t added_at[KEYS];
    uint64_t random = 1;
    for (uint64_t newest = 0; newest < KEYS; newest++) {
        move_clock((int64_t)random_below(&random, (uint64_t)ttl / 10));
        REQUIRE(add_number(the_filter, newest), "a fresh key was not new");
        added_at[newest] = clock_ms();
        for (uint64_t key = 0; key <= newest; key++) {
            int64_t age = clock_ms() - added_at[key];
            REQUIRE(has_number(the_filter, key) ? 2 * age < 3 * ttl : age >= ttl,
                    "wrong answer at an age of %" PRId64 " ms", age);
        }
    }
}
END_TEST

START_TEST(the_bounds_hold_to_the_millisecond_with_no_writer)
{
    static const int64_t phases[] = {0, 1, TTL / 2 - 1, TTL / 2, TTL / 2 + 1, TTL - 1};
    create_expiring(1000, 1e-9, TTL, 0);
    evb_filter *reader = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &reader));
    for (int i = 0; i < LENGTH(phases); i++) {
        move_clock(phases[i]);
        ck_assert(add_text(the_filter, "key"));
        move_clock(TTL - 1);
        ck_assert(has_text(reader, "key"));
        move_clock(TTL / 2 + 1);
        ck_assert(!has_text(reader, "key"));
        ck_assert_uint_eq(count_of(reader), 0);
    }
    OK(evb_close(reader));
}
END_TEST

START_TEST(a_repeat_does_not_extend_the_ttl)
{
    create_expiring(1000, 1e-9, TTL, 0);
    ck_assert(add_text(the_filter, "order"));
    for (int tenth = 1; tenth < 10; tenth++) {
        move_clock(TTL / 10);
        ck_assert(!add_text(the_filter, "order"));
    }
    move_clock(TTL / 10 * 6);
    ck_assert(add_text(the_filter, "order"));
}
END_TEST

START_TEST(with_refresh_every_add_extends_it)
{
    create_expiring(1000, 1e-9, TTL, EVB_REFRESH);
    ck_assert_uint_eq(add_range(the_filter, 0, 100), 100);
    for (int visit = 0; visit < 10; visit++) {
        move_clock(TTL - 1);
        ck_assert(!add_number(the_filter, 0));
        ck_assert_uint_eq(add_range(the_filter, 1, 99), 0);
    }
    move_clock(TTL + TTL / 2);
    ck_assert_uint_eq(find_range(the_filter, 0, 100), 0);
}
END_TEST

static const int bursts_per_ttl[] = {1, 2, 7};

START_TEST(capacity_is_keys_per_ttl_however_they_come)
{
    enum {
        CAPACITY = 70000
    };
    int bursts = bursts_per_ttl[_i];
    uint64_t burst = CAPACITY / (uint64_t)bursts;
    create_expiring(CAPACITY, 1e-2, TTL, 0);
    for (int i = 0; i < 4 * bursts; i++) {
        add_range(the_filter, (uint64_t)i * burst, burst);
        require_error_rate(the_filter, DECIMAL_KEYS, 1e-2, 300000);
        ck_assert(!info_of(the_filter, 0).over_capacity);
        move_clock(TTL / bursts + 1);
    }
    add_range(the_filter, NEVER_ADDED, 3 * (uint64_t)CAPACITY);
    ck_assert(info_of(the_filter, 0).over_capacity);
}
END_TEST

START_TEST(disk_use_stays_bounded)
{
    create_expiring(10000, 1e-4, TTL, 0);
    uint64_t promised = info_of(the_filter, 0).peak_bytes;
    uint64_t random = 1;
    for (uint64_t key = 0; key < 200; key++) {
        move_clock((int64_t)random_below(&random, key % 20 ? TTL : 20 * TTL));
        add_number(the_filter, key);
        uint64_t on_disk = 0;
        count_files(evb_store_location(the_store), ".seg", &on_disk);
        REQUIRE(on_disk <= promised, "%" PRIu64 " bytes after %" PRIu64 " adds", on_disk, key);
    }
}
END_TEST

START_TEST(a_filter_left_idle_for_a_year_is_empty_and_works)
{
    create_expiring(1000, 1e-9, 1000, 0);
    add_range(the_filter, 0, 1000);
    OK(evb_close(the_filter));
    move_clock(YEAR);
    the_filter = open_filter(the_store, "seen");
    ck_assert_uint_eq(find_range(the_filter, 0, 1000), 0);
    ck_assert_uint_eq(info_of(the_filter, EVB_READ_BITS).estimated_count, 0);
    ck_assert_uint_eq(add_range(the_filter, 0, 1000), 1000);
    move_clock(999);
    ck_assert_uint_eq(find_range(the_filter, 0, 1000), 1000);
    ck_assert_uint_le(segments_on_disk(), 2);
}
END_TEST

static const int64_t jumps[] = {1, TTL / 2, 3 * TTL, YEAR};

START_TEST(a_clock_set_back_loses_no_key)
{
    create_expiring(1000, 1e-9, TTL, 0);
    ck_assert(add_text(the_filter, "before"));
    move_clock(-jumps[_i]);
    ck_assert(!add_text(the_filter, "before"));
    ck_assert(add_text(the_filter, "after"));
    for (uint64_t tenth = 1; tenth < 10; tenth++) {
        move_clock(TTL / 10);
        add_number(the_filter, tenth);
        ck_assert(has_text(the_filter, "before") && has_text(the_filter, "after"));
    }
    move_clock(jumps[_i] + TTL);
    ck_assert(!has_text(the_filter, "before") && !has_text(the_filter, "after"));
}
END_TEST

START_TEST(one_writer_with_a_clock_far_ahead_wipes_nothing)
{
    create_expiring(1000, 1e-9, TTL, 0);
    for (uint64_t key = 0; key < 30; key++) {
        move_clock(TTL / 10);
        add_number(the_filter, key);
    }
    evb_filter *wrong = open_filter(the_store, "seen");
    move_clock(YEAR);
    add_text(wrong, "from the future");
    move_clock(-YEAR);
    OK(evb_close(wrong));
    ck_assert_uint_eq(find_range(the_filter, 20, 10), 10);
    ck_assert(add_text(the_filter, "later"));
    /* Nor may it stop keys from expiring until its date comes round. */
    for (uint64_t key = 30; key < 45; key++) {
        ck_assert(key >= 40 || has_text(the_filter, "later"));
        move_clock(TTL / 10);
        add_number(the_filter, key);
    }
    ck_assert(!has_text(the_filter, "later"));
}
END_TEST

static void add_through(int64_t ttls_to_pass)
{
    for (int64_t tenth = 0; tenth < 10 * ttls_to_pass; tenth++) {
        move_clock(TTL / 10);
        add_number(the_filter, clock_ms());
    }
}

START_TEST(it_recovers_from_each_wrong_clock)
{
    create_expiring(1000, 1e-9, TTL, 0);
    for (int round = 0; round < 4; round++) {
        add_through(3);
        move_clock(-24 * (int64_t)TTL);
        add_through(_i);
        move_clock(YEAR);
        add_number(the_filter, round);
        move_clock(-YEAR);
        ck_assert(add_text(the_filter, "later"));
        add_through(8);
        ck_assert(!has_text(the_filter, "later"));
        ck_assert_uint_le(segments_on_disk(), 4);
    }
}
END_TEST

START_TEST(an_add_ends_even_if_making_a_segment_outlasts_its_step)
{
    create_expiring(1000, 1e-9, TTL, 0);
    hurry_clock(1000, TTL / 2);
    int64_t began = clock_ms();
    ck_assert(add_text(the_filter, "key"));
    hurry_clock(0, 0);
    ck_assert_int_le(clock_ms() - began, 3 * (int64_t)TTL);
    ck_assert(has_text(the_filter, "key"));
}
END_TEST

START_TEST(a_stall_while_making_a_segment_does_not_shorten_the_ttl)
{
    create_expiring(1000, 1e-9, TTL, 0);
    hurry_clock(2, 2 * (int64_t)TTL);
    ck_assert(add_text(the_filter, "key"));
    move_clock(TTL);
    ck_assert(has_text(the_filter, "key"));
}
END_TEST

enum {
    RACERS = 4,
    ROUNDS = 100,
    ROUND_KEYS = 2000
};

struct race {
    pthread_barrier_t barrier;
    _Atomic unsigned char winners[ROUNDS * ROUND_KEYS];
};

/* In the middle of each round one racer moves the clock, which often starts a new step. */
static void race_through_time(int index, void *context)
{
    struct race *race = context;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&race->barrier);
        for (uint64_t key = round * ROUND_KEYS; key < (round + 1) * ROUND_KEYS; key++) {
            if (key % ROUND_KEYS == ROUND_KEYS / 2 && round % RACERS == (uint64_t)index)
                move_clock(TTL / 3);
            race->winners[key] += add_number(the_filter, key);
        }
        REQUIRE(find_range(the_filter, round * ROUND_KEYS, ROUND_KEYS) == ROUND_KEYS, "lost keys");
    }
}

static void require_one_winner(runner_fn *run, unsigned flags)
{
    create_expiring(100000, 1e-9, TTL, flags);
    struct race *race = shared_memory(sizeof *race);
    init_barrier(&race->barrier, RACERS);
    run(RACERS, race_through_time, race);
    int unwon = 0;
    for (int key = 0; key < LENGTH(race->winners); key++) {
        REQUIRE(race->winners[key] <= 1, "key %d had two winners", key);
        unwon += !race->winners[key];
    }
    ck_assert_int_le(unwon, 5);
}

START_TEST(processes_racing_across_time_steps_have_one_winner)
{
    require_one_winner(run_workers, _i ? EVB_REFRESH : 0);
}
END_TEST

START_TEST(threads_racing_across_time_steps_have_one_winner)
{
    require_one_winner(run_threads, _i ? EVB_REFRESH : 0);
}
END_TEST

static int readings_left;

static void clear_when_due(void)
{
    if (--readings_left == 0)
        OK(evb_clear(the_store, "seen"));
}

/* Each chunk of a batch reads the clock, which lets the swap come in the middle. */
START_TEST(keys_that_wait_to_leave_the_allow_list_follow_a_swap)
{
    enum {
        LISTED = 8000
    };
    static bool is_new[LISTED];
    stop_clock();
    create_the_filter(EVB_EXPIRING, LISTED, 1e-9);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, LISTED);
    OK(evb_allow_add(the_filter, keys, LISTED, NULL));
    readings_left = 16;
    watch_clock(clear_when_due);
    OK(evb_add_many(the_filter, keys, LISTED, is_new));
    watch_clock(NULL);
    free(keys);
    ck_assert(readings_left < 0 && count_true(is_new, LISTED) == LISTED);
    ck_assert_uint_eq(find_range(the_filter, 0, LISTED), LISTED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("expiring");
    TCase *tests = add_store_case(suite, "expiring");
    tcase_add_loop_test(tests, a_key_lives_between_one_and_one_and_a_half_ttls, 0, LENGTH(ttls));
    tcase_add_test(tests, the_bounds_hold_to_the_millisecond_with_no_writer);
    tcase_add_test(tests, a_repeat_does_not_extend_the_ttl);
    tcase_add_test(tests, with_refresh_every_add_extends_it);
    tcase_add_loop_test(tests, capacity_is_keys_per_ttl_however_they_come, 0,
                        LENGTH(bursts_per_ttl));
    tcase_add_test(tests, disk_use_stays_bounded);
    tcase_add_test(tests, a_filter_left_idle_for_a_year_is_empty_and_works);
    tcase_add_loop_test(tests, a_clock_set_back_loses_no_key, 0, LENGTH(jumps));
    tcase_add_test(tests, one_writer_with_a_clock_far_ahead_wipes_nothing);
    tcase_add_loop_test(tests, it_recovers_from_each_wrong_clock, 0, 6);
    tcase_add_test(tests, an_add_ends_even_if_making_a_segment_outlasts_its_step);
    tcase_add_test(tests, a_stall_while_making_a_segment_does_not_shorten_the_ttl);
    tcase_add_loop_test(tests, processes_racing_across_time_steps_have_one_winner, 0, 2);
    tcase_add_loop_test(add_store_case(suite, "threads"),
                        threads_racing_across_time_steps_have_one_winner, 0, 2);
    tcase_add_test(add_store_case(suite, "swaps"),
                   keys_that_wait_to_leave_the_allow_list_follow_a_swap);
    return suite;
}

/* Dynamic filters with no TTL: a remove undoes one add, and never harms another key. */
#include <math.h>

#include "kind/dynamic.h"
#include "kind/params.h"
#include "support/clock.h"
#include "support/support.h"

/* A capacity and a rate for each width of slot, with its count limit. */
static const struct width {
    double error_rate;
    unsigned limit;
    double bits_a_key;
} widths[] = {{1e-2, 7, 19}, {1e-4, 3, 27}, {1e-6, 15, 47}, {1e-15, 15, 93}};

/* Holds `keys` keys, and replaces them this many times. Returns the first that it then holds. */
static uint64_t churn(evb_filter *filter, uint64_t keys, int lifetimes)
{
    uint64_t slice = keys / 10;
    uint64_t oldest = 0;
    add_range(filter, 0, keys);
    for (; oldest < keys * (uint64_t)lifetimes; oldest += slice) {
        remove_all(filter, oldest, slice);
        add_range(filter, oldest + keys, slice);
    }
    REQUIRE(find_range(filter, oldest, keys) == keys, "a key was lost");
    return oldest;
}

START_TEST(a_key_stays_until_every_add_is_undone)
{
    unsigned limit = widths[_i].limit;
    create_the_filter(EVB_DYNAMIC, 100, widths[_i].error_rate);
    ck_assert_uint_eq(info_of(the_filter, 0).count_limit, limit);
    for (unsigned i = 0; i < limit; i++) {
        ck_assert_uint_eq(times_of(the_filter, "a"), i);
        ck_assert_int_eq(add_text(the_filter, "a"), i == 0);
    }
    ck_assert_uint_eq(count_of(the_filter), 1);
    for (unsigned left = limit; left > 0; left--) {
        ck_assert_uint_eq(times_of(the_filter, "a"), left);
        ck_assert(has_text(the_filter, "a") && remove_text(the_filter, "a"));
    }
    ck_assert(!has_text(the_filter, "a") && !remove_text(the_filter, "a"));
    ck_assert_uint_eq(count_of(the_filter), 0);
    ck_assert_uint_eq(info_of(the_filter, 0).stuck_keys, 0);
    ck_assert(add_text(the_filter, "a"));
}
END_TEST

START_TEST(one_add_past_the_limit_keeps_a_key_for_ever)
{
    create_the_filter(EVB_DYNAMIC, 100, widths[_i].error_rate);
    for (unsigned i = 0; i <= widths[_i].limit; i++)
        add_text(the_filter, "a");
    for (int i = 0; i < 20; i++)
        ck_assert(remove_text(the_filter, "a"));
    ck_assert(has_text(the_filter, "a") && times_of(the_filter, "a") == EVB_STUCK);
    ck_assert_uint_eq(info_of(the_filter, 0).stuck_keys, 1);
    ck_assert_uint_eq(info_of(the_filter, EVB_READ_BITS).stuck_keys, 1);
}
END_TEST

START_TEST(a_key_added_a_million_times_takes_one_slot)
{
    enum {
        TIMES = 1000000
    };
    create_the_filter(EVB_DYNAMIC, _i ? 100 : 0, 1e-4);
    add_range(the_filter, 0, 99);
    evb_key *keys = malloc(TIMES * sizeof *keys);
    bool *answers = malloc(TIMES);
    for (size_t i = 0; i < TIMES; i++)
        keys[i] = text_key("hot");
    OK(evb_add_many(the_filter, keys, TIMES, answers));
    ck_assert(answers[0] && count_true(answers, TIMES) == 1);
    OK(evb_remove_many(the_filter, keys, TIMES - 1, NULL));
    free(answers);
    free(keys);
    ck_assert(has_text(the_filter, "hot") && find_range(the_filter, 0, 99) == 99);
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.count == 100 && info.stuck_keys == 1 && info.bytes == 2 * PAGE_BYTES);
}
END_TEST

START_TEST(an_add_if_absent_counts_once)
{
    create_the_filter(EVB_DYNAMIC, 0, 1e-4);
    evb_key keys[] = {text_key("a"), text_key("b"), text_key("a")};
    bool is_new[3];
    for (int pass = 0; pass < 20; pass++) {
        OK(evb_add_many_if_absent(the_filter, keys, 3, is_new));
        ck_assert(is_new[0] == !pass && is_new[1] == !pass && !is_new[2]);
    }
    ck_assert(remove_text(the_filter, "a") && !has_text(the_filter, "a") &&
              times_of(the_filter, "b") == 1);
    OK(evb_add_if_absent(the_filter, "a", 1, is_new));
    ck_assert(is_new[0]);
}
END_TEST

START_TEST(its_size_and_rate_hold_through_churn)
{
    const uint64_t keys = 200000;
    create_the_filter(EVB_DYNAMIC, keys, widths[_i].error_rate);
    churn(the_filter, keys, sweep_size(2, 10));
    evb_info info = info_of(the_filter, EVB_READ_BITS);
    ck_assert_uint_eq(info.file_count, 1);
    ck_assert_double_lt(8.0 * (double)info.bytes / (double)keys, widths[_i].bits_a_key * 1.02);
    ck_assert_uint_eq(info.count, info.estimated_count);
    ck_assert_double_le(info.current_error_rate, widths[_i].error_rate);
    /* So few probes cannot tell lower rates apart. */
    require_error_rate(the_filter, URL_KEYS, fmax(info.current_error_rate, 1e-5), 500000);
}
END_TEST

/* With a capacity that fits, with none, and with one that is too small, at two rates. */
START_TEST(a_thousand_lifetimes_leave_little_behind)
{
    const uint64_t keys = (uint64_t)sweep_size(2000, 10000);
    create_the_filter(EVB_DYNAMIC, (uint64_t[]){keys, 0, keys / 2, keys / 2}[_i],
                      _i < 3 ? 1e-4 : 1e-2);
    uint64_t oldest = churn(the_filter, keys, 1000);
    ck_assert_uint_le(info_of(the_filter, 0).bytes, _i ? 300000 : 4 * keys + 8 * PAGE_BYTES);
    remove_all(the_filter, oldest, keys);
    /* Beside narrow slots, a remove meets a second match at up to their error rate. */
    ck_assert_uint_le(count_of(the_filter), _i >= 2 ? keys / 10 : 2);
    OK(evb_verify(the_store, NULL, NULL, NULL));
}
END_TEST

START_TEST(it_grows_from_one_page_at_its_error_rate)
{
    const uint64_t keys = (uint64_t)sweep_size(600000, 5000000);
    double rate = widths[_i].error_rate;
    create_the_filter(EVB_DYNAMIC, 0, rate);
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, 2 * PAGE_BYTES);
    uint64_t won = add_range(the_filter, 0, keys);
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.file_count >= 5 && info.count == won && !info.over_capacity);
    ck_assert_double_le(info.current_error_rate, rate);
    ck_assert_uint_eq(find_range(the_filter, 0, keys), keys);
    require_error_rate(the_filter, BINARY_KEYS, rate, 200000);
    remove_all(the_filter, 0, keys / 2);
    add_range(the_filter, keys, keys / 2);
    ck_assert_uint_eq(find_range(the_filter, keys / 2, keys), keys);
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, info.bytes);
}
END_TEST

/* The policy alone, so that it can go to 32 segments, each filled as little as it might be. */
START_TEST(no_number_of_full_segments_passes_the_rate)
{
    static const double rates[] = {0.5, 8e-3, 1e-4, 9.3e-5, 1e-6, 1.3e-7, 1e-9, 1e-15};
    for (int i = 0; i < LENGTH(rates); i++) {
        evb_options options = sized(EVB_DYNAMIC, _i ? 1000000 : 0, rates[i]);
        struct shape_list list = {.kind = &dynamic_kind};
        OK(params_from_options(&options, EVB_AUTO, &list.params));
        double rate = 0;
        for (; list.count < MAX_SEGMENTS; list.count++) {
            struct shape shape = dynamic_kind.plan(&list, 0);
            struct totals before = totals_of(&list);
            double bytes = (before.pages + (double)shape.geometry.pages) * PAGE_BYTES;
            REQUIRE(rates[i] < 1e-4 || bytes < 64e6 || bytes / before.keys <= 12, "too large");
            rate += slots_worst_rate(layout_of(&shape.geometry));
            list.shapes[list.count] = shape;
            list.loads[list.count] = shape.room / 100 * 106;
        }
        ck_assert_double_le(rate, rates[i]);
    }
}
END_TEST

START_TEST(crowding_starts_no_larger_segment)
{
    narrow_slots(0, 2);
    create_the_filter(EVB_DYNAMIC, 1000000, 1e-4);
    uint64_t planned = info_of(the_filter, 0).bytes;
    add_range(the_filter, 0, 1000);
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.file_count > 10 && info.bytes < planned + planned / 5);
    ck_assert_uint_eq(find_range(the_filter, 0, 1000), 1000);
}
END_TEST

START_TEST(at_its_limit_of_segments_it_fails_and_loses_nothing)
{
    enum {
        KEYS = 2000
    };
    narrow_slots(0, 1);
    create_the_filter(EVB_DYNAMIC, 0, 1e-4);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    bool is_new[KEYS];
    FAILS(evb_add_many(the_filter, keys, KEYS, is_new), EVB_NO_SPACE, "largest size");
    size_t won = count_true(is_new, KEYS);
    ck_assert(won == (size_t)MAX_SEGMENTS * 32 && count_true(is_new, won) == won);
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), won);
    remove_all(the_filter, 0, 1);
    ck_assert(add_text(the_filter, "another"));
    free(keys);
}
END_TEST

/* Twins in one segment or another make removes meet two matches all the time. */
START_TEST(colliding_keys_never_harm_each_other)
{
    enum {
        KEYS = 300
    };
    narrow_slots(40 + 20 * (unsigned)_i, 1 + (unsigned)_i % 2);
    create_the_filter(EVB_DYNAMIC, _i % 3 ? 0 : 10, widths[_i % 4].error_rate);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    unsigned held[KEYS] = {0};
    unsigned times[KEYS];
    uint64_t seed = (uint64_t)_i;
    for (int step = 0; step < 3000; step++) {
        uint64_t at = random_below(&seed, KEYS);
        bool removes = held[at] && random_below(&seed, 4);
        OK((removes ? evb_remove : evb_add)(the_filter, keys[at].data, keys[at].size, NULL));
        held[at] = removes ? held[at] - 1 : held[at] + 1;
        OK(evb_key_counts(the_filter, keys, KEYS, times));
        for (int i = 0; i < KEYS; i++)
            REQUIRE(times[i] >= held[i], "key %d has a count of %u, not %u", i, times[i], held[i]);
    }
    ck_assert_uint_gt(info_of(the_filter, 0).file_count, _i % 4 ? 1 : 0);
    free(keys);
}
END_TEST

START_TEST(plain_c_fills_the_same_slots)
{
    const uint64_t keys = 20000;
    bool timed = _i >= LENGTH(widths);
    evb_options options = sized(EVB_DYNAMIC, keys / 2, timed ? 1e-3 : widths[_i].error_rate);
    options.error_rate = _i > LENGTH(widths) ? 1e-9 : options.error_rate;
    options.ttl_ms = timed ? DAY_MS : 0;
    options.flags = timed ? EVB_REFRESH : 0;
    stop_clock();
    evb_filter *both[2];
    OK(evb_create(the_store, "usual", &options, EVB_OPEN_NO_SYNC, &both[0]));
    OK(evb_create(the_store, "plain", &options, EVB_OPEN_NO_SYNC | EVB_OPEN_PLAIN_C, &both[1]));
    for (uint64_t first = 0; first < 4 * keys; first += keys / 2) {
        ck_assert_uint_eq(add_range(both[0], first, keys), add_range(both[1], first, keys));
        for (int i = 0; i < 2; i++) {
            evb_key *some = make_keys(DECIMAL_KEYS, first, keys / 4);
            OK(evb_remove_many(both[i], some, keys / 4, NULL));
            free(some);
        }
        ck_assert_uint_eq(find_range(both[0], 0, 5 * keys), find_range(both[1], 0, 5 * keys));
        move_clock(DAY_MS / 3);
    }
    require_same_bits(both[0], both[1]);
    OK(evb_close(both[0]));
    OK(evb_close(both[1]));
}
END_TEST

START_TEST(a_listed_key_is_absent_until_it_is_added)
{
    enum {
        KEYS = 5000
    };
    create_the_filter(EVB_DYNAMIC, 0, 1e-4);
    add_text(the_filter, "7");
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    const char *listed[] = {"0", "7", "8", "1023", "1024", "4999", "never added"};
    for (int i = 0; i < LENGTH(listed); i++)
        allow_text(the_filter, listed[i]);
    ck_assert(!has_text(the_filter, "7") && !times_of(the_filter, "7") &&
              !remove_text(the_filter, "7"));
    keys[KEYS - 2] = keys[KEYS - 1];
    bool is_new[KEYS];
    OK((_i ? evb_add_many_if_absent : evb_add_many)(the_filter, keys, KEYS, is_new));
    ck_assert(count_true(is_new, KEYS - 1) == KEYS - 1 && !is_new[KEYS - 1]);
    ck_assert(times_of(the_filter, "7") == 2 && times_of(the_filter, "4999") == (_i ? 1U : 2U));
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, 1);
    free(keys);
}
END_TEST

START_TEST(options_that_do_not_apply_are_refused)
{
    evb_info *info = NULL;
    evb_options options = sized(EVB_DYNAMIC, 0, 1e-4);
    static const struct {
        unsigned flag;
        const char *text;
    } refusals[] = {{EVB_FAST, "one layout"},
                    {EVB_COMPACT, "one layout"},
                    {EVB_AUTO_CAPACITY, "by itself"},
                    {EVB_REFRESH, "needs a TTL"}};
    for (int i = 0; i < LENGTH(refusals); i++) {
        options.flags = refusals[i].flag;
        FAILS(evb_plan(&options, &info), EVB_INVALID, refusals[i].text);
    }
    options.ttl_ms = 99;
    FAILS(evb_plan(&options, &info), EVB_INVALID, "a dynamic filter needs a TTL from 100 ms");
    options.ttl_ms = DAY_MS;
    options.error_rate = 5e-11;
    FAILS(evb_plan(&options, &info), EVB_INVALID, "6e-11");
    ck_assert(MAX_SEGMENTS * slots_worst_rate(&timed_64_layout) < 0.99 * LOWEST_TTL_RATE);

    create_the_filter(EVB_COUNTING, 100, 1e-4);
    FAILS(evb_add_if_absent(the_filter, "a", 1, NULL), EVB_UNSUPPORTED, "every add counts");
    ck_assert(!has_text(the_filter, "a"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic");
    TCase *tests = add_store_case(suite, "dynamic");
    tcase_add_loop_test(tests, a_key_stays_until_every_add_is_undone, 0, LENGTH(widths));
    tcase_add_loop_test(tests, one_add_past_the_limit_keeps_a_key_for_ever, 0, LENGTH(widths));
    tcase_add_loop_test(tests, a_key_added_a_million_times_takes_one_slot, 0, 2);
    tcase_add_test(tests, an_add_if_absent_counts_once);
    tcase_add_loop_test(tests, its_size_and_rate_hold_through_churn, 0, LENGTH(widths));
    tcase_add_loop_test(tests, a_thousand_lifetimes_leave_little_behind, 0, 4);
    tcase_add_loop_test(tests, it_grows_from_one_page_at_its_error_rate, 1, LENGTH(widths));
    tcase_add_loop_test(tests, no_number_of_full_segments_passes_the_rate, 0, 2);
    tcase_add_test(tests, crowding_starts_no_larger_segment);
    tcase_add_test(tests, at_its_limit_of_segments_it_fails_and_loses_nothing);
    tcase_add_loop_test(tests, colliding_keys_never_harm_each_other, 0, 8);
    tcase_add_loop_test(tests, plain_c_fills_the_same_slots, 0, LENGTH(widths) + 2);
    tcase_add_loop_test(tests, a_listed_key_is_absent_until_it_is_added, 0, 2);
    tcase_add_test(tests, options_that_do_not_apply_are_refused);
    return suite;
}

/* Up to its capacity, a filter's measured error rate is at most the one asked for. */
#include <math.h>

#include "support/support.h"

enum {
    CAPACITY = 500000
};

static const struct {
    uint64_t capacity;
    double rate;
} tiny[] = {{1, 1e-7}, {2, 1e-7}, {10, 1e-7}, {100, 1e-7}, {3, 0.99}, {900, 1e-7}, {3000, 0.01}};

static const double rates[] = {0.5, 0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6};

/* In a long sweep, enough to expect 30 false positives, and far more where they come cheap. */
static uint64_t probes_for(double rate)
{
    return (uint64_t)fmin(fmax(sweep_size(300000, 2000000), 30 / rate),
                          sweep_size(2000000, 30000000));
}

static void fill_and_measure(evb_options options, enum key_style style)
{
    the_filter = create_filter(the_store, "seen", options);
    add_styled(the_filter, style, 0, options.capacity);
    ck_assert_uint_eq(find_styled(the_filter, style, 0, options.capacity), options.capacity);
    require_error_rate(the_filter, style, options.error_rate, probes_for(options.error_rate));
}

START_TEST(tiny_filters_keep_their_rate)
{
    fill_and_measure(sized(EVB_FIXED, tiny[_i].capacity, tiny[_i].rate), DECIMAL_KEYS);
}
END_TEST

START_TEST(full_filters_keep_their_rate_with_similar_keys)
{
    double rate = rates[_i / KEY_STYLES];
    fill_and_measure(sized(EVB_FIXED, CAPACITY, rate), _i % KEY_STYLES);
    /* The bits give the rate far more exactly than probes can. */
    evb_info info = info_of(the_filter, EVB_READ_BITS);
    ck_assert_double_le(info.current_error_rate, rate * 1.02);
    ck_assert_double_ge(info.current_error_rate, rate / 2);
    ck_assert_double_eq_tol((double)info.estimated_count, CAPACITY, CAPACITY * 0.02);
    ck_assert(!info.over_capacity);
}
END_TEST

START_TEST(compact_filters_keep_their_rate)
{
    evb_options options = sized(EVB_FIXED, CAPACITY, rates[_i]);
    options.flags = EVB_COMPACT;
    fill_and_measure(options, DECIMAL_KEYS);
}
END_TEST

START_TEST(counting_filters_keep_their_rate)
{
    fill_and_measure(sized(EVB_COUNTING, CAPACITY, rates[_i]), DECIMAL_KEYS);
}
END_TEST

START_TEST(an_overfull_filter_tells_its_real_rate)
{
    enum {
        PROBES = 500000
    };
    create_the_filter(EVB_FIXED, 100000, 1e-3);
    add_range(the_filter, 0, 200000);
    bool over_capacity = false;
    OK(evb_count(the_filter, NULL, &over_capacity));
    ck_assert(over_capacity);
    ck_assert_uint_eq(find_range(the_filter, 0, 200000), 200000);
    double measured = (double)find_range(the_filter, NEVER_ADDED, PROBES) / PROBES;
    ck_assert_double_eq_tol(info_of(the_filter, EVB_READ_BITS).current_error_rate, measured,
                            measured * 0.05);
    ck_assert_double_eq_tol(info_of(the_filter, 0).current_error_rate, measured, measured * 0.1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("error rate");
    TCase *tests = add_store_case(suite, "error rate");
    tcase_add_loop_test(tests, tiny_filters_keep_their_rate, 0, LENGTH(tiny));
    tcase_add_loop_test(tests, full_filters_keep_their_rate_with_similar_keys, 0,
                        LENGTH(rates) * KEY_STYLES);
    tcase_add_loop_test(tests, compact_filters_keep_their_rate, 0, LENGTH(rates) - 1);
    tcase_add_loop_test(tests, counting_filters_keep_their_rate, 0, LENGTH(rates) - 1);
    tcase_add_test(tests, an_overfull_filter_tells_its_real_rate);
    tests = add_fast_case(suite);
    tcase_add_loop_test(tests, full_filters_keep_their_rate_with_similar_keys, 0,
                        LENGTH(rates) * KEY_STYLES);
    tcase_add_test(tests, an_overfull_filter_tells_its_real_rate);
    return suite;
}

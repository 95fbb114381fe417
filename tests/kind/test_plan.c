/* Sizing: which options are refused, and how much memory the others get. */
#include <math.h>

#include "kind/params.h"
#include "support/support.h"

static const struct {
    evb_kind kind;
    unsigned flags;
    uint64_t capacity;
    double error_rate;
    uint64_t ttl_ms;
    const char *cause;
} refused[] = {
    {EVB_FIXED, 0, 100, 0, 0, "error rate"},
    {EVB_FIXED, 0, 100, 1, 0, "error rate"},
    {EVB_FIXED, 0, 100, 2, 0, "error rate"},
    {EVB_FIXED, 0, 100, -0.1, 0, "error rate"},
    {EVB_FIXED, 0, 100, NAN, 0, "error rate"},
    {EVB_FIXED, 0, 100, INFINITY, 0, "error rate"},
    {EVB_GROWING, 0, 100, EVB_MIN_ERROR_RATE / 2, 0, "error rate"},
    {EVB_FIXED, 0, 0, 0.01, 0, "capacity"},
    {EVB_COUNTING, 0, 0, 0.01, 0, "capacity"},
    {EVB_FIXED, 0, (uint64_t)-1, 0.01, 0, "capacity"},
    {EVB_FIXED, 0, (uint64_t)1e18, 0.01, 0, "capacity"},
    {EVB_GROWING, 0, EVB_MAX_CAPACITY + 1, 0.01, 0, "capacity"},
    {EVB_EXPIRING, 0, 100, 0.01, 0, "TTL"},
    {EVB_EXPIRING, 0, 100, 0.01, EVB_MIN_TTL_MS - 1, "TTL"},
    {EVB_EXPIRING, 0, 100, 0.01, EVB_MAX_TTL_MS + 1, "TTL"},
    {EVB_FIXED, 0, 100, 0.01, 1000, "TTL"},
    {EVB_AUTO, EVB_REFRESH, 100, 0.01, 0, "TTL"},
    {(evb_kind)9, 0, 100, 0.01, 0, "kind"},
    {EVB_FIXED, 0x100, 100, 0.01, 0, "flags"},
    {EVB_FIXED, EVB_FAST | EVB_COMPACT, 100, 0.01, 0, "fast or compact"},
};

static evb_info plan(evb_options options)
{
    evb_info *info = NULL;
    OK(evb_plan(&options, &info));
    REQUIRE(!info->name && !info->file_count, "a plan has no name and no files");
    evb_info numbers = *info;
    evb_info_free(info);
    return numbers;
}

START_TEST(bad_options_are_refused_and_leave_nothing)
{
    evb_options options = sized(refused[_i].kind, refused[_i].capacity, refused[_i].error_rate);
    options.flags = refused[_i].flags;
    options.ttl_ms = refused[_i].ttl_ms;
    evb_info *info = NULL;
    FAILS(evb_plan(&options, &info), EVB_INVALID, refused[_i].cause);
    FAILS(evb_create(the_store, "seen", &options, 0, &the_filter), EVB_INVALID, refused[_i].cause);
    ck_assert(!info && !the_filter);
    ck_assert_int_eq(access(evb_store_location(the_store), F_OK), -1);
}
END_TEST

START_TEST(the_limits_themselves_are_accepted)
{
    ck_assert_uint_gt(plan(sized(_i, EVB_MAX_CAPACITY, EVB_MIN_ERROR_RATE)).m,
                      70 * EVB_MAX_CAPACITY);
    ck_assert_uint_gt(plan(sized(_i, 1, nextafter(1, 0))).m, 0);
    create_the_filter(_i, 1000, EVB_MIN_ERROR_RATE);
    ck_assert_uint_eq(add_range(the_filter, 0, 1000), 1000);
    ck_assert_uint_eq(find_range(the_filter, 0, 100000), 1000);
}
END_TEST

START_TEST(the_kind_follows_from_the_options)
{
    evb_options options = EVB_OPTIONS_INIT;
    ck_assert_int_eq(plan(options).kind, EVB_GROWING);
    options.capacity = 10;
    ck_assert_int_eq(plan(options).kind, EVB_FIXED);
    options.ttl_ms = 1000;
    ck_assert_int_eq(plan(options).kind, EVB_EXPIRING);
}
END_TEST

START_TEST(a_filter_is_made_as_planned)
{
    evb_info planned = plan(sized(_i, 123456, 1e-3));
    create_the_filter(_i, 123456, 1e-3);
    evb_info made = info_of(the_filter, 0);
    uint64_t on_disk = 0;
    count_files(evb_store_location(the_store), ".seg", &on_disk);
    ck_assert_uint_eq(made.m, planned.m);
    ck_assert_uint_eq(made.k, planned.k);
    ck_assert_uint_eq(made.bytes, planned.bytes);
    ck_assert_uint_eq(on_disk, planned.bytes);
}
END_TEST

/* Four rates a decade, from 1e-2 to 1e-9. */
START_TEST(memory_is_within_a_tenth_of_the_classic_optimum)
{
    double rate = pow(10, -_i / 4.0);
    evb_options options = sized(EVB_FIXED, 50000000, rate);
    double optimum = (double)options.capacity * -log(rate) / (M_LN2 * M_LN2);
    evb_info fastest = plan(options);
    options.flags = EVB_COMPACT;
    evb_info compact = plan(options);
    ck_assert_double_le((double)fastest.bytes * 8, 1.1 * optimum);
    ck_assert_uint_le(compact.bytes, fastest.bytes);
    ck_assert_double_ge((double)compact.m, optimum);
}
END_TEST

static struct shape_list empty_list(evb_options options, unsigned flags)
{
    struct shape_list list = {0};
    options.flags = flags;
    OK(params_from_options(&options, EVB_AUTO, &list.params));
    list.kind = kind_of(&list.params);
    return list;
}

static struct geometry first_geometry(double rate, unsigned flags)
{
    struct shape_list list = empty_list(sized(EVB_FIXED, 50000000, rate), flags);
    return list.kind->plan(&list, 0).geometry;
}

START_TEST(fast_takes_the_fewest_lines_within_a_third_over_the_optimum)
{
    double rate = pow(10, -_i / 4.0);
    double optimum = 50e6 * -log(rate) / (M_LN2 * M_LN2);
    struct geometry fast = first_geometry(rate, EVB_FAST);
    ck_assert_double_le((double)file_bytes(&fast) * 8, 1.35 * optimum);
    ck_assert_uint_le(fast.lines, first_geometry(rate, 0).lines);
    ck_assert_uint_le(fast.lines, _i <= 20 ? 1 : 3);
    if (_i == 16)
        ck_assert_double_le((double)file_bytes(&fast) * 8, 23 * 50e6);
}
END_TEST

static const struct {
    uint64_t capacity;
    unsigned flags;
} starts[] = {
    {1, 0},           {1000, 0},          {100000, 0},         {3000000, 0},        {50000000, 0},
    {1000, EVB_FAST}, {100000, EVB_FAST}, {3000000, EVB_FAST}, {50000000, EVB_FAST}};

START_TEST(a_large_growing_filter_peaks_at_7_bytes_a_key_and_reaches_a_trillion)
{
    struct shape_list list =
        empty_list(sized(EVB_GROWING, starts[_i].capacity, 1e-4), starts[_i].flags);
    uint64_t keys = 0;
    uint64_t bytes = 0;
    while (keys < 1000000000000) {
        REQUIRE(list.count < MAX_SEGMENTS, "it is full at %" PRIu64 " keys", keys);
        struct shape shape = list.kind->plan(&list, 0);
        ck_assert(shape_valid(&shape, &list.params));
        bytes += file_bytes(&shape.geometry);
        REQUIRE(bytes <= 256000000 || bytes <= 7 * keys,
                "segment %u: %" PRIu64 " bytes for %" PRIu64 " keys", list.count, bytes, keys);
        keys += shape.room;
        list.shapes[list.count++] = shape;
    }
}
END_TEST

START_TEST(ten_billion_keys_fit_in_25_gb)
{
    evb_options options = sized(EVB_FIXED, 10000000000, 1e-4);
    options.flags = EVB_COMPACT;
    ck_assert_uint_le(plan(options).bytes, 25000000000);
}
END_TEST

START_TEST(options_of_other_releases_are_told_apart)
{
    struct {
        evb_options known;
        uint64_t later;
    } longer = {EVB_OPTIONS_INIT, 0};
    evb_info *info = NULL;
    longer.known.size = sizeof longer;
    OK(evb_plan(&longer.known, &info));
    evb_info_free(info);
    longer.later = 1;
    FAILS(evb_plan(&longer.known, &info), EVB_UNSUPPORTED, "later release");
    FAILS(evb_plan(&(evb_options){0}, &info), EVB_INVALID, "EVB_OPTIONS_INIT");
}
END_TEST

/* More than are remembered, and each differs from another in one option only. */
enum {
    PLANS = 3 * 3 * 4 * 10
};

static uint64_t plan_number(int number)
{
    static const evb_kind kinds[] = {EVB_FIXED, EVB_GROWING, EVB_COUNTING};
    static const unsigned goals[] = {0, EVB_COMPACT, EVB_FAST};
    evb_options options = sized(kinds[number % 3], UINT64_C(10000) * (uint64_t)(1 + number / 36),
                                0.03 / (1 + number / 9 % 4));
    options.flags = goals[number / 3 % 3];
    evb_info info = plan(options);
    uint64_t rate = 0;
    memcpy(&rate, &info.current_error_rate, sizeof rate);
    return (info.bytes * 31 + info.k) * 31 + rate;
}

static void plan_afresh(int number, void *fresh)
{
    ((uint64_t *)fresh)[number] = plan_number(number);
}

static void plan_at_random(int index, void *fresh)
{
    uint64_t random = (uint64_t)index + 1;
    for (int i = 0; i < sweep_size(PLANS / 2, 10 * PLANS); i++) {
        int number = (int)random_below(&random, i % 2 ? PLANS : 8);
        REQUIRE(plan_number(number) == ((uint64_t *)fresh)[number], "plan %d differs", number);
    }
}

START_TEST(remembered_plans_are_those_of_a_process_that_has_made_none)
{
    uint64_t *fresh = shared_memory(PLANS * sizeof *fresh);
    for (int i = 0; i < PLANS; i++)
        await_worker(start_worker(plan_afresh, i, fresh));
    run_threads(4, plan_at_random, fresh);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("plan");
    TCase *tests = add_store_case(suite, "plan");
    tcase_add_loop_test(tests, bad_options_are_refused_and_leave_nothing, 0, LENGTH(refused));
    add_test_of_each_kind(tests, the_limits_themselves_are_accepted);
    tcase_add_test(tests, the_kind_follows_from_the_options);
    add_test_of_each_kind(tests, a_filter_is_made_as_planned);
    tcase_add_loop_test(tests, memory_is_within_a_tenth_of_the_classic_optimum, 8, 37);
    tcase_add_loop_test(tests, fast_takes_the_fewest_lines_within_a_third_over_the_optimum, 8, 37);
    tcase_add_loop_test(tests, a_large_growing_filter_peaks_at_7_bytes_a_key_and_reaches_a_trillion,
                        0, LENGTH(starts));
    tcase_add_test(tests, ten_billion_keys_fit_in_25_gb);
    tcase_add_test(tests, options_of_other_releases_are_told_apart);
    tests = add_fast_case(suite);
    add_test_of_each_kind(tests, the_limits_themselves_are_accepted);
    add_test_of_each_kind(tests, a_filter_is_made_as_planned);
    tcase_add_test(add_case(suite, "threads"),
                   remembered_plans_are_those_of_a_process_that_has_made_none);
    return suite;
}

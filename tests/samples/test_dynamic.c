/* Stored dynamic filters of each layout open whole, with their counts and deadlines. */
#include "dynamic_samples.h"

static struct test_path sample_path(const char *name)
{
    const char *top = getenv("top_srcdir");
    REQUIRE(top, "run this test with make check");
    return path_under(path_under(top, "tests/samples/dynamic").text, name);
}

static void go_back_to_the_samples_time(void)
{
    stop_clock();
    move_clock(DAY_MS / 2);
}

static void require_keys(const struct dynamic_sample *sample)
{
    ck_assert_uint_eq(find_range(the_filter, 0, KEPT_KEYS), KEPT_KEYS);
    ck_assert_uint_eq(find_range(the_filter, KEPT_KEYS, ALL_KEYS - KEPT_KEYS), 0);
    unsigned times[2];
    OK(evb_key_counts(the_filter, (evb_key[]){text_key("twice"), text_key("often")}, 2, times));
    ck_assert_uint_eq(times[0], sample->ttl_ms ? 1 : 2);
    ck_assert_uint_eq(times[1], sample->ttl_ms ? 1 : EVB_STUCK);
    ck_assert(has_text(the_filter, "TWICE") == !!(sample->flags & EVB_IGNORE_CASE));
}

static void require_whole_and_usable(const struct dynamic_sample *sample)
{
    OK(evb_open(the_store, sample->name, EVB_OPEN_CLEAN, &the_filter));
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.kind == EVB_DYNAMIC && info.flags == sample->flags);
    ck_assert(info.error_rate == sample->error_rate && info.seed == sample->seed);
    ck_assert_uint_eq(info.ttl_ms, sample->ttl_ms);
    ck_assert_uint_eq(info.file_count, sample->capacity ? 1 : 2);
    ck_assert_uint_eq(field_of(file_of(the_filter, 0).text, LAYOUT_AT), sample->layout);
    ck_assert_uint_eq(info.count, KEPT_KEYS + 3);
    ck_assert_uint_eq(info.stuck_keys, !sample->ttl_ms);
    require_mark_of(the_filter, DYNAMIC_MARK);
    ck_assert(!has_text(the_filter, "listed"));
    require_keys(sample);
    OK(verify(NULL));

    OK(evb_remove(the_filter, "twice", 5, NULL));
    ck_assert(has_text(the_filter, "twice") == !sample->ttl_ms);
    move_clock(DAY_MS / 2);
    ck_assert_uint_eq(find_range(the_filter, 0, KEPT_KEYS), KEPT_KEYS);
    move_clock(DAY_MS / 32);
    ck_assert(add_text(the_filter, "listed"));
    ck_assert_uint_eq(find_range(the_filter, 0, KEPT_KEYS),
                      KEPT_KEYS - (sample->ttl_ms ? EARLY_KEYS : 0));
}

START_TEST(a_stored_filter_opens_whole)
{
    copy_directory(sample_path("store").text, scratch_path("store").text);
    require_whole_and_usable(&DYNAMIC_SAMPLES[_i]);
}
END_TEST

START_TEST(an_export_imports_whole)
{
    char name[32];
    (void)snprintf(name, sizeof name, "%s.evb", DYNAMIC_SAMPLES[_i].name);
    OK(import_from(sample_path(name).text, DYNAMIC_SAMPLES[_i].name, 0));
    require_whole_and_usable(&DYNAMIC_SAMPLES[_i]);
}
END_TEST

START_TEST(stored_labels_rebuild_the_catalog)
{
    copy_directory(sample_path("store").text, scratch_path("store").text);
    SYS(unlink(CATALOG));
    OK(repair());
    for (int i = 0; i < LENGTH(DYNAMIC_SAMPLES); i++) {
        OK(evb_open(the_store, DYNAMIC_SAMPLES[i].name, EVB_OPEN_PLAIN_C, &the_filter));
        require_keys(&DYNAMIC_SAMPLES[i]);
        close_the_filter();
    }
}
END_TEST

/* The tool gave these the numbers below 5,000, past their capacities, at this time. */
#define MIXED_AT_MS INT64_C(1798789836000)

START_TEST(a_filter_of_mixed_layouts_opens_whole)
{
    copy_directory(sample_path("mixed").text, scratch_path("store").text);
    move_clock(MIXED_AT_MS - clock_ms());
    the_filter = open_filter(the_store, _i ? "deadlines" : "counts");
    ck_assert_uint_eq(field_of(file_of(the_filter, 0).text, LAYOUT_AT), _i ? 10 : 6);
    ck_assert_uint_eq(field_of(file_of(the_filter, 1).text, LAYOUT_AT), _i ? 11 : 8);
    ck_assert_uint_eq(find_range(the_filter, 0, 5000), 5000);
    OK(verify(NULL));
    move_clock(DAY_MS + DAY_MS / 20);
    ck_assert_uint_eq(find_range(the_filter, 0, 5000), _i ? 0 : 5000);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic samples");
    TCase *tests = add_store_case(suite, "samples");
    tcase_add_checked_fixture(tests, go_back_to_the_samples_time, NULL);
    tcase_add_loop_test(tests, a_stored_filter_opens_whole, 0, LENGTH(DYNAMIC_SAMPLES));
    tcase_add_loop_test(tests, an_export_imports_whole, 0, LENGTH(DYNAMIC_SAMPLES));
    tcase_add_test(tests, stored_labels_rebuild_the_catalog);
    tcase_add_loop_test(tests, a_filter_of_mixed_layouts_opens_whole, 0, 2);
    return suite;
}

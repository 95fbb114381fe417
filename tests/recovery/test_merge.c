/* The union of fixed filters. */
#include "harm.h"

static evb_filter *holding(const char *name, uint64_t capacity, uint64_t first, uint64_t count)
{
    evb_filter *filter = create_filter(the_store, name, sized(EVB_FIXED, capacity, 1e-4));
    add_range(filter, first, count);
    return filter;
}

static void merge_and_close(evb_filter *source)
{
    OK(evb_merge(the_filter, &source, 1));
    OK(evb_close(source));
}

START_TEST(overlapping_keys_count_once)
{
    const uint64_t capacities[] = {1500, 5000, 1000000};
    the_filter = holding("seen", capacities[_i], 0, 1000);
    evb_filter *source = holding("source", capacities[_i], 500, 1000);
    OK(evb_merge(the_filter, &source, 1));
    uint64_t count = count_of(the_filter);
    REQUIRE(count >= 1470 && count <= 1530, "the count is %" PRIu64, count);
    ck_assert_uint_eq(count_of(source), 1000);
    ck_assert_uint_ne(info_of(the_filter, 0).last_sync_ms, 0);

    merge_and_close(source);
    ck_assert_uint_eq(count_of(the_filter), count);
    evb_filter *direct = holding("direct", capacities[_i], 0, 1500);
    require_same_bits(the_filter, direct);
    OK(evb_close(direct));
    OK(verify(NULL));
}
END_TEST

START_TEST(parts_built_in_other_stores_make_the_whole)
{
    enum {
        PARTS = 4,
        EACH = 50000
    };
    the_filter = holding("seen", PARTS * EACH, 0, 0);
    evb_filter *parts[PARTS];
    for (int i = 0; i < PARTS; i++) {
        evb_store *store = open_store((char[]){(char)('a' + i), '\0'});
        evb_filter *part = create_filter(store, "part", sized(EVB_FIXED, PARTS * EACH, 1e-4));
        add_range(part, (uint64_t)i * EACH, EACH);
        OK(evb_close(part));
        OK(evb_open(store, "part", EVB_OPEN_READ_ONLY, &parts[i]));
        evb_store_close(store);
    }
    OK(evb_merge(the_filter, parts, PARTS));
    ck_assert_uint_eq(find_range(the_filter, 0, PARTS * EACH), PARTS * EACH);
    ck_assert_uint_ge(count_of(the_filter), PARTS * EACH / 100 * 99);
    ck_assert_uint_le(count_of(the_filter), PARTS * EACH);
    for (int i = 0; i < PARTS; i++)
        OK(evb_close(parts[i]));
}
END_TEST

static const struct {
    const char *named;
    evb_options options;
} mismatches[] = {
    {"capacity", {sizeof(evb_options), EVB_FIXED, 0, 5001, 1e-4, 0, 0}},
    {"error rate", {sizeof(evb_options), EVB_FIXED, 0, 5000, 1e-3, 0, 0}},
    {"seed", {sizeof(evb_options), EVB_FIXED, 0, 5000, 1e-4, 0, 7}},
    {"seed", {sizeof(evb_options), EVB_FIXED, EVB_RANDOM_SEED, 5000, 1e-4, 0, 0}},
    {"ignore-case", {sizeof(evb_options), EVB_FIXED, EVB_IGNORE_CASE, 5000, 1e-4, 0, 0}},
    {"compact", {sizeof(evb_options), EVB_FIXED, EVB_COMPACT, 5000, 1e-4, 0, 0}},
    {"fast", {sizeof(evb_options), EVB_FIXED, EVB_FAST, 5000, 1e-4, 0, 0}},
    {"growing", {sizeof(evb_options), EVB_GROWING, 0, 5000, 1e-4, 0, 0}},
    {"counting", {sizeof(evb_options), EVB_COUNTING, 0, 5000, 1e-4, 0, 0}},
    {"expiring", {sizeof(evb_options), EVB_EXPIRING, 0, 5000, 1e-4, DAY_MS, 0}},
};

static void require_same_bytes(const char *path, const char *saved)
{
    size_t size = 0;
    size_t saved_size = 0;
    unsigned char *bytes = read_whole_file(path, &size);
    unsigned char *saved_bytes = read_whole_file(saved, &saved_size);
    REQUIRE(size == saved_size && memcmp(bytes, saved_bytes, size) == 0, "%s has changed", path);
    free(bytes);
    free(saved_bytes);
}

static void require_refused(evb_filter *target, evb_filter *const *sources, size_t count,
                            const char *named)
{
    copy_file(file_of(target, 0).text, scratch_path("bits").text);
    copy_file(CATALOG, scratch_path("catalog").text);
    FAILS(evb_merge(target, sources, count), EVB_MISMATCH, named);
    require_same_bytes(file_of(target, 0).text, scratch_path("bits").text);
    require_same_bytes(CATALOG, scratch_path("catalog").text);
}

START_TEST(a_mismatch_names_the_parameter_and_changes_nothing)
{
    the_filter = holding("seen", 5000, 0, 0);
    evb_filter *sources[] = {holding("good", 5000, 0, 1000),
                             create_filter(the_store, "odd", mismatches[_i].options)};
    require_refused(the_filter, sources, 2, mismatches[_i].named);
    require_refused(sources[1], sources, 1, mismatches[_i].named);
    OK(evb_close(sources[0]));
    OK(evb_close(sources[1]));
}
END_TEST

START_TEST(two_random_seeds_do_not_match)
{
    evb_options options = sized(EVB_FIXED, 1000, 1e-4);
    options.flags = EVB_RANDOM_SEED;
    the_filter = create_filter(the_store, "seen", options);
    evb_filter *source = create_filter(the_store, "source", options);
    require_refused(the_filter, &source, 1, "seed");
    OK(evb_close(source));
}
END_TEST

START_TEST(only_keys_that_a_source_holds_come_off_the_allow_list)
{
    the_filter = holding("seen", 5000, 0, 1000);
    evb_filter *sources[] = {holding("a", 5000, 2, 3), holding("b", 5000, 4, 1)};
    for (char key[] = "1"; key[0] <= '4'; key[0]++)
        allow_text(the_filter, key);
    allow_text(sources[0], "3");
    allow_text(sources[0], "4");
    allow_text(sources[0], "5");
    evb_filter *reader = open_filter(the_store, "seen");
    OK(evb_merge(the_filter, sources, 2));
    ck_assert(!has_text(reader, "1")); /* in no source */
    ck_assert(has_text(reader, "2"));
    ck_assert(!has_text(reader, "3")); /* its source lists it too */
    ck_assert(has_text(reader, "4"));  /* one source lists it, and the other holds it */
    ck_assert(has_text(reader, "5"));  /* a source's list hides nothing here */
    ck_assert_uint_eq(info_of(reader, 0).allowed, 2);
    OK(evb_close(reader));
    OK(evb_close(sources[0]));
    OK(evb_close(sources[1]));
}
END_TEST

START_TEST(an_unclean_source_makes_the_union_unclean)
{
    evb_filter *source = holding("source", 5000, 0, 1000);
    SYS(unlink(CATALOG));
    OK(repair());
    the_filter = holding("seen", 5000, 0, 0);
    merge_and_close(source);
    ck_assert(info_of(the_filter, 0).unclean);
}
END_TEST

/* Merging a filter into itself changes no bit, and must not make verify more lenient. */
START_TEST(verify_still_finds_damage_after_merges)
{
    the_filter = holding("seen", 200000, 0, 100000);
    merge_and_close(holding("source", 200000, 100000, 100000));
    uint64_t count = count_of(the_filter);
    OK(evb_merge(the_filter, &the_filter, 1));
    ck_assert_uint_eq(count_of(the_filter), count);
    OK(verify("seen"));
    fill_bytes(file_of(the_filter, 0).text, 3 * PAGE, 0, PAGE);
    FAILS(verify("seen"), EVB_DAMAGED, "1 zeroed or overwritten page");
}
END_TEST

START_TEST(a_merge_beside_writers_loses_no_key)
{
    enum {
        EACH = 1000000
    };
    the_filter = holding("seen", 2 * EACH, 0, 0);
    evb_filter *source = holding("source", 2 * EACH, 0, 0);
    struct writer *here = start_writer("seen", 0, EACH);
    struct writer *there = start_writer("source", EACH, EACH);
    uint64_t merged = 0;
    for (int round = 0; round < 4; round++) {
        await_more(here);
        merged = await_more(there);
        OK(evb_merge(the_filter, &source, 1));
        OK(verify("seen"));
    }
    kill_worker(here->pid);
    kill_worker(there->pid);
    ck_assert_uint_eq(find_range(the_filter, EACH, merged), merged);
    ck_assert_uint_eq(find_range(the_filter, 0, here->done), here->done);
    merge_and_close(source);
    double error = (double)count_of(the_filter) / (double)(here->done + there->done) - 1;
    REQUIRE(error > -0.02 && error < 0.02, "the count is off by %g", error);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("merge");
    TCase *tests = add_store_case(suite, "merge");
    tcase_add_loop_test(tests, overlapping_keys_count_once, 0, 3);
    tcase_add_test(tests, parts_built_in_other_stores_make_the_whole);
    tcase_add_loop_test(tests, a_mismatch_names_the_parameter_and_changes_nothing, 0,
                        LENGTH(mismatches));
    tcase_add_test(tests, two_random_seeds_do_not_match);
    tcase_add_test(tests, only_keys_that_a_source_holds_come_off_the_allow_list);
    tcase_add_test(tests, an_unclean_source_makes_the_union_unclean);
    tcase_add_test(tests, verify_still_finds_damage_after_merges);
    tcase_add_test(tests, a_merge_beside_writers_loses_no_key);
    tests = add_fast_case(suite);
    tcase_add_loop_test(tests, overlapping_keys_count_once, 0, 3);
    tcase_add_test(tests, parts_built_in_other_stores_make_the_whole);
    return suite;
}

/* Misuse gives an error, never a crash or the answer "absent". */
#include "support/support.h"

#define INVALID(call) FAILS(call, EVB_INVALID, NULL)
#define READ_ONLY(call) FAILS(call, EVB_READ_ONLY, "read-only")

static const evb_options defaults = EVB_OPTIONS_INIT;
static const evb_key key = {"key", 3};

static void create_small_filter(void)
{
    create_the_filter(EVB_COUNTING, 100, 1e-6);
}

static void create_dynamic_filter(void)
{
    create_the_filter(EVB_DYNAMIC, 0, 1e-6);
}

static int visit_no_name(void *context, const char *name)
{
    (void)context;
    ck_abort_msg("%s was visited", name);
    return 0;
}

START_TEST(a_null_store_is_refused)
{
    evb_filter *filter = the_filter;
    INVALID(evb_open(NULL, "seen", 0, &filter));
    ck_assert_ptr_null(filter);
    INVALID(evb_create(NULL, "seen", &defaults, 0, NULL));
    INVALID(evb_list(NULL, NULL, NULL));
    INVALID(evb_list_names(NULL, visit_no_name, NULL));
    INVALID(evb_store_totals(NULL, &(evb_totals)EVB_TOTALS_INIT));
    INVALID(evb_store_sync(NULL));
    INVALID(evb_drop(NULL, "seen"));
    INVALID(evb_clear(NULL, "seen"));
    INVALID(evb_rename(NULL, "seen", "other", 0));
    INVALID(evb_import(NULL, "seen", -1, 0));
    INVALID(evb_mirror(NULL, scratch_path("copy").text, NULL));
    INVALID(evb_verify(NULL, NULL, NULL, NULL));
    INVALID(evb_repair(NULL, NULL, NULL));
    evb_store_close(NULL);
}
END_TEST

START_TEST(a_null_filter_or_loader_is_refused)
{
    bool answer = false;
    evb_info *info = NULL;
    evb_loader *loader = NULL;
    INVALID(evb_check(NULL, "key", 3, &answer));
    ck_assert(answer);
    INVALID(evb_add(NULL, "key", 3, &answer));
    ck_assert(!answer);
    answer = true;
    INVALID(evb_add_if_absent(NULL, "key", 3, &answer));
    ck_assert(!answer);
    INVALID(evb_add_many_if_absent(NULL, &key, 1, NULL));
    INVALID(evb_use_threads(NULL, 1, NULL, NULL));
    unsigned times[] = {0, 0};
    INVALID(evb_key_count(NULL, "key", 3, &times[0]));
    INVALID(evb_key_counts(NULL, &key, 1, &times[1]));
    ck_assert(times[0] == EVB_STUCK && times[1] == EVB_STUCK);
    INVALID(evb_remove(NULL, "key", 3, NULL));
    INVALID(evb_count(NULL, NULL, NULL));
    INVALID(evb_generation(NULL, &(uint64_t){0}));
    INVALID(evb_describe(NULL, 0, &info));
    INVALID(evb_warm(NULL));
    INVALID(evb_allow_add(NULL, &key, 1, NULL));
    INVALID(evb_allow_remove(NULL, &key, 1, NULL));
    INVALID(evb_allow_list(NULL, NULL, NULL));
    INVALID(evb_sync(NULL));
    INVALID(evb_guard_growth(NULL, NULL, NULL));
    INVALID(evb_begin_adds(NULL, 1));
    INVALID(evb_begin_adds((evb_filter *[]){the_filter, NULL}, 2));
    ck_assert(info_of(the_filter, 0).first_add_waits);
    INVALID(evb_export(NULL, -1));
    INVALID(evb_merge(NULL, &the_filter, 1));
    INVALID(evb_loader_open(NULL, 0, &loader));
    INVALID(evb_loader_add(NULL, &key, 1));
    INVALID(evb_loader_flush(NULL, NULL));
    OK(evb_loader_close(NULL));
    OK(evb_close(NULL));
    evb_info_free(NULL);
}
END_TEST

START_TEST(other_null_arguments_are_refused)
{
    INVALID(evb_store_open(scratch_path("store").text, 0, NULL));
    INVALID(evb_plan(&defaults, NULL));
    INVALID(evb_create(the_store, "other", NULL, 0, NULL));
    INVALID(evb_open(the_store, "seen", 0, NULL));
    INVALID(evb_list(the_store, NULL, NULL));
    INVALID(evb_list_names(the_store, NULL, NULL));
    INVALID(evb_store_totals(the_store, NULL));
    INVALID(evb_mirror(the_store, NULL, NULL));
    INVALID(evb_check(the_filter, "key", 3, NULL));
    INVALID(evb_check_many(the_filter, &key, 1, NULL));
    INVALID(evb_key_count(the_filter, "key", 3, NULL));
    INVALID(evb_key_counts(the_filter, &key, 1, NULL));
    INVALID(evb_describe(the_filter, 0, NULL));
    INVALID(evb_allow_list(the_filter, NULL, NULL));
    INVALID(evb_merge(the_filter, NULL, 1));
    INVALID(evb_merge(the_filter, (evb_filter *[]){NULL}, 1));
    INVALID(evb_loader_open(the_filter, 0, NULL));
}
END_TEST

START_TEST(one_null_key_fails_the_whole_batch)
{
    const evb_key keys[] = {key, {NULL, 1}};
    bool answers[] = {false, false};
    INVALID(evb_check_many(the_filter, keys, 2, answers));
    ck_assert(answers[0] && answers[1]);
    INVALID(evb_add_many(the_filter, keys, 2, answers));
    ck_assert(!answers[0] && !answers[1] && !has_text(the_filter, "key"));
    answers[0] = answers[1] = true;
    INVALID(evb_add_many_if_absent(the_filter, keys, 2, answers));
    ck_assert(!answers[0] && !answers[1] && !has_text(the_filter, "key"));
    unsigned times[] = {0, 0};
    INVALID(evb_key_counts(the_filter, keys, 2, times));
    ck_assert(times[0] == EVB_STUCK && times[1] == EVB_STUCK);
    INVALID(evb_key_counts(the_filter, NULL, 1, times));
    INVALID(evb_key_count(the_filter, NULL, 1, times));
    INVALID(evb_add_many_if_absent(the_filter, NULL, 1, NULL));
    INVALID(evb_add_if_absent(the_filter, NULL, 1, NULL));
    INVALID(evb_add_many(the_filter, NULL, 1, NULL));
    INVALID(evb_add(the_filter, NULL, 1, NULL));
    INVALID(evb_remove_many(the_filter, keys, 2, NULL));
    INVALID(evb_allow_add(the_filter, keys, 2, NULL));
    INVALID(evb_allow_remove(the_filter, keys, 2, NULL));
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, 0);
}
END_TEST

START_TEST(an_empty_batch_needs_no_arrays)
{
    OK(evb_begin_adds(NULL, 0));
    OK(evb_add_many(the_filter, NULL, 0, NULL));
    OK(evb_check_many(the_filter, NULL, 0, NULL));
    OK(evb_remove_many(the_filter, NULL, 0, NULL));
    OK(evb_allow_add(the_filter, NULL, 0, NULL));
    OK(evb_allow_remove(the_filter, NULL, 0, NULL));
    ck_assert_uint_eq(count_of(the_filter), 0);
}
END_TEST

START_TEST(a_dynamic_filter_takes_empty_batches_and_empty_keys)
{
    unsigned times = 0;
    OK(evb_add_many_if_absent(the_filter, NULL, 0, NULL));
    OK(evb_key_counts(the_filter, NULL, 0, NULL));
    OK(evb_add_if_absent(the_filter, NULL, 0, NULL));
    OK(evb_add_if_absent(the_filter, "", 0, NULL));
    OK(evb_key_count(the_filter, NULL, 0, &times));
    ck_assert_uint_eq(times, 1);
}
END_TEST

START_TEST(a_counting_filter_refuses_the_calls_of_a_dynamic_one)
{
    bool is_new = true;
    unsigned times = 0;
    FAILS(evb_add_if_absent(the_filter, "key", 3, &is_new), EVB_UNSUPPORTED, "dynamic");
    FAILS(evb_add_many_if_absent(the_filter, &key, 1, NULL), EVB_UNSUPPORTED, "dynamic");
    OK(evb_key_count(the_filter, "key", 3, &times));
    OK(evb_key_counts(the_filter, NULL, 0, NULL));
    ck_assert(!is_new && !times && !has_text(the_filter, "key"));
}
END_TEST

START_TEST(a_dropped_filter_counts_no_key_as_absent)
{
    bool answer = true;
    unsigned times = 0;
    OK(evb_drop(the_store, "seen"));
    FAILS(evb_add_if_absent(the_filter, "key", 3, &answer), EVB_DROPPED, "seen");
    FAILS(evb_key_count(the_filter, "key", 3, &times), EVB_DROPPED, "seen");
    FAILS(evb_remove(the_filter, "key", 3, NULL), EVB_DROPPED, "seen");
    ck_assert(!answer && times == EVB_STUCK);
}
END_TEST

START_TEST(flags_and_sizes_that_do_not_apply_are_refused)
{
    evb_store *store = NULL;
    evb_filter *filter = NULL;
    evb_info *info = NULL;
    evb_loader *loader = NULL;
    INVALID(evb_store_open(scratch_path("store").text, EVB_REPLACE, &store));
    INVALID(evb_create(the_store, "seen", &defaults, EVB_REPLACE, NULL));
    INVALID(evb_open(the_store, "seen", EVB_IF_MISSING, &filter));
    INVALID(evb_rename(the_store, "seen", "other", EVB_IF_MISSING));
    INVALID(evb_describe(the_filter, 0x100, &info));
    INVALID(evb_store_totals(the_store, &(evb_totals){0}));
    INVALID(evb_sync_mark(the_filter, NULL, 0x100));
    INVALID(evb_loader_open(the_filter, 1000, &loader));
}
END_TEST

START_TEST(a_mark_is_text_of_limited_length)
{
    char mark[EVB_MAX_MARK + 2] = "";
    memset(mark, 'm', EVB_MAX_MARK);
    OK(evb_sync_mark(the_filter, mark, 0));
    mark[EVB_MAX_MARK] = 'm';
    INVALID(evb_sync_mark(the_filter, mark, 0));
    INVALID(evb_sync_mark(the_filter, "two\nlines", 0));
    evb_info *info = NULL;
    OK(evb_describe(the_filter, 0, &info));
    ck_assert_uint_eq(strlen(info->mark), EVB_MAX_MARK);
    evb_info_free(info);
}
END_TEST

START_TEST(read_only_handles_change_nothing)
{
    evb_store *store = NULL;
    evb_filter *filter = NULL;
    evb_loader *loader = NULL;
    OK(evb_store_open(scratch_path("store").text, EVB_OPEN_READ_ONLY, &store));
    READ_ONLY(evb_create(store, "other", &defaults, 0, NULL));
    READ_ONLY(evb_drop(store, "seen"));
    READ_ONLY(evb_clear(store, "seen"));
    READ_ONLY(evb_rename(store, "seen", "other", 0));
    READ_ONLY(evb_import(store, "other", -1, 0));
    READ_ONLY(evb_repair(store, NULL, NULL));
    READ_ONLY(evb_store_sync(store));
    OK(evb_store_totals(store, &(evb_totals)EVB_TOTALS_INIT));
    OK(evb_open(store, "seen", 0, &filter));
    READ_ONLY(evb_begin_adds(&filter, 1));
    READ_ONLY(evb_guard_growth(filter, NULL, NULL));
    READ_ONLY(evb_add(filter, "key", 3, NULL));
    READ_ONLY(evb_add_many(filter, &key, 1, NULL));
    READ_ONLY(evb_add_if_absent(filter, "key", 3, NULL));
    READ_ONLY(evb_add_many_if_absent(filter, &key, 1, NULL));
    READ_ONLY(evb_remove(filter, "key", 3, NULL));
    READ_ONLY(evb_allow_add(filter, &key, 1, NULL));
    READ_ONLY(evb_allow_remove(filter, &key, 1, NULL));
    READ_ONLY(evb_sync_mark(filter, "mark", 0));
    READ_ONLY(evb_merge(filter, &the_filter, 1));
    READ_ONLY(evb_loader_open(filter, 0, &loader));
    OK(evb_warm(filter));
    if (info_of(filter, 0).kind == EVB_DYNAMIC)
        OK(evb_key_count(filter, "key", 3, &(unsigned){0}));
    ck_assert(!has_text(filter, "key"));
    OK(evb_close(filter));
    evb_store_close(store);
}
END_TEST

START_TEST(a_location_that_cannot_be_a_store_is_refused)
{
    static char long_path[2 * PATH_MAX];
    memset(long_path, 'p', sizeof long_path - 1);
    evb_store *store = NULL;
    INVALID(evb_store_open("", 0, &store));
    INVALID(evb_store_open(long_path, 0, &store));
    FAILS(evb_store_open("ftp://localhost", 0, &store), EVB_UNSUPPORTED, "ftp");
    const char *const mistyped[] = {"'redis://:s3cret@h'", " redis://:s3cret@h", "redis:/:s3cret@h",
                                    "localhost:6379"};
    for (int i = 0; i < LENGTH(mistyped); i++) {
        FAILS(evb_store_open(mistyped[i], 0, &store), EVB_INVALID, "redis://");
        ck_assert_ptr_null(strstr(evb_last_error(), "s3cret"));
    }

    struct test_path file = file_of(the_filter, 0);
    int code = evb_store_open(file.text, 0, &store);
    ck_assert_int_ne(code ? code : evb_create(store, "seen", &defaults, 0, NULL), 0);
    ck_assert_ptr_nonnull(strstr(evb_last_error(), file.text));
    evb_store_close(store);
}
END_TEST

START_TEST(every_error_code_has_its_own_text)
{
    for (int code = 0; code <= EVB_OUTCOME_UNKNOWN; code++)
        for (int other = -1; other < code; other++)
            REQUIRE(strcmp(evb_strerror(code), evb_strerror(other)) != 0, "%d, %d", code, other);
    ck_assert_str_eq(evb_strerror(1000), evb_strerror(-1));
    ck_assert(!evb_kind_name(EVB_AUTO) && !evb_kind_name((evb_kind)-1));
    ck_assert_str_eq(evb_version(), PACKAGE_VERSION);
}
END_TEST

static void fail_on_own_name(int index, void *barrier)
{
    char name[] = {'n', 'o', '-', (char)('a' + index), '\0'};
    FAILS(evb_drop(the_store, name), EVB_NOT_FOUND, name);
    pthread_barrier_wait(barrier);
    REQUIRE(strstr(evb_last_error(), name), "%s got \"%s\"", name, evb_last_error());
}

START_TEST(each_thread_has_its_own_last_error)
{
    pthread_barrier_t barrier;
    init_barrier(&barrier, 8);
    run_threads(8, fail_on_own_name, &barrier);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("misuse");
    TCase *tests = add_store_case(suite, "misuse");
    tcase_add_checked_fixture(tests, create_small_filter, NULL);
    tcase_add_test(tests, a_null_store_is_refused);
    tcase_add_test(tests, a_null_filter_or_loader_is_refused);
    tcase_add_test(tests, other_null_arguments_are_refused);
    tcase_add_test(tests, one_null_key_fails_the_whole_batch);
    tcase_add_test(tests, an_empty_batch_needs_no_arrays);
    tcase_add_test(tests, flags_and_sizes_that_do_not_apply_are_refused);
    tcase_add_test(tests, a_mark_is_text_of_limited_length);
    tcase_add_test(tests, read_only_handles_change_nothing);
    tcase_add_test(tests, a_location_that_cannot_be_a_store_is_refused);
    tcase_add_test(tests, every_error_code_has_its_own_text);
    tcase_add_test(tests, a_counting_filter_refuses_the_calls_of_a_dynamic_one);
    tests = add_store_case(suite, "dynamic");
    tcase_add_checked_fixture(tests, create_dynamic_filter, NULL);
    tcase_add_test(tests, other_null_arguments_are_refused);
    tcase_add_test(tests, one_null_key_fails_the_whole_batch);
    tcase_add_test(tests, an_empty_batch_needs_no_arrays);
    tcase_add_test(tests, read_only_handles_change_nothing);
    tcase_add_test(tests, a_dynamic_filter_takes_empty_batches_and_empty_keys);
    tcase_add_test(tests, a_dropped_filter_counts_no_key_as_absent);
    tcase_add_test(add_store_case(suite, "threads"), each_thread_has_its_own_last_error);
    return suite;
}

/* The catalog: making, naming, listing and dropping filters. */
#include "support/support.h"

enum {
    DESCRIPTORS = 64
};

struct listing {
    char names[1024];
    int stop_with;
};

static int note_name(void *context, const char *name, const evb_info *info, const char *problem)
{
    struct listing *listing = context;
    REQUIRE(info && !problem && strcmp(info->name, name) == 0, "%s: %s", name, problem);
    size_t used = strlen(listing->names);
    (void)snprintf(listing->names + used, sizeof listing->names - used, "%s;", name);
    return listing->stop_with;
}

static void require_names(const char *expected)
{
    struct listing listing = {0};
    OK(evb_list(the_store, note_name, &listing));
    ck_assert_str_eq(listing.names, expected);
}

static void create_named(const char *name)
{
    evb_options options = sized(EVB_FIXED, 100, 0.01);
    OK(evb_create(the_store, name, &options, 0, NULL));
}

START_TEST(only_a_create_makes_the_directory)
{
    require_names("");
    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_NOT_FOUND, "seen");
    FAILS(evb_drop(the_store, "seen"), EVB_NOT_FOUND, "seen");
    FAILS(evb_clear(the_store, "seen"), EVB_NOT_FOUND, "seen");
    FAILS(evb_rename(the_store, "seen", "other", 0), EVB_NOT_FOUND, "seen");
    ck_assert_int_eq(access(evb_store_location(the_store), F_OK), -1);
    evb_store *deep = open_store("one/two/three");
    the_filter = create_filter(deep, "seen", sized(EVB_FIXED, 10, 0.01));
    evb_store_close(deep);
    ck_assert(add_text(the_filter, "a filter outlives its store handle"));
}
END_TEST

static void require_location(const char *given, const char *expected)
{
    evb_store *store = NULL;
    OK(evb_store_open(given, 0, &store));
    ck_assert_str_eq(evb_store_location(store), scratch_path(expected).text);
    evb_store_close(store);
}

START_TEST(the_default_store_comes_from_the_environment)
{
    SYS(unsetenv("EVERBLOOM_STORE"));
    SYS(unsetenv("XDG_DATA_HOME"));
    SYS(setenv("HOME", scratch_path("home").text, 1));
    require_location(NULL, "home/.local/share/everbloom");
    SYS(setenv("XDG_DATA_HOME", scratch_path("data").text, 1));
    require_location(NULL, "data/everbloom");
    SYS(setenv("EVERBLOOM_STORE", scratch_path("chosen").text, 1));
    require_location(NULL, "chosen");
    require_location(scratch_path("given").text, "given");
}
END_TEST

START_TEST(a_relative_store_survives_a_change_of_directory)
{
    evb_store *store = NULL;
    SYS(chdir(scratch_path("").text));
    OK(evb_store_open("store", 0, &store));
    SYS(chdir("/"));
    the_filter = create_filter(store, "seen", sized(EVB_GROWING, 10, 0.01));
    add_range(the_filter, 0, 20000);
    require_names("seen;");
    evb_store_close(store);
}
END_TEST

START_TEST(create_never_overwrites)
{
    create_the_filter(_i, 100, 0.01);
    add_text(the_filter, "kept");
    evb_options options = sized(_i, 100, 0.01);
    evb_filter *again = NULL;
    FAILS(evb_create(the_store, "seen", &options, 0, &again), EVB_EXISTS, "seen");
    OK(evb_create(the_store, "seen", &options, EVB_IF_MISSING, &again));
    ck_assert(has_text(again, "kept"));
    ck_assert_uint_eq(segments_on_disk(), 1);
    OK(evb_close(again));
}
END_TEST

static const struct {
    evb_options options;
    const char *named;
} mismatches[] = {
    {{sizeof(evb_options), EVB_FIXED, 0, 100, 0.01, 0, 0}, "kind"},
    {{sizeof(evb_options), EVB_AUTO, 0, 101, 0.01, DAY_MS, 0}, "capacity"},
    {{sizeof(evb_options), EVB_AUTO, 0, 100, 0.02, DAY_MS, 0}, "error rate"},
    {{sizeof(evb_options), EVB_AUTO, 0, 100, 0.01, 1000, 0}, "TTL"},
    {{sizeof(evb_options), EVB_AUTO, 0, 100, 0.01, DAY_MS, 7}, "seed"},
    {{sizeof(evb_options), EVB_AUTO, EVB_IGNORE_CASE, 100, 0.01, DAY_MS, 0}, "ignore-case"},
    {{sizeof(evb_options), EVB_AUTO, EVB_REFRESH, 100, 0.01, DAY_MS, 0}, "refresh"},
    {{sizeof(evb_options), EVB_AUTO, EVB_COMPACT, 100, 0.01, DAY_MS, 0}, "compact"},
    {{sizeof(evb_options), EVB_AUTO, EVB_FAST, 100, 0.01, DAY_MS, 0}, "fast"},
};

START_TEST(if_missing_names_the_option_that_differs)
{
    create_the_filter(EVB_EXPIRING, 100, 0.01);
    FAILS(evb_create(the_store, "seen", &mismatches[_i].options, EVB_IF_MISSING, NULL),
          EVB_MISMATCH, mismatches[_i].named);
}
END_TEST

enum {
    CREATORS = 10,
    CREATE_ROUNDS = 10
};

struct creation {
    pthread_barrier_t start;
    unsigned flags;
    _Atomic int succeeded;
};

/* Each round has a store that does not exist yet. */
static void race_to_create(int index, void *context)
{
    struct creation *race = context;
    for (int round = 0; round < CREATE_ROUNDS; round++) {
        evb_store *store = open_store((char[]){'s', '/', (char)('a' + round), '\0'});
        evb_options options = sized(EVB_FIXED, 100000, 1e-6);
        options.flags = EVB_RANDOM_SEED;
        evb_filter *filter = NULL;
        pthread_barrier_wait(&race->start);
        int code = evb_create(store, "seen", &options, race->flags, &filter);
        REQUIRE(code == 0 || code == EVB_EXISTS, "%s", evb_last_error());
        race->succeeded += code == 0;
        filter = filter ? filter : open_filter(store, "seen");
        add_number(filter, (uint64_t)index);
        pthread_barrier_wait(&race->start);
        REQUIRE(find_range(filter, 0, CREATORS) == CREATORS, "the racers got different filters");
        REQUIRE(count_files(evb_store_location(store), ".seg", NULL) == 1, "a loser left a file");
        OK(evb_close(filter));
        evb_store_close(store);
    }
}

static void require_one_filter_from(runner_fn *run, unsigned flags)
{
    struct creation *race = shared_memory(sizeof *race);
    race->flags = flags;
    init_barrier(&race->start, CREATORS);
    run(CREATORS, race_to_create, race);
    ck_assert_int_eq(race->succeeded, flags ? CREATORS * CREATE_ROUNDS : CREATE_ROUNDS);
}

START_TEST(ten_processes_race_to_create)
{
    require_one_filter_from(run_workers, _i ? EVB_IF_MISSING : 0);
}
END_TEST

START_TEST(ten_threads_race_to_create)
{
    require_one_filter_from(run_threads, _i ? EVB_IF_MISSING : 0);
}
END_TEST

static const char *const odd_names[] = {"../x", "a/b", "-x",   "订单",     ".",
                                        "..",   "/x",  "a b ", "%s%n\\\"", "data.mdb"};

START_TEST(a_name_is_never_a_path)
{
    create_named(odd_names[_i]);
    the_filter = open_filter(the_store, odd_names[_i]);
    ck_assert(add_text(the_filter, "key"));
    char listed[32];
    (void)snprintf(listed, sizeof listed, "%s;", odd_names[_i]);
    require_names(listed);
    ck_assert_uint_eq(segments_on_disk(), 1);
    ck_assert_uint_eq(count_files(scratch_path("").text, "", NULL), 0);
    OK(evb_drop(the_store, odd_names[_i]));
    FAILS(evb_drop(the_store, odd_names[_i]), EVB_NOT_FOUND, odd_names[_i]);
}
END_TEST

static const char *const bad_names[] = {NULL,       "",     "a\nb",     "\x1b[2J",      "\x7f",
                                        "\xc2\x85", "\xff", "\xc0\xaf", "\xed\xa0\x80", "\xe8\xae"};

START_TEST(a_name_that_is_not_text_is_refused)
{
    evb_options options = EVB_OPTIONS_INIT;
    create_named("seen");
    FAILS(evb_create(the_store, bad_names[_i], &options, 0, NULL), EVB_INVALID, "name");
    FAILS(evb_open(the_store, bad_names[_i], 0, &the_filter), EVB_INVALID, "name");
    FAILS(evb_rename(the_store, "seen", bad_names[_i], 0), EVB_INVALID, "name");
    require_names("seen;");
}
END_TEST

START_TEST(a_name_may_reach_the_limit_but_not_pass_it)
{
    char name[EVB_MAX_NAME + 2] = "";
    memset(name, 'n', EVB_MAX_NAME);
    create_named(name);
    the_filter = open_filter(the_store, name);
    name[EVB_MAX_NAME] = 'n';
    FAILS(evb_drop(the_store, name), EVB_INVALID, "255");
}
END_TEST

START_TEST(filters_are_listed_in_byte_order)
{
    static const char *const names[] = {"b", "订单", "a", "B", "ab"};
    for (int i = 0; i < LENGTH(names); i++)
        create_named(names[i]);
    require_names("B;a;ab;b;订单;");
    struct listing first_only = {.stop_with = -7};
    ck_assert_int_eq(evb_list(the_store, note_name, &first_only), -7);
    ck_assert_str_eq(first_only.names, "B;");
}
END_TEST

static int drop_listed(void *store, const char *name, const evb_info *info, const char *problem)
{
    (void)info, (void)problem;
    return evb_drop(store, name);
}

START_TEST(a_listing_may_call_the_library)
{
    create_named("a");
    create_named("b");
    OK(evb_list(the_store, drop_listed, the_store));
    require_names("");
    ck_assert_uint_eq(segments_on_disk(), 0);
}
END_TEST

START_TEST(rename_overwrites_only_when_told_to)
{
    create_named("a");
    create_named("b");
    FAILS(evb_rename(the_store, "a", "b", 0), EVB_EXISTS, "b");
    require_names("a;b;");
    OK(evb_rename(the_store, "a", "c", EVB_REPLACE));
    OK(evb_rename(the_store, "c", "b", EVB_REPLACE));
    require_names("b;");
    (void)evb_rename(the_store, "b", "b", EVB_REPLACE); /* whatever it says, b must stay */
    require_names("b;");
    ck_assert_uint_eq(segments_on_disk(), 1);
}
END_TEST

static void note_descriptors(int flags[DESCRIPTORS])
{
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        flags[fd] = fcntl(fd, F_GETFD);
}

START_TEST(descriptors_leak_neither_through_exec_nor_after_close)
{
    int before[DESCRIPTORS];
    int now[DESCRIPTORS];
    note_descriptors(before);
    create_the_filter(_i, 100, 0.01);
    add_range(the_filter, 0, 20000);
    allow_text(the_filter, "1");
    OK(evb_clear(the_store, "seen"));
    add_range(the_filter, 0, 10);
    OK(evb_sync(the_filter));
    note_descriptors(now);
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        REQUIRE(now[fd] == before[fd] || now[fd] == FD_CLOEXEC, "%d would outlive exec", fd);
    OK(evb_close(the_filter));
    the_filter = NULL;
    note_descriptors(now);
    ck_assert_mem_eq(now, before, sizeof now);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("store");
    TCase *tests = add_store_case(suite, "store");
    tcase_add_test(tests, only_a_create_makes_the_directory);
    tcase_add_test(tests, the_default_store_comes_from_the_environment);
    tcase_add_test(tests, a_relative_store_survives_a_change_of_directory);
    add_test_of_each_kind(tests, create_never_overwrites);
    tcase_add_loop_test(tests, if_missing_names_the_option_that_differs, 0, LENGTH(mismatches));
    tcase_add_loop_test(tests, ten_processes_race_to_create, 0, 2);
    tcase_add_loop_test(tests, a_name_is_never_a_path, 0, LENGTH(odd_names));
    tcase_add_loop_test(tests, a_name_that_is_not_text_is_refused, 0, LENGTH(bad_names));
    tcase_add_test(tests, a_name_may_reach_the_limit_but_not_pass_it);
    tcase_add_test(tests, filters_are_listed_in_byte_order);
    tcase_add_test(tests, a_listing_may_call_the_library);
    tcase_add_test(tests, rename_overwrites_only_when_told_to);
    add_test_of_each_kind(tests, descriptors_leak_neither_through_exec_nor_after_close);
    tcase_add_loop_test(add_store_case(suite, "threads"), ten_threads_race_to_create, 0, 2);
    return suite;
}

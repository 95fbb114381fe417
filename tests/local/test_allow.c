/* The allow-list: exact keys that answer "absent" until they are really added. */
#include "support/support.h"

static void allow_range(uint64_t first, size_t count)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, first, count);
    OK(evb_allow_add(the_filter, keys, count, NULL));
    free(keys);
}

static void require_false_positive_can_pass(void)
{
    char innocent[32];
    int tried = 0;
    do
        (void)snprintf(innocent, sizeof innocent, "shop%d.example", tried++);
    while (!has_text(the_filter, innocent));
    ck_assert(allow_text(the_filter, innocent) && !allow_text(the_filter, innocent));
    ck_assert(!has_text(the_filter, innocent));
    ck_assert(disallow_text(the_filter, innocent) && !disallow_text(the_filter, innocent));
    ck_assert(has_text(the_filter, innocent));

    allow_text(the_filter, innocent);
    ck_assert(add_text(the_filter, innocent) && !add_text(the_filter, innocent));
    ck_assert(has_text(the_filter, innocent));
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, 0);
}

START_TEST(a_false_positive_passes_until_it_is_really_added)
{
    create_the_filter(_i, 10000, 0.05);
    add_range(the_filter, 0, 10000);
    require_false_positive_can_pass();
    ck_assert_uint_eq(find_range(the_filter, 0, 10000), 10000);
}
END_TEST

static struct test_path block_list(void)
{
    const char *top = getenv("top_srcdir");
    struct test_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/../shared/data/disposable_email_blocklist.conf",
                   top ? top : ".");
    return path;
}

START_TEST(an_innocent_domain_passes_a_real_block_list)
{
    enum {
        DOMAINS = 8335
    };
    create_the_filter(EVB_FIXED, DOMAINS, 0.05);
    size_t size = 0;
    char *text = (char *)read_whole_file(block_list().text, &size);
    text[size] = '\0';
    static evb_key domains[DOMAINS];
    static bool present[DOMAINS];
    char *rest = text;
    for (int i = 0; i < DOMAINS; i++)
        domains[i] = text_key(strsep(&rest, "\n"));
    OK(evb_add_many(the_filter, domains, DOMAINS, NULL));
    require_false_positive_can_pass();
    OK(evb_check_many(the_filter, domains, DOMAINS, present));
    ck_assert_uint_eq(count_true(present, DOMAINS), DOMAINS);
    free(text);
}
END_TEST

static void allow_apple(int index, void *context)
{
    (void)index, (void)context;
    evb_filter *filter = open_filter(the_store, "seen");
    REQUIRE(allow_text(filter, "apple"), "apple was allowed already");
    OK(evb_close(filter));
}

START_TEST(running_handles_see_a_change_on_their_next_call)
{
    create_the_filter(_i, 100, 1e-6);
    evb_filter *reader = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &reader));
    for (int round = 0; round < 3; round++) {
        ck_assert(add_text(the_filter, "apple") && has_text(reader, "apple"));
        run_workers(1, allow_apple, NULL);
        ck_assert(!has_text(reader, "apple"));
    }
    OK(evb_close(reader));
}
END_TEST

static int require_same_key(void *context, const void *key, size_t size)
{
    const evb_key *expected = context;
    REQUIRE(size == expected->size && memcmp(key, expected->data, size) == 0, "another key");
    OK(evb_allow_remove(the_filter, expected, 1, NULL));
    return -7;
}

START_TEST(keys_of_any_length_are_kept_whole)
{
    static const size_t sizes[] = {0, 1, 511, 512, 5000, 3 << 20};
    create_the_filter(EVB_FIXED, 100, 1e-6);
    char *bytes = malloc(sizes[_i] + 1);
    for (size_t i = 0; i <= sizes[_i]; i++)
        bytes[i] = (char)(i % 251);
    evb_key keys[] = {{bytes, sizes[_i]}, {bytes, sizes[_i] + 1}};
    bool present[2];
    OK(evb_add_many(the_filter, keys, 2, NULL));
    OK(evb_allow_add(the_filter, keys, 1, NULL));
    OK(evb_check_many(the_filter, keys, 2, present));
    ck_assert(!present[0] && present[1]);
    ck_assert_int_eq(evb_allow_list(the_filter, require_same_key, keys), -7);
    OK(evb_allow_list(the_filter, require_same_key, keys));
    free(bytes);
}
END_TEST

START_TEST(a_hundred_thousand_entries_hide_no_other_key)
{
    enum {
        ALLOWED = 100000,
        KEYS = 300000
    };
    create_the_filter(_i, _i == EVB_GROWING ? 100 : KEYS, 1e-9);
    add_range(the_filter, 0, KEYS / 2);
    allow_range(0, ALLOWED);
    add_range(the_filter, KEYS / 2, KEYS / 2);
    OK(evb_close(the_filter));
    the_filter = open_filter(the_store, "seen");
    ck_assert_uint_eq(find_range(the_filter, 0, ALLOWED), 0);
    ck_assert_uint_eq(find_range(the_filter, ALLOWED, KEYS - ALLOWED), KEYS - ALLOWED);
    ck_assert_uint_eq(add_range(the_filter, ALLOWED - 5000, 10000), 5000);
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, ALLOWED - 5000);
}
END_TEST

START_TEST(the_list_ignores_case_if_the_filter_does)
{
    evb_options options = sized(EVB_FIXED, 100, 1e-6);
    options.flags = EVB_IGNORE_CASE;
    the_filter = create_filter(the_store, "seen", options);
    add_text(the_filter, "example.org");
    ck_assert(allow_text(the_filter, "Example.ORG") && !has_text(the_filter, "EXAMPLE.org"));
    ck_assert(add_text(the_filter, "eXample.org") && has_text(the_filter, "Example.ORG"));
}
END_TEST

START_TEST(a_list_belongs_to_one_filter_and_ends_with_it)
{
    create_the_filter(EVB_FIXED, 100, 1e-6);
    evb_filter *other = create_filter(the_store, "other", sized(EVB_FIXED, 100, 1e-6));
    add_text(other, "key");
    allow_text(the_filter, "key");
    ck_assert(has_text(other, "key"));
    OK(evb_rename(the_store, "other", "seen", EVB_REPLACE));
    ck_assert(has_text(the_filter, "key"));
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, 0);
    OK(evb_close(other));
}
END_TEST

enum {
    RACERS = 4,
    CONTESTED = 60
};

struct race {
    pthread_barrier_t barrier;
    _Atomic int winners[CONTESTED];
};

static void race_for_allowed_keys(int index, void *context)
{
    struct race *race = context;
    for (uint64_t key = 0; key < CONTESTED; key++) {
        pthread_barrier_wait(&race->barrier);
        race->winners[key] +=
            index % 2 ? add_number(the_filter, key) : (int)add_range(the_filter, key, 1);
        REQUIRE(has_number(the_filter, key), "absent after an add");
    }
}

/* Half of the keys have their bits set already, so that only the list can pick a winner. */
static void require_one_winner(runner_fn *run, evb_kind kind)
{
    create_the_filter(kind, 1000, 1e-9);
    add_range(the_filter, 0, CONTESTED / 2);
    allow_range(0, CONTESTED);
    struct race *race = shared_memory(sizeof *race);
    init_barrier(&race->barrier, RACERS);
    run(RACERS, race_for_allowed_keys, race);
    for (int key = 0; key < CONTESTED; key++)
        REQUIRE(race->winners[key] == 1, "key %d had %d winners", key, race->winners[key]);
}

START_TEST(processes_racing_for_an_allowed_key_have_one_winner)
{
    require_one_winner(run_workers, _i);
}
END_TEST

START_TEST(threads_racing_for_an_allowed_key_have_one_winner)
{
    require_one_winner(run_threads, _i);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("allow-list");
    TCase *tests = add_store_case(suite, "allow-list");
    add_test_of_each_kind(tests, a_false_positive_passes_until_it_is_really_added);
    if (access(block_list().text, R_OK) == 0)
        tcase_add_test(tests, an_innocent_domain_passes_a_real_block_list);
    else
        skip_case("a real block list", "../shared/data is absent");
    add_test_of_each_kind(tests, running_handles_see_a_change_on_their_next_call);
    tcase_add_loop_test(tests, keys_of_any_length_are_kept_whole, 0, 6);
    add_test_of_each_kind(tests, a_hundred_thousand_entries_hide_no_other_key);
    tcase_add_test(tests, the_list_ignores_case_if_the_filter_does);
    tcase_add_test(tests, a_list_belongs_to_one_filter_and_ends_with_it);
    add_test_of_each_kind(tests, processes_racing_for_an_allowed_key_have_one_winner);
    add_test_of_each_kind(add_store_case(suite, "threads"),
                          threads_racing_for_an_allowed_key_have_one_winner);
    return suite;
}

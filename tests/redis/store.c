/* Everyday use of one server: keys, names, threads and forks. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "servers.h"

static struct server *server;
static evb_store *store;

static void set_up(void)
{
    server = start_server();
    store = connect_to(server);
}

static void tear_down(void)
{
    evb_store_close(store);
}

START_TEST(keys_are_new_once_and_found_by_others)
{
    evb_filter *filter = create_seen(store, 100000);
    ck_assert(!has_text(filter, "one"));
    ck_assert(add_text(filter, "one"));
    ck_assert(!add_text(filter, "one"));
    ck_assert(add_text(filter, ""));

    enum {
        COUNT = 20000
    }; /* more than goes out at once */
    evb_key *keys = make_keys(BINARY_KEYS, 0, COUNT);
    keys[COUNT - 1] = keys[1] = keys[0];
    bool is_new[COUNT];
    OK(evb_add_many(filter, keys, COUNT, is_new));
    ck_assert(is_new[0] && !is_new[1] && !is_new[COUNT - 1]);
    ck_assert_uint_eq(count_true(is_new, COUNT), COUNT - 2);

    evb_store *other_store = connect_to(server);
    evb_filter *other = open_filter(other_store, "seen");
    evb_store_close(other_store);
    ck_assert_uint_eq(find_styled(other, BINARY_KEYS, 0, COUNT), COUNT - 2);
    ck_assert_uint_eq(find_range(other, NEVER_ADDED, 1000), 0);
    uint64_t count = 0;
    bool over = true;
    OK(evb_count(other, &count, &over));
    ck_assert(count == COUNT && !over);
    ck_assert_double_eq_tol((double)info_of(other, EVB_READ_BITS).estimated_count, COUNT, 200);
    free(keys);
    OK(evb_close(other));
    OK(evb_close(filter));
}
END_TEST

/* Checks are sorted by shard, and cut into commands of 16 and parts of 8,192. */
START_TEST(each_answer_of_a_batch_comes_back_in_its_place)
{
    enum {
        MOST = 16385
    };
    const size_t counts[] = {0, 1, 2, 16, 17, 33, 1000, 8191, 8192, 8193, MOST};
    bool one_shard = _i; /* a single page, with room for the short batches only */
    int rounds = one_shard ? 6 : LENGTH(counts);
    evb_filter *filter = create_seen(store, one_shard ? 100 : 1000000);
    uint64_t seed = 1;
    uint64_t first = 0;
    for (int round = 0; round < rounds; round++, first += MOST) {
        size_t count = counts[round];
        evb_key *pool = make_keys(BINARY_KEYS, first, MOST);
        static evb_key drawn[MOST];
        static bool answers[MOST];
        bool is_first[MOST];
        bool added[MOST] = {false};
        for (size_t i = 0; i < count; i++) {
            size_t pick = random_below(&seed, count);
            drawn[i] = pool[pick];
            is_first[i] = !added[pick];
            added[pick] = true;
        }
        OK(evb_add_many(filter, drawn, count, answers));
        ck_assert(!memcmp(answers, is_first, count));
        OK(evb_check_many(filter, pool, count, answers));
        ck_assert(!memcmp(answers, added, count));
        free(pool);
    }
    OK(evb_close(filter));
}
END_TEST

START_TEST(a_full_filter_says_so)
{
    evb_filter *filter = create_seen(store, 10);
    add_range(filter, 0, 11);
    bool over = false;
    OK(evb_count(filter, NULL, &over));
    ck_assert(over && info_of(filter, 0).over_capacity);
    OK(evb_close(filter));
}
END_TEST

START_TEST(names_are_text_and_listed_in_order)
{
    evb_options options = sized(EVB_FIXED, 1000, 1e-4);
    const char *names[] = {"z", "a b {c} %s *", "ü", "filter:z"};
    ck_assert_str_eq(listed(store, 0), "");
    for (int i = 0; i < LENGTH(names); i++)
        OK(evb_create(store, names[i], &options, 0, NULL));
    ck_assert_str_eq(listed(store, 0), "a b {c} %s *,filter:z,z,ü,");

    FAILS(evb_create(store, "z", &options, 0, NULL), EVB_EXISTS, "'z'");
    OK(evb_create(store, "z", &options, EVB_IF_MISSING, NULL));
    options.capacity++;
    FAILS(evb_create(store, "z", &options, EVB_IF_MISSING, NULL), EVB_MISMATCH, "capacity");
    evb_filter *filter = NULL;
    FAILS(evb_open(store, "y", 0, &filter), EVB_NOT_FOUND, "'y'");
    FAILS(evb_drop(store, "y"), EVB_NOT_FOUND, "'y'");
}
END_TEST

START_TEST(what_is_not_supported_is_refused_by_name)
{
    evb_options options = sized(EVB_COUNTING, 1000, 1e-4);
    FAILS(evb_create(store, "x", &options, 0, NULL), EVB_UNSUPPORTED, "counting");
    options = sized(EVB_DYNAMIC, 0, 1e-4);
    FAILS(evb_create(store, "x", &options, 0, NULL), EVB_UNSUPPORTED, "dynamic");
    options.ttl_ms = DAY_MS;
    FAILS(evb_create(store, "x", &options, 0, NULL), EVB_UNSUPPORTED, "dynamic");
    FAILS(build_from(store, "x", sized(EVB_STATIC, 0, 1e-4), NULL, 0), EVB_UNSUPPORTED, "static");
    evb_store *local = open_store("local");
    ck_assert(evb_store_is_local(local) && !evb_store_is_local(store));
    OK(build_from(local, "x", sized(EVB_STATIC, 0, 1e-4), NULL, 0));
    evb_filter *built = open_filter(local, "x");
    int fd = open(scratch_path("export").text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    OK(evb_export(built, fd));
    SYS(lseek(fd, 0, SEEK_SET));
    FAILS(evb_import(store, "x", fd, 0), EVB_UNSUPPORTED, "static");
    close(fd);
    OK(evb_close(built));
    evb_store_close(local);
    ck_assert_int_eq(key_count(server), 0);
    evb_filter *filter = create_seen(store, 1000);
    evb_key key = text_key("one");
    FAILS(evb_grow(store, "seen"), EVB_UNSUPPORTED, "grow");
    FAILS(evb_remove_many(filter, &key, 1, NULL), EVB_UNSUPPORTED, "remove");
    FAILS(evb_key_counts(filter, &key, 1, &(unsigned){0}), EVB_UNSUPPORTED, "count");
    FAILS(evb_allow_add(filter, &key, 1, NULL), EVB_UNSUPPORTED, "allow");
    FAILS(evb_merge(filter, &filter, 1), EVB_UNSUPPORTED, "merge");
    FAILS(evb_mirror(store, scratch_path("copy").text, NULL), EVB_UNSUPPORTED, "mirror");
    FAILS(evb_verify(store, NULL, NULL, NULL), EVB_UNSUPPORTED, "verify");
    FAILS(evb_repair(store, NULL, NULL), EVB_UNSUPPORTED, "repair");
    FAILS(evb_store_sync(store), EVB_UNSUPPORTED, "sync every filter");
    FAILS(evb_store_totals(store, &(evb_totals)EVB_TOTALS_INIT), EVB_UNSUPPORTED, "add up");
    FAILS(evb_list_names(store, NULL, NULL), EVB_UNSUPPORTED, "names");
    FAILS(evb_guard_growth(filter, NULL, NULL), EVB_UNSUPPORTED, "growth");
    FAILS(evb_open(store, "seen", EVB_OPEN_BY_NAME, &(evb_filter *){NULL}), EVB_UNSUPPORTED,
          "EVB_OPEN_BY_NAME");
    options = sized(EVB_FIXED, 1000, 1e-4);
    FAILS(evb_create(store, "x", &options, EVB_OPEN_BY_NAME, NULL), EVB_UNSUPPORTED,
          "EVB_OPEN_BY_NAME");
    /* These ask for less work, which Redis has none of. */
    OK(evb_create(store, "x", &options, EVB_BEGIN_ADDS, NULL));
    OK(evb_rest(filter));
    ck_assert(add_text(filter, "one"));
    evb_info brief = info_of(filter, EVB_BRIEF);
    ck_assert(brief.count == 1 && !brief.first_add_waits);
    OK(evb_close(filter));
}
END_TEST

START_TEST(no_first_add_waits_so_beginning_adds_serves_only_local_filters)
{
    evb_store *local = open_store("local");
    evb_filter *filters[] = {create_seen(store, 1000), create_seen(local, 1000)};
    ck_assert(!info_of(filters[0], EVB_BRIEF).first_add_waits);
    OK(evb_begin_adds(filters, 2));
    ck_assert(!info_of(filters[1], 0).first_add_waits);
    OK(evb_close(filters[0]));
    OK(evb_close(filters[1]));
    evb_store_close(local);
}
END_TEST

/* Checks read words as signed numbers, of which these are the least and -1. */
START_TEST(a_word_may_have_any_value)
{
    evb_filter *filter = create_seen(store, 100);
    struct test_path shard = any_shard(server);
    unsigned char page[4096];
    for (size_t i = 0; i < sizeof page; i++)
        page[i] = i % 8 ? 0 : 0x80;
    ask(server, "SETRANGE %s 0 %b", shard.text, page, sizeof page);
    ck_assert(!has_text(filter, "key"));
    memset(page, 0xff, sizeof page);
    ask(server, "SETRANGE %s 0 %b", shard.text, page, sizeof page);
    ck_assert(has_text(filter, "key"));
    OK(evb_close(filter));
}
END_TEST

START_TEST(drop_takes_all_of_ours_and_nothing_else)
{
    ask(server, "MSET seen 1 everbloom:seen 2");
    OK(evb_close(create_filter(store, "kept", sized(EVB_FIXED, 100000, 1e-4))));
    long long before = key_count(server);
    evb_filter *filter = create_seen(store, 100000);
    ck_assert_int_eq((long long)ask(server, "KEYS everbloom:*")->elements, key_count(server) - 1);
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), before);

    FAILS(evb_add(filter, "one", 3, NULL), EVB_DROPPED, "dropped");
    ck_assert_int_eq(key_count(server), before);
    OK(evb_close(filter));
    OK(evb_drop(store, "kept"));
    ck_assert_int_eq(key_count(server), 2);
}
END_TEST

START_TEST(a_dropped_handle_stays_dropped_when_the_name_returns)
{
    evb_filter *old = create_seen(store, 1000);
    OK(evb_drop(store, "seen"));
    OK(evb_close(create_seen(store, 1000)));
    bool present = false;
    FAILS(evb_check(old, "one", 3, &present), EVB_DROPPED, "seen");
    ck_assert(present);
    FAILS(evb_sync(old), EVB_DROPPED, "seen");
    OK(evb_close(old));
}
END_TEST

START_TEST(sync_records_its_mark)
{
    evb_filter *filter = create_seen(store, 1000);
    ck_assert_uint_eq(info_of(filter, 0).last_sync_ms, 0);
    char longest[EVB_MAX_MARK + 1] = "";
    memset(longest, 'm', EVB_MAX_MARK);
    const char *marks[] = {"offset 7", "", longest};
    for (int i = 0; i < LENGTH(marks); i++) {
        OK(evb_sync_mark(filter, marks[i], 0));
        OK(evb_sync(filter));
        evb_info *info = NULL;
        OK(evb_describe(filter, 0, &info));
        ck_assert_pstr_eq(info->mark, marks[i]);
        ck_assert_uint_gt(info->last_sync_ms, 0);
        evb_info_free(info);
    }
    OK(evb_close(filter));
}
END_TEST

enum {
    RACERS = 4,
    RACED_KEYS = 10000
};

struct race {
    evb_filter *filter;
    _Atomic uint64_t won;
};

static void add_all(int index, void *context)
{
    struct race *race = context;
    for (uint64_t key = 0; key < 200; key++)
        race->won += add_number(race->filter, key);
    race->won += add_range(race->filter, 0, RACED_KEYS);
    REQUIRE(find_range(race->filter, 0, RACED_KEYS) == RACED_KEYS, "racer %d lost keys", index);
}

START_TEST(one_handle_serves_threads_and_forked_children)
{
    struct race *race = shared_memory(sizeof *race);
    race->filter = create_seen(store, 100000);
    (_i ? run_threads : run_workers)(RACERS, add_all, race);
    ck_assert_uint_eq(race->won, RACED_KEYS);
    ck_assert_uint_eq(info_of(race->filter, 0).count, RACED_KEYS);
    OK(evb_close(race->filter));
}
END_TEST

static void create_and_add(int index, void *context)
{
    (void)context;
    evb_options options = sized(EVB_FIXED, 1000000, 1e-9);
    evb_filter *filter = NULL;
    OK(evb_create(store, "seen", &options, EVB_IF_MISSING, &filter));
    add_number(filter, (uint64_t)index);
    OK(evb_close(filter));
}

START_TEST(racing_creators_share_one_filter)
{
    run_workers(8, create_and_add, NULL);
    evb_filter *filter = open_filter(store, "seen");
    ck_assert_uint_eq(find_range(filter, 0, 8), 8);
    OK(evb_close(filter));
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis store");
    TCase *tests = add_server_case(suite, "store");
    if (!tests)
        return suite;
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, keys_are_new_once_and_found_by_others);
    tcase_add_loop_test(tests, each_answer_of_a_batch_comes_back_in_its_place, 0, 2);
    tcase_add_test(tests, a_full_filter_says_so);
    tcase_add_test(tests, names_are_text_and_listed_in_order);
    tcase_add_test(tests, what_is_not_supported_is_refused_by_name);
    tcase_add_test(tests, no_first_add_waits_so_beginning_adds_serves_only_local_filters);
    tcase_add_test(tests, a_word_may_have_any_value);
    tcase_add_test(tests, drop_takes_all_of_ours_and_nothing_else);
    tcase_add_test(tests, a_dropped_handle_stays_dropped_when_the_name_returns);
    tcase_add_test(tests, sync_records_its_mark);
    tcase_add_loop_test(tests, one_handle_serves_threads_and_forked_children, 0, 2);
    tcase_add_test(tests, racing_creators_share_one_filter);
    return suite;
}

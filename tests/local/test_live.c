/* Rename, replace, clear, drop and fork, while others use the filter. */
#include "support/support.h"

enum {
    USERS = 4,
    SWAPS = 40,
    COMMON = 500,
    LONG_BATCH = 3000
};

START_TEST(a_handle_follows_its_filter_not_its_name)
{
    create_the_filter(_i, 100, 1e-6);
    add_text(the_filter, "key");
    OK(evb_rename(the_store, "seen", "moved", 0));
    evb_filter *successor = create_filter(the_store, "seen", sized(_i, 100, 1e-6));
    ck_assert(has_text(the_filter, "key") && add_text(the_filter, "later"));
    ck_assert(!has_text(successor, "later"));
    evb_info *info = NULL;
    OK(evb_describe(the_filter, 0, &info));
    ck_assert_str_eq(info->name, "moved");
    evb_info_free(info);
    OK(evb_close(successor));
}
END_TEST

static uint64_t generation_now(void)
{
    uint64_t generation = 0;
    OK(evb_generation(the_filter, &generation));
    return generation;
}

START_TEST(the_generation_and_the_id_tell_a_rename_from_a_swap)
{
    create_the_filter(_i, 100, 1e-6);
    uint64_t id = info_of(the_filter, 0).id;
    uint64_t before = generation_now();
    add_text(the_filter, "key");
    ck_assert_uint_eq(generation_now(), before);
    OK(evb_rename(the_store, "seen", "moved", 0));
    ck_assert(generation_now() != before && info_of(the_filter, 0).id == id);
    before = generation_now();
    OK(evb_clear(the_store, "moved"));
    ck_assert(generation_now() != before && info_of(the_filter, 0).id != id);
    OK(evb_drop(the_store, "moved"));
    ck_assert_int_eq(evb_generation(the_filter, &before), EVB_DROPPED);
}
END_TEST

START_TEST(an_idle_handle_catches_up_with_many_swaps)
{
    create_the_filter(_i, 100, 1e-6);
    add_text(the_filter, "old");
    for (int kind = EVB_FIXED; kind <= EVB_EXPIRING; kind++) {
        OK(evb_clear(the_store, "seen"));
        evb_options options = sized(kind, 1000, 1e-9);
        options.flags = EVB_RANDOM_SEED | EVB_IGNORE_CASE;
        evb_filter *fresh = create_filter(the_store, "fresh", options);
        add_text(fresh, "NEW");
        OK(evb_close(fresh));
        OK(evb_rename(the_store, "fresh", "seen", EVB_REPLACE));
    }
    ck_assert(has_text(the_filter, "new") && !has_text(the_filter, "old"));
    ck_assert_uint_eq(segments_on_disk(), 1);
}
END_TEST

START_TEST(clear_keeps_the_options_and_nothing_else)
{
    evb_options options = sized(_i, 1000, 1e-6);
    options.flags = EVB_RANDOM_SEED | EVB_IGNORE_CASE;
    the_filter = create_filter(the_store, "seen", options);
    evb_info empty = info_of(the_filter, 0);
    add_range(the_filter, 0, 5000);
    allow_text(the_filter, "key");
    OK(evb_sync_mark(the_filter, "row 5000", 0));
    OK(evb_clear(the_store, "seen"));
    ck_assert_uint_eq(find_range(the_filter, 0, 5000), 0);
    evb_info *info = NULL;
    OK(evb_describe(the_filter, 0, &info));
    ck_assert(!info->mark && !info->allowed && !info->count);
    ck_assert(info->seed == empty.seed && info->flags == empty.flags && info->m == empty.m);
    evb_info_free(info);
    ck_assert_uint_eq(segments_on_disk(), 1);
}
END_TEST

START_TEST(a_dropped_filter_stays_dropped_when_its_name_returns)
{
    create_the_filter(_i, 100, 1e-6);
    OK(evb_drop(the_store, "seen"));
    OK(evb_close(create_filter(the_store, "seen", sized(_i, 100, 1e-6))));
    evb_key key = text_key("key");
    bool answer = false;
    evb_info *info = NULL;
    FAILS(evb_check(the_filter, "key", 3, &answer), EVB_DROPPED, "dropped");
    ck_assert(answer);
    FAILS(evb_add(the_filter, "key", 3, &answer), EVB_DROPPED, "seen");
    ck_assert(!answer);
    FAILS(evb_check_many(the_filter, &key, 1, &answer), EVB_DROPPED, "seen");
    ck_assert(answer);
    FAILS(evb_add_many(the_filter, &key, 1, NULL), EVB_DROPPED, "seen");
    FAILS(evb_allow_add(the_filter, &key, 1, NULL), EVB_DROPPED, "seen");
    FAILS(evb_count(the_filter, NULL, NULL), EVB_DROPPED, "seen");
    FAILS(evb_describe(the_filter, 0, &info), EVB_DROPPED, "seen");
    FAILS(evb_sync(the_filter), EVB_DROPPED, "seen");
}
END_TEST

/* Worker 0 changes the filter while the others use it. */
struct scene {
    void (*change)(uint64_t round);
    void (*use)(struct scene *scene, int index);
    _Atomic uint64_t begun, ended; /* changes */
    _Atomic uint64_t uses, batches;
};

static void play_part(int index, void *context)
{
    struct scene *scene = context;
    for (uint64_t round = 1; index == 0 && round <= SWAPS; round++) {
        for (uint64_t before = scene->uses; scene->uses < before + USERS;)
            usleep(100);
        scene->begun = round;
        scene->change(round);
        scene->ended = round;
    }
    for (; scene->ended < SWAPS; scene->uses++)
        scene->use(scene, index);
}

static void play(runner_fn *run, struct scene script)
{
    struct scene *scene = shared_memory(sizeof *scene);
    scene->change = script.change;
    scene->use = script.use;
    run(USERS, play_part, scene);
}

/* Every pair of these follows each other within SWAPS rounds. */
static evb_options unbounded_options(uint64_t round)
{
    static const int order[] = {0, 0, 1, 0, 2, 0, 3, 1, 1, 2, 1, 3, 2, 2, 3, 3};
    int type = order[round % LENGTH(order)];
    evb_options options = sized(type ? EVB_DYNAMIC : EVB_GROWING, 100, 1e-10);
    options.ttl_ms = type >= 2 ? DAY_MS : 0;
    options.flags |= type == 3 ? EVB_REFRESH : 0;
    options.seed = round;
    return options;
}

/* Each edition has the common keys, and one key for itself and each edition before it. */
static void swap_in_edition(uint64_t edition)
{
    evb_options options = sized(EVB_FIXED + edition % 4, 0, 1e-9);
    if (edition % 3 == 2)
        options = unbounded_options(edition);
    options.capacity = 1000 + 500 * edition;
    options.seed = edition;
    evb_filter *fresh = create_filter(the_store, "fresh", options);
    add_range(fresh, 0, COMMON + edition + 1);
    OK(evb_close(fresh));
    OK(evb_rename(the_store, "fresh", "seen", EVB_REPLACE));
}

static void read_edition(struct scene *scene, int index)
{
    uint64_t newest = COMMON + scene->ended;
    evb_filter *filter = index == 1 ? open_filter(the_store, "seen") : the_filter;
    REQUIRE(has_number(filter, newest), "a reader kept to an old edition");
    REQUIRE(find_range(filter, 0, COMMON) == COMMON, "a reader saw a filter without its keys");
    if (filter != the_filter)
        OK(evb_close(filter));
}

static void replace_under_readers(runner_fn *run)
{
    swap_in_edition(0);
    the_filter = open_filter(the_store, "seen");
    play(run, (struct scene){.change = swap_in_edition, .use = read_edition});
    ck_assert_uint_eq(segments_on_disk(), 1);
}

static void clear_it(uint64_t round)
{
    (void)round;
    OK(evb_clear(the_store, "seen"));
}

static void write_and_read_back(struct scene *scene, int index)
{
    uint64_t first = ((uint64_t)index * 1000 + scene->uses % 20) * COMMON;
    uint64_t ended = scene->ended;
    add_number(the_filter, first);
    add_range(the_filter, first + 1, COMMON - 1);
    uint64_t found = find_range(the_filter, first, COMMON);
    REQUIRE(found == COMMON || scene->begun > ended, "adds went to a filter that was cleared");
}

static void clear_under_writers(runner_fn *run)
{
    create_the_filter(EVB_GROWING, 100, 1e-6);
    play(run, (struct scene){.change = clear_it, .use = write_and_read_back});
    ck_assert_uint_eq(segments_on_disk(), info_of(the_filter, 0).file_count);
}

static void swap_in_empty(uint64_t round)
{
    OK(evb_close(create_filter(the_store, "fresh", unbounded_options(round))));
    OK(evb_rename(the_store, "fresh", "seen", EVB_REPLACE));
}

/* A batch that a swap overtakes goes on in the new filter, and adds no key there twice. */
static void write_long_batch(struct scene *scene, int index)
{
    bool is_new[LONG_BATCH];
    bool present[LONG_BATCH];
    unsigned times[LONG_BATCH];
    evb_key *keys = make_keys(DECIMAL_KEYS, scene->batches++ * LONG_BATCH, LONG_BATCH);
    uint64_t before = scene->ended;
    OK((index % 2 ? evb_add_many : evb_add_many_if_absent)(the_filter, keys, LONG_BATCH, is_new));
    uint64_t after = scene->ended;
    OK(evb_check_many(the_filter, keys, LONG_BATCH, present));
    int code = evb_key_counts(the_filter, keys, LONG_BATCH, times);
    free(keys);
    if (scene->begun > after)
        return;
    bool dynamic = unbounded_options(after).kind == EVB_DYNAMIC;
    FAILS(code, dynamic ? 0 : EVB_UNSUPPORTED, NULL);
    for (size_t i = 0; i < LONG_BATCH; i++) {
        REQUIRE(present[i] || (before < after && !(i && present[i - 1])), "key %zu was lost", i);
        REQUIRE(!dynamic || times[i] == present[i], "key %zu counts %u times", i, times[i]);
        REQUIRE(!dynamic || is_new[i] || !present[i], "key %zu was not new", i);
    }
}

static void change_kind_under_writers(runner_fn *run)
{
    the_filter = create_filter(the_store, "seen", unbounded_options(0));
    play(run, (struct scene){.change = swap_in_empty, .use = write_long_batch});
    ck_assert_uint_eq(segments_on_disk(), info_of(the_filter, 0).file_count);
}

static void rename_then_drop(uint64_t round)
{
    static const char *const names[] = {"moved", "seen"};
    const char *name = names[round % 2];
    OK(round < SWAPS ? evb_rename(the_store, name, names[1 - round % 2], 0)
                     : evb_drop(the_store, name));
}

static void use_until_dropped(struct scene *scene, int index)
{
    bool present = false;
    int code = evb_add(the_filter, &index, sizeof index, NULL);
    if (!code)
        code = evb_check(the_filter, &index, sizeof index, &present);
    REQUIRE(code ? code == EVB_DROPPED && scene->begun == SWAPS : present, "%s", evb_last_error());
}

static void drop_under_writers(runner_fn *run)
{
    create_the_filter(EVB_FIXED, 100, 1e-6);
    play(run, (struct scene){.change = rename_then_drop, .use = use_until_dropped});
    FAILS(evb_add(the_filter, "key", 3, NULL), EVB_DROPPED, "dropped");
    ck_assert_uint_eq(segments_on_disk(), 0);
}

static void (*const plays[])(runner_fn *) = {replace_under_readers, clear_under_writers,
                                             change_kind_under_writers, drop_under_writers};

START_TEST(processes_carry_on_through_changes)
{
    plays[_i](run_workers);
}
END_TEST

START_TEST(threads_carry_on_through_changes)
{
    plays[_i](run_threads);
}
END_TEST

static void use_in_child(int index, void *context)
{
    (void)index, (void)context;
    OK(evb_sync(the_filter));
    REQUIRE(has_text(the_filter, "key"), "the child lost a key");
}

static void fork_a_user(uint64_t round)
{
    (void)round;
    await_worker(start_worker(use_in_child, 0, NULL));
}

static void keep_the_catalog_busy(struct scene *scene, int index)
{
    (void)scene;
    OK(evb_allow_add(the_filter, &(evb_key){&index, sizeof index}, 1, NULL));
    OK(evb_add(the_filter, &index, sizeof index, NULL));
}

START_TEST(a_child_inherits_no_lock_from_busy_threads)
{
    create_the_filter(EVB_FIXED, 100, 1e-6);
    add_text(the_filter, "key");
    play(run_threads, (struct scene){.change = fork_a_user, .use = keep_the_catalog_busy});
}
END_TEST

static void add_test_of_all_kinds(TCase *tests, const TTest *test)
{
    add_test_of_each_kind(tests, test);
    tcase_add_loop_test(tests, test, EVB_DYNAMIC, EVB_DYNAMIC + 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("live changes");
    TCase *tests = add_store_case(suite, "live changes");
    add_test_of_all_kinds(tests, a_handle_follows_its_filter_not_its_name);
    add_test_of_all_kinds(tests, the_generation_and_the_id_tell_a_rename_from_a_swap);
    add_test_of_all_kinds(tests, an_idle_handle_catches_up_with_many_swaps);
    add_test_of_all_kinds(tests, clear_keeps_the_options_and_nothing_else);
    add_test_of_all_kinds(tests, a_dropped_filter_stays_dropped_when_its_name_returns);
    tcase_add_loop_test(tests, processes_carry_on_through_changes, 0, LENGTH(plays));
#ifdef __SANITIZE_ADDRESS__ /* whose own allocator can be left locked by a fork */
    (void)a_child_inherits_no_lock_from_busy_threads;
#else
    tcase_add_test(tests, a_child_inherits_no_lock_from_busy_threads);
#endif
    tcase_add_loop_test(add_store_case(suite, "threads"), threads_carry_on_through_changes, 0,
                        LENGTH(plays));
    return suite;
}

/* The bulk loader gives what ordinary adds give, beside other readers and writers. */
#include "layout/layout.h"
#include "support/support.h"

enum {
    KEYS = 600000,
    BATCH = 5000,
    SMALL_BUFFER = 1 << 20
};

/* One smaller than the filter and the keys' hashes, and one that holds either. */
static const uint64_t buffers[] = {SMALL_BUFFER, 0};

static void gather_range(evb_loader *loader, uint64_t first, uint64_t count)
{
    for (uint64_t done = 0; done < count; done += BATCH) {
        evb_key *keys = make_keys(DECIMAL_KEYS, first + done, BATCH);
        OK(evb_loader_add(loader, keys, count - done < BATCH ? count - done : BATCH));
        free(keys);
    }
}

static void load_range(evb_filter *filter, uint64_t buffer, uint64_t first, uint64_t count)
{
    evb_loader *loader = NULL;
    OK(evb_loader_open(filter, buffer, &loader));
    gather_range(loader, first, count);
    OK(evb_loader_close(loader));
}

START_TEST(a_load_sets_the_bits_that_adds_set)
{
    evb_options options = sized(EVB_FIXED + _i / 2, KEYS, 1e-9);
    if (options.flags & EVB_FAST)
        options.error_rate = 1e-4;
    the_filter = create_filter(the_store, "loaded", options);
    evb_filter *added = create_filter(the_store, "added", options);
    for (uint64_t count = KEYS / 2; count <= KEYS; count += KEYS / 2) {
        load_range(the_filter, buffers[_i % 2], 0, count);
        add_range(added, 0, count);
    }
    require_same_bits(the_filter, added);
    ck_assert_double_eq_tol((double)count_of(the_filter), (double)count_of(added), KEYS / 200.0);
    OK(evb_close(added));
}
END_TEST

/* Two load, two add, and all look for the keys that were there before. */
static void load_or_add(int index, void *buffer)
{
    const uint64_t share = KEYS / 5;
    uint64_t first = (uint64_t)(index + 1) * share;
    for (uint64_t done = 0; done < share; done += share / 4) {
        if (index % 2)
            load_range(the_filter, *(uint64_t *)buffer, first + done, share / 4);
        else
            add_range(the_filter, first + done, share / 4);
        REQUIRE(find_range(the_filter, done, share / 4) == share / 4, "a load wiped older keys");
    }
}

static void load_beside_writers(runner_fn *run, int variant)
{
    evb_options options = sized(variant / 2 ? EVB_COUNTING : EVB_FIXED, KEYS, 1e-4);
    uint64_t buffer = buffers[variant % 2];
    the_filter = create_filter(the_store, "seen", options);
    evb_filter *alone = create_filter(the_store, "alone", options);
    add_range(alone, 0, KEYS);
    add_range(the_filter, 0, KEYS / 5);
    run(4, load_or_add, &buffer);
    require_same_bits(the_filter, alone);
    OK(evb_close(alone));
}

START_TEST(loads_lose_nothing_beside_other_processes)
{
    load_beside_writers(run_workers, _i);
}
END_TEST

START_TEST(loads_lose_nothing_beside_other_threads)
{
    load_beside_writers(run_threads, _i);
}
END_TEST

/* The linker's --wrap lets another writer in between a load's copy of its pages and their return.
 */
const struct probe *real_choice(const struct geometry *, bool) __asm__("__real_choose_probe");
const struct probe *wrap_choice(const struct geometry *, bool) __asm__("__wrap_choose_probe");

enum {
    DENSE_LOAD = 50000 /* its filter is one run of pages */
};

static const struct intrusion {
    uint64_t first;
    uint64_t count;
    bool loads;
} intrusions[] =
    {
        {0, DENSE_LOAD, false},
        {0, DENSE_LOAD, true},
        {DENSE_LOAD / 2, DENSE_LOAD, true},
        {DENSE_LOAD, DENSE_LOAD / 2, false},
        {DENSE_LOAD, DENSE_LOAD / 2, true},
        {0, 50, false},
        {DENSE_LOAD, 50, false},
},
  *intrusion;

static const struct probe *real_probe;
static uint64_t added_privately;

static size_t let_writer_in(const struct table *table, shared_word *copy, uint64_t first,
                            const uint64_t *packed, unsigned width, size_t count)
{
    const struct intrusion *due = intrusion;
    intrusion = NULL;
    if (due && due->loads)
        load_range(the_filter, 0, due->first, due->count);
    else if (due)
        add_range(the_filter, due->first, due->count);
    added_privately = (due ? 0 : added_privately) + count;
    return real_probe->add_private(table, copy, first, packed, width, count);
}

const struct probe *wrap_choice(const struct geometry *geometry, bool plain)
{
    static struct probe wrapped;
    if (!intrusion)
        return real_choice(geometry, plain);
    real_probe = real_choice(geometry, plain);
    wrapped = *real_probe;
    wrapped.add_private = let_writer_in;
    return &wrapped;
}

/* No key is counted twice, and up to `lost` more are left out than by adds alone. */
static void require_as_if_added(evb_options options, uint64_t keys, uint64_t lost)
{
    evb_filter *alone = create_filter(the_store, "alone", options);
    uint64_t count = add_range(alone, 0, keys);
    require_same_bits(the_filter, alone);
    ck_assert_uint_le(count_of(the_filter), keys);
    ck_assert_uint_ge(count_of(the_filter) + lost, count);
    OK(evb_close(alone));
}

START_TEST(a_dense_load_that_another_writer_overtakes_counts_no_key_twice)
{
    evb_options options = sized(EVB_FIXED, DENSE_LOAD * 3 / 2, 1e-4);
    uint64_t end = intrusions[_i].first + intrusions[_i].count;
    intrusion = &intrusions[_i];
    the_filter = create_filter(the_store, "seen", options);
    load_range(the_filter, 0, 0, DENSE_LOAD);
    REQUIRE(added_privately == 2 * DENSE_LOAD, "the load did not go through its keys again");
    require_as_if_added(options, end > DENSE_LOAD ? end : DENSE_LOAD, DENSE_LOAD / 5000);
}
END_TEST

static void write_the_same_keys(int index, void *barrier)
{
    for (uint64_t first = 0; first < KEYS; first += KEYS / 10) {
        pthread_barrier_wait(barrier);
        if (index)
            load_range(the_filter, 0, first, KEYS / 10);
        else
            add_range(the_filter, first, KEYS / 10);
    }
}

START_TEST(loads_and_adds_that_race_for_the_same_keys_count_none_twice)
{
    evb_options options = sized(EVB_FIXED, KEYS, 1e-4);
    the_filter = create_filter(the_store, "seen", options);
    pthread_barrier_t *barrier = shared_memory(sizeof *barrier);
    init_barrier(barrier, 4);
    run_workers(4, write_the_same_keys, barrier);
    require_as_if_added(options, KEYS, KEYS / 1000);
}
END_TEST

START_TEST(only_changed_pages_are_written)
{
    create_the_filter(EVB_FIXED, KEYS, 1e-9);
    evb_loader *loader = NULL;
    OK(evb_loader_open(the_filter, buffers[_i], &loader));
    for (int pass = 0; pass < 2; pass++) {
        uint64_t written = 0;
        gather_range(loader, 0, 1);
        OK(evb_loader_flush(loader, &written));
        ck_assert_uint_eq(written, 4096);
        ck_assert(has_number(the_filter, 0));
    }
    OK(evb_loader_close(loader));
}
END_TEST

START_TEST(a_load_takes_just_its_own_keys_off_the_allow_list)
{
    create_the_filter(EVB_FIXED + _i / 2, KEYS, 1e-9);
    add_text(the_filter, "innocent");
    allow_text(the_filter, "innocent");
    allow_text(the_filter, "7");
    load_range(the_filter, buffers[_i % 2], 0, KEYS / 2);
    ck_assert(has_text(the_filter, "7") && !has_text(the_filter, "innocent"));
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, 1);
}
END_TEST

START_TEST(a_flush_tells_that_its_filter_has_gone)
{
    create_the_filter(EVB_FIXED, KEYS, 1e-4);
    evb_loader *loader = NULL;
    OK(evb_loader_open(the_filter, buffers[_i % 2], &loader));
    gather_range(loader, 0, 100);
    OK(_i / 2 ? evb_drop(the_store, "seen") : evb_clear(the_store, "seen"));
    FAILS(evb_loader_flush(loader, NULL), EVB_DROPPED, "seen");
    (void)evb_loader_close(loader);
}
END_TEST

enum {
    MANY_KEYS = 4000000
};

static void load_many(int index, void *context)
{
    (void)index;
    (void)context;
    load_range(the_filter, 0, 0, MANY_KEYS);
}

START_TEST(a_load_that_is_killed_and_run_again_is_counted)
{
    create_the_filter(EVB_FIXED, MANY_KEYS, 1e-4);
    pid_t loader = start_worker(load_many, 0, NULL);
    while (find_range(the_filter, 0, 1000) < 300)
        continue;
    kill_worker(loader);
    load_many(0, NULL);
    ck_assert_uint_ge(count_of(the_filter), MANY_KEYS * 0.9);
}
END_TEST

static void add_loads_and_races(TCase *tests)
{
    tcase_add_loop_test(tests, a_load_sets_the_bits_that_adds_set, 0, 8);
    tcase_add_loop_test(tests, loads_lose_nothing_beside_other_processes, 0, 4);
    tcase_add_loop_test(tests, a_dense_load_that_another_writer_overtakes_counts_no_key_twice, 0,
                        LENGTH(intrusions));
    tcase_add_test(tests, loads_and_adds_that_race_for_the_same_keys_count_none_twice);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("loader");
    TCase *tests = add_store_case(suite, "loader");
    add_loads_and_races(tests);
    add_loads_and_races(add_fast_case(suite));
    tcase_add_loop_test(tests, only_changed_pages_are_written, 0, 2);
    tcase_add_loop_test(tests, a_load_takes_just_its_own_keys_off_the_allow_list, 0, 8);
    tcase_add_loop_test(tests, a_flush_tells_that_its_filter_has_gone, 0, 4);
    tcase_add_test(tests, a_load_that_is_killed_and_run_again_is_counted);
    tcase_add_loop_test(add_store_case(suite, "threads"), loads_lose_nothing_beside_other_threads,
                        0, 4);
    return suite;
}

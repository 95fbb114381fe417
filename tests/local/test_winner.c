/* Of any number of callers who add one key at once, at most one is told "new". */
#include <sched.h>

#include "support/clock.h"
#include "support/support.h"

enum {
    BLOOM_KINDS = 4,
    KINDS = BLOOM_KINDS + 3, /* dynamic with no TTL, with one, and with refresh */
    MOST_KEYS = 1000000
};

struct race {
    size_t keys;
    size_t step; /* keys between two meetings at the barrier */
    evb_options options;
    pthread_barrier_t barrier;
    _Atomic unsigned char winners[MOST_KEYS];
};

/* Racers take turns at batches and single calls, so that each form meets the other and itself. */
static void run_race(struct race *race, evb_filter *filter, int index)
{
    bool *is_new = malloc(race->step);
    bool dynamic = race->options.kind == EVB_DYNAMIC;
    bool if_absent = dynamic && index % 3 == 2;
    for (size_t turn = 0; turn * race->step < race->keys; turn++) {
        size_t first = turn * race->step;
        evb_key *keys = make_keys(DECIMAL_KEYS, first, race->step);
        bool as_batch = (turn >> (index % 2)) & 1;
        pthread_barrier_wait(&race->barrier);
        if (dynamic && index == 0) /* through most of a TTL in all */
            move_clock((int64_t)((DAY_MS - 1) * race->step / race->keys));
        if (as_batch)
            OK((if_absent ? evb_add_many_if_absent : evb_add_many)(filter, keys, race->step,
                                                                   is_new));
        for (size_t i = 0; !as_batch && i < race->step; i++)
            OK((if_absent ? evb_add_if_absent : evb_add)(filter, keys[i].data, keys[i].size,
                                                         &is_new[i]));
        for (size_t i = 0; i < race->step; i++)
            if (is_new[i])
                race->winners[first + i]++;
        free(keys);
    }
    free(is_new);
}

static void race_on_shared_handle(int index, void *race)
{
    run_race(race, the_filter, index);
}

static void race_on_own_store(int index, void *context)
{
    struct race *race = context;
    evb_store *store = open_store("store");
    evb_filter *filter = NULL;
    unsigned flags = EVB_IF_MISSING | EVB_OPEN_NO_SYNC | (index % 4 == 3 ? EVB_OPEN_PLAIN_C : 0);
    OK(evb_create(store, "seen", &race->options, flags, &filter));
    run_race(race, filter, index);
    OK(evb_close(filter));
    evb_store_close(store);
}

static void race_as_process_one(int index, void *race)
{
    REQUIRE(getpid() == 1, "not in a new PID namespace");
    race_on_own_store(index, race);
}

static void race_in_own_namespace(int index, void *race)
{
    SYS(unshare(CLONE_NEWPID));
    await_worker(start_worker(race_as_process_one, index, race));
}

enum {
    THREADS,
    STORE_OPENED_AGAIN,
    FORKS,
    UNRELATED,
    NAMESPACES
};

static const struct {
    runner_fn *run;
    worker_fn *work;
} arrangements[] = {
    [THREADS] = {run_threads, race_on_shared_handle},
    [STORE_OPENED_AGAIN] = {run_threads, race_on_own_store},
    [FORKS] = {run_workers, race_on_shared_handle},
    [UNRELATED] = {run_workers, race_on_own_store}, /* no process has opened the store yet */
    [NAMESPACES] = {run_workers, race_in_own_namespace},
};

/* However few the keys are, they fill several segments. */
static evb_options dynamic_options(int type, size_t keys)
{
    evb_options options = sized(EVB_DYNAMIC, 0, 1e-10);
    options.ttl_ms = type ? DAY_MS : 0;
    options.flags |= type == 2 ? EVB_REFRESH : 0;
    narrow_slots(0, keys <= 1000 ? (unsigned)keys / 150 : 0);
    stop_clock();
    return options;
}

/* Racers who take different slots count twice, and a key that is moved twice at once may not. */
static void require_dynamic_count(size_t keys)
{
    ck_assert_uint_gt(info_of(the_filter, 0).file_count, 2);
    ck_assert_uint_le(count_of(the_filter), keys + keys / 100);
    ck_assert_uint_ge(count_of(the_filter), keys - keys / 100);
}

/* Returns how many keys nobody won. */
static size_t hold_race(int variant, int racers, size_t keys, size_t step)
{
    int type = variant % KINDS;
    evb_kind kind = type < BLOOM_KINDS ? EVB_FIXED + type : EVB_DYNAMIC;
    struct race *race = shared_memory(sizeof *race);
    race->keys = keys;
    race->step = step;
    race->options = sized(kind, kind == EVB_GROWING ? 100 : keys, 1e-7);
    if (race->options.flags & EVB_FAST) { /* a rate that one line can give, and room to spare */
        race->options.error_rate = 1e-4;
        race->options.capacity = kind == EVB_GROWING ? 20000 : 4 * MOST_KEYS;
    }
    if (kind == EVB_DYNAMIC)
        race->options = dynamic_options(type - BLOOM_KINDS, keys);
    init_barrier(&race->barrier, racers);
    worker_fn *work = arrangements[variant / KINDS].work;
    if (work == race_on_shared_handle)
        the_filter = create_filter(the_store, "seen", race->options);
    arrangements[variant / KINDS].run(racers, work, race);

    size_t unwon = 0;
    size_t won_twice = 0;
    for (size_t key = 0; key < keys; key++) {
        unwon += race->winners[key] == 0;
        won_twice += race->winners[key] > 1;
    }
    ck_assert_msg(won_twice == 0, "%zu of %zu keys had two winners", won_twice, keys);
    the_filter = the_filter ? the_filter : open_filter(the_store, "seen");
    ck_assert_uint_eq(find_range(the_filter, 0, keys), keys);
    if (kind == EVB_DYNAMIC)
        require_dynamic_count(keys);
    else
        ck_assert_uint_eq(count_of(the_filter),
                          kind == EVB_COUNTING ? keys * racers : keys - unwon);
    return unwon;
}

START_TEST(thirty_two_workers_add_one_key_at_a_time)
{
    ck_assert_uint_eq(hold_race(_i, 32, sweep_size(150, 1000), 1), 0);
}
END_TEST

START_TEST(four_workers_add_many_keys_in_step)
{
    size_t share = _i % KINDS < BLOOM_KINDS ? 1 : 10; /* slots are slow under ThreadSanitizer */
    /* A false positive has no winner, nor has a key whose deciding bit another key sets first. */
    ck_assert_uint_le(hold_race(_i, 4, sweep_size(100000, MOST_KEYS) / share, 4000 / share), 20);
}
END_TEST

START_TEST(four_workers_add_many_keys_to_a_fast_filter)
{
    ck_assert_uint_le(hold_race(_i, 4, sweep_size(100000, MOST_KEYS), 4000),
                      _i % KINDS == 1 ? 120 : 20);
}
END_TEST

static void add_races(Suite *suite, const char *name, int first, int last)
{
    TCase *tests = add_store_case(suite, name);
    tcase_add_loop_test(tests, thirty_two_workers_add_one_key_at_a_time, first * KINDS,
                        (last + 1) * KINDS);
    tcase_add_loop_test(tests, four_workers_add_many_keys_in_step, first * KINDS,
                        (last + 1) * KINDS);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("one winner");
    add_races(suite, "threads", THREADS, STORE_OPENED_AGAIN);
    add_races(suite, "processes", FORKS, UNRELATED);
    if (may_unshare(CLONE_NEWPID))
        add_races(suite, "namespaces", NAMESPACES, NAMESPACES);
    else
        skip_case("namespaces", "no privilege to make a PID namespace");
    TCase *fast = add_fast_case(suite);
    tcase_add_loop_test(fast, thirty_two_workers_add_one_key_at_a_time, UNRELATED * KINDS,
                        UNRELATED * KINDS + BLOOM_KINDS);
    tcase_add_loop_test(fast, four_workers_add_many_keys_to_a_fast_filter, UNRELATED * KINDS,
                        UNRELATED * KINDS + BLOOM_KINDS);
    return suite;
}

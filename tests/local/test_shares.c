/* evb_use_threads(): a call's shares can run in any order, or at once, and give what one would. */
#include <ctype.h>
#include <pthread.h>

#include "support/support.h"

enum {
    BATCH = 3000,
    THREADS = 2,
    MOST_SHARES = 32
};

static int shared_calls;
static void (*before_share)(unsigned share);

static void run_backwards(void *context, unsigned shares, evb_share_fn *work, void *job)
{
    REQUIRE(context == &shared_calls && shares > 1, "a wrong context, or %u shares", shares);
    shared_calls++;
    while (shares--) {
        if (before_share)
            before_share(shares);
        work(job, shares);
    }
}

struct task {
    pthread_t thread;
    evb_share_fn *work;
    void *job;
    unsigned share;
};

static void *do_task(void *context)
{
    struct task *task = context;
    task->work(task->job, task->share);
    return NULL;
}

static void run_at_once(void *context, unsigned shares, evb_share_fn *work, void *job)
{
    (void)context;
    struct task tasks[MOST_SHARES];
    REQUIRE(shares <= MOST_SHARES, "%u shares", shares);
    shared_calls++;
    for (unsigned i = 0; i < shares; i++) {
        tasks[i] = (struct task){.work = work, .job = job, .share = i};
        REQUIRE(pthread_create(&tasks[i].thread, NULL, do_task, &tasks[i]) == 0, "no thread");
    }
    for (unsigned i = 0; i < shares; i++)
        pthread_join(tasks[i].thread, NULL);
}

static void lend(evb_filter *filter, evb_run_fn *run)
{
    OK(evb_use_threads(filter, THREADS, run, &shared_calls));
    shared_calls = 0;
    before_share = NULL;
}

/* A third are repeats, half of them with a capital. */
static evb_key *keys_with_repeats(uint64_t first, size_t count, uint64_t *random)
{
    evb_key *keys = make_keys(URL_KEYS, first, count);
    for (size_t i = 1; i < count; i++) {
        if (random_below(random, 3))
            continue;
        char *text = memcpy((void *)keys[i].data, keys[random_below(random, i)].data, keys[i].size);
        if (random_below(random, 2))
            text[0] = (char)toupper(text[0]);
    }
    return keys;
}

typedef int keys_fn(evb_filter *filter, const evb_key *keys, size_t count, bool *answers);

static void require_same_answers(keys_fn *call, evb_filter *alone, const evb_key *keys,
                                 size_t count)
{
    bool *answers = malloc(2 * count);
    OK(call(alone, keys, count, answers));
    OK(call(the_filter, keys, count, answers + count));
    REQUIRE(memcmp(answers, answers + count, count) == 0, "other answers for %zu keys", count);
    free(answers);
}

static const evb_kind KINDS[] = {EVB_FIXED, EVB_GROWING, EVB_COUNTING, EVB_EXPIRING, EVB_DYNAMIC};

/* The error rate is high, so that many answers depend on the keys that came just before. */
static void compare_with_one_thread(evb_kind kind, unsigned flags, evb_run_fn *run)
{
    evb_options options = sized(kind, 30000, kind == EVB_DYNAMIC ? 1e-9 : 0.2);
    options.flags |= flags;
    options.seed = flags;
    the_filter = create_filter(the_store, "shared", options);
    evb_filter *alone = create_filter(the_store, "alone", options);
    lend(the_filter, run);
    uint64_t random = 1;
    for (uint64_t first = 0, batch = 0, count = 0; first < 150000; first += count, batch++) {
        count = 1 + random_below(&random, batch % 8 ? BATCH : 20000);
        evb_key *keys = keys_with_repeats(first, count, &random);
        require_same_answers(evb_check_many, alone, keys, count);
        int calls_before = shared_calls;
        require_same_answers(kind == EVB_COUNTING || batch % 2 ? evb_add_many
                                                               : evb_add_many_if_absent,
                             alone, keys, count);
        REQUIRE(first + 2 * count > 30000 || count < 1000 || shared_calls > calls_before,
                "not shared");
        free(keys);
    }
    ck_assert_uint_eq(count_of(the_filter), count_of(alone));
    if (kind != EVB_DYNAMIC)
        require_same_bits(the_filter, alone);
    OK(evb_close(alone));
}

START_TEST(shares_in_reverse_order_give_the_answers_of_one_thread)
{
    compare_with_one_thread(KINDS[_i / 2], _i % 2 ? EVB_IGNORE_CASE : 0, run_backwards);
}
END_TEST

START_TEST(shares_on_threads_give_the_answers_of_one_thread)
{
    compare_with_one_thread(KINDS[_i], _i ? 0 : EVB_FAST, run_at_once);
}
END_TEST

static bool shares_adds(void)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BATCH);
    shared_calls = 0;
    OK(evb_add_many_if_absent(the_filter, keys, BATCH, NULL));
    free(keys);
    return shared_calls;
}

START_TEST(a_batch_stays_whole_where_all_its_order_matters)
{
    create_the_filter(_i ? EVB_GROWING : EVB_DYNAMIC, 100000, 1e-4);
    lend(the_filter, run_backwards);
    ck_assert(shares_adds());
    allow_text(the_filter, "a");
    ck_assert(!shares_adds());
    disallow_text(the_filter, "a");
    ck_assert(shares_adds());
    OK(evb_use_threads(the_filter, 1, NULL, NULL));
    ck_assert(!shares_adds());
    add_range(the_filter, 0, 99000);
    lend(the_filter, run_backwards);
    ck_assert(!shares_adds());
}
END_TEST

static evb_kind next_kind;

static void swap_before_the_last_share(unsigned share)
{
    evb_options options = sized(next_kind, 100000, 1e-6);
    options.seed = 7;
    if (share)
        return;
    OK(evb_close(create_filter(the_store, "next", options)));
    OK(evb_rename(the_store, "next", "seen", EVB_REPLACE));
}

START_TEST(hashes_for_one_filter_are_not_used_in_the_next)
{
    create_the_filter(EVB_FIXED, 100000, 1e-6);
    lend(the_filter, run_backwards);
    next_kind = KINDS[_i];
    before_share = swap_before_the_last_share;
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BATCH);
    OK(evb_add_many(the_filter, keys, BATCH, NULL));
    before_share = NULL;
    ck_assert_uint_gt(count_of(the_filter), BATCH / MOST_SHARES);
    ck_assert_uint_eq(find_range(the_filter, 0, BATCH), count_of(the_filter));
    free(keys);
}
END_TEST

static void allow_every_key(unsigned share)
{
    (void)share;
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BATCH);
    before_share = NULL;
    OK(evb_allow_add(the_filter, keys, BATCH, NULL));
    free(keys);
}

START_TEST(keys_that_are_listed_meanwhile_leave_the_list)
{
    create_the_filter(KINDS[_i], 100000, 1e-6);
    lend(the_filter, run_backwards);
    before_share = allow_every_key;
    ck_assert(shares_adds());
    ck_assert_uint_eq(find_range(the_filter, 0, BATCH), BATCH);
}
END_TEST

static bool refuse_growth(void *context, uint64_t bytes, uint64_t grown_bytes)
{
    (void)context, (void)bytes, (void)grown_bytes;
    return false;
}

/* Returns its count. */
static uint64_t fill_and_close(evb_filter *filter)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, BATCH, 100000);
    OK(evb_guard_growth(filter, refuse_growth, NULL));
    ck_assert_int_eq(evb_add_many(filter, keys, 100000, NULL), EVB_NO_SPACE);
    uint64_t count = count_of(filter);
    OK(evb_close(filter));
    free(keys);
    return count;
}

static void fill_from_another_handle(unsigned share)
{
    (void)share;
    before_share = NULL;
    fill_and_close(open_filter(the_store, "seen"));
}

START_TEST(another_writer_cannot_take_the_room_of_a_shared_batch)
{
    create_the_filter(EVB_GROWING, 50000, 1e-9);
    OK(evb_guard_growth(the_filter, refuse_growth, NULL));
    lend(the_filter, run_backwards);
    before_share = fill_from_another_handle;
    ck_assert(shares_adds());
    ck_assert_uint_eq(find_range(the_filter, 0, BATCH), BATCH);
    uint64_t room =
        fill_and_close(create_filter(the_store, "alone", sized(EVB_GROWING, 50000, 1e-9)));
    ck_assert_uint_eq(count_of(the_filter), room);
    ck_assert_uint_eq(fill_and_close(open_filter(the_store, "seen")), room);
}
END_TEST

static void drop_and_run(void *context, unsigned shares, evb_share_fn *work, void *job)
{
    OK(evb_drop(the_store, "seen"));
    run_at_once(context, shares, work, job);
}

START_TEST(a_failure_on_another_thread_reaches_the_caller)
{
    create_the_filter(EVB_FIXED, 100000, 1e-4);
    lend(the_filter, drop_and_run);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BATCH);
    bool answers[BATCH];
    FAILS((_i ? evb_add_many : evb_check_many)(the_filter, keys, BATCH, answers), EVB_DROPPED,
          "filter 'seen': it was dropped");
    ck_assert_uint_eq(count_true(answers, BATCH), _i ? 0 : BATCH);
    free(keys);
}
END_TEST

START_TEST(keys_without_a_host_are_counted_in_every_share)
{
    create_the_filter(EVB_FIXED, 1000, 1e-9);
    lend(the_filter, run_at_once);
    add_text(the_filter, "ads.example");
    evb_key texts[BATCH];
    bool present[BATCH];
    size_t hostless = 0;
    for (size_t i = 0; i < BATCH; i++)
        texts[i] = text_key((const char *[]){"?", "http://a.ads.example/", "good.example"}[i % 3]);
    OK(evb_check_hosts(the_filter, texts, BATCH, present, &hostless));
    ck_assert_int_eq(shared_calls, 1);
    ck_assert_uint_eq(hostless, BATCH / 3);
    for (size_t i = 0; i < BATCH; i++)
        REQUIRE(present[i] == (i % 3 == 1), "text %zu", i);
}
END_TEST

static uint64_t load(evb_filter *filter, uint64_t keys)
{
    evb_loader *loader = NULL;
    uint64_t bytes = 0;
    OK(evb_loader_open(filter, 12 << 20, &loader));
    for (uint64_t first = 0; first < keys; first += BATCH) {
        evb_key *batch = make_keys(DECIMAL_KEYS, first, BATCH);
        OK(evb_loader_add(loader, batch, BATCH));
        free(batch);
    }
    OK(evb_loader_flush(loader, &bytes));
    OK(evb_loader_close(loader));
    return bytes;
}

/* With few keys for each page, and with many. */
START_TEST(a_shared_load_sets_the_same_bits)
{
    evb_options options = sized(_i / 2 ? EVB_COUNTING : EVB_FIXED, _i / 2 ? 300000 : 1000000, 1e-8);
    uint64_t keys = _i % 2 ? 40 * BATCH : BATCH;
    the_filter = create_filter(the_store, "shared", options);
    evb_filter *alone = create_filter(the_store, "alone", options);
    lend(the_filter, run_at_once);
    ck_assert_uint_eq(load(the_filter, keys), load(alone, keys));
    ck_assert_int_eq(shared_calls, 1);
    ck_assert_uint_eq(count_of(the_filter), keys);
    require_same_bits(the_filter, alone);
    OK(evb_close(alone));
}
END_TEST

static void grow_midway(unsigned share)
{
    if (share == 1)
        OK(evb_grow(the_store, "seen"));
}

START_TEST(a_shared_load_follows_a_filter_that_is_made_to_grow)
{
    create_the_filter(EVB_FIXED, 1000000, 1e-8);
    lend(the_filter, run_backwards);
    before_share = grow_midway;
    (void)load(the_filter, 40 * BATCH);
    before_share = NULL;
    ck_assert_uint_eq(segments_on_disk(), 2);
    ck_assert_uint_eq(find_range(the_filter, 0, 40 * BATCH), 40 * BATCH);
    ck_assert_uint_eq(count_of(the_filter), 40 * BATCH);
}
END_TEST

START_TEST(threads_need_a_number_and_a_function)
{
    create_the_filter(EVB_FIXED, 100, 1e-4);
    FAILS(evb_use_threads(the_filter, 0, run_backwards, NULL), EVB_INVALID, "0 threads");
    FAILS(evb_use_threads(the_filter, 2, NULL, NULL), EVB_INVALID, "NULL");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shares");
    TCase *tests = add_store_case(suite, "shares");
    tcase_add_loop_test(tests, shares_in_reverse_order_give_the_answers_of_one_thread, 0,
                        2 * LENGTH(KINDS));
    tcase_add_loop_test(tests, a_batch_stays_whole_where_all_its_order_matters, 0, 2);
    tcase_add_loop_test(tests, hashes_for_one_filter_are_not_used_in_the_next, 0, LENGTH(KINDS));
    tcase_add_loop_test(tests, keys_that_are_listed_meanwhile_leave_the_list, 0, 2);
    tcase_add_test(tests, another_writer_cannot_take_the_room_of_a_shared_batch);
    tcase_add_test(tests, a_shared_load_follows_a_filter_that_is_made_to_grow);
    tcase_add_test(tests, threads_need_a_number_and_a_function);
    tests = add_store_case(suite, "threads");
    tcase_add_loop_test(tests, shares_on_threads_give_the_answers_of_one_thread, 0, LENGTH(KINDS));
    tcase_add_loop_test(tests, a_failure_on_another_thread_reaches_the_caller, 0, 2);
    tcase_add_test(tests, keys_without_a_host_are_counted_in_every_share);
    tcase_add_loop_test(tests, a_shared_load_sets_the_same_bits, 0, 4);
    return suite;
}

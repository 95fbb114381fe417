/* What a held call has learnt about one filter must not carry over into the next. */
#include <limits.h>
#include <sys/resource.h>

#include "caller.h"
#include "support/clock.h"
#include "support/support.h"

enum {
    TTL_MS = 1000,
    BATCH = 1000,
    OTHERS = 10 * BATCH /* the first key that is not in the batch */
};

static struct caller *caller;
static evb_filter *held; /* the caller's handle; the_filter is everyone else's */
static evb_key *keys;
static size_t key_count;
static bool is_new[BATCH];
static int result;

static void prepare(void)
{
    stop_clock();
    caller = caller_new();
    keys = make_keys(DECIMAL_KEYS, 0, BATCH);
}

static void start(evb_options options)
{
    the_filter = create_filter(the_store, "seen", options);
    OK(evb_open(the_store, "seen", EVB_OPEN_NO_SYNC, &held));
}

static void end(void)
{
    OK(evb_close(held));
    OK(evb_close(the_filter));
    the_filter = NULL;
    OK(evb_drop(the_store, "seen"));
}

/* Goes on to where it has no lock. Returns false once the call has returned. */
static bool advance(unsigned points)
{
    struct point point = caller_advance(caller, points);
    while (point.locked)
        point = caller_advance(caller, 0);
    return point.access;
}

static void swap(void)
{
    OK(evb_rename(the_store, "next", "seen", EVB_REPLACE));
}

static void add_batch(void *unused)
{
    (void)unused;
    result = evb_add_many(held, keys, key_count, is_new);
}

/* Whatever is written to the segments that it has now is absent. */
static void make_next_expired(size_t segments)
{
    evb_options options = sized(EVB_EXPIRING, BATCH, 1e-6);
    options.ttl_ms = TTL_MS;
    options.flags |= EVB_AUTO_CAPACITY;
    evb_filter *next = create_filter(the_store, "next", options);
    for (uint64_t key = OTHERS; info_of(next, 0).file_count < segments; key += BATCH) {
        add_range(next, key, BATCH);
        move_clock(TTL_MS / 100);
    }
    OK(evb_close(next));
    move_clock(3 * (int64_t)TTL_MS);
}

START_TEST(a_batch_that_grew_one_filter_starts_a_time_step_in_the_next)
{
    make_next_expired(8);
    start(sized(EVB_GROWING, 16, 1e-10));
    key_count = BATCH;
    caller_prepare(caller, add_batch, NULL);
    while (info_of(the_filter, 0).file_count < 3)
        ck_assert(advance(0));
    uint64_t left = BATCH - find_range(the_filter, 0, BATCH);
    swap();
    advance(UINT_MAX);
    OK(result);
    ck_assert_uint_gt(left, 0);
    ck_assert_uint_eq(find_range(the_filter, BATCH - left, left), left);
    end();
}
END_TEST

static bool refuse(void *refused, uint64_t bytes, uint64_t grown_bytes)
{
    (void)bytes, (void)grown_bytes;
    *(bool *)refused = true;
    return false;
}

static void fill_two_segments(void)
{
    bool full = false;
    uint64_t key = OTHERS;
    while (info_of(the_filter, 0).file_count < 2)
        add_range(the_filter, key += BATCH / 10, BATCH / 10);
    OK(evb_guard_growth(the_filter, refuse, &full));
    for (key *= 2; !full; key++)
        (void)evb_add(the_filter, &key, sizeof key, NULL);
}

START_TEST(a_batch_that_was_refused_room_wins_no_key_that_is_absent)
{
    unsigned swaps = 0;
    key_count = 2;
    for (unsigned point = 0, running = true; running; point++) {
        bool refused = false;
        start(sized(EVB_GROWING, 16, 1e-10));
        add_number(held, OTHERS);
        OK(evb_guard_growth(held, refuse, &refused));
        caller_prepare(caller, add_batch, NULL);
        running = advance(point);
        fill_two_segments();
        bool unfinished = running;
        while (unfinished && !refused)
            unfinished = advance(0);
        if (unfinished) {
            make_next_expired(1);
            swap();
            advance(UINT_MAX);
            FAILS(result, EVB_NO_SPACE, NULL);
            for (uint64_t i = 0; i < key_count; i++)
                ck_assert(!is_new[i] || has_number(the_filter, i));
            swaps++;
        }
        end();
    }
    ck_assert_uint_gt(swaps, 0);
}
END_TEST

static void count_key(void *times)
{
    result = evb_key_count(held, "key", 3, times);
}

START_TEST(a_count_is_that_of_one_filter_or_the_other)
{
    evb_options timed = sized(EVB_DYNAMIC, 100, 1e-6);
    timed.ttl_ms = TTL_MS;
    for (unsigned point = 0, running = true; running; point++) {
        evb_filter *next = create_filter(the_store, "next", sized(EVB_COUNTING, 100, 1e-6));
        for (int i = 0; i < 5; i++)
            add_text(next, "key");
        OK(evb_close(next));
        start(timed);
        unsigned times = 0;
        caller_prepare(caller, count_key, &times);
        running = advance(point);
        swap();
        if (running)
            advance(UINT_MAX);
        OK(result);
        ck_assert_msg(times == 0 || times == 5, "the count is %u", times);
        end();
    }
}
END_TEST

static void flush(void *loader)
{
    result = evb_loader_flush(loader, NULL);
}

/* An edit of the allow-list makes the flush read the catalog, which needs a descriptor. */
START_TEST(a_load_that_failed_for_a_moment_counts_no_key_twice)
{
    struct rlimit limit;
    SYS(getrlimit(RLIMIT_NOFILE, &limit));
    unsigned failures = 0;
    for (unsigned point = 0, running = true; running; point++) {
        evb_loader *loader = NULL;
        start(sized(EVB_COUNTING, 100, 1e-6));
        OK(evb_loader_open(held, 1 << 20, &loader));
        OK(evb_loader_add(loader, keys, 1));
        caller_prepare(caller, flush, loader);
        running = advance(point);
        allow_text(the_filter, "other");
        SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
        if (running)
            advance(UINT_MAX);
        SYS(setrlimit(RLIMIT_NOFILE, &limit));
        failures += result != 0;
        OK(evb_loader_close(loader));
        ck_assert_uint_eq(times_of(the_filter, "0"), 1);
        end();
    }
    ck_assert_uint_gt(failures, 0);
}
END_TEST

static void clean_up(void)
{
    free(keys);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("swaps under held calls");
    TCase *tests = add_store_case(suite, "swaps");
    tcase_add_checked_fixture(tests, prepare, clean_up);
    tcase_add_test(tests, a_batch_that_grew_one_filter_starts_a_time_step_in_the_next);
    tcase_add_test(tests, a_batch_that_was_refused_room_wins_no_key_that_is_absent);
    tcase_add_test(tests, a_count_is_that_of_one_filter_or_the_other);
    tcase_add_test(tests, a_load_that_failed_for_a_moment_counts_no_key_twice);
    return suite;
}

/* Growing filters: the error rate holds at every size, and racing writers grow them once. */
#include <sys/inotify.h>

#include "support/support.h"

enum {
    FIRST = 100,
    FULL_SIZE = FIRST * 100000,
    PROBES = 500000,
    WRITERS = 4
};

static const double RATE = 1e-3;

static void require_rate_holds(void)
{
    evb_info info = info_of(the_filter, EVB_READ_BITS);
    ck_assert_double_le(info.current_error_rate, RATE);
    ck_assert(!info.over_capacity);
    require_error_rate(the_filter, DECIMAL_KEYS, RATE, PROBES);
}

START_TEST(the_rate_holds_from_a_hundred_keys_to_ten_million)
{
    create_the_filter(EVB_GROWING, FIRST, RATE);
    uint64_t won = 0;
    for (uint64_t size = 0; size < FULL_SIZE;) {
        uint64_t more = size ? size : FIRST;
        more = size + more > FULL_SIZE ? FULL_SIZE - size : more;
        won += add_range(the_filter, size, more);
        size += more;
        require_rate_holds();
    }
    ck_assert_uint_eq(find_range(the_filter, 0, FULL_SIZE), FULL_SIZE);
    ck_assert_uint_eq(count_of(the_filter), won);
    ck_assert_double_ge((double)won, FULL_SIZE * (1 - RATE));
}
END_TEST

static void add_own_share(int index, void *total)
{
    uint64_t share = *(uint64_t *)total / WRITERS;
    uint64_t first = (uint64_t)index * share;
    uint64_t singles = index % 2 ? share / 10 : 0;
    for (uint64_t key = first; key < first + singles; key++)
        add_number(the_filter, key);
    add_range(the_filter, first + singles, share - singles);
}

static void grow_by_racing(runner_fn *run, uint64_t total)
{
    create_the_filter(EVB_GROWING, FIRST, RATE);
    run(WRITERS, add_own_share, &total);
    ck_assert_uint_eq(find_range(the_filter, 0, total), total);
    require_rate_holds();
}

START_TEST(the_rate_holds_with_racing_processes)
{
    grow_by_racing(run_workers, FULL_SIZE);
}
END_TEST

START_TEST(the_rate_holds_with_racing_threads)
{
    grow_by_racing(run_threads, FULL_SIZE / 20);
}
END_TEST

START_TEST(the_rate_holds_after_a_batch_larger_than_many_segments)
{
    enum {
        KEYS = 1000000
    };
    create_the_filter(EVB_GROWING, FIRST, RATE);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    OK(evb_add_many(the_filter, keys, KEYS, NULL));
    free(keys);
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS);
    require_rate_holds();
}
END_TEST

START_TEST(repeats_take_no_room)
{
    create_the_filter(EVB_GROWING, FIRST, RATE);
    add_range(the_filter, 0, 20000);
    evb_info before = info_of(the_filter, 0);
    for (int pass = 0; pass < 30; pass++)
        ck_assert_uint_eq(add_range(the_filter, 0, 20000), 0);
    for (int repeat = 0; repeat < 200000; repeat++)
        add_number(the_filter, 19999);
    evb_info after = info_of(the_filter, 0);
    ck_assert_uint_gt(before.file_count, 1);
    ck_assert_uint_eq(after.bytes, before.bytes);
    ck_assert_uint_eq(after.count, before.count);
}
END_TEST

START_TEST(a_reader_follows_growth_by_others)
{
    uint64_t total = 100000;
    create_the_filter(EVB_GROWING, FIRST, RATE);
    evb_filter *reader = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &reader));
    ck_assert_uint_eq(find_range(reader, 0, total), 0);
    run_workers(WRITERS, add_own_share, &total);
    ck_assert_uint_eq(find_range(reader, 0, total), total);
    OK(evb_close(reader));
}
END_TEST

enum {
    CROWD = 32,
    CROWD_CAPACITY = 64000
};

static void fill_together(int index, void *barrier)
{
    const uint64_t share = 2 * CROWD_CAPACITY / CROWD;
    evb_filter *filter = open_filter(the_store, "seen");
    pthread_barrier_wait(barrier);
    for (uint64_t done = 0; done < share; done += 100)
        add_range(filter, (uint64_t)index * share + done, 100);
    OK(evb_close(filter));
}

/* Counts files that were made and then deleted too, which a listing would miss. */
static int files_made(int watch)
{
    _Alignas(struct inotify_event) char events[1 << 16];
    ssize_t size = read(watch, events, sizeof events);
    int made = 0;
    for (char *at = events; at < events + size; made++)
        at += sizeof(struct inotify_event) + ((struct inotify_event *)at)->len;
    return made;
}

static void require_one_allocation(runner_fn *run)
{
    create_the_filter(EVB_GROWING, CROWD_CAPACITY, RATE);
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    SYS(inotify_add_watch(watch, evb_store_location(the_store), IN_CREATE));
    pthread_barrier_t *barrier = shared_memory(sizeof *barrier);
    init_barrier(barrier, CROWD);
    run(CROWD, fill_together, barrier);
    ck_assert_int_eq(files_made(watch), 1);
    ck_assert_uint_eq(info_of(the_filter, 0).file_count, 2);
    close(watch);
}

START_TEST(thirty_two_processes_allocate_the_next_segment_once)
{
    require_one_allocation(run_workers);
}
END_TEST

START_TEST(thirty_two_threads_allocate_the_next_segment_once)
{
    require_one_allocation(run_threads);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("growing");
    TCase *tests = add_store_case(suite, "growing");
    tcase_add_test(tests, the_rate_holds_from_a_hundred_keys_to_ten_million);
    tcase_add_test(tests, the_rate_holds_with_racing_processes);
    tcase_add_test(tests, the_rate_holds_after_a_batch_larger_than_many_segments);
    tcase_add_test(tests, repeats_take_no_room);
    tcase_add_test(tests, a_reader_follows_growth_by_others);
    tcase_add_test(tests, thirty_two_processes_allocate_the_next_segment_once);
    tests = add_store_case(suite, "threads");
    tcase_add_test(tests, the_rate_holds_with_racing_threads);
    tcase_add_test(tests, thirty_two_threads_allocate_the_next_segment_once);
    return suite;
}

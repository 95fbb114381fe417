/* Verify finds damage in each width of slot, and none in a filter that was only worked hard. */
#include <signal.h>
#include <sys/prctl.h>

#include "harm.h"
#include "support/clock.h"

enum {
    KEYS = 40000,
    FIRST_LAYOUT = 6,
    STEP_MS = DAY_MS / 32
};

/* In order of their layouts. */
static const struct {
    double error_rate;
    uint64_t ttl_ms;
} WIDTHS[] = {{1e-2, 0}, {1e-4, 0}, {1e-6, 0}, {1e-12, 0}, {1e-4, DAY_MS}, {1e-9, DAY_MS}};

static void create_width(int width, uint64_t capacity)
{
    evb_options options = sized(EVB_DYNAMIC, capacity, WIDTHS[width].error_rate);
    options.ttl_ms = WIDTHS[width].ttl_ms;
    the_filter = create_filter(the_store, "seen", options);
    if (capacity)
        ck_assert_uint_eq(field_of(file_of(the_filter, 0).text, LAYOUT_AT), FIRST_LAYOUT + width);
}

/* In each page in turn, but for `may_miss` of them. `byte` is -1 for random ones. */
static void require_found(int width, size_t size, int byte, int may_miss)
{
    create_width(width, KEYS);
    add_range(the_filter, 0, KEYS);
    OK(verify("seen"));
    struct test_path file = file_of(the_filter, 0);
    size_t file_size = 0;
    unsigned char *sound = read_whole_file(file.text, &file_size);
    uint64_t random = 1;
    for (size_t page = PAGE; page < file_size; page += (size_t)sweep_size(5, 1) * PAGE) {
        unsigned char bytes[PAGE];
        for (size_t i = 0; i < size; i++)
            bytes[i] = (unsigned char)(byte < 0 ? random_below(&random, 256) : (uint64_t)byte);
        size_t at = page + random_below(&random, PAGE / size) * size;
        overwrite(file.text, at, bytes, size);
        if (verify("seen") == EVB_DAMAGED)
            HEARD(file.text);
        else
            REQUIRE(may_miss-- > 0, "verify missed %zu bytes at %zu", size, at);
        overwrite(file.text, at, sound + at, size);
    }
    OK(verify("seen"));
    free(sound);
}

START_TEST(a_zeroed_page_is_found)
{
    require_found(_i, PAGE, 0, 0);
}
END_TEST

/* One sector of the widest deadlines has too few buckets to tell damage from chance. */
START_TEST(a_zeroed_sector_is_found)
{
    require_found(_i, _i == LENGTH(WIDTHS) - 1 ? 2 * SECTOR : SECTOR, 0, 0);
}
END_TEST

START_TEST(a_page_of_ones_is_found)
{
    require_found(_i, PAGE, 0xff, 0);
}
END_TEST

/* With the widest counts, about one random page in a hundred has few enough stuck keys to pass. */
START_TEST(a_random_page_is_found)
{
    require_found(_i, PAGE, -1, _i == 3 ? 3 : 0);
}
END_TEST

START_TEST(removed_expired_and_stuck_keys_are_no_damage)
{
    create_width(_i / 2, _i % 2 ? KEYS : 0);
    OK(verify("seen"));
    add_range(the_filter, 0, KEYS);
    for (uint64_t first = 0; first < KEYS; first += KEYS / 8) {
        remove_range(the_filter, first, KEYS / 8);
        OK(verify("seen"));
    }
    for (int round = 0; round < 40; round++) {
        add_range(the_filter, 0, round < 20 ? 10 : KEYS / 2);
        OK(verify("seen"));
        move_clock(INT64_C(3) * STEP_MS);
    }
    move_clock(INT64_C(2) * DAY_MS);
    OK(verify("seen"));
}
END_TEST

START_TEST(one_key_that_comes_and_goes_is_no_damage)
{
    create_width(_i, KEYS);
    for (int round = 0; round < KEYS; round++) {
        add_text(the_filter, "key");
        OK(evb_remove(the_filter, "key", 3, NULL));
    }
    OK(verify("seen"));
}
END_TEST

static void churn(int index, void *context)
{
    enum {
        BATCH = 500
    };
    _Atomic uint64_t *rounds = context;
    SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
    evb_filter *filter = open_filter(the_store, "seen");
    for (uint64_t round = 0;; round++, ++*rounds) {
        uint64_t first = (round % 100 * 2 + (uint64_t)index) * BATCH;
        add_range(filter, first, BATCH);
        remove_range(filter, first, BATCH / 2);
        move_clock(STEP_MS / 8);
    }
}

START_TEST(busy_writers_are_no_damage)
{
    create_width(_i, _i % 2 ? 0 : KEYS);
    _Atomic uint64_t *rounds = shared_memory(sizeof *rounds);
    pid_t writers[] = {start_worker(churn, 0, rounds), start_worker(churn, 1, rounds)};
    while (*rounds < (uint64_t)sweep_size(500, 3000)) {
        await_progress(writers[0], rounds, *rounds + 1);
        OK(verify("seen"));
    }
    kill_worker(writers[0]);
    kill_worker(writers[1]);
    OK(verify("seen"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic verify");
    TCase *tests = add_store_case(suite, "verify");
    tcase_add_checked_fixture(tests, stop_clock, NULL);
    tcase_add_loop_test(tests, a_zeroed_page_is_found, 0, LENGTH(WIDTHS));
    tcase_add_loop_test(tests, a_zeroed_sector_is_found, 0, LENGTH(WIDTHS));
    tcase_add_loop_test(tests, a_page_of_ones_is_found, 0, LENGTH(WIDTHS));
    tcase_add_loop_test(tests, a_random_page_is_found, 0, LENGTH(WIDTHS));
    tcase_add_loop_test(tests, removed_expired_and_stuck_keys_are_no_damage, 0, 2 * LENGTH(WIDTHS));
    tcase_add_loop_test(tests, one_key_that_comes_and_goes_is_no_damage, 0, LENGTH(WIDTHS));
    tcase_add_loop_test(tests, busy_writers_are_no_damage, 0, LENGTH(WIDTHS));
    return suite;
}

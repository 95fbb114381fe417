/* verify finds bad pages and files, and never calls a healthy filter damaged. */
#include <signal.h>
#include <sys/prctl.h>

#include "harm.h"
#include "support/clock.h"

enum {
    KEYS = 100000
};

static struct test_path file;
static size_t file_pages;

/* A filter of its own beside "seen", whose oldest file is then `file`. */
static void prepare(evb_kind kind, uint64_t capacity, uint64_t keys)
{
    OK(evb_close(filled("sound", EVB_FIXED, 1000)));
    create_the_filter(kind, capacity, 1e-3);
    add_range(the_filter, 0, keys);
    file = file_of(the_filter, 0);
    file_pages = size_of(file.text) / PAGE - 1;
    copy_file(file.text, scratch_path("whole").text);
    OK(verify(NULL));
    ck_assert_int_eq(lines_heard(), 0);
}

/* Then undoes the damage. */
static void require_found(size_t pages, size_t first)
{
    char expected[2 * PATH_MAX];
    (void)snprintf(expected, sizeof expected,
                   "seen: %s has %zu zeroed or overwritten page%s, the first at byte %zu",
                   file.text, pages, pages == 1 ? "" : "s", first);
    FAILS(verify(NULL), EVB_DAMAGED, file.text);
    HEARD(expected);
    ck_assert_int_eq(lines_heard(), 1);
    OK(verify("sound"));
    copy_file(scratch_path("whole").text, file.text);
}

/* The filter is open for writing throughout, as it would be in production. */
START_TEST(a_zeroed_page_is_found_wherever_it_is)
{
    prepare(_i, KEYS, KEYS / 2);
    for (size_t page = 1; page <= file_pages; page += page < 3 ? 1 : file_pages / 8) {
        fill_bytes(file.text, page * PAGE, 0, PAGE);
        require_found(1, page * PAGE);
    }
    fill_bytes(file.text, file_pages * PAGE, 0, PAGE);
    require_found(1, file_pages * PAGE);
}
END_TEST

START_TEST(a_zeroed_sector_is_found)
{
    prepare(_i, KEYS, KEYS);
    for (size_t sector = 0; sector < PAGE / SECTOR; sector++) {
        fill_bytes(file.text, 5 * PAGE + sector * SECTOR, 0, SECTOR);
        require_found(1, 5 * PAGE);
    }
}
END_TEST

START_TEST(a_page_of_ones_or_text_is_found)
{
    prepare(_i, KEYS, KEYS);
    fill_bytes(file.text, 2 * PAGE, 0xff, 2 * PAGE);
    require_found(2, 2 * PAGE);
    /* About half its bits are set, as in a full filter. */
    static const char line[] = "Oct 17 09:41:07 worker[4711]: queue is very slow; retrying now..\n";
    for (size_t at = 0; at < PAGE; at += 64)
        overwrite(file.text, 7 * PAGE + at, line, 64);
    require_found(1, 7 * PAGE);
}
END_TEST

START_TEST(a_page_of_noise_is_found_in_a_filter_that_is_not_full)
{
    prepare(_i, KEYS, KEYS / 4);
    unsigned char noise[PAGE];
    uint64_t state = 1;
    for (size_t i = 0; i < PAGE; i++)
        noise[i] = (unsigned char)random_below(&state, 256);
    overwrite(file.text, 4 * PAGE, noise, PAGE);
    require_found(1, 4 * PAGE);
}
END_TEST

/* As a copy that was cut short leaves it, if the file was given its size first. */
START_TEST(damage_to_most_or_all_pages_is_found)
{
    prepare(_i, KEYS, KEYS / 2);
    for (int byte = 0; byte <= 0xff; byte += 0xff) {
        for (size_t tenths = 4; tenths <= 10; tenths += 3) {
            size_t pages = file_pages * tenths / 10;
            fill_bytes(file.text, (file_pages + 1 - pages) * PAGE, byte, pages * PAGE);
            FAILS(verify("seen"), EVB_DAMAGED, file.text);
            copy_file(scratch_path("whole").text, file.text);
        }
    }
}
END_TEST

START_TEST(a_tiny_filter_that_lost_its_bits_is_found)
{
    prepare(EVB_FIXED, 10, 3);
    fill_bytes(file.text, PAGE, 0, PAGE);
    FAILS(verify("seen"), EVB_DAMAGED, "too few bits");
}
END_TEST

START_TEST(an_unclean_filter_may_lack_only_unsynced_keys)
{
    prepare(EVB_FIXED, KEYS, KEYS / 2);
    OK(evb_sync(the_filter));
    size_t size = 0;
    unsigned char *synced = read_whole_file(file.text, &size);
    add_range(the_filter, KEYS, KEYS / 2);
    for (size_t at = PAGE; at < size; at += 3 * PAGE)
        overwrite(file.text, at, synced + at, PAGE);
    free(synced);
    FAILS(verify("seen"), EVB_DAMAGED, file.text);

    SYS(unlink(CATALOG));
    OK(repair());
    OK(verify("seen"));
    fill_bytes(file.text, 2 * PAGE, 0, PAGE);
    fill_bytes(file.text, 4 * PAGE, 0xff, PAGE);
    FAILS(verify("seen"), EVB_DAMAGED, "2 zeroed or overwritten pages");
}
END_TEST

START_TEST(every_damaged_filter_is_reported_and_nothing_changes)
{
    const char *const names[] = {"cut", "gone", "header", "labels"};
    struct test_path paths[LENGTH(names)];
    for (int i = 0; i < LENGTH(names); i++) {
        evb_filter *filter = filled(names[i], _i, 10000);
        paths[i] = file_of(filter, info_of(filter, 0).file_count - 1);
        OK(evb_close(filter));
    }
    SYS(truncate(paths[0].text, PAGE));
    SYS(unlink(paths[1].text));
    flip_byte(paths[2].text, 50);
    fill_bytes(paths[3].text, LABELS_AT, 'x', 2 * SECTOR);
    size_t files = count_files(scratch_path("store").text, "", NULL);

    for (int again = 0; again < 2; again++) {
        FAILS(verify(NULL), EVB_DAMAGED, "(and 3 more)");
        for (int i = 0; i < LENGTH(names); i++)
            HEARD(paths[i].text);
    }
    for (int i = 0; i < LENGTH(names); i++)
        FAILS(evb_verify(the_store, names[i], NULL, NULL), EVB_DAMAGED, paths[i].text);
    ck_assert_uint_eq(count_files(scratch_path("store").text, "", NULL), files);
}
END_TEST

START_TEST(what_is_not_there_does_not_pass)
{
    FAILS(verify(NULL), EVB_NOT_FOUND, "no store");
    FAILS(repair(), EVB_NOT_FOUND, "no store");
    ck_assert(!exists(scratch_path("store").text));
    create_the_filter(EVB_FIXED, 10, 0.01);
    FAILS(verify("other"), EVB_NOT_FOUND, "other");
}
END_TEST

START_TEST(no_alarm_from_empty_to_saturated)
{
    const double rates[] = {0.9, 0.15, 1e-2, 1e-4, 1e-9, 1e-15};
    const uint64_t capacities[] = {1, 3000, 20000};
    for (int i = 0; i < LENGTH(rates) * LENGTH(capacities); i++) {
        uint64_t capacity = capacities[i / LENGTH(rates)];
        evb_options options = sized(_i, capacity, rates[i % LENGTH(rates)]);
        if (i % 4 == 3 && !options.flags)
            options.flags = EVB_COMPACT;
        options.seed = (uint64_t)i;
        the_filter = create_filter(the_store, "seen", options);
        for (uint64_t keys = 0; keys < 100000; keys += keys + 1) {
            OK(verify("seen"));
            add_styled(the_filter, i % KEY_STYLES, keys, keys + 1);
        }
        OK(verify("seen"));
        close_the_filter();
        OK(evb_drop(the_store, "seen"));
    }
}
END_TEST

START_TEST(no_alarm_from_repeats_and_removes)
{
    create_the_filter(EVB_COUNTING, 20000, 1e-3);
    for (int i = 0; i < 10000; i++)
        add_text(the_filter, "popular");
    OK(verify("seen"));
    add_range(the_filter, 0, 60000);
    for (uint64_t first = 0; first < 60000; first += 5000) {
        remove_range(the_filter, first, 5000);
        OK(verify("seen"));
    }
}
END_TEST

START_TEST(no_alarm_once_every_counter_has_stuck)
{
    create_the_filter(EVB_COUNTING, 200, 1e-2);
    add_range(the_filter, 0, 100000);
    remove_range(the_filter, 0, 100000);
    ck_assert_uint_eq(count_of(the_filter), 0);
    OK(verify("seen"));
}
END_TEST

static const struct {
    uint64_t capacity;
    double error_rate;
    unsigned flags;
    uint64_t before, after;
} OVERFULL[] = {
    {1000, 1e-4, EVB_FAST, 45000, 400000},
    {200, 0.1, EVB_FAST, 64000, 50000},
    {16000, 0.5, EVB_COMPACT, 90000, 1000000},
};

/* The old part lets keys pass only where it has bits left, so they crowd together in the new. */
START_TEST(a_filter_that_grew_when_far_overfull_is_sound_until_it_is_damaged)
{
    evb_options options = sized(EVB_FIXED, OVERFULL[_i].capacity, OVERFULL[_i].error_rate);
    options.flags = OVERFULL[_i].flags;
    the_filter = create_filter(the_store, "seen", options);
    add_range(the_filter, 0, OVERFULL[_i].before);
    OK(evb_grow(the_store, "seen"));
    add_range(the_filter, OVERFULL[_i].before, OVERFULL[_i].after);
    OK(verify("seen"));
    for (size_t i = 0; i < 2; i++) {
        file = file_of(the_filter, i);
        copy_file(file.text, scratch_path("whole").text);
        fill_bytes(file.text, PAGE, 0, PAGE);
        FAILS(verify("seen"), EVB_DAMAGED, file.text);
        copy_file(scratch_path("whole").text, file.text);
    }
}
END_TEST

START_TEST(a_zeroed_sector_is_found_after_a_part_that_was_overfull)
{
    evb_options options = sized(EVB_FIXED, 5000, 1e-2);
    options.flags = _i ? EVB_FAST : 0;
    the_filter = create_filter(the_store, "seen", options);
    add_range(the_filter, 0, 15000);
    OK(evb_grow(the_store, "seen"));
    add_range(the_filter, 15000, 150000);
    OK(verify("seen"));
    file = file_of(the_filter, 1);
    fill_bytes(file.text, 2 * PAGE + 3 * SECTOR, 0, SECTOR);
    FAILS(verify("seen"), EVB_DAMAGED, file.text);
}
END_TEST

START_TEST(no_alarm_after_a_flood_even_once_its_file_is_deleted)
{
    stop_clock();
    evb_options options = sized(EVB_EXPIRING, 10000, 1e-2);
    options.flags = EVB_FAST;
    the_filter = create_filter(the_store, "seen", options);
    for (uint64_t step = 0; step < 6; step++) {
        add_range(the_filter, step << 32, step == 1 ? 600000 : step ? 100 : 150000);
        OK(verify("seen"));
        move_clock(DAY_MS / 2);
    }
}
END_TEST

START_TEST(no_alarm_from_keys_that_are_new_again_and_again)
{
    enum {
        AGAIN = 2000
    };
    stop_clock();
    evb_options options = sized(_i, 10000, 1e-3);
    options.flags = _i == EVB_EXPIRING ? EVB_REFRESH : 0;
    the_filter = create_filter(the_store, "seen", options);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, AGAIN);
    for (int round = 0; round < 8; round++) {
        add_range(the_filter, 0, 2 * AGAIN);
        OK(verify("seen"));
        OK(evb_allow_add(the_filter, keys, AGAIN, NULL));
        move_clock(DAY_MS / 3);
    }
    free(keys);
}
END_TEST

START_TEST(no_alarm_beside_a_writer)
{
    enum {
        MOST = 1000000
    };
    create_the_filter(_i, _i == EVB_GROWING ? 1000 : MOST / 2, 1e-2);
    struct writer *writer = start_writer("seen", 0, MOST);
    while (await_more(writer) < MOST)
        OK(verify(NULL));
    kill_worker(writer->pid);
    OK(verify(NULL));
}
END_TEST

enum {
    BULK = 300000
};

static void fill_and_empty(evb_filter *filter)
{
    add_range(filter, 0, BULK / 20);
    remove_range(filter, 0, BULK / 20);
}

static void clear_and_load(evb_filter *filter)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, BULK);
    evb_loader *loader = NULL;
    OK(evb_clear(the_store, "seen"));
    OK(evb_loader_open(filter, 0, &loader));
    OK(evb_loader_add(loader, keys, BULK));
    OK(evb_loader_close(loader));
    free(keys);
}

static void clear_and_merge(evb_filter *filter)
{
    evb_filter *source = open_filter(the_store, "source");
    OK(evb_clear(the_store, "seen"));
    OK(evb_merge(filter, &source, 1));
    OK(evb_close(source));
}

static void come_and_go(evb_filter *filter)
{
    (void)filter;
    OK(evb_close(filled("a", EVB_GROWING, 10000)));
    OK(evb_rename(the_store, "a", "seen", EVB_REPLACE));
    OK(evb_close(filled("b", EVB_FIXED, 10000)));
    OK(evb_drop(the_store, "b"));
}

static void (*const churns[])(evb_filter *) = {fill_and_empty, clear_and_load, clear_and_merge,
                                               come_and_go};

static void churn(int index, void *rounds)
{
    SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
    for (;; ++*(_Atomic uint64_t *)rounds)
        churns[index](the_filter);
}

START_TEST(no_alarm_beside_removes_loads_merges_and_swaps)
{
    bool counting = churns[_i] == fill_and_empty;
    create_the_filter(counting ? EVB_COUNTING : EVB_FIXED, counting ? BULK / 20 : BULK, 1e-3);
    OK(evb_close(filled("source", EVB_FIXED, BULK)));
    _Atomic uint64_t *rounds = shared_memory(sizeof *rounds);
    pid_t worker = start_worker(churn, _i, (void *)rounds);
    await_progress(worker, rounds, 1);
    for (int i = 0; i < 2000 && *rounds < (counting ? 100 : 10); i++)
        OK(verify(churns[_i] == come_and_go ? NULL : "seen"));
    kill_worker(worker);
    OK(verify(NULL));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("verify");
    TCase *tests = add_store_case(suite, "damaged");
    add_test_of_each_kind(tests, a_zeroed_page_is_found_wherever_it_is);
    add_test_of_each_kind(tests, a_zeroed_sector_is_found);
    add_test_of_each_kind(tests, a_page_of_ones_or_text_is_found);
    add_test_of_each_kind(tests, a_page_of_noise_is_found_in_a_filter_that_is_not_full);
    add_test_of_each_kind(tests, damage_to_most_or_all_pages_is_found);
    tcase_add_test(tests, a_tiny_filter_that_lost_its_bits_is_found);
    tcase_add_test(tests, an_unclean_filter_may_lack_only_unsynced_keys);
    add_test_of_each_kind(tests, every_damaged_filter_is_reported_and_nothing_changes);
    tcase_add_test(tests, what_is_not_there_does_not_pass);
    tests = add_store_case(suite, "healthy");
    add_test_of_each_kind(tests, no_alarm_from_empty_to_saturated);
    tcase_add_test(tests, no_alarm_from_repeats_and_removes);
    tcase_add_test(tests, no_alarm_once_every_counter_has_stuck);
    tcase_add_loop_test(tests, a_filter_that_grew_when_far_overfull_is_sound_until_it_is_damaged, 0,
                        LENGTH(OVERFULL));
    tcase_add_loop_test(tests, a_zeroed_sector_is_found_after_a_part_that_was_overfull, 0, 2);
    tcase_add_test(tests, no_alarm_after_a_flood_even_once_its_file_is_deleted);
    add_test_of_each_kind(tests, no_alarm_from_keys_that_are_new_again_and_again);
    add_test_of_each_kind(tests, no_alarm_beside_a_writer);
    tcase_add_loop_test(tests, no_alarm_beside_removes_loads_merges_and_swaps, 0, LENGTH(churns));
    tests = add_fast_case(suite);
    add_test_of_each_kind(tests, a_zeroed_page_is_found_wherever_it_is);
    add_test_of_each_kind(tests, a_zeroed_sector_is_found);
    add_test_of_each_kind(tests, a_page_of_ones_or_text_is_found);
    add_test_of_each_kind(tests, no_alarm_from_empty_to_saturated);
    add_test_of_each_kind(tests, no_alarm_beside_a_writer);
    return suite;
}

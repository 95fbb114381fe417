/* Handles at rest, and handles that keep to their name. */
#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    KEYS = 50,
    THREADS = 4
};

static size_t maps_of_segments(void)
{
    return count_maps(".seg");
}

static void rest_with_keys(evb_kind kind)
{
    stop_clock();
    create_the_filter(kind, 2 * KEYS, 1e-9);
    add_range(the_filter, 0, KEYS);
    OK(evb_rest(the_filter));
}

START_TEST(a_handle_at_rest_has_no_maps_and_wakes_without_the_catalog)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    evb_kind kind = _i > EVB_DYNAMIC ? EVB_FIXED : (evb_kind)_i;
    stop_clock();
    if (_i > EVB_DYNAMIC)
        OK(import_keys(the_store, "seen", 1e-9, keys, KEYS));
    else if (kind == EVB_STATIC)
        OK(build_from(the_store, "seen", sized(kind, 0, 1e-6), keys, KEYS));
    else
        OK(evb_close(create_filter(the_store, "seen", sized(kind, 4 * KEYS, 1e-9))));
    the_filter = open_filter(the_store, "seen");
    add_range(the_filter, 0, KEYS + 1);
    ck_assert_uint_gt(maps_of_segments(), 0);
    OK(evb_rest(the_filter));
    OK(evb_rest(the_filter));
    ck_assert_uint_eq(maps_of_segments(), 0);

    SYS(rename(catalog_of(the_store).text, scratch_path("aside").text));
    ck_assert(has_number(the_filter, KEYS));
    OK(evb_rest(the_filter));
    ck_assert(add_number(the_filter, KEYS + 1));
    OK(evb_rest(the_filter));
    ck_assert_uint_eq(find_range(the_filter, 0, 2 * KEYS), KEYS + 2);
    SYS(rename(scratch_path("aside").text, catalog_of(the_store).text));
    free(keys);
}
END_TEST

enum change {
    ADD,
    GROWTH,
    GROW,
    TIME_STEPS,
    ALLOW,
    DEADLINE,
    RENAME,
    REBUILT_CATALOG,
    SWAP,
    CLEAR,
    CHANGES
};

static void make_change(int change, void *context)
{
    (void)context;
    evb_filter *filter = open_filter(the_store, "seen");
    if (change == GROWTH)
        add_range(filter, KEYS + 1, 5000);
    if (change == GROW)
        OK(evb_grow(the_store, "seen"));
    for (int step = 0; change == TIME_STEPS && step < 8; step++) {
        move_clock(DAY_MS / 2);
        add_number(filter, NEVER_ADDED - 1 - (uint64_t)step);
    }
    if (change == ALLOW)
        allow_text(filter, "0");
    if (change == DEADLINE)
        OK(evb_set_deadline(the_store, "seen", 0, (uint64_t)clock_ms() + DAY_MS, 0, NULL));
    if (change == RENAME)
        OK(evb_rename(the_store, "seen", "moved", 0));
    if (change == REBUILT_CATALOG) {
        SYS(unlink(catalog_of(the_store).text));
        OK(evb_repair(the_store, NULL, NULL));
    }
    if (change == SWAP) {
        OK(evb_close(create_filter(the_store, "next", sized(EVB_DYNAMIC, 0, 1e-9))));
        OK(evb_rename(the_store, "next", "seen", EVB_REPLACE));
    }
    if (change == CLEAR)
        OK(evb_clear(the_store, "seen"));
    add_number(filter, KEYS);
    OK(evb_close(filter));
}

START_TEST(it_wakes_to_what_another_process_has_done)
{
    rest_with_keys(_i == GROWTH ? EVB_GROWING : _i == TIME_STEPS ? EVB_EXPIRING : EVB_FIXED);
    await_worker(start_worker(make_change, _i, NULL));
    uint64_t kept = _i == TIME_STEPS || _i >= SWAP ? 0 : KEYS - (_i == ALLOW);
    for (uint64_t round = 1; round <= 2; round++) {
        uint64_t deadline_ms = 0;
        ck_assert(has_number(the_filter, KEYS));
        ck_assert_uint_eq(find_range(the_filter, 0, KEYS), kept);
        OK(evb_rest(the_filter));
        OK(evb_deadline(the_filter, &deadline_ms));
        ck_assert_uint_eq(deadline_ms, _i == DEADLINE ? clock_ms() + DAY_MS : 0);
        OK(evb_rest(the_filter));
        ck_assert(add_number(the_filter, NEVER_ADDED / 2 + round));
        OK(evb_rest(the_filter));
    }
    evb_filter *other = open_filter(the_store, _i == RENAME ? "moved" : "seen");
    ck_assert_uint_eq(find_range(other, NEVER_ADDED / 2 + 1, 2), 2);
    OK(evb_close(other));
}
END_TEST

START_TEST(it_does_not_wake_to_a_new_filter_of_its_name)
{
    rest_with_keys(EVB_FIXED);
    OK(evb_drop(the_store, "seen"));
    OK(evb_close(create_filter(the_store, "seen", sized(EVB_FIXED, KEYS, 1e-9))));
    for (int round = 0; round < 2; round++) {
        FAILS(evb_check(the_filter, "0", 1, &(bool){false}), EVB_DROPPED, "seen");
        OK(evb_rest(the_filter));
    }
}
END_TEST

/* The backup is from before an add, a growth or a clear, and may have been written to since. */
START_TEST(a_writer_never_takes_restored_files_for_its_own)
{
    const char *directory = evb_store_location(the_store);
    rest_with_keys(EVB_GROWING);
    copy_directory(directory, scratch_path("backup").text);
    if (_i % 3 == 2)
        OK(evb_clear(the_store, "seen"));
    add_range(the_filter, KEYS, _i % 3 == 1 ? 5000 : 1);
    OK(evb_rest(the_filter));
    remove_tree(directory);
    SYS(rename(scratch_path("backup").text, directory));
    for (int i = 0; i < _i / 3 * 20; i++)
        OK(evb_set_deadline(the_store, "seen", 0, (uint64_t)(clock_ms() + DAY_MS + i), 0, NULL));
    for (int round = 0; round < 2; round++)
        FAILS(evb_check(the_filter, "50", 2, &(bool){false}), EVB_DAMAGED, "add those keys again");
}
END_TEST

START_TEST(a_reader_of_a_copy_follows_each_pass)
{
    rest_with_keys(EVB_GROWING);
    evb_store *copy = open_store("copy");
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
    evb_filter *reader = open_filter(copy, "seen");
    for (uint64_t pass = 0, keys = KEYS; pass < 3; pass++) {
        struct test_path file = file_of(reader, 0);
        OK(evb_rest(reader));
        if (pass == 2) /* so that the pass makes it anew */
            SYS(truncate(file.text, 0));
        keys += add_range(the_filter, keys, pass == 1 ? 5000 : 1);
        OK(evb_mirror(the_store, evb_store_location(copy), NULL));
        ck_assert_uint_eq(find_range(reader, 0, keys), keys);
    }
    OK(evb_close(reader));
    evb_store_close(copy);
}
END_TEST

START_TEST(a_load_goes_on_across_a_rest)
{
    evb_loader *loader = NULL;
    evb_key *keys = make_keys(DECIMAL_KEYS, KEYS, KEYS);
    rest_with_keys(EVB_FIXED);
    OK(evb_loader_open(the_filter, 1 << 20, &loader));
    OK(evb_loader_add(loader, keys, KEYS / 2));
    OK(evb_rest(the_filter));
    OK(evb_rename(the_store, "seen", "moved", 0));
    OK(evb_loader_add(loader, keys + KEYS / 2, KEYS / 2));
    OK(evb_loader_close(loader));
    ck_assert_uint_eq(find_range(the_filter, 0, 2 * KEYS), 2 * KEYS);
    OK(evb_rest(the_filter));
    ck_assert_uint_eq(maps_of_segments(), 0);
    free(keys);
}
END_TEST

static void add_own_key(int index, void *first)
{
    REQUIRE(has_number(the_filter, 0), "a key is absent");
    REQUIRE(add_number(the_filter, *(uint64_t *)first + (uint64_t)index), "a key is not new");
}

START_TEST(forked_children_wake_their_own_copies)
{
    rest_with_keys(EVB_GROWING);
    run_workers(THREADS, add_own_key, &(uint64_t){KEYS});
    ck_assert_uint_eq(maps_of_segments(), 0);
    ck_assert_uint_eq(find_range(the_filter, 0, 2 * KEYS), KEYS + THREADS);
}
END_TEST

START_TEST(threads_wake_it_at_once)
{
    uint64_t keys = KEYS;
    rest_with_keys(EVB_GROWING);
    for (int round = 0; round < sweep_size(50, 2000); round++, keys += THREADS) {
        if (round % 8 == 7)
            OK(evb_set_deadline(the_store, "seen", 0, (uint64_t)clock_ms() + keys, 0, NULL));
        run_threads(THREADS, add_own_key, &keys);
        OK(evb_rest(the_filter));
        REQUIRE(!maps_of_segments(), "a map is left");
    }
    ck_assert_uint_eq(find_range(the_filter, 0, keys), keys);
}
END_TEST

START_TEST(a_handle_by_name_follows_all_but_a_rename)
{
    bool rests = _i / CHANGES;
    int change = _i % CHANGES;
    evb_filter *filter = NULL;
    rest_with_keys(change == GROWTH ? EVB_GROWING : EVB_FIXED);
    OK(evb_open(the_store, "seen", EVB_OPEN_BY_NAME, &filter));
    if (rests)
        OK(evb_rest(filter));
    make_change(change, NULL);
    if (change == RENAME) {
        OK(evb_close(create_filter(the_store, "seen", sized(EVB_FIXED, KEYS, 1e-9))));
        FAILS(evb_check(filter, "0", 1, &(bool){false}), EVB_DROPPED, "dropped or renamed");
        FAILS(evb_add(filter, "0", 1, NULL), EVB_DROPPED, "seen");
    } else {
        ck_assert(has_number(filter, KEYS) && add_text(filter, "new"));
    }
    ck_assert(has_number(the_filter, KEYS));
    OK(evb_close(filter));
}
END_TEST

START_TEST(a_brief_description_has_the_same_facts_and_no_estimates)
{
    rest_with_keys((evb_kind)_i);
    evb_info brief = info_of(the_filter, EVB_BRIEF);
    evb_info whole = info_of(the_filter, 0);
    ck_assert(brief.count == KEYS && brief.bytes == whole.bytes && brief.id == whole.id &&
              brief.capacity == whole.capacity && !brief.first_add_waits);
    FAILS(evb_describe(the_filter, EVB_BRIEF | EVB_READ_BITS, &(evb_info *){NULL}), EVB_INVALID,
          "EVB_BRIEF");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rest");
    TCase *tests = add_store_case(suite, "rest");
    tcase_add_loop_test(tests, a_handle_at_rest_has_no_maps_and_wakes_without_the_catalog,
                        EVB_FIXED, EVB_DYNAMIC + 2);
    tcase_add_loop_test(tests, it_wakes_to_what_another_process_has_done, 0, CHANGES);
    tcase_add_test(tests, it_does_not_wake_to_a_new_filter_of_its_name);
    tcase_add_loop_test(tests, a_writer_never_takes_restored_files_for_its_own, 0, 5);
    tcase_add_test(tests, a_reader_of_a_copy_follows_each_pass);
    tcase_add_test(tests, a_load_goes_on_across_a_rest);
    tcase_add_test(tests, forked_children_wake_their_own_copies);
    tcase_add_loop_test(tests, a_handle_by_name_follows_all_but_a_rename, 0, 2 * CHANGES);
    add_test_of_each_kind(tests, a_brief_description_has_the_same_facts_and_no_estimates);
    tcase_add_test(add_store_case(suite, "threads"), threads_wake_it_at_once);
    return suite;
}

/* Static filters: building, later adds, moving them about, and damage. */
#include <math.h>
#include <signal.h>

#include "support/in_memory.h"
#include "support/support.h"

enum {
    MIB = 1 << 20,
    KEYS = 20000,
    LINE = 64
};

static evb_options at_rate(double error_rate)
{
    return sized(EVB_STATIC, 0, error_rate);
}

static void build_range(const char *name, evb_options options, uint64_t first, size_t count)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, first, count);
    OK(build_from(the_store, name, options, keys, count));
    free(keys);
}

static void build_the_filter(size_t count, double error_rate)
{
    build_range("seen", at_rate(error_rate), 0, count);
    the_filter = open_filter(the_store, "seen");
}

static void require_found(evb_filter *filter, uint64_t first, uint64_t count)
{
    uint64_t found = find_range(filter, first, count);
    REQUIRE(found == count, "found %ju of %ju keys", (uintmax_t)found, (uintmax_t)count);
    for (uint64_t key = first; key < first + count; key++)
        REQUIRE(has_number(filter, key), "key %ju is lost", (uintmax_t)key);
}

static void require_found_in(evb_store *store, uint64_t count)
{
    evb_filter *filter = NULL;
    OK(evb_verify(store, NULL, NULL, NULL));
    OK(evb_open(store, "seen", EVB_OPEN_READ_ONLY, &filter));
    ck_assert_int_eq(info_of(filter, 0).kind, EVB_STATIC);
    ck_assert_uint_eq(count_of(filter), count);
    require_found(filter, 0, count);
    OK(evb_close(filter));
}

/* ---- Building ---- */

/* Up to sizes that overfill the first page, so that keys go on to further levels. */
START_TEST(no_key_is_lost_from_a_list_of_any_small_size)
{
    evb_options options = at_rate((double[]){1e-15, 1e-4, 1e-2}[_i]);
    build_the_filter(0, options.error_rate);
    for (size_t size = 0; size < (size_t[]){700, 2500, 4500}[_i]; size += size < 700 ? 1 : 13) {
        options.seed = size;
        build_range("seen", options, 1000 * size, size);
        require_found(the_filter, 1000 * size, size);
        REQUIRE(count_of(the_filter) == size, "a list of %zu has another count", size);
    }
}
END_TEST

START_TEST(an_empty_or_one_key_list_holds_just_that_and_takes_adds)
{
    build_the_filter((size_t)_i, 1e-9);
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), _i);
    ck_assert(has_number(the_filter, 0) == _i && !has_number(the_filter, 1));
    require_found_in(the_store, (uint64_t)_i);
    ck_assert_uint_eq(add_range(the_filter, 0, 10), 10 - _i);
    require_found_in(the_store, 10);
}
END_TEST

/* Backwards, and between the pieces come repeats: of earlier keys, and many of one. */
static evb_build_state build_untidily(const char *name, evb_options options, size_t count,
                                      uint64_t buffer_bytes, unsigned threads)
{
    enum {
        PIECE = 1000
    };
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, count);
    evb_key same[PIECE];
    for (int i = 0; i < PIECE; i++)
        same[i] = keys[7];
    uint64_t random = threads;
    evb_builder *builder = NULL;
    OK(evb_builder_open(the_store, name, &options, buffer_bytes, EVB_REPLACE, &builder));
    for (size_t end = count; end; end -= PIECE) {
        OK(evb_builder_add(builder, keys + end - PIECE, PIECE));
        OK(evb_builder_add(builder, keys + random_below(&random, count - PIECE), PIECE));
        OK(evb_builder_add(builder, same, PIECE));
    }
    OK(evb_builder_finish(builder, threads, NULL, NULL));
    evb_build_state state = *evb_builder_state(builder);
    evb_builder_close(builder);
    free(keys);
    ck_assert(state.keys_given == 3 * count && state.done == 1);
    return state;
}

START_TEST(order_repeats_buffer_and_threads_change_no_page)
{
    enum {
        MANY = 300000
    };
    double rate = _i ? 1e-9 : 1e-4; /* hashes of two words, and of one */
    build_the_filter(MANY, rate);
    ck_assert_uint_eq(find_range(the_filter, 0, MANY), MANY);
    for (unsigned way = 0; way < 4; way++) {
        bool small = way % 2;
        evb_build_state state =
            build_untidily("other", at_rate(rate), MANY, small ? MIB : 64 * MIB, 1 + way / 2 * 2);
        ck_assert((state.temporary_bytes > 0) == small);
        evb_filter *other = open_filter(the_store, "other");
        require_same_bits(the_filter, other);
        ck_assert_uint_eq(count_of(other), MANY);
        ck_assert_uint_eq(info_of(other, 0).bytes, state.bytes_written);
        OK(evb_close(other));
    }
    ck_assert_uint_eq(count_files(evb_store_location(the_store), "", NULL), 3);
}
END_TEST

/* `_i` planes hold a rate of 2^-_i with some to spare. */
START_TEST(every_width_answers_alike_on_every_processor)
{
    enum {
        LISTED = 5000,
        ASKED = 3 * LISTED
    };
    static bool answers[3][ASKED];
    build_range("seen", at_rate(fmax(ldexp(1.05, -_i), EVB_MIN_ERROR_RATE)), 0, LISTED);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, ASKED);
    for (int way = 0; way < 3; way++) {
        SYS(setenv("EVERBLOOM_SIMD", (const char *[]){"off", "avx2", ""}[way], 1));
        evb_filter *filter = open_filter(the_store, "seen");
        OK(evb_check_many(filter, keys, ASKED, answers[way]));
        for (size_t i = 0; i < ASKED; i++)
            REQUIRE(has_number(filter, i) == answers[0][i] && answers[way][i] == answers[0][i],
                    "way %d gives another answer for key %zu", way, i);
        ck_assert_uint_eq(count_true(answers[way], LISTED), LISTED);
        require_error_rate(filter, DECIMAL_KEYS, fmax(ldexp(1.05, -_i), 1e-4), ASKED);
        OK(evb_close(filter));
    }
    free(keys);
}
END_TEST

START_TEST(the_error_rate_holds_before_and_after_many_adds)
{
    enum {
        LISTED = 100000,
        PROBES = 2000000
    };
    double rate = (double[]){1e-2, 1e-3, 1e-4}[_i];
    evb_key *keys = make_keys(_i, 0, LISTED);
    OK(build_from(the_store, "seen", at_rate(rate), keys, LISTED));
    free(keys);
    the_filter = open_filter(the_store, "seen");
    require_error_rate(the_filter, _i, rate, PROBES);
    add_styled(the_filter, _i, LISTED, UINT64_C(3) * LISTED);
    require_error_rate(the_filter, _i, rate, PROBES);
    ck_assert_uint_eq(find_styled(the_filter, _i, 0, UINT64_C(4) * LISTED), UINT64_C(4) * LISTED);
    ck_assert(info_of(the_filter, EVB_READ_BITS).current_error_rate <= rate);
}
END_TEST

START_TEST(case_and_seed_count)
{
    const evb_key keys[] = {text_key("Apple"), text_key("APPLE"), text_key("")};
    evb_options options = at_rate(1e-9);
    options.flags = _i ? EVB_IGNORE_CASE : 0;
    OK(build_from(the_store, "seen", options, keys, LENGTH(keys)));
    options.seed = 42;
    OK(build_from(the_store, "other", options, keys, LENGTH(keys)));
    the_filter = open_filter(the_store, "seen");
    evb_filter *other = open_filter(the_store, "other");
    ck_assert(has_text(other, "Apple") && has_text(other, "") && has_text(other, "aPPLE") == _i);
    ck_assert_uint_eq(count_of(other), 3 - _i);
    size_t size = 0;
    unsigned char *one = read_whole_file(file_of(the_filter, 0).text, &size);
    unsigned char *two = read_whole_file(file_of(other, 0).text, &size);
    ck_assert(memcmp(one + HEADER_BYTES, two + HEADER_BYTES, PAGE) != 0);
    free(one);
    free(two);
    OK(evb_close(other));
}
END_TEST

static int stop(void *context, const evb_build_state *state)
{
    REQUIRE(state->done > 0 && state->done <= 1, "done is %g", state->done);
    if (context)
        SYS(raise(SIGKILL));
    return 99;
}

static void build_and_stop(int by_kill, void *context)
{
    (void)context;
    evb_options options = at_rate(1e-4);
    evb_key *keys = make_keys(DECIMAL_KEYS, NEVER_ADDED, 200000);
    evb_builder *builder = NULL;
    OK(evb_builder_open(the_store, "seen", &options, MIB, EVB_REPLACE, &builder));
    OK(evb_builder_add(builder, keys, 200000));
    FAILS(evb_builder_finish(builder, 1, stop, by_kill ? builder : NULL), 99, "stopped");
    evb_builder_close(builder);
    free(keys);
}

START_TEST(a_progress_function_can_stop_a_build)
{
    build_the_filter(KEYS, 1e-4);
    uint64_t before = fingerprint(evb_store_location(the_store));
    build_and_stop(false, NULL);
    ck_assert_uint_eq(fingerprint(evb_store_location(the_store)), before);
}
END_TEST

START_TEST(what_a_killed_build_left_goes_with_the_next_build_or_repair)
{
    const char *directory = evb_store_location(the_store);
    build_the_filter(KEYS, 1e-4);
    await_death(start_worker(build_and_stop, true, NULL));
    require_found_in(the_store, KEYS);
    ck_assert_uint_eq(count_files(directory, ".tmp", NULL), 1);
    if (_i)
        OK(evb_repair(the_store, NULL, NULL));
    else
        build_range("seen", at_rate(1e-4), 0, KEYS);
    ck_assert_uint_eq(count_files(directory, "", NULL), 2);
}
END_TEST

/* ---- As an ordinary filter ---- */

static void add_beside_others(int index, void *context)
{
    _Atomic unsigned char *wins = context;
    evb_filter *filter = open_filter(the_store, "seen");
    for (uint64_t key = 0; key < UINT64_C(3) * KEYS; key++)
        wins[key] += index % 2 ? add_number(filter, key) : add_range(filter, key, 1);
    OK(evb_close(filter));
}

static void race_to_add(runner_fn *run)
{
    build_the_filter(KEYS, 1e-9);
    ck_assert_uint_eq(add_range(the_filter, 0, KEYS), 0);
    ck_assert_uint_eq(info_of(the_filter, 0).added, 0);
    _Atomic unsigned char *wins = shared_memory((size_t)3 * KEYS);
    run(3, add_beside_others, (void *)wins);
    uint64_t won = 0;
    for (int key = 0; key < 3 * KEYS; key++) {
        REQUIRE(wins[key] <= (key >= KEYS), "key %d has %d winners", key, wins[key]);
        won += wins[key];
    }
    ck_assert_uint_ge(won, 2 * KEYS - 5); /* see "When nobody is told new" */
    evb_info info = info_of(the_filter, 0);
    ck_assert(info.capacity == KEYS && info.added == won && info.count == KEYS + won);
    ck_assert(info.file_count > 2 && !info.over_capacity);
    require_found(the_filter, 0, UINT64_C(3) * KEYS);
}

START_TEST(adds_grow_segments_with_one_winner_among_processes)
{
    race_to_add(run_workers);
}
END_TEST

START_TEST(adds_grow_segments_with_one_winner_among_threads)
{
    race_to_add(run_threads);
}
END_TEST

START_TEST(the_allow_list_and_clear_work)
{
    build_the_filter(KEYS, 1e-9);
    ck_assert(allow_text(the_filter, "7") && !has_text(the_filter, "7"));
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS - 1);
    ck_assert(add_text(the_filter, "7") && has_text(the_filter, "7"));
    OK(evb_clear(the_store, "seen"));
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), 0);
    ck_assert_uint_eq(add_range(the_filter, 0, 10), 10);
    require_found_in(the_store, 10);
}
END_TEST

static void replace_or_read(int index, void *context)
{
    atomic_bool *done = context;
    if (index) {
        while (!*done)
            require_found(the_filter, 0, 1000);
        return;
    }
    evb_options options = at_rate(1e-4);
    for (options.seed = 1; options.seed <= 5; options.seed++)
        build_untidily("seen", options, 100000, MIB, 3);
    *done = true;
}

START_TEST(readers_lose_no_key_while_threads_build_a_replacement)
{
    build_the_filter(1000, 1e-4);
    atomic_bool done = false;
    run_threads(2, replace_or_read, &done);
    ck_assert_uint_eq(info_of(the_filter, 0).seed, 5);
    require_found(the_filter, 0, 100000);
}
END_TEST

static int open_export(void)
{
    return open(scratch_path("export").text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

START_TEST(export_import_mirror_and_repair_keep_every_key)
{
    uint64_t listed = _i ? KEYS : 0;
    build_the_filter(listed, 1e-9);
    evb_store *copy = open_store("copy");
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
    require_found_in(copy, listed);
    add_range(the_filter, listed, KEYS);
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
    require_found_in(copy, listed + KEYS);
    evb_store_close(copy);

    evb_store *imported = open_store("imported");
    int fd = open_export();
    OK(evb_export(the_filter, fd));
    SYS(lseek(fd, 0, SEEK_SET));
    OK(evb_import(imported, "seen", fd, 0));
    close(fd);
    require_found_in(imported, listed + KEYS);
    SYS(unlink(catalog_of(imported).text));
    OK(evb_repair(imported, NULL, NULL));
    require_found_in(imported, listed + KEYS);
    evb_store_close(imported);
}
END_TEST

START_TEST(what_cannot_work_is_refused_by_name)
{
    build_the_filter(10, 1e-4);
    evb_options options = at_rate(1e-4);
    evb_builder *builder = NULL;
    evb_filter *fixed = create_filter(the_store, "fixed", sized(EVB_FIXED, 10, 1e-4));
    FAILS(evb_merge(the_filter, &fixed, 1), EVB_MISMATCH, "static");
    FAILS(evb_merge(fixed, &the_filter, 1), EVB_MISMATCH, "static");
    FAILS(evb_remove(the_filter, "1", 1, NULL), EVB_UNSUPPORTED, "static");
    FAILS(evb_create(the_store, "made", &options, 0, NULL), EVB_INVALID, "static");
    FAILS(evb_builder_open(the_store, "seen", &options, MIB, 0, &builder), EVB_EXISTS, "seen");
    OK(evb_close(fixed));
    require_found_in(the_store, 10);
}
END_TEST

/* ---- Damage ---- */

START_TEST(verify_finds_a_flipped_bit_in_any_page)
{
    build_range("seen", at_rate(1e-4), 0, (size_t[]){0, 3000, 600000}[_i]);
    evb_filter *filter = open_filter(the_store, "seen");
    struct test_path file = file_of(filter, 0);
    OK(evb_close(filter));
    size_t size = size_of(file.text);
    /* The last has more than one checksum. The others have a flip in every word. */
    for (size_t at = HEADER_BYTES; at < size; at += _i == 2 ? PAGE - 1 : 7) {
        flip_byte(file.text, at);
        REQUIRE(evb_verify(the_store, "seen", NULL, NULL) == EVB_DAMAGED, "missed byte %zu", at);
        flip_byte(file.text, at);
    }
    OK(evb_verify(the_store, "seen", NULL, NULL));
}
END_TEST

START_TEST(a_zeroed_page_is_an_error_and_never_absent)
{
    static bool present[KEYS];
    build_the_filter(KEYS, 1e-4);
    if (_i)
        add_text(the_filter, "added");
    struct test_path file = file_of(the_filter, 0);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    size_t size = 0;
    unsigned char *good = read_whole_file(file.text, &size);
    for (size_t at = HEADER_BYTES; at < size - (size_t)2 * PAGE; at += PAGE) {
        fill_bytes(file.text, at, 0, PAGE);
        FAILS(evb_check_many(the_filter, keys, KEYS, present), EVB_DAMAGED, "seen");
        ck_assert_uint_eq(count_true(present, KEYS), KEYS);
        int errors = 0;
        for (int i = 0; i < KEYS; i++) {
            int code = evb_check(the_filter, keys[i].data, keys[i].size, present);
            REQUIRE(present[0] && (!code || code == EVB_DAMAGED), "key %d gave %d", i, code);
            errors += code != 0;
        }
        ck_assert_int_gt(errors, 0);
        overwrite(file.text, at, good + at, PAGE);
        require_found(the_filter, 0, KEYS);
    }
    free(good);
    free(keys);
}
END_TEST

START_TEST(damage_is_never_copied_and_a_mirror_heals_its_copy)
{
    build_the_filter(KEYS, 1e-4);
    evb_store *copy = open_store("copy");
    const char *directory = evb_store_location(copy);
    OK(evb_mirror(the_store, directory, NULL));
    struct test_path file = file_of(the_filter, 0);
    /* In the first level, the checksums and the directory. */
    size_t at = _i ? size_of(file.text) - (size_t)(3 - _i) * PAGE : HEADER_BYTES + LINE;
    flip_byte(file.text, at);
    FAILS(evb_mirror(the_store, directory, NULL), EVB_DAMAGED, "seen");
    int fd = open_export();
    FAILS(evb_export(the_filter, fd), EVB_DAMAGED, "seen");
    close(fd);
    require_found_in(copy, KEYS);

    flip_byte(file.text, at);
    flip_byte(path_under(directory, strrchr(file.text, '/') + 1).text, at);
    FAILS(evb_verify(copy, NULL, NULL, NULL), EVB_DAMAGED, NULL);
    OK(evb_mirror(the_store, directory, NULL));
    require_found_in(copy, KEYS);
    evb_store_close(copy);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("static");
    TCase *tests = add_store_case(suite, "build");
    tcase_add_loop_test(tests, no_key_is_lost_from_a_list_of_any_small_size, 0, 3);
    tcase_add_loop_test(tests, an_empty_or_one_key_list_holds_just_that_and_takes_adds, 0, 2);
    tcase_add_loop_test(tests, order_repeats_buffer_and_threads_change_no_page, 0, 2);
    tcase_add_loop_test(tests, every_width_answers_alike_on_every_processor, 1, 51);
    tcase_add_loop_test(tests, the_error_rate_holds_before_and_after_many_adds, 0, KEY_STYLES);
    tcase_add_loop_test(tests, case_and_seed_count, 0, 2);
    tcase_add_test(tests, a_progress_function_can_stop_a_build);
    tcase_add_loop_test(tests, what_a_killed_build_left_goes_with_the_next_build_or_repair, 0, 2);
    tests = add_store_case(suite, "use");
    tcase_add_test(tests, adds_grow_segments_with_one_winner_among_processes);
    tcase_add_test(tests, the_allow_list_and_clear_work);
    tcase_add_loop_test(tests, export_import_mirror_and_repair_keep_every_key, 0, 2);
    tcase_add_test(tests, what_cannot_work_is_refused_by_name);
    tests = add_store_case(suite, "damage");
    tcase_add_loop_test(tests, verify_finds_a_flipped_bit_in_any_page, 0, 3);
    tcase_add_loop_test(tests, a_zeroed_page_is_an_error_and_never_absent, 0, 2);
    tcase_add_loop_test(tests, damage_is_never_copied_and_a_mirror_heals_its_copy, 0, 3);
    tests = add_store_case(suite, "threads");
    tcase_add_test(tests, adds_grow_segments_with_one_winner_among_threads);
    tcase_add_test(tests, readers_lose_no_key_while_threads_build_a_replacement);
    return suite;
}

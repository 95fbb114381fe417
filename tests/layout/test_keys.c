/* Adds and checks: what is a key, what is counted, and that every path sets the same bits. */
#include "support/support.h"

static void require_three_fruits(int index, void *context)
{
    (void)index, (void)context;
    evb_store *store = open_store("store");
    evb_filter *filter = open_filter(store, "seen");
    REQUIRE(count_of(filter) == 3 && info_of(filter, 0).count == 3, "the count is not 3");
    REQUIRE(has_text(filter, "pear") && !has_text(filter, "plum"), "wrong answers");
    OK(evb_close(filter));
    evb_store_close(store);
}

START_TEST(a_repeat_is_not_new_and_is_not_counted)
{
    static const evb_kind kinds[] = {EVB_FIXED, EVB_GROWING, EVB_EXPIRING};
    create_the_filter(kinds[_i], 100, 1e-4);
    ck_assert(add_text(the_filter, "apple"));
    ck_assert(add_text(the_filter, "pear"));
    ck_assert(add_text(the_filter, "orange"));
    ck_assert(!add_text(the_filter, "apple"));
    ck_assert_uint_eq(count_of(the_filter), 3);
    OK(evb_close(the_filter));
    the_filter = NULL;
    run_workers(1, require_three_fruits, NULL);
}
END_TEST

START_TEST(in_a_batch_the_first_copy_of_a_key_wins)
{
    enum {
        KEYS = 3000
    };
    create_the_filter(_i, KEYS, 1e-9);
    evb_key *keys = make_keys(URL_KEYS, 0, KEYS);
    bool expected[KEYS];
    bool is_new[KEYS];
    uint64_t random = 1;
    for (size_t i = 0; i < KEYS; i++) {
        expected[i] = i == 0 || random_below(&random, 2);
        if (!expected[i]) /* often from inside the prefetch window */
            keys[i] = keys[i - 1 - random_below(&random, i % 2 && i > 20 ? 20 : i)];
    }
    OK(evb_add_many(the_filter, keys, KEYS, is_new));
    ck_assert_mem_eq(is_new, expected, KEYS);
    free(keys);
}
END_TEST

START_TEST(batches_of_every_size_answer_as_single_calls_do)
{
    enum {
        KEYS = 1200
    };
    create_the_filter(_i, KEYS, 1e-4);
    /* First all misses, then all hits, then a mix: batches adapt to what they begin with. */
    for (uint64_t key = 200; key < KEYS; key += key < 400 ? 1 : 3)
        add_number(the_filter, key);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    for (size_t size = 0; size < 600; size++) {
        size_t first = size * 200 % 600;
        bool *present = malloc(size + !size); /* exact, for AddressSanitizer */
        OK(evb_check_many(the_filter, keys + first, size, present));
        for (size_t i = 0; i < size; i++)
            REQUIRE(present[i] == has_number(the_filter, first + i), "key %zu of %zu", i, size);
        free(present);
    }
    free(keys);
}
END_TEST

static void compare_batch(evb_filter *singly, uint64_t first, size_t size, bool adding)
{
    evb_key *keys = make_keys(DECIMAL_KEYS, first, size);
    bool *answers = malloc(size);
    memset(answers, true, size);
    OK((adding ? evb_add_many : evb_check_many)(the_filter, keys, size, answers));
    for (size_t i = 0; i < size; i++)
        REQUIRE(answers[i] == (adding ? add_number : has_number)(singly, first + i),
                "%s key %zu of %zu", adding ? "adding" : "checking", i, size);
    free(answers);
    free(keys);
}

/* A batch is probed in the way that suited the last, so each follows one of either sort. */
START_TEST(batches_of_hits_and_of_misses_in_turn_do_what_single_calls_do)
{
    evb_options options = sized(_i, _i == EVB_GROWING ? 1300 : 20000, 1e-4);
    the_filter = create_filter(the_store, "seen", options);
    evb_filter *singly = create_filter(the_store, "singly", options);
    uint64_t added = 0;
    for (size_t size = 1; size <= 1030; size = size == 70 ? 1020 : size + 1) {
        compare_batch(singly, added, size, true);
        compare_batch(singly, added + size / 2, size, true);
        added += size + size / 2;
        const uint64_t firsts[] = {added - size, NEVER_ADDED, added - 1,
                                   added - size, 0,           added - size / 2};
        for (int i = 0; i < LENGTH(firsts); i++)
            compare_batch(singly, firsts[i], size, false);
    }
    require_same_bits(the_filter, singly);
    ck_assert_uint_eq(count_of(the_filter), count_of(singly));
    OK(evb_close(singly));
}
END_TEST

START_TEST(keys_are_bytes_of_any_length)
{
    enum {
        LONGEST = 4 << 20
    };
    create_the_filter(_i, 1000, 1e-9);
    char *zeros = calloc(LONGEST, 1);
    bool answer = false;
    for (size_t size = 0; size <= LONGEST; size += size < 300 ? 1 : size) {
        OK(evb_add(the_filter, zeros, size, &answer));
        REQUIRE(answer, "%zu NULs were not new", size);
        OK(evb_check_many(the_filter, &(evb_key){zeros, size}, 1, &answer));
        REQUIRE(answer, "%zu NULs were not found", size);
    }
    OK(evb_add(the_filter, NULL, 0, &answer));
    ck_assert(!answer);
    OK(evb_add(the_filter, zeros, LONGEST, NULL));
    zeros[LONGEST - 1] = 1;
    OK(evb_check(the_filter, zeros, LONGEST, &answer));
    ck_assert(!answer);
    free(zeros);
}
END_TEST

START_TEST(ignore_case_folds_ascii_letters_only)
{
    evb_options options = sized(_i, 1000, 1e-9);
    options.flags = EVB_IGNORE_CASE;
    the_filter = create_filter(the_store, "seen", options);
    evb_filter *other = open_filter(the_store, "seen");
    char upper[700] = "";
    char lower[700] = "";
    for (size_t i = 0; i + 1 < sizeof upper; i++) {
        upper[i] = (char)('A' + i % 26);
        lower[i] = (char)('a' + i % 26);
        REQUIRE(add_text(the_filter, upper) && has_text(other, lower), "at length %zu", i + 1);
    }
    ck_assert(add_text(the_filter, "É") && add_text(the_filter, "é"));
    ck_assert(add_text(the_filter, "@") && add_text(the_filter, "`"));
    ck_assert(add_text(the_filter, "[") && add_text(the_filter, "{"));
    OK(evb_close(other));
}
END_TEST

START_TEST(another_seed_gives_other_false_positives)
{
    evb_options options = sized(EVB_FIXED, 10000, 0.1);
    the_filter = create_filter(the_store, "seen", options);
    options.flags = EVB_RANDOM_SEED;
    evb_filter *other = create_filter(the_store, "other", options);
    ck_assert_uint_ne(info_of(other, 0).seed, info_of(the_filter, 0).seed);
    add_range(the_filter, 0, 10000);
    add_range(other, 0, 10000);
    int in_one = 0;
    int in_both = 0;
    for (uint64_t key = NEVER_ADDED; key < NEVER_ADDED + 50000; key++) {
        in_one += has_number(the_filter, key);
        in_both += has_number(the_filter, key) && has_number(other, key);
    }
    ck_assert_int_lt(in_both, in_one / 4);
    OK(evb_close(other));
}
END_TEST

/* The linker's --wrap sends the library's calls here, to show which probe a handle really got. */
struct geometry;
const struct probe *real_choice(const struct geometry *, bool) __asm__("__real_choose_probe");
const struct probe *note_choice(const struct geometry *, bool) __asm__("__wrap_choose_probe");
static const struct probe *last_choice;

const struct probe *note_choice(const struct geometry *geometry, bool plain)
{
    last_choice = real_choice(geometry, plain);
    return last_choice;
}

static const double layout_rates[] = {0.5, 0.1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12, 1e-15};

START_TEST(plain_c_and_simd_set_the_same_bits)
{
    enum {
        KEYS = 20000,
        SINGLES = 2000
    };
    evb_options options = sized(EVB_FIXED, KEYS, layout_rates[_i / 3]);
    options.flags = (unsigned[]){0, EVB_COMPACT, EVB_FAST}[_i % 3];
    options.seed = (uint64_t)_i;
    SYS(unsetenv("EVERBLOOM_SIMD"));
    the_filter = create_filter(the_store, "simd", options);
    const struct probe *simd_choice = last_choice;
    evb_filter *plain = NULL;
    OK(evb_create(the_store, "plain", &options, EVB_OPEN_PLAIN_C | EVB_OPEN_NO_SYNC, &plain));
    REQUIRE(simd_choice && simd_choice != last_choice, "both handles got the same probe");
    /* Three times the capacity, so that there are false positives to agree on. */
    for (int style = 0; style < KEY_STYLES; style++) {
        ck_assert_uint_eq(add_styled(the_filter, style, SINGLES, KEYS),
                          add_styled(plain, style, SINGLES, KEYS));
        ck_assert_uint_eq(find_styled(the_filter, style, 0, 100000),
                          find_styled(plain, style, 0, 100000));
    }
    for (uint64_t key = 0; key < SINGLES; key++) {
        REQUIRE(has_number(the_filter, key) == has_number(plain, key), "check %" PRIu64, key);
        REQUIRE(add_number(the_filter, key) == add_number(plain, key), "add %" PRIu64, key);
    }
    require_same_bits(the_filter, plain);
    OK(evb_close(plain));
}
END_TEST

static bool has_simd(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("keys");
    TCase *tests = add_store_case(suite, "keys");
    tcase_add_loop_test(tests, a_repeat_is_not_new_and_is_not_counted, 0, 3);
    add_test_of_each_kind(tests, in_a_batch_the_first_copy_of_a_key_wins);
    add_test_of_each_kind(tests, batches_of_every_size_answer_as_single_calls_do);
    add_test_of_each_kind(tests, batches_of_hits_and_of_misses_in_turn_do_what_single_calls_do);
    add_test_of_each_kind(tests, keys_are_bytes_of_any_length);
    add_test_of_each_kind(tests, ignore_case_folds_ascii_letters_only);
    tcase_add_test(tests, another_seed_gives_other_false_positives);
    if (has_simd())
        tcase_add_loop_test(tests, plain_c_and_simd_set_the_same_bits, 0, 3 * LENGTH(layout_rates));
    else
        skip_case("plain C against SIMD", "this processor lacks AVX2 or BMI");
    tests = add_fast_case(suite);
    add_test_of_each_kind(tests, batches_of_hits_and_of_misses_in_turn_do_what_single_calls_do);
    return suite;
}

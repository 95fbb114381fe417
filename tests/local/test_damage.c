/* A damaged file gives an error that names it, never the answer "absent". */
#include "support/support.h"

enum {
    FIXED_HEADER_BYTES = 128,
    KEYS = 20000
};

static struct test_path damaged;
static off_t whole_size;

static evb_options options_for(evb_kind kind)
{
    return sized(kind, kind == EVB_GROWING || kind == EVB_DYNAMIC ? 5000 : KEYS, 1e-3);
}

/* Leaves a closed filter, and picks its oldest file: a growing or dynamic one has several. */
static void prepare(evb_kind kind)
{
    evb_filter *filter = create_filter(the_store, "seen", options_for(kind));
    add_range(filter, 0, KEYS);
    damaged = file_of(filter, 0);
    OK(evb_close(filter));
    size_t size = 0;
    free(read_whole_file(damaged.text, &size));
    whole_size = (off_t)size;
}

static void require_refused(void)
{
    FAILS(evb_open(the_store, "seen", 0, &the_filter), EVB_DAMAGED, damaged.text);
    FAILS(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &the_filter), EVB_DAMAGED, damaged.text);
    REQUIRE(!the_filter, "a failed open gave a handle");
}

START_TEST(every_flipped_bit_of_the_fixed_header_is_caught)
{
    prepare(_i);
    for (int bit = 0; bit < FIXED_HEADER_BYTES * 8; bit++) {
        flip_bit(damaged.text, bit);
        require_refused();
        flip_bit(damaged.text, bit);
    }
    the_filter = open_filter(the_store, "seen");
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS);
}
END_TEST

START_TEST(a_file_of_the_wrong_size_is_caught)
{
    prepare(_i);
    const off_t sizes[] = {
        whole_size + 1, whole_size - 1, whole_size - 4096, HEADER_BYTES, FIXED_HEADER_BYTES, 1, 0};
    for (int i = 0; i < LENGTH(sizes); i++) {
        SYS(truncate(damaged.text, sizes[i]));
        require_refused();
    }
    SYS(truncate(damaged.text, whole_size)); /* the right size again, but all zeros */
    require_refused();
}
END_TEST

START_TEST(a_missing_file_is_caught_and_not_made_again)
{
    prepare(_i);
    SYS(unlink(damaged.text));
    require_refused();
    evb_options options = options_for(_i);
    FAILS(evb_create(the_store, "seen", &options, EVB_IF_MISSING, &the_filter), EVB_DAMAGED,
          damaged.text);
}
END_TEST

START_TEST(the_file_of_another_filter_is_caught)
{
    prepare(EVB_FIXED);
    evb_filter *twin = create_filter(the_store, "twin", sized(EVB_FIXED, KEYS, 1e-3));
    struct test_path twins_file = file_of(twin, 0);
    OK(evb_close(twin));
    SYS(rename(twins_file.text, damaged.text));
    require_refused();
}
END_TEST

START_TEST(a_handle_that_meets_damage_answers_present)
{
    create_the_filter(_i ? EVB_DYNAMIC : EVB_GROWING, 100, 1e-3);
    evb_filter *grower = open_filter(the_store, "seen");
    add_range(grower, 0, KEYS);
    damaged = file_of(grower, 1);
    OK(evb_close(grower));
    SYS(unlink(damaged.text));
    for (int attempt = 0; attempt < 2; attempt++) {
        bool present = false;
        FAILS(evb_check(the_filter, "key", 3, &present), EVB_DAMAGED, damaged.text);
        ck_assert(present);
    }
}
END_TEST

static int count_listed(void *context, const char *name, const evb_info *info, const char *problem)
{
    bool is_damaged = strcmp(name, "seen") == 0;
    REQUIRE(is_damaged ? !info && strstr(problem, damaged.text) : info && !problem,
            "%s is listed wrongly", name);
    ++*(int *)context;
    return 0;
}

START_TEST(a_damaged_filter_hides_no_other_and_can_be_dropped)
{
    prepare(_i);
    OK(evb_close(create_filter(the_store, "sound", sized(EVB_FIXED, 10, 0.01))));
    SYS(truncate(damaged.text, 10));
    int listed = 0;
    FAILS(evb_list(the_store, count_listed, &listed), EVB_DAMAGED, damaged.text);
    ck_assert_int_eq(listed, 2);
    OK(evb_drop(the_store, "seen"));
    OK(evb_list(the_store, count_listed, &listed));
    ck_assert_uint_eq(segments_on_disk(), 1);
}
END_TEST

static void add_with_dynamic(TCase *tests, const TTest *test)
{
    add_test_of_each_kind(tests, test);
    tcase_add_loop_test(tests, test, EVB_DYNAMIC, EVB_DYNAMIC + 1);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("damage");
    TCase *tests = add_store_case(suite, "damage");
    add_with_dynamic(tests, every_flipped_bit_of_the_fixed_header_is_caught);
    add_with_dynamic(tests, a_file_of_the_wrong_size_is_caught);
    add_with_dynamic(tests, a_missing_file_is_caught_and_not_made_again);
    tcase_add_test(tests, the_file_of_another_filter_is_caught);
    tcase_add_loop_test(tests, a_handle_that_meets_damage_answers_present, 0, 2);
    add_with_dynamic(tests, a_damaged_filter_hides_no_other_and_can_be_dropped);
    return suite;
}

/* A crowd of writing handles, beside threads, forks and mirrors. */
#include "support/in_memory.h"
#include "support/support.h"

enum {
    FILTERS = 6,
    THREADS = 4
};

/* Whether a power cut would now leave it unclean. */
static bool is_recorded(size_t number)
{
    evb_filter *filter = open_numbered(the_store, number, EVB_OPEN_READ_ONLY);
    bool recorded = !info_of(filter, 0).first_add_waits;
    OK(evb_close(filter));
    return recorded;
}

START_TEST(a_mirror_of_a_crowd_is_unclean_only_where_it_has_written)
{
    create_many(the_store, FILTERS);
    struct handles lone = take_lone_places(the_store);
    struct handles crowd = open_many(the_store, FILTERS, 0);
    add_to_many((struct handles){crowd.at, 2});
    evb_store *copy = open_store("copy");
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
    ck_assert(count_unclean(copy) == 2 && numbered_is_unclean(copy, 0) &&
              numbered_is_unclean(copy, 1));
    require_keys_in_many(copy, 2);
    close_many(crowd);
    close_many(lone);
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
    ck_assert_uint_eq(count_unclean(copy), 0);
    evb_store_close(copy);
}
END_TEST

START_TEST(a_store_that_a_crowd_is_writing_is_not_mirrored_onto)
{
    create_many(the_store, FILTERS);
    evb_store *copy = open_store("copy");
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
    struct handles handles = open_many(copy, FILTERS, 0);
    struct handles more = {(evb_filter **)calloc(LONE_WRITERS, sizeof(evb_filter *)), LONE_WRITERS};
    for (size_t i = 0; i < more.count; i++)
        more.at[i] = open_numbered(copy, 0, 0);
    OK(evb_mirror(the_store, evb_store_location(copy), NULL));
    add_number(more.at[LONE_WRITERS - 1], 0);
    FAILS(evb_mirror(the_store, evb_store_location(copy), NULL), EVB_MISMATCH, "will not mirror");
    close_many(more);
    close_many(handles);
    evb_store_close(copy);
}
END_TEST

START_TEST(a_crowd_closes_quietly_after_its_store_is_deleted)
{
    create_many(the_store, FILTERS);
    struct handles lone = take_lone_places(the_store);
    struct handles crowd = open_many(the_store, FILTERS, 0);
    add_to_many(crowd);
    remove_tree(evb_store_location(the_store));
    close_many(crowd);
    close_many(lone);
    ck_assert(!exists(evb_store_location(the_store)));
}
END_TEST

/* Crowds form and end all the time, and each end, like each sync, clears what records it can. */
static void come_and_go(int index, void *seed)
{
    uint64_t random = *(uint64_t *)seed * THREADS + (uint64_t)index;
    for (int round = 0; round < sweep_size(150, 3000); round++) {
        size_t number = random_below(&random, FILTERS);
        evb_filter *filter =
            open_numbered(the_store, number, random_below(&random, 2) ? 0 : EVB_OPEN_NO_SYNC);
        if (random_below(&random, 3) == 0)
            OK(evb_begin_adds(&filter, 1));
        add_number(filter, number);
        if (random_below(&random, 4) == 0)
            OK(evb_store_sync(the_store));
        REQUIRE(is_recorded(number), "filter %zu has a writer and no record", number);
        OK(evb_close(filter));
        if (random_below(&random, 4) == 0)
            OK(evb_store_sync(the_store));
        usleep((useconds_t)random_below(&random, 2000));
    }
}

static void run_crowds(int index, void *context)
{
    (void)context;
    struct handles lone = index < 2 ? take_lone_places(the_store) : (struct handles){0};
    run_threads(2, come_and_go, &(uint64_t){(uint64_t)index + 1});
    close_many(lone);
}

static void require_no_record_after_a_sync(void)
{
    OK(evb_store_sync(the_store));
    for (size_t i = 0; i < FILTERS; i++)
        ck_assert(!is_recorded(i));
    require_keys_in_many(the_store, FILTERS);
}

START_TEST(no_writer_loses_its_record_among_two_crowds_and_lone_writers)
{
    create_many(the_store, FILTERS);
    run_workers(3, run_crowds, NULL);
    require_no_record_after_a_sync();
}
END_TEST

START_TEST(no_writer_loses_its_record_among_threads)
{
    create_many(the_store, FILTERS);
    struct handles lone = take_lone_places(the_store);
    OK(evb_close(lone.at[--lone.count])); /* for the threads to take in turn */
    run_threads(THREADS, come_and_go, &(uint64_t){1});
    close_many(lone);
    require_no_record_after_a_sync();
}
END_TEST

static void write_once(int index, void *context)
{
    (void)index, (void)context;
    evb_filter *filter = open_numbered(the_store, 0, 0);
    add_number(filter, 0);
    OK(evb_store_sync(the_store));
    OK(evb_store_totals(the_store, &(evb_totals)EVB_TOTALS_INIT));
    REQUIRE(is_recorded(0), "a child's filter has no record");
    OK(evb_close(filter));
}

static void fork_or_work(int index, void *forking)
{
    for (int i = 0; index == 0 && i < sweep_size(50, 1000); i++)
        await_worker(start_worker(write_once, 0, NULL));
    if (index == 0)
        *(atomic_bool *)forking = false;
    while (*(atomic_bool *)forking)
        write_once(0, NULL);
}

START_TEST(a_fork_amid_other_threads_calls_holds_up_nothing)
{
    create_many(the_store, FILTERS);
    struct handles lone = take_lone_places(the_store);
    atomic_bool forking = true;
    run_threads(3, fork_or_work, &forking);
    close_many(lone);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("many");
    TCase *tests = add_store_case(suite, "many");
    tcase_add_test(tests, a_mirror_of_a_crowd_is_unclean_only_where_it_has_written);
    tcase_add_test(tests, a_store_that_a_crowd_is_writing_is_not_mirrored_onto);
    tcase_add_test(tests, a_crowd_closes_quietly_after_its_store_is_deleted);
    tcase_add_test(tests, no_writer_loses_its_record_among_two_crowds_and_lone_writers);
#ifdef __SANITIZE_ADDRESS__ /* whose own allocator can be left locked by a fork */
    (void)a_fork_amid_other_threads_calls_holds_up_nothing;
#else
    tcase_add_test(tests, a_fork_amid_other_threads_calls_holds_up_nothing);
#endif
    tcase_add_test(add_store_case(suite, "threads"), no_writer_loses_its_record_among_threads);
    return suite;
}

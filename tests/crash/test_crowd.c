/* A crowd's one lock must keep every record that a writer needs, and leave none behind. */
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "calls.h"
#include "disk.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    FEW = 4,
    DESCRIPTORS = 1024,
    POWER_CUTS = 20
};

static struct handles lone;
static struct handles crowd;

static void form_crowd(unsigned flags)
{
    lone = take_lone_places(the_store);
    crowd = open_many(the_store, FEW, flags);
}

static void end_crowd(void)
{
    close_many(crowd);
    close_many(lone);
}

static size_t locks_on_the_store(void)
{
    struct stat status;
    char inode[32];
    char line[256];
    size_t count = 0;
    SYS(stat(evb_store_location(the_store), &status));
    (void)snprintf(inode, sizeof inode, ":%ju ", (uintmax_t)status.st_ino);
    FILE *locks = fopen("/proc/locks", "re");
    REQUIRE(locks, "/proc/locks: %m");
    while (fgets(line, sizeof line, locks))
        count += strstr(line, inode) != NULL;
    (void)fclose(locks);
    return count;
}

/* A worker and the test take turns. */
static _Atomic uint64_t *turn;

static void await_turn(uint64_t number)
{
    for (pid_t test = getppid(); *turn < number; usleep(100))
        REQUIRE(getppid() == test, "the test has ended");
}

static void let_the_test_go_on(void)
{
    await_turn(++*turn + 1);
}

static pid_t start_until_it_waits(worker_fn *work, int index)
{
    turn = shared_memory(sizeof *turn);
    pid_t worker = start_worker(work, index, NULL);
    await_progress(worker, turn, 1);
    return worker;
}

static void resume(pid_t worker)
{
    await_progress(worker, turn, ++*turn + 1);
}

static void finish(pid_t worker)
{
    ++*turn;
    await_worker(worker);
}

static size_t thousands(void)
{
    return (size_t)sweep_size(2000, 20000);
}

static void write_thousands(int killed, void *context)
{
    (void)context;
    SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}));
    struct handles all = open_many(the_store, thousands() + FEW, 0);
    add_to_many((struct handles){all.at, thousands()});
    size_t locks = locks_on_the_store(); /* the list may repeat a line when others change it */
    REQUIRE(locks > 0 && locks <= 2 * LONE_WRITERS, "%zu locks", locks);
    if (killed)
        (void)raise(SIGKILL);
    close_many(all);
}

/* The last few are open too, and never written. */
START_TEST(thousands_of_writers_are_clean_once_closed_and_unclean_if_killed)
{
    bool killed = _i;
    create_many(the_store, thousands() + FEW);
    (killed ? await_death : await_worker)(start_worker(write_thousands, killed, NULL));
    ck_assert_uint_eq(count_unclean(the_store), 0);
    reboot_machine();
    ck_assert_uint_eq(count_unclean(the_store), killed ? thousands() : 0);
    ck_assert(!numbered_is_unclean(the_store, thousands()));
    require_keys_in_many(the_store, thousands());
}
END_TEST

static void be_a_crowd(int flags, void *context)
{
    (void)context;
    form_crowd((unsigned)flags);
    add_number(crowd.at[0], 0);
    let_the_test_go_on();
    end_crowd();
}

START_TEST(a_writer_that_closes_beside_a_crowd_is_on_disk_and_clean_when_it_ends)
{
    disk_attach(scratch_path("store").text);
    create_many(the_store, FEW);
    pid_t other = start_until_it_waits(be_a_crowd, 0);
    disk_flush();
    disk_record();
    evb_filter *filter = open_numbered(the_store, 1, 0);
    add_number(filter, 1);
    OK(evb_close(filter));
    unsigned closed = disk_pause();
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 2);
    finish(other);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);

    for (uint64_t seed = 1; seed <= POWER_CUTS; seed++) {
        disk_cut_power(closed, seed, scratch_path("after").text);
        evb_store *after = open_store("after");
        filter = open_numbered(after, 1, EVB_OPEN_READ_ONLY);
        ck_assert(has_number(filter, 1));
        OK(evb_close(filter));
        evb_store_close(after);
    }
}
END_TEST

START_TEST(the_end_of_a_crowd_does_not_speak_for_a_writer_that_goes_on)
{
    bool in_second_crowd = _i;
    create_many(the_store, FEW);
    pid_t other = start_until_it_waits(be_a_crowd, 0);
    struct handles places = in_second_crowd ? take_lone_places(the_store) : (struct handles){0};
    evb_filter *filter = open_numbered(the_store, 1, 0);
    add_number(filter, 1);
    finish(other);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), in_second_crowd ? 2 : 1);
    OK(evb_close(filter));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
    close_many(places);
}
END_TEST

START_TEST(a_crowd_that_does_not_sync_leaves_that_to_a_sync_of_the_store)
{
    create_many(the_store, FEW);
    pid_t other = start_until_it_waits(be_a_crowd, EVB_OPEN_NO_SYNC);
    OK(evb_store_sync(the_store));
    finish(other);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

START_TEST(the_end_of_a_crowd_leaves_alone_a_store_that_has_taken_the_place_of_its_own)
{
    create_many(the_store, FEW);
    pid_t other = start_until_it_waits(be_a_crowd, 0);
    SYS(rename(scratch_path("store").text, scratch_path("moved").text));
    create_many(the_store, FEW);
    the_filter = open_numbered(the_store, 1, 0);
    add_number(the_filter, 1);
    finish(other);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
}
END_TEST

static void close_inherited(int index, void *context)
{
    (void)index, (void)context;
    end_crowd();
}

START_TEST(a_child_that_closes_its_handles_does_not_speak_for_its_parent)
{
    create_many(the_store, FEW);
    form_crowd(0);
    add_to_many(crowd);
    run_workers(1, close_inherited, NULL);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), FEW);
    end_crowd();
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

static void add_later(int index, void *context)
{
    (void)index, (void)context;
    let_the_test_go_on();
    add_to_many(crowd);
    let_the_test_go_on();
    end_crowd();
}

START_TEST(a_child_goes_on_writing_after_its_parent_has_closed)
{
    bool parent_writes = _i;
    create_many(the_store, FEW);
    form_crowd(0);
    if (parent_writes)
        add_to_many(crowd);
    pid_t child = start_until_it_waits(add_later, 0);
    end_crowd();
    resume(child);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), FEW);
    finish(child);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

START_TEST(a_parent_goes_on_writing_after_a_child_that_wrote_first)
{
    create_many(the_store, FEW);
    form_crowd(0);
    pid_t child = start_until_it_waits(add_later, 0);
    resume(child);
    finish(child);
    add_number(crowd.at[0], FEW);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), FEW);
    end_crowd();
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

/* As a daemon does. It never uses the handles that it inherited. */
static void close_descriptors_and_open_anew(int index, void *context)
{
    (void)index, (void)context;
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS; fd++)
        (void)close(fd);
    evb_filter *filter = open_numbered(the_store, 0, 0);
    add_number(filter, FEW);
    let_the_test_go_on();
    OK(evb_close(filter));
}

START_TEST(the_new_handles_of_a_child_do_not_rest_on_its_parents_lock)
{
    create_many(the_store, FEW);
    form_crowd(0);
    add_to_many(crowd);
    pid_t child = start_until_it_waits(close_descriptors_and_open_anew, 0);
    end_crowd();
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
    finish(child);
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
}
END_TEST

START_TEST(a_crowd_follows_swaps_renames_and_drops)
{
    create_many(the_store, FEW + 1);
    form_crowd(0);
    add_to_many(crowd);
    OK(evb_clear(the_store, numbered(0).text));
    OK(evb_rename(the_store, numbered(FEW).text, numbered(1).text, EVB_REPLACE));
    OK(evb_rename(the_store, numbered(2).text, "renamed", 0));
    OK(evb_drop(the_store, numbered(3).text));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
    for (size_t i = 0; i < 3; i++)
        ck_assert(add_number(crowd.at[i], i) == (i < 2));
    FAILS(evb_add(crowd.at[3], "key", 3, NULL), EVB_DROPPED, numbered(3).text);
    OK(evb_store_sync(the_store));
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 3);
    end_crowd();
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
    require_keys_in_many(the_store, 2);
}
END_TEST

START_TEST(letting_a_filter_go_and_taking_it_up_again_changes_no_file)
{
    create_many(the_store, FEW);
    form_crowd(EVB_OPEN_NO_SYNC);
    add_to_many(crowd);
    OK(evb_close(crowd.at[0]));
    OK(evb_store_sync(the_store));
    plan_fault(CHANGES, 0, EIO);
    for (uint64_t key = FEW; key < 2 * FEW; key++) {
        evb_filter *filter = open_numbered(the_store, 0, EVB_OPEN_NO_SYNC);
        ck_assert(!info_of(filter, EVB_BRIEF).first_add_waits && add_number(filter, key));
        OK(evb_close(filter));
    }
    ck_assert_ptr_null(end_fault());
    ck_assert_uint_eq(unclean_after_a_power_cut(the_store), FEW);
    crowd.at[0] = NULL;
    end_crowd();
}
END_TEST

/* The record that a handle saw on opening is gone by its first add. */
START_TEST(a_crowd_that_has_not_written_keeps_no_record)
{
    create_many(the_store, FEW);
    lone = take_lone_places(the_store);
    for (int round = 0; round < 2; round++) {
        struct handles earlier = open_many(the_store, FEW, EVB_OPEN_NO_SYNC);
        add_to_many(earlier);
        close_many(earlier);
        crowd = open_many(the_store, FEW, 0);
        OK(evb_store_sync(the_store));
        ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 0);
        add_number(crowd.at[0], FEW);
        ck_assert_uint_eq(unclean_after_a_power_cut(the_store), 1);
        close_many(crowd);
    }
    close_many(lone);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("crowd");
    TCase *tests = add_store_case(suite, "crowd");
    tcase_add_loop_test(tests, thousands_of_writers_are_clean_once_closed_and_unclean_if_killed, 0,
                        2);
    tcase_add_test(tests, a_writer_that_closes_beside_a_crowd_is_on_disk_and_clean_when_it_ends);
    tcase_add_loop_test(tests, the_end_of_a_crowd_does_not_speak_for_a_writer_that_goes_on, 0, 2);
    tcase_add_test(tests, a_crowd_that_does_not_sync_leaves_that_to_a_sync_of_the_store);
    tcase_add_test(tests,
                   the_end_of_a_crowd_leaves_alone_a_store_that_has_taken_the_place_of_its_own);
    tcase_add_test(tests, a_child_that_closes_its_handles_does_not_speak_for_its_parent);
    tcase_add_loop_test(tests, a_child_goes_on_writing_after_its_parent_has_closed, 0, 2);
    tcase_add_test(tests, a_parent_goes_on_writing_after_a_child_that_wrote_first);
    tcase_add_test(tests, the_new_handles_of_a_child_do_not_rest_on_its_parents_lock);
    tcase_add_test(tests, a_crowd_follows_swaps_renames_and_drops);
    tcase_add_test(tests, letting_a_filter_go_and_taking_it_up_again_changes_no_file);
    tcase_add_test(tests, a_crowd_that_has_not_written_keeps_no_record);
    return suite;
}

/* Other Unix users: one who may only read, and several who share a store through its group. */
#include <grp.h>
#include <sys/stat.h>

#include "support/support.h"

enum {
    FIRST_USER = 60001,
    GROUP = 60000,
    KEYS = 20000
};

static void become_user(int index)
{
    SYS(setgroups(0, NULL));
    SYS(setgid(GROUP));
    SYS(setuid((uid_t)(FIRST_USER + index)));
}

static int count_readable(void *count, const char *name, const evb_info *info, const char *problem)
{
    REQUIRE(info, "%s: %s", name, problem);
    ++*(int *)count;
    return 0;
}

static void read_only(int index, void *barrier)
{
    become_user(index);
    evb_filter *filter = NULL;
    evb_options options = EVB_OPTIONS_INIT;
    FAILS(evb_open(the_store, "seen", 0, &filter), EVB_READ_ONLY, "seen");
    FAILS(evb_create(the_store, "mine", &options, 0, NULL), EVB_READ_ONLY, NULL);
    FAILS(evb_drop(the_store, "seen"), EVB_READ_ONLY, NULL);
    FAILS(evb_clear(the_store, "seen"), EVB_READ_ONLY, NULL);
    int listed = 0;
    OK(evb_list(the_store, count_readable, &listed));
    OK(evb_verify(the_store, NULL, NULL, NULL));
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &filter));
    REQUIRE(listed == 1 && has_text(filter, "key") && !has_text(filter, "0"), "wrong answers");

    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    REQUIRE(find_range(filter, 0, KEYS) == KEYS && !has_text(filter, "key"), "a change was missed");
    OK(evb_close(filter));
}

static void write_meanwhile(void *barrier)
{
    pthread_barrier_wait(barrier);
    add_range(the_filter, 0, KEYS);
    allow_text(the_filter, "key");
    pthread_barrier_wait(barrier);
}

static void read_or_write(int index, void *barrier)
{
    if (index)
        read_only(index, barrier);
    else
        write_meanwhile(barrier);
}

START_TEST(a_user_who_may_only_read_checks_lists_and_follows_changes)
{
    create_the_filter(_i, _i == EVB_GROWING ? 100 : KEYS, 1e-6);
    add_text(the_filter, "key");
    pthread_barrier_t *barrier = shared_memory(sizeof *barrier);
    init_barrier(barrier, 2);
    run_workers(2, read_or_write, barrier);
}
END_TEST

static void write_as_member(int index, void *context)
{
    (void)context;
    become_user(index);
    umask(007);
    evb_filter *filter = NULL;
    evb_options options = sized(EVB_GROWING, 100, 1e-6);
    OK(evb_create(the_store, "seen", &options, EVB_IF_MISSING, &filter));
    if (index == 1)
        OK(evb_clear(the_store, "seen"));
    add_range(filter, (uint64_t)index * KEYS, KEYS);
    OK(evb_close(filter));
}

START_TEST(members_of_a_group_share_a_store)
{
    const char *directory = evb_store_location(the_store);
    SYS(mkdir(directory, 0));
    SYS(chown(directory, 0, GROUP));
    SYS(chmod(directory, 02770));
    for (int member = 0; member < 3; member++)
        await_worker(start_worker(write_as_member, member, NULL));
    the_filter = open_filter(the_store, "seen");
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), 0);
    ck_assert_uint_eq(find_range(the_filter, KEYS, KEYS + KEYS), KEYS + KEYS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("users");
    if (geteuid() != 0) {
        skip_case("users", "only root can become other users");
        return suite;
    }
    TCase *tests = add_store_case(suite, "users");
    add_test_of_each_kind(tests, a_user_who_may_only_read_checks_lists_and_follows_changes);
    tcase_add_test(tests, members_of_a_group_share_a_store);
    return suite;
}

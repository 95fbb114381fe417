/* Growing and expiring filters on one server, with one client held while another goes on. */
#include <fcntl.h>
#include <stdlib.h>

#include "hooks.h"
#include "stored.h"
#include "support/clock.h"

enum {
    SOME = 100,    /* keys from 0, which the clients race for */
    FILLER = 10000 /* the first of those that only make a filter grow */
};

static const struct {
    evb_kind kind;
    unsigned flags;
} VARIANTS[] = {
    {EVB_GROWING, 0},
    {EVB_EXPIRING, 0},
    {EVB_EXPIRING, EVB_AUTO_CAPACITY},
    {EVB_EXPIRING, EVB_REFRESH},
    {EVB_EXPIRING, EVB_REFRESH | EVB_AUTO_CAPACITY},
};

enum {
    GROWING,
    EXPIRING,
    AUTOMATIC,
    REFRESHING,
    VARIANT_COUNT = LENGTH(VARIANTS)
};

static struct server *server;
static evb_store *store;
static evb_filter *filter;
static evb_filter *other;
static uint64_t fillers;
static uint64_t won_by_other;

static void set_up(void)
{
    server = start_server();
    store = connect_to(server);
    fillers = won_by_other = 0;
}

static void tear_down(void)
{
    require_tidy(server, 1);
    OK(evb_close(filter));
    OK(evb_close(other));
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), 0);
    evb_store_close(store);
    end_hooks();
}

static void create_with(evb_options options)
{
    filter = create_filter(store, "seen", options);
    other = open_filter(store, "seen");
}

static void create(int variant)
{
    evb_options options = sized(VARIANTS[variant].kind, 500, 1e-9);
    options.flags = VARIANTS[variant].flags;
    create_with(options);
}

static struct stored_segment newest(void)
{
    struct stored_filter stored = stored_filter(server, "seen");
    return stored.segments[stored.count - 1];
}

static void append_segment(void)
{
    uint64_t before = newest().id;
    if (info_of(other, 0).kind == EVB_EXPIRING)
        move_server_clock(DAY_MS / 2);
    for (; newest().id == before; fillers += SOME)
        ck_assert_uint_eq(add_range(other, FILLER + fillers, SOME), SOME);
}

static void append_and_add(void)
{
    append_segment();
    won_by_other += add_range(other, 0, SOME);
}

static void require_won_once(uint64_t won)
{
    ck_assert_uint_eq(won + won_by_other, SOME);
    ck_assert_uint_eq(find_range(other, 0, SOME), SOME);
    ck_assert_uint_eq(count_of(other), SOME + fillers);
}

/* Each wins in a segment of its own, and only the entry can tell the held one so. */
START_TEST(a_writer_to_a_closed_segment_loses_to_one_in_the_next)
{
    create(_i);
    when_at(BEFORE_WRITE, append_and_add);
    require_won_once(add_range(filter, 0, SOME));
    ck_assert_uint_eq(won_by_other, SOME);
}
END_TEST

START_TEST(a_writer_held_after_its_write_still_wins)
{
    create(_i);
    when_at(AFTER_WRITE, append_and_add);
    require_won_once(add_range(filter, 0, SOME));
    ck_assert_uint_eq(won_by_other, 0);
}
END_TEST

static void append_add_and_append(void)
{
    append_and_add();
    append_segment();
}

START_TEST(a_writer_that_missed_two_segments_looks_in_both)
{
    create(_i);
    when_at(BEFORE_WRITE, append_add_and_append);
    require_won_once(add_range(filter, 0, SOME));
}
END_TEST

START_TEST(a_check_goes_on_in_a_segment_that_came_meanwhile)
{
    create(_i);
    when_at(BEFORE_CHECK, append_and_add);
    ck_assert_uint_eq(find_range(filter, 0, SOME), SOME);
}
END_TEST

static void outlive_the_first_segment(void)
{
    uint64_t first = stored_filter(server, "seen").segments[0].id;
    while (stored_filter(server, "seen").segments[0].id == first)
        append_segment();
}

START_TEST(a_call_held_until_its_segment_is_deleted_goes_on)
{
    create(_i);
    when_at(BEFORE_WRITE, outlive_the_first_segment);
    ck_assert_uint_eq(add_range(filter, 0, SOME), SOME);
    ck_assert_uint_eq(find_range(other, 0, SOME), SOME);
    when_at(BEFORE_CHECK, outlive_the_first_segment);
    ck_assert_uint_eq(find_range(filter, NEVER_ADDED, SOME), 0);
}
END_TEST

enum {
    LONG_BATCH = 4000
};

static uint64_t added_before_swap;

static void swap_once_it_has_grown_twice(void)
{
    if (stored_filter(server, "seen").count < 3) {
        when_at(BEFORE_WRITE, swap_once_it_has_grown_twice);
        return;
    }
    added_before_swap = find_range(other, 0, LONG_BATCH);
    OK(evb_rename(store, "next", "seen", EVB_REPLACE));
}

START_TEST(a_batch_that_grew_one_filter_starts_a_time_step_in_the_next)
{
    evb_options options = sized(EVB_EXPIRING, 500, 1e-9);
    options.flags = EVB_AUTO_CAPACITY;
    evb_filter *next = create_filter(store, "next", options);
    for (uint64_t step = 0; step < 5; step++) {
        move_server_clock(DAY_MS / 4);
        add_number(next, NEVER_ADDED - 1 - step);
    }
    for (; stored_filter(server, "next").count < 8; fillers += 1000)
        add_range(next, FILLER + fillers, 1000);
    OK(evb_close(next));
    move_server_clock(3 * (int64_t)DAY_MS);
    create_with(sized(EVB_GROWING, 16, 1e-9));
    when_at(BEFORE_WRITE, swap_once_it_has_grown_twice);
    add_range(filter, 0, LONG_BATCH);
    uint64_t left = LONG_BATCH - added_before_swap;
    ck_assert_uint_gt(left, 0);
    ck_assert_uint_eq(find_range(other, added_before_swap, left), left);
}
END_TEST

static void take_over(void)
{
    end_lease(server, "seen");
    won_by_other += add_range(other, 0, SOME);
}

START_TEST(a_writer_that_stalls_while_it_makes_a_segment_gives_way)
{
    create(EXPIRING);
    move_server_clock(DAY_MS / 2);
    when_at(BEFORE_TOUCH, take_over);
    require_won_once(add_range(filter, 0, SOME));
    ck_assert_uint_eq(stored_filter(server, "seen").count, 2);
}
END_TEST

static void take_over_each_time(void)
{
    end_lease(server, "seen");
    FAILS(evb_rename(store, "seen", "taken", 0), EVB_EXISTS, "taken");
    when_at(BEFORE_TOUCH, take_over_each_time);
}

START_TEST(a_writer_that_is_always_ousted_gives_up)
{
    create(EXPIRING);
    OK(evb_close(create_filter(store, "taken", sized(EVB_FIXED, 10, 0.1))));
    move_server_clock(DAY_MS / 2);
    when_at(BEFORE_TOUCH, take_over_each_time);
    FAILS(evb_add(filter, "one", 3, NULL), EVB_BUSY, "cannot make room");
    when_at(BEFORE_TOUCH, NULL);
    ck_assert(add_text(filter, "one"));
    OK(evb_drop(store, "taken"));
}
END_TEST

/* Key 0 is added again and again, and key 1 once. */
START_TEST(keys_last_for_their_ttl_and_their_shards_are_deleted)
{
    create(_i);
    bool refreshes = VARIANTS[_i].flags & EVB_REFRESH;
    struct stored_segment first = newest();
    struct test_path shard = first_shard(server, &first);
    ck_assert_uint_eq(add_range(filter, 0, 2), 2);
    for (int quarter = 1; quarter <= 12; quarter++) {
        move_server_clock(DAY_MS / 4);
        if (quarter <= 4 || quarter >= 6)
            ck_assert_int_eq(has_number(other, 1), quarter <= 4);
        if (quarter <= 4 || refreshes)
            ck_assert(!add_number(filter, 0));
        ck_assert(add_number(filter, FILLER + (uint64_t)quarter));
        require_tidy(server, 1);
    }
    ck_assert_int_eq(has_number(other, 0), refreshes);
    ck_assert_int_eq(ask(server, "EXISTS %s", shard.text)->integer, 0);
    ck_assert_uint_le(stored_filter(server, "seen").count, 7);
    move_server_clock(3 * DAY_MS / 2); /* with no writer */
    ck_assert(!has_number(other, FILLER + 12) && count_of(other) == 0);
}
END_TEST

START_TEST(time_is_the_servers)
{
    stop_clock();
    int64_t before = server_ms(server);
    create(EXPIRING);
    ck_assert_int_ge((int64_t)newest().start_ms, before);
    ck_assert_int_le((int64_t)newest().start_ms, server_ms(server));
    ck_assert(add_text(filter, "one"));
    move_clock(before - clock_ms() + INT64_C(10) * DAY_MS);
    ck_assert(has_text(other, "one") && !add_text(other, "one") && add_text(other, "two"));
    ck_assert_uint_eq(count_of(other), 2);
    ck_assert_uint_eq(stored_filter(server, "seen").count, 1);
}
END_TEST

START_TEST(the_error_rate_holds_after_growth)
{
    enum {
        KEYS = 12000
    };
    evb_options options = sized(VARIANTS[_i].kind, 100, 1e-2);
    options.flags = VARIANTS[_i].flags;
    create_with(options);
    uint64_t won = add_range(filter, 0, KEYS);
    ck_assert_uint_gt(won, KEYS * 99 / 100);
    ck_assert_uint_eq(count_of(other), won);
    ck_assert_uint_ge(stored_filter(server, "seen").count, _i == GROWING ? 2 : 3);
    ck_assert_uint_eq(find_range(other, 0, KEYS), KEYS);
    require_error_rate(other, DECIMAL_KEYS, 1e-2, 10000);
    ck_assert_double_le(info_of(other, EVB_READ_BITS).current_error_rate, 1e-2);
}
END_TEST

START_TEST(repeats_take_no_room)
{
    create(GROWING);
    uint64_t room = newest().room;
    for (int round = 0; round < 2; round++)
        ck_assert_uint_eq(add_range(round ? other : filter, 0, room), round ? 0 : room);
    ck_assert_uint_eq(stored_filter(server, "seen").count, 1);
    ck_assert(add_number(filter, room));
    ck_assert_uint_eq(stored_filter(server, "seen").count, 2);
}
END_TEST

/* In the older or the newer segment, of either kind. */
START_TEST(a_lost_shard_is_an_error)
{
    create(_i / 2);
    add_range(filter, 0, SOME);
    append_segment();
    struct stored_filter stored = stored_filter(server, "seen");
    ask(server, "DEL %s", first_shard(server, &stored.segments[_i % 2]).text);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, 2 * (size_t)SOME);
    bool answers[2 * SOME];
    int sink = open("/dev/null", O_WRONLY);
    for (int round = 0; round < 2; round++) {
        FAILS(evb_check_many(filter, keys, LENGTH(answers), answers), EVB_DAMAGED, "lost");
        FAILS(evb_add_many(filter, keys, LENGTH(answers), answers), EVB_DAMAGED, "lost");
        ck_assert_uint_eq(count_true(answers, SOME), 0);
        FAILS(evb_sync(filter), EVB_DAMAGED, "lost");
        FAILS(evb_export(filter, sink), EVB_DAMAGED, "lost");
    }
    ck_assert_str_eq(listed(store, EVB_DAMAGED), "seen!,");
    OK(evb_clear(store, "seen"));
    ck_assert(add_number(filter, 0));
    SYS(close(sink));
    free(keys);
}
END_TEST

START_TEST(a_renewed_key_counts_once)
{
    enum {
        ROOM = 3000
    };
    evb_options options = sized(EVB_EXPIRING, ROOM, 1e-9);
    options.flags = EVB_REFRESH;
    create_with(options);
    for (int step = 0; step < 4; step++) {
        move_server_clock(DAY_MS / 2);
        add_range(filter, 0, ROOM - 1);
    }
    for (int reads = 0; reads < 2; reads++) {
        evb_info info = info_of(filter, reads ? EVB_READ_BITS : 0);
        ck_assert(!info.over_capacity);
        ck_assert_double_eq_tol((double)info.estimated_count, ROOM, ROOM / 20.0);
    }
    evb_filter *refusing = NULL;
    OK(evb_open(store, "seen", EVB_OPEN_FAIL_WHEN_FULL, &refusing));
    ck_assert(add_text(refusing, "last"));
    FAILS(evb_add(refusing, "more", 4, NULL), EVB_FULL, "full");
    OK(evb_close(refusing));
}
END_TEST

static void leave_free(long long bytes)
{
    ask(server, "CONFIG SET maxmemory %lld", info_value(server, "used_memory:") + bytes);
}

static void fill_server(void)
{
    ask(server, "CONFIG SET maxmemory 1");
}

START_TEST(a_server_with_no_room_for_a_segment_loses_nothing)
{
    create_with(sized(EVB_GROWING, 1000000, 1e-9));
    struct stored_segment first = newest();
    struct test_path shard = first_shard(server, &first);
    /* Its load, as if it had taken all but a few of its keys. */
    ask(server, "BITFIELD %s SET i64 %llu %llu", shard.text,
        (unsigned long long)(first.shard_pages * 4096 + 16) * 8,
        (unsigned long long)first.room - SOME);
    leave_free(4 << 20);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, 2 * (size_t)SOME);
    bool is_new[2 * SOME];
    FAILS(evb_add_many(filter, keys, LENGTH(is_new), is_new), EVB_NO_SPACE, "cannot make room");
    ck_assert(count_true(is_new, SOME) == SOME && count_true(is_new + SOME, SOME) == 0);
    ck_assert_uint_eq(find_range(other, 0, LENGTH(is_new)), SOME);
    ck_assert_uint_eq(add_range(other, 0, SOME), 0);
    require_tidy(server, 1);
    ask(server, "CONFIG SET maxmemory 0");
    ck_assert_uint_eq(add_range(filter, 0, LENGTH(is_new)), SOME);
    fill_server();
    ck_assert_uint_eq(find_range(other, 0, LENGTH(is_new)), LENGTH(is_new));
    free(keys);
}
END_TEST

START_TEST(a_full_server_gives_up_expired_segments_and_no_others)
{
    create_with(sized(EVB_EXPIRING, 1000000, 1e-9));
    append_segment();
    leave_free(2 << 20);
    move_server_clock(DAY_MS / 2);
    FAILS(evb_add(filter, "one", 3, NULL), EVB_NO_SPACE, "cannot make room");
    ck_assert_uint_eq(stored_filter(server, "seen").count, 2);
    move_server_clock(DAY_MS / 2);
    ck_assert(add_text(filter, "one"));
    ck_assert_uint_eq(find_range(other, FILLER, SOME), SOME);
}
END_TEST

/* Small keys, so that the server goes on evicting them between commands. */
static void fill_with_cache(const char *policy)
{
    ask(server, "EVAL %s 0",
        "for i = 1, 30000 do redis.call('SET', i, string.rep('x', 500), 'EX', 9999) end");
    ask(server, "CONFIG SET maxmemory-policy %s", policy);
    leave_free(64 << 10);
}

START_TEST(a_full_cache_evicts_its_own_keys_for_a_filter_and_its_steps)
{
    fill_with_cache("volatile-lru");
    create_with(sized(EVB_EXPIRING, 300000, 1e-9));
    for (uint64_t step = 0; step < 3; step++) {
        ck_assert_uint_eq(add_range(filter, step * SOME, SOME), SOME);
        move_server_clock(step < 2 ? DAY_MS / 2 : 0);
    }
    export_to(filter, "export");
    OK(import_from(store, "copy", "export", 0));
    OK(evb_drop(store, "copy"));
    ck_assert_uint_eq(find_range(other, 0, 3 * (size_t)SOME), 3 * (size_t)SOME);
    ck_assert_int_gt(info_value(server, "evicted_keys:"), 0);
    ask(server, "EVAL %s 0", "for i = 1, 30000 do redis.call('DEL', i) end");
}
END_TEST

static const char *const POLICIES[] = {"noeviction", "allkeys-lru", "volatile-ttl"};

START_TEST(a_filter_that_a_full_cache_cannot_hold_is_refused)
{
    create(GROWING);
    add_range(filter, 0, SOME);
    ask(server, "SETRANGE kept %d x", 15 << 20);
    fill_with_cache(POLICIES[_i]);
    evb_options options = sized(EVB_FIXED, 10000000, 1e-4); /* under maxmemory, over the cache */
    FAILS(evb_create(store, "large", &options, 0, NULL), EVB_NO_SPACE, _i < 2 ? "free" : "OOM");
    ck_assert_str_eq(listed(store, 0), "seen,");
    ck_assert_uint_eq(find_range(other, 0, SOME), SOME);
    ck_assert(_i == 2 || info_value(server, "evicted_keys:") == 0);
    ck_assert_int_eq(ask(server, "DEL kept")->integer, 1);
    ask(server, "EVAL %s 0", "for i = 1, 30000 do redis.call('DEL', i) end");
}
END_TEST

static void append_and_fill_server(void)
{
    append_segment();
    fill_server();
}

/* The key has its bits, so no later add is told "new" either. */
START_TEST(an_add_that_cannot_reach_the_next_segment_is_in_doubt)
{
    create(GROWING);
    when_at(AFTER_WRITE, append_and_fill_server);
    bool is_new = true;
    FAILS(evb_add(filter, "one", 3, &is_new), EVB_OUTCOME_UNKNOWN, "OOM");
    ck_assert(!is_new && has_text(other, "one"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis segments");
    TCase *tests = add_server_case(suite, "segments");
    if (!tests)
        return suite;
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_writer_to_a_closed_segment_loses_to_one_in_the_next, 0,
                        VARIANT_COUNT);
    /* With refresh the other's renewal comes first, and then nobody wins. */
    tcase_add_loop_test(tests, a_writer_held_after_its_write_still_wins, 0, REFRESHING);
    tcase_add_loop_test(tests, a_writer_that_missed_two_segments_looks_in_both, 0, AUTOMATIC);
    tcase_add_loop_test(tests, a_check_goes_on_in_a_segment_that_came_meanwhile, 0, AUTOMATIC);
    tcase_add_loop_test(tests, a_call_held_until_its_segment_is_deleted_goes_on, EXPIRING,
                        REFRESHING);
    tcase_add_test(tests, a_batch_that_grew_one_filter_starts_a_time_step_in_the_next);
    tcase_add_test(tests, a_writer_that_stalls_while_it_makes_a_segment_gives_way);
    tcase_add_test(tests, a_writer_that_is_always_ousted_gives_up);
    tcase_add_loop_test(tests, keys_last_for_their_ttl_and_their_shards_are_deleted, EXPIRING,
                        VARIANT_COUNT);
    tcase_add_test(tests, time_is_the_servers);
    tcase_add_loop_test(tests, the_error_rate_holds_after_growth, GROWING, GROWING + 1);
    tcase_add_loop_test(tests, the_error_rate_holds_after_growth, AUTOMATIC, AUTOMATIC + 1);
    tcase_add_test(tests, repeats_take_no_room);
    tcase_add_loop_test(tests, a_lost_shard_is_an_error, 0, 4);
    tcase_add_test(tests, a_server_with_no_room_for_a_segment_loses_nothing);
    tcase_add_test(tests, a_full_cache_evicts_its_own_keys_for_a_filter_and_its_steps);
    tcase_add_loop_test(tests, a_filter_that_a_full_cache_cannot_hold_is_refused, 0,
                        LENGTH(POLICIES));
    tcase_add_test(tests, a_renewed_key_counts_once);
    tcase_add_test(tests, a_full_server_gives_up_expired_segments_and_no_others);
    tcase_add_test(tests, an_add_that_cannot_reach_the_next_segment_is_in_doubt);
    return suite;
}

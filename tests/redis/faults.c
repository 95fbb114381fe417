/* One server that loses data, runs out of memory, hangs up or falls behind. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "servers.h"

enum {
    KEYS = 2000
}; /* enough to reach every shard */

static struct server *server;
static evb_store *store;
static evb_filter *filter;
static evb_key *keys;
static bool answers[KEYS];

static void set_up(void)
{
    server = start_server();
    store = connect_to(server);
    filter = create_seen(store, 100000);
    keys = make_keys(DECIMAL_KEYS, 0, KEYS);
}

static void tear_down(void)
{
    free(keys);
    OK(evb_close(filter));
    evb_store_close(store);
}

/* A handle for a call that must run out of time. */
static evb_filter *open_impatient(void)
{
    setenv("EVERBLOOM_REDIS_TIMEOUT", "3", 1);
    evb_store *impatient = connect_to(server);
    evb_filter *opened = NULL;
    OK(evb_open(impatient, "seen", 0, &opened));
    evb_store_close(impatient);
    return opened;
}

static const char *const LOSSES[] = {
    "DEL %s", "SET %s short", "EVAL redis.call('DEL',KEYS[1])redis.call('SADD',KEYS[1],1) 1 %s"};

START_TEST(a_lost_shard_is_an_error_that_adds_do_not_hide)
{
    add_range(filter, 0, KEYS);
    ask(server, LOSSES[_i], any_shard(server).text);
    int sink = open("/dev/null", O_WRONLY);
    for (int round = 0; round < 2; round++) {
        evb_info *info = NULL;
        FAILS(evb_check_many(filter, keys, KEYS, answers), EVB_DAMAGED, "seen");
        ck_assert_uint_eq(count_true(answers, KEYS), KEYS);
        FAILS(evb_describe(filter, EVB_READ_BITS, &info), EVB_DAMAGED, "seen");
        FAILS(evb_export(filter, sink), EVB_DAMAGED, "seen");
        FAILS(evb_add_many(filter, keys, KEYS, answers), EVB_DAMAGED, "seen");
        ck_assert_uint_eq(count_true(answers, KEYS), 0);
        FAILS(evb_sync(filter), EVB_DAMAGED, "seen");
    }
    SYS(close(sink));
    ck_assert_str_eq(listed(store, EVB_DAMAGED), "seen!,");
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

START_TEST(a_flushed_server_is_an_error)
{
    add_range(filter, 0, KEYS);
    ask(server, "FLUSHALL");
    FAILS(evb_add_many(filter, keys, KEYS, answers), EVB_DROPPED, "flushed");
    ck_assert_uint_eq(count_true(answers, KEYS), 0);
    FAILS(evb_check_many(filter, keys, KEYS, answers), EVB_DROPPED, "flushed");
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

START_TEST(evicted_shards_are_an_error)
{
    add_range(filter, 0, KEYS);
    ask(server, "CONFIG SET maxmemory-policy allkeys-random maxmemory 1");
    AWAIT(info_value(server, "evicted_keys:") > 3);
    ask(server, "CONFIG SET maxmemory 0");
    int code = evb_check_many(filter, keys, KEYS, answers);
    ck_assert(code == EVB_DAMAGED || code == EVB_DROPPED);
}
END_TEST

/* First where the server's figures give warning, then where they cannot be read. */
START_TEST(out_of_memory_at_create_leaves_nothing)
{
    long long before = key_count(server);
    ask(server, "CONFIG SET maxmemory 10mb");
    if (_i)
        ask(server, "ACL SETUSER default -info");
    evb_options options = sized(EVB_FIXED, 10000000, 1e-4);
    FAILS(evb_create(store, "large", &options, 0, NULL), EVB_NO_SPACE, _i ? "OOM" : "are free");
    ck_assert_int_eq(key_count(server), before);
    ck_assert_str_eq(listed(store, 0), "seen,");
    ck_assert(add_text(filter, "one"));
}
END_TEST

START_TEST(a_filter_larger_than_the_machine_is_refused_unallocated)
{
    evb_options options = sized(EVB_FIXED, EVB_MAX_CAPACITY, 1e-15);
    ask(server, "ACL SETUSER default -setrange"); /* in case it is not */
    FAILS(evb_create(store, "large", &options, 0, NULL), EVB_NO_SPACE, "machine's memory");
}
END_TEST

START_TEST(a_full_server_still_checks_and_drops)
{
    add_text(filter, "one");
    ask(server, "CONFIG SET maxmemory 1");
    FAILS(evb_add(filter, "two", 3, NULL), EVB_NO_SPACE, "OOM");
    ck_assert(has_text(filter, "one"));
    OK(evb_drop(store, "seen"));
    ck_assert_int_eq(key_count(server), 0);
}
END_TEST

static void add_in_doubt(int index, void *context)
{
    (void)index, (void)context;
    enum {
        MANY = 8000
    }; /* so that it is still sending when the server hangs up */
    evb_key *many = make_keys(DECIMAL_KEYS, 0, MANY);
    bool is_new[MANY];
    FAILS(evb_add_many(filter, many, MANY, is_new), EVB_OUTCOME_UNKNOWN, "unknown");
    REQUIRE(count_true(is_new, MANY) == 0, "an answer was guessed");
    REQUIRE(add_range(filter, 0, KEYS) == KEYS, "the handle did not recover");
    free(many);
}

START_TEST(adds_in_flight_on_a_dead_connection_are_reported)
{
    ask(server, "CLIENT PAUSE 600000 WRITE");
    pid_t adder = start_worker(add_in_doubt, 0, NULL);
    AWAIT(info_value(server, "blocked_clients:") == 1);
    ask(server, "CLIENT KILL TYPE normal");
    ask(server, "CLIENT UNPAUSE");
    await_worker(adder);
}
END_TEST

START_TEST(a_connection_closed_while_idle_costs_nothing)
{
    add_text(filter, "one");
    ask(server, "SAVE");
    restart_server(server);
    ck_assert(add_text(filter, "two") && has_text(filter, "one"));
}
END_TEST

START_TEST(a_silent_or_dead_server_is_given_up_on)
{
    evb_filter *impatient = open_impatient();
    if (_i) {
        kill_server(server);
        FAILS(evb_add_many(impatient, keys, KEYS, answers), EVB_UNAVAILABLE, "cannot connect");
    } else {
        SYS(kill(server->pid, SIGSTOP));
        FAILS(evb_check_many(impatient, keys, KEYS, answers), EVB_UNAVAILABLE, "does not answer");
    }
    OK(evb_close(impatient));
}
END_TEST

static void add_keys(int index, void *context)
{
    (void)index, (void)context;
    REQUIRE(add_range(filter, 0, KEYS) == KEYS, "some keys were not new");
}

/* The server takes long to load, until the adder has been turned away. */
START_TEST(adds_wait_for_a_server_that_is_loading)
{
    ask(server, "CONFIG SET key-load-delay 50000 loading-process-events-interval-bytes 1024");
    ask(server, "CONFIG SET rdbcompression no");
    redisContext *loader = redisConnect("127.0.0.1", server->admin_port);
    redisAppendCommand(loader, "DEBUG RELOAD");
    redisBufferWrite(loader, NULL);
    AWAIT(info_value(server, "\nloading:"));
    pid_t adder = start_worker(add_keys, 0, NULL);
    AWAIT(info_value(server, "errorstat_LOADING:count="));
    ask(server, "CONFIG SET key-load-delay 0");
    await_worker(adder);
    redisFree(loader);
}
END_TEST

START_TEST(sync_waits_for_a_replica_to_have_the_adds_of_another_process)
{
    struct server *replica = start_replica_of(server);
    SYS(kill(replica->pid, SIGSTOP));
    await_worker(start_worker(add_keys, 0, NULL));
    evb_filter *impatient = open_impatient();
    FAILS(evb_sync_mark(impatient, "all", 0), EVB_UNAVAILABLE, "0 of 1 replicas");
    evb_info *info = NULL;
    OK(evb_describe(filter, 0, &info));
    ck_assert_ptr_null(info->mark);
    evb_info_free(info);
    add_text(impatient, "unsynced");
    FAILS(evb_close(impatient), EVB_UNAVAILABLE, "0 of 1 replicas");

    unsetenv("EVERBLOOM_REDIS_TIMEOUT");
    SYS(kill(replica->pid, SIGCONT));
    OK(evb_sync(filter));
    kill_server(server);
    evb_store *promoted = NULL;
    FAILS(evb_store_open(replica->url, 0, &promoted), EVB_UNAVAILABLE, "replica");
    ask(replica, "REPLICAOF NO ONE");
    promoted = connect_to(replica);
    evb_filter *survivor = open_filter(promoted, "seen");
    ck_assert_uint_eq(find_range(survivor, 0, KEYS), KEYS);
    OK(evb_close(survivor));
    evb_store_close(promoted);
}
END_TEST

enum {
    KINDS_OF_READ = 6
};

static void read_in_vain(int index, evb_filter *reader)
{
    evb_info *info = NULL;
    uint64_t count = 0;
    int sink = open("/dev/null", O_WRONLY);
    if (index == 0)
        FAILS(evb_check(reader, "late", 4, answers), EVB_UNAVAILABLE, "replica");
    if (index == 1)
        FAILS(evb_check_many(reader, keys, KEYS, answers), EVB_UNAVAILABLE, "replica");
    if (index == 2)
        FAILS(evb_count(reader, &count, NULL), EVB_UNAVAILABLE, "replica");
    if (index == 3)
        FAILS(evb_export(reader, sink), EVB_UNAVAILABLE, "replica");
    if (index == 4)
        FAILS(evb_describe(reader, 0, &info), EVB_UNAVAILABLE, "replica");
    if (index == 5)
        FAILS(evb_describe(reader, EVB_READ_BITS, &info), EVB_UNAVAILABLE, "replica");
    SYS(close(sink));
}

/* The old master cannot log in to the new one, so its bits stay as they were. */
START_TEST(a_demoted_master_answers_no_read_on_an_open_connection)
{
    struct server *successor = start_replica_of(server);
    OK(evb_sync(filter));
    evb_filter *reader = open_impatient();
    ck_assert(!has_text(reader, "late"));
    ask(successor, "REPLICAOF NO ONE");
    ask(server, "CONFIG SET masteruser nobody masterauth wrong");
    ask(server, "REPLICAOF 127.0.0.1 %d", successor->port);

    evb_store *moved = connect_to(successor);
    evb_filter *writer = open_filter(moved, "seen");
    ck_assert(add_text(writer, "late"));
    OK(evb_close(writer));
    evb_store_close(moved);
    read_in_vain(_i, reader);
    OK(evb_close(reader));
}
END_TEST

START_TEST(a_reader_stops_at_a_failover_and_goes_on_after_the_failback)
{
    struct server *successor = start_replica_of(server);
    evb_filter *reader = open_impatient();
    ask(server, "FAILOVER");
    AWAIT(strstr(ask(server, "INFO replication")->str, "master_link_status:up"));
    read_in_vain(0, reader);

    evb_store *moved = connect_to(successor);
    evb_filter *writer = open_filter(moved, "seen");
    ck_assert(add_text(writer, "late"));
    OK(evb_close(writer));
    evb_store_close(moved);
    ask(server, "REPLICAOF NO ONE");
    ck_assert(has_text(reader, "late"));
    OK(evb_close(reader));
}
END_TEST

static void sync_in_vain(int index, void *context)
{
    (void)index;
    FAILS(evb_sync(context), EVB_UNAVAILABLE, "not replicated");
}

/* On a new connection WAIT would succeed at once. */
START_TEST(a_sync_whose_connection_breaks_does_not_pass)
{
    SYS(kill(start_replica_of(server)->pid, SIGSTOP));
    evb_filter *impatient = open_impatient();
    pid_t syncer = start_worker(sync_in_vain, 0, impatient);
    AWAIT(info_value(server, "cmdstat_wait:calls=") || info_value(server, "blocked_clients:"));
    ask(server, "CLIENT KILL TYPE normal");
    await_worker(syncer);
    OK(evb_close(impatient));
}
END_TEST

/* The snapshot takes minutes, and all that time the backup counts among the connected_slaves. */
START_TEST(a_sync_does_not_wait_for_a_backup)
{
    start_replica_of(server);
    ask(server, "CONFIG SET rdb-key-save-delay 900000");
    ask(server, "EVAL %s 0", "for i = 1, 500 do redis.call('SET', i, i) end");
    redisContext *backup = redisConnect("127.0.0.1", server->admin_port);
    freeReplyObject(redisCommand(backup, "REPLCONF rdb-only 1"));
    redisAppendCommand(backup, "SYNC");
    redisBufferWrite(backup, NULL);
    AWAIT(info_value(server, "connected_slaves:") == 2);
    evb_filter *impatient = open_impatient();
    int code = evb_sync(impatient);
    ck_assert_int_eq(info_value(server, "connected_slaves:"), 2);
    redisFree(backup);
    AWAIT(!info_value(server, "rdb_bgsave_in_progress:")); /* its child must not outlive us */
    OK(code);
    ck_assert_int_gt(info_value(server, "cmdstat_wait:calls="), 0);
    OK(evb_close(impatient));
}
END_TEST

START_TEST(a_server_without_wait_is_refused_at_once)
{
    OK(evb_sync(filter));
    ask(server, "SAVE");
    use_config("rename-command WAIT \"\"");
    restart_server(server);
    OK(evb_sync(filter));
    start_replica_of(server);
    FAILS(evb_sync(filter), EVB_UNSUPPORTED, "must allow the WAIT command");
    ck_assert_int_eq(info_value(server, "errorstat_ERR:count="), 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis faults");
    TCase *tests = add_server_case(suite, "faults");
    if (!tests)
        return suite;
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_lost_shard_is_an_error_that_adds_do_not_hide, 0, LENGTH(LOSSES));
    tcase_add_test(tests, a_flushed_server_is_an_error);
    tcase_add_test(tests, evicted_shards_are_an_error);
    tcase_add_loop_test(tests, out_of_memory_at_create_leaves_nothing, 0, 2);
    tcase_add_test(tests, a_filter_larger_than_the_machine_is_refused_unallocated);
    tcase_add_test(tests, a_full_server_still_checks_and_drops);
    tcase_add_test(tests, adds_in_flight_on_a_dead_connection_are_reported);
    tcase_add_test(tests, a_connection_closed_while_idle_costs_nothing);
    tcase_add_loop_test(tests, a_silent_or_dead_server_is_given_up_on, 0, 2);
    tcase_add_test(tests, adds_wait_for_a_server_that_is_loading);
    tcase_add_test(tests, sync_waits_for_a_replica_to_have_the_adds_of_another_process);
    tcase_add_test(tests, a_sync_whose_connection_breaks_does_not_pass);
    tcase_add_loop_test(tests, a_demoted_master_answers_no_read_on_an_open_connection, 0,
                        KINDS_OF_READ);
    tcase_add_test(tests, a_reader_stops_at_a_failover_and_goes_on_after_the_failback);

    tests = add_server_case(suite, "waiting");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_sync_does_not_wait_for_a_backup);
    tcase_add_test(tests, a_server_without_wait_is_refused_at_once);
    return suite;
}

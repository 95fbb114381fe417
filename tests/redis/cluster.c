/* Three masters: the spread of shards, redirects, resharding under load, and failover. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hooks.h"
#include "stored.h"

enum {
    CLIENTS = 4,
    SOME_KEYS = 2000
};

static struct server *nodes;

static long long total(const char *label)
{
    long long sum = 0;
    for (int i = 0; i < MASTERS; i++)
        sum += info_value(&nodes[i], label);
    return sum;
}

static void set_slot(struct server *on, long long slot, const char *state, struct server *other)
{
    ask(on, "CLUSTER SETSLOT %lld %s %s", slot, state, ask(other, "CLUSTER MYID")->str);
}

/* Moves the key, and leaves its slot half migrated, so that clients are told to ASK. */
static long long start_moving(const char *key, struct server *from, struct server *to)
{
    long long slot = ask(from, "CLUSTER KEYSLOT %s", key)->integer;
    set_slot(to, slot, "IMPORTING", from);
    set_slot(from, slot, "MIGRATING", to);
    for (redisReply *keys; (keys = ask(from, "CLUSTER GETKEYSINSLOT %lld 1", slot))->elements;)
        ask(from, "MIGRATE 127.0.0.1 %d %s 0 60000", to->port, keys->element[0]->str);
    return slot;
}

static void finish_moving(long long slot, struct server *from, struct server *to)
{
    set_slot(to, slot, "NODE", to);
    set_slot(from, slot, "NODE", to);
}

static struct test_path catalog_key(void)
{
    struct test_path key;
    const redisReply *keys = ask(&nodes[0], "KEYS everbloom:*:catalog");
    ck_assert_uint_eq(keys->elements, 1);
    (void)snprintf(key.text, sizeof key.text, "%s", keys->element[0]->str);
    return key;
}

static void require_even_spread(evb_store *store, uint64_t capacity)
{
    OK(evb_close(create_seen(store, capacity)));
    double shards[MASTERS];
    double mean = 0;
    for (int i = 0; i < MASTERS; i++) {
        shards[i] = (double)ask(&nodes[i], "KEYS everbloom:{*}:*:*")->elements;
        mean += shards[i] / MASTERS;
        ck_assert_int_le(ask(&nodes[i], "STRLEN %s", any_shard(&nodes[i]).text)->integer, 4 << 20);
    }
    for (int i = 0; i < MASTERS; i++)
        ck_assert_double_eq_tol(shards[i], mean, mean / 10);
    OK(evb_drop(store, "seen"));
}

/* A master that restarts empty takes the catalog with it. */
static void require_lost_catalog_noticed(evb_store *store)
{
    evb_options options = sized(EVB_FIXED, 100000, 1e-9);
    OK(evb_create(store, "seen", &options, 0, NULL));
    catalog_key();
    ask(&nodes[0], "FLUSHALL");
    FAILS(evb_create(store, "seen", &options, EVB_IF_MISSING, NULL), EVB_DAMAGED, "lost");
    ck_assert_str_eq(listed(store, EVB_DAMAGED), "seen!,");
    OK(evb_drop(store, "seen"));
}

static void add_some(int index, void *filter)
{
    (void)index;
    REQUIRE(add_range(filter, 0, SOME_KEYS) == SOME_KEYS, "some keys were not new");
}

static void require_clusterdown_outlasted(evb_store *store)
{
    evb_filter *filter = create_seen(store, 100000);
    long long slot = ask(&nodes[0], "CLUSTER KEYSLOT %s", any_shard(&nodes[0]).text)->integer;
    ask(&nodes[0], "CLUSTER DELSLOTS %lld", slot);
    pid_t adder = start_worker(add_some, 0, filter);
    AWAIT(total("errorstat_CLUSTERDOWN:count="));
    ask(&nodes[0], "CLUSTER ADDSLOTS %lld", slot);
    await_worker(adder);
    OK(evb_close(filter));
    OK(evb_drop(store, "seen"));
}

static void require_use_in_mid_migration(evb_store *store)
{
    evb_filter *filter = create_seen(store, 100000);
    start_moving(any_shard(&nodes[1]).text, &nodes[1], &nodes[2]);
    start_moving(catalog_key().text, &nodes[0], &nodes[1]);
    add_some(0, filter);
    ck_assert_int_gt(total("errorstat_ASK:count="), 0);
    OK(evb_sync_mark(filter, "moving", 0));
    export_to(filter, "export");
    OK(import_from(store, "seen", "export", EVB_REPLACE));
    ck_assert_uint_eq(find_range(filter, 0, SOME_KEYS), SOME_KEYS);
    OK(evb_close(filter));
    OK(evb_drop(store, "seen"));
}

static void require_rename_across_masters(evb_store *store)
{
    evb_filter *filter = create_seen(store, 100000);
    add_some(0, filter);
    OK(evb_rename(store, "seen", "other", 0));
    ck_assert_uint_eq(find_range(filter, 0, SOME_KEYS), SOME_KEYS);
    require_tidy(nodes, MASTERS);
    OK(evb_close(filter));
    OK(evb_drop(store, "other"));
}

/* One test, as a cluster takes seconds to form. Each step leaves it empty. */
START_TEST(a_cluster_holds_filters_evenly_and_through_trouble)
{
    nodes = start_cluster(false);
    evb_store *store = connect_to(&nodes[1]);
    for (uint64_t capacity = 100000; capacity <= 100000000; capacity *= 10)
        require_even_spread(store, capacity);
    ck_assert_int_eq(total("errorstat_MOVED:count="), 0);
    require_lost_catalog_noticed(store);
    require_clusterdown_outlasted(store);
    require_rename_across_masters(store);
    require_use_in_mid_migration(store);
    ck_assert_int_eq(total("db0:keys="), 0);
    evb_store_close(store);
}
END_TEST

enum {
    MOVES = 8,
    STEP = 3, /* rounds */
    MOVE_ROUNDS = 3 * STEP,
    ROUNDS = MOVES * MOVE_ROUNDS,
    FIRST_EXPIRING = 2, /* of three */
    MOST_BATCH = 60
};

static const struct {
    const char *name;
    evb_kind kind;
    unsigned flags;
    uint64_t capacity;
    uint64_t batch; /* keys a round */
} FILTERS[] = {
    {"fixed", EVB_FIXED, 0, 200000, MOST_BATCH},
    {"growing", EVB_GROWING, 0, 100, MOST_BATCH},
    {"expiring", EVB_EXPIRING, 0, 10000, 10},
    {"refreshing", EVB_EXPIRING, EVB_REFRESH, 10000, 10},
    {"automatic", EVB_EXPIRING, EVB_AUTO_CAPACITY, 100, 10},
};

struct load {
    evb_filter *filters[LENGTH(FILTERS)];
    _Atomic uint64_t allowed; /* rounds that clients may start */
    _Atomic uint64_t finished[CLIENTS];
    _Atomic uint64_t steps; /* of time, which client 0 has turned */
    _Atomic unsigned char wins[LENGTH(FILTERS)][ROUNDS * MOST_BATCH];
};

static void add_batch(struct load *load, int which, uint64_t round, bool checks)
{
    uint64_t count = FILTERS[which].batch;
    evb_key *keys = make_keys(DECIMAL_KEYS, round * count, count);
    bool answers[MOST_BATCH];
    OK(evb_add_many(load->filters[which], keys, count, answers));
    for (size_t i = 0; i < count; i++)
        load->wins[which][round * count + i] += answers[i];
    if (checks) {
        OK(evb_check_many(load->filters[which], keys, count, answers));
        REQUIRE(count_true(answers, count) == count, "%s lacks a key", FILTERS[which].name);
    }
    free(keys);
}

static struct load *the_load;

/* Client 0 is about to write to one segment, and the others add the same keys to the next. */
static void fall_a_step_behind(void)
{
    move_server_clock(DAY_MS / 2);
    the_load->steps++;
    for (int i = 1; i < CLIENTS; i++)
        AWAIT(the_load->finished[i] > the_load->finished[0]);
}

/* Every client adds every key to every filter, and they take turns to check. */
static void run_client(int index, void *context)
{
    struct load *load = the_load = context;
    for (uint64_t round = 0; round < ROUNDS; load->finished[index] = ++round) {
        uint64_t steps = (round + 1) / MOVE_ROUNDS; /* by the end of this round */
        AWAIT(round < load->allowed && (index == 0 || load->steps >= steps));
        for (int which = 0; which < LENGTH(FILTERS); which++) {
            if (load->steps < steps && which == FIRST_EXPIRING + (int)steps % 3)
                when_at(BEFORE_WRITE, fall_a_step_behind);
            add_batch(load, which, round, round % CLIENTS == (uint64_t)index);
        }
    }
}

/* First the fixed filter's, which are sure to be used, then any; never in the catalog's slot. */
static struct test_path shard_to_move(struct server *from, int move)
{
    uint64_t fixed = stored_filter(&nodes[0], "fixed").segments[0].id;
    char pattern[64] = "everbloom:{*}:*:*";
    if (move < MOVES / 2)
        (void)snprintf(pattern, sizeof pattern, "everbloom:*:%016" PRIx64 ":*", fixed);
    const redisReply *keys = ask(from, "KEYS %s", pattern);
    struct test_path key;
    size_t index = 0;
    do {
        REQUIRE(index < keys->elements, "the server has no shard");
        (void)snprintf(key.text, sizeof key.text, "%s", keys->element[index++]->str);
    } while (strncmp(key.text, CATALOG, strcspn(CATALOG, "}") + 1) == 0);
    return key;
}

/* Each move begins and ends while the clients have batches to run. */
static void reshard_under_load(struct load *load)
{
    pid_t clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = start_worker(run_client, i, load);
    for (int move = 0; move < MOVES; move++) {
        struct server *from = &nodes[move % 2];
        load->allowed += STEP;
        long long slot = start_moving(shard_to_move(from, move).text, from, &nodes[2]);
        load->allowed += STEP;
        for (int i = 0; i < CLIENTS; i++)
            await_progress(clients[i], &load->finished[i], load->allowed - 1);
        load->allowed += STEP;
        finish_moving(slot, from, &nodes[2]);
    }
    for (int i = 0; i < CLIENTS; i++)
        await_worker(clients[i]);
}

/* With refresh, a renewal can reach a new segment before the winner, who then loses. */
static void require_one_winner(const struct load *load, int which)
{
    uint64_t keys = ROUNDS * FILTERS[which].batch;
    uint64_t won = 0;
    for (uint64_t key = 0; key < keys; key++) {
        int wins = load->wins[which][key];
        REQUIRE(wins == 1 || (!wins && FILTERS[which].flags & EVB_REFRESH),
                "key %d of %s had %d winners", (int)key, FILTERS[which].name, wins);
        won += (uint64_t)wins;
    }
    ck_assert_uint_ge(won, keys / 2);
    if (FILTERS[which].kind != EVB_EXPIRING)
        ck_assert_uint_eq(count_of(load->filters[which]), keys);
}

static void find_all(int index, void *context)
{
    (void)index;
    const struct load *load = context;
    for (int which = 0; which < LENGTH(FILTERS); which++) {
        evb_filter *filter = load->filters[which];
        uint64_t batch = FILTERS[which].batch;
        bool expires = FILTERS[which].kind == EVB_EXPIRING;
        uint64_t keys = (expires ? MOVE_ROUNDS : ROUNDS) * batch;
        REQUIRE(find_range(filter, ROUNDS * batch - keys, keys) == keys, "%s lost a synced key",
                FILTERS[which].name);
        REQUIRE(!expires || !find_range(filter, 0, keys), "%s kept old keys", FILTERS[which].name);
    }
}

/* Plain, then over TLS. */
START_TEST(growth_time_steps_resharding_and_failover_lose_no_synced_key)
{
    if (_i)
        use_tls();
    nodes = start_cluster(true);
    move_server_clock(0);
    evb_store *store = connect_to(&nodes[0]);
    struct load *load = shared_memory(sizeof *load);
    for (int which = 0; which < LENGTH(FILTERS); which++) {
        evb_options options = sized(FILTERS[which].kind, FILTERS[which].capacity, 1e-9);
        options.flags = FILTERS[which].flags;
        load->filters[which] = create_filter(store, FILTERS[which].name, options);
    }

    reshard_under_load(load);
    ck_assert_int_gt(total("errorstat_ASK:count="), 0);
    ck_assert_int_gt(total("errorstat_MOVED:count="), 0);
    for (int which = 0; which < LENGTH(FILTERS); which++) {
        require_one_winner(load, which);
        OK(evb_sync_mark(load->filters[which], "all", 0));
    }
    ck_assert_uint_ge(stored_filter(&nodes[0], "growing").count, 3);
    require_tidy(nodes, MASTERS);

    /* The master that dies is the one in the URL, and has the catalog. */
    kill_server(&nodes[0]);
    pid_t checker = start_worker(find_all, 0, load);
    ask(&nodes[MASTERS], "CLUSTER FAILOVER TAKEOVER");
    await_worker(checker);

    move_server_clock(DAY_MS / 2);
    for (int which = 0; which < LENGTH(FILTERS); which++) {
        evb_filter *filter = load->filters[which];
        ck_assert_uint_eq(add_range(filter, ROUNDS * FILTERS[which].batch - 10, 110), 100);
        OK(evb_sync(filter));
        evb_info *info = NULL;
        OK(evb_describe(filter, 0, &info));
        ck_assert_pstr_eq(info->mark, "all");
        evb_info_free(info);
        OK(evb_close(filter));
    }
    evb_store_close(store);
    end_hooks();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis cluster");
    TCase *tests = add_server_case(suite, "cluster");
    if (!tests)
        return suite;
    tcase_add_test(tests, a_cluster_holds_filters_evenly_and_through_trouble);
    tcase_add_loop_test(tests, growth_time_steps_resharding_and_failover_lose_no_synced_key, 0, 2);
    return suite;
}

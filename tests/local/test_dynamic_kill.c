/*
 * SIGKILL at random moments loses no key that should stay in a dynamic filter, while its writers
 * add, remove, and start and delete segments. KILL_SEEDS=N runs N seeds.
 */
#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    WRITERS = 2,
    STEP_MS = DAY_MS / 32,
    /* A burst makes the filter grow. In the trickle after it, one with a TTL shrinks again. */
    BURST_BATCHES = 8,
    BURST_BATCH = 200,
    TRICKLE_BATCH = 4,
    BATCHES = 100,
    KEYS = BURST_BATCHES * BURST_BATCH + BATCHES * TRICKLE_BATCH,
    LONGEST_LIFE_US = 500
};

static const evb_options types[] = {
    {.error_rate = 1e-4},
    {.error_rate = 1e-4, .ttl_ms = DAY_MS},
    {.error_rate = 1e-4, .ttl_ms = DAY_MS, .flags = EVB_REFRESH},
};

/* As for narrow_slots(). */
static const struct crowding {
    unsigned fingerprints, pairs;
} crowdings[] = {{0, 0}, {255, 0}, {255, 8}};

struct writer {
    uint64_t life_us;
    int spared;                  /* batches before its life starts to run out */
    _Atomic int64_t until[KEYS]; /* each key must be present before this */
};

static evb_options options;
static struct crowding crowding;
static evb_key *keys[WRITERS];

/* With a TTL, a remove may take a twin. */
static bool may_remove(void)
{
    return !options.ttl_ms || !crowding.fingerprints;
}

static void add_keys(evb_filter *filter, struct writer *writer, int index, size_t first,
                     size_t count)
{
    bool is_new[BURST_BATCH];
    int64_t until = options.ttl_ms ? clock_ms() + DAY_MS : INT64_MAX;
    const evb_key *batch = keys[index] + first;
    OK(evb_add(filter, batch->data, batch->size, is_new));
    OK(evb_add_many(filter, batch + 1, count - 1, is_new + 1));
    for (size_t i = 0; i < count; i++)
        if (is_new[i] || !options.ttl_ms || options.flags & EVB_REFRESH)
            writer->until[first + i] = until;
}

static void remove_keys(evb_filter *filter, struct writer *writer, int index, size_t first,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        writer->until[first + i] = 0;
    OK(evb_remove_many(filter, keys[index] + first, count, NULL));
}

static void write_until_killed(int index, void *context)
{
    struct writer *writer = (struct writer *)context + index;
    evb_filter *filter = index ? open_filter(the_store, "seen") : the_filter;
    size_t first = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        size_t count = batch < BURST_BATCHES ? BURST_BATCH : TRICKLE_BATCH;
        if (batch == writer->spared)
            die_after(writer->life_us);
        add_keys(filter, writer, index, first, count);
        if (may_remove())
            remove_keys(filter, writer, index, first, count / 4);
        if (options.flags & EVB_REFRESH) /* these move from segment to segment */
            add_keys(filter, writer, index, BURST_BATCH / 2, TRICKLE_BATCH);
        first += count;
        move_clock(batch < BURST_BATCHES ? STEP_MS / 4 : STEP_MS);
    }
    pause();
}

static void kill_writers(struct writer *writers, uint64_t *random)
{
    pid_t workers[WRITERS];
    memset(writers, 0, WRITERS * sizeof *writers);
    uint64_t latest = random_below(random, 2) && options.ttl_ms ? BATCHES : BURST_BATCHES;
    for (int i = 0; i < WRITERS; i++) {
        writers[i].life_us = random_below(random, LONGEST_LIFE_US);
        writers[i].spared = (int)random_below(random, latest);
        workers[i] = start_worker(write_until_killed, i, writers);
    }
    for (int i = 0; i < WRITERS; i++)
        await_death(workers[i]);
}

static void require_keys(const struct writer *writers, int round)
{
    evb_filter *filter = open_filter(the_store, "seen");
    for (int index = 0; index < WRITERS; index++) {
        bool present[KEYS];
        OK(evb_check_many(filter, keys[index], KEYS, present));
        for (size_t i = 0; i < KEYS; i++)
            REQUIRE(present[i] || writers[index].until[i] <= clock_ms(),
                    "round %d lost key %zu of writer %d", round, i, index);
    }
    REQUIRE(!info_of(filter, 0).unclean, "a kill was taken for a power cut");
    OK(evb_close(filter));
    if (!crowding.pairs)
        OK(evb_verify(the_store, "seen", NULL, NULL));
}

/* A survivor takes out one writer's keys, and adds its own for some steps. */
static void carry_on(struct writer *writers)
{
    for (size_t i = 0; may_remove() && i < KEYS; i++)
        if (writers->until[i])
            remove_keys(the_filter, writers, 0, i, 1);
    for (uint64_t step = 0; step < 3; step++) {
        add_range(the_filter, (uint64_t)WRITERS * KEYS + step * BURST_BATCH, BURST_BATCH);
        move_clock(STEP_MS);
    }
}

START_TEST(every_key_that_stays_is_found)
{
    crowding = crowdings[_i / LENGTH(types) % LENGTH(crowdings)];
    narrow_slots(crowding.fingerprints, crowding.pairs);
    options = types[_i % LENGTH(types)];
    options.size = sizeof options;
    options.kind = EVB_DYNAMIC;
    options.error_rate = crowding.fingerprints ? options.error_rate : 1e-10;
    stop_clock();
    the_filter = create_filter(the_store, "seen", options);
    for (int i = 0; i < WRITERS; i++)
        keys[i] = make_keys(DECIMAL_KEYS, (uint64_t)i * KEYS, KEYS);
    struct writer *writers = shared_memory(WRITERS * sizeof *writers);
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < sweep_size(15, 60); round++) {
        kill_writers(writers, &random);
        require_keys(writers, round);
        carry_on(writers);
        require_keys(writers, round);
        OK(evb_clear(the_store, "seen"));
    }
    for (int i = 0; i < WRITERS; i++)
        free(keys[i]);
}
END_TEST

/* Or the kills above would never meet a smaller segment or a deletion. */
START_TEST(a_whole_life_grows_and_shrinks_the_filter)
{
    options = sized(EVB_DYNAMIC, 0, 1e-4);
    options.ttl_ms = DAY_MS;
    stop_clock();
    the_filter = create_filter(the_store, "seen", options);
    uint64_t first_bytes = info_of(the_filter, 0).bytes;
    struct test_path first_file = file_of(the_filter, 0);
    keys[0] = make_keys(DECIMAL_KEYS, 0, KEYS);
    struct writer *writer = shared_memory(sizeof *writer);
    writer->spared = BATCHES - 1;
    await_death(start_worker(write_until_killed, 0, writer));
    ck_assert(!exists(first_file.text));
    ck_assert_uint_eq(info_of(the_filter, 0).bytes, first_bytes);
    free(keys[0]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic kill");
    int seeds = (int)setting("KILL_SEEDS", 1);
    TCase *tests = add_store_case(suite, "kill");
    tcase_add_loop_test(tests, every_key_that_stays_is_found, 0,
                        seeds * LENGTH(types) * LENGTH(crowdings));
    tcase_add_test(tests, a_whole_life_grows_and_shrinks_the_filter);
    return suite;
}

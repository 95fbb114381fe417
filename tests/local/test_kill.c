/* SIGKILL at random moments loses no finished add, blocks nobody and needs no recovery. */
#include "support/clock.h"
#include "support/support.h"

enum {
    WRITERS = 2,
    BATCH = 50,
    LONGEST_LIFE_US = 4000,
    KEYS_A_LIFE = 50000
};

struct writer {
    uint64_t life_us;
    uint64_t spared; /* keys before its life starts to run out: the first ones wait for the disk */
    _Atomic uint64_t finished; /* keys, counted from first_key() */
};

static uint64_t first_key(int writer)
{
    return (uint64_t)writer * KEYS_A_LIFE;
}

static void meet_fate(const struct writer *writer)
{
    if (writer->finished == writer->spared)
        die_after(writer->life_us);
}

static void add_next_keys(evb_filter *filter, struct writer *writer, int index)
{
    add_number(filter, first_key(index) + writer->finished);
    writer->finished++;
    add_range(filter, first_key(index) + writer->finished, BATCH - 1);
    writer->finished += BATCH - 1;
}

/* Changes the counters that other keys share, and never removes more than it added. */
static void add_and_remove(evb_filter *filter, uint64_t number)
{
    OK(evb_add(filter, &number, sizeof number, NULL));
    OK(evb_remove(filter, &number, sizeof number, NULL));
}

static void write_until_killed(int index, void *context)
{
    struct writer *writer = (struct writer *)context + index;
    evb_kind kind = info_of(the_filter, 0).kind;
    meet_fate(writer);
    evb_filter *filter = index ? open_filter(the_store, "seen") : the_filter;
    while (writer->finished < KEYS_A_LIFE) {
        add_next_keys(filter, writer, index);
        meet_fate(writer);
        if (kind == EVB_COUNTING)
            add_and_remove(filter, writer->finished);
        /* Into a new time step, but by less than a TTL over both writers. */
        if (kind == EVB_EXPIRING && writer->finished == 10 * (uint64_t)BATCH)
            move_clock(DAY_MS / WRITERS - 1);
    }
    pause();
}

static void kill_writers(worker_fn *work, struct writer *writers, uint64_t *random)
{
    pid_t workers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        writers[i].life_us = random_below(random, LONGEST_LIFE_US);
        writers[i].spared = BATCH * random_below(random, 4);
        writers[i].finished = 0;
        workers[i] = start_worker(work, i, writers);
    }
    for (int i = 0; i < WRITERS; i++)
        await_death(workers[i]);
}

static void require_finished_keys(const struct writer *writers, int round)
{
    evb_filter *filter = open_filter(the_store, "seen");
    for (int i = 0; i < WRITERS; i++)
        REQUIRE(find_range(filter, first_key(i), writers[i].finished) == writers[i].finished,
                "round %d lost a finished add", round);
    REQUIRE(!info_of(filter, 0).unclean, "a kill was taken for a power cut");
    OK(evb_close(filter));
}

START_TEST(every_add_that_returned_is_found)
{
    stop_clock();
    create_the_filter(_i, _i == EVB_GROWING ? 100 : WRITERS * KEYS_A_LIFE, 1e-6);
    struct writer *writers = shared_memory(WRITERS * sizeof *writers);
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < sweep_size(20, 100); round++) {
        kill_writers(write_until_killed, writers, &random);
        require_finished_keys(writers, round);
        /* A survivor carries on from wherever they died. */
        add_range(the_filter, first_key(WRITERS), 3000);
        require_finished_keys(writers, round);
        OK(evb_verify(the_store, "seen", NULL, NULL));
        OK(evb_clear(the_store, "seen"));
    }
}
END_TEST

static void allow_then_add_until_killed(int index, void *context)
{
    struct writer *writer = (struct writer *)context + index;
    writer->life_us *= 3;
    for (; writer->finished < KEYS_A_LIFE; writer->finished += BATCH) {
        meet_fate(writer);
        evb_key *keys = make_keys(DECIMAL_KEYS, first_key(index) + writer->finished, BATCH);
        OK(evb_allow_add(the_filter, keys, BATCH, NULL));
        OK(evb_add_many(the_filter, keys, BATCH, NULL));
        free(keys);
    }
    pause();
}

START_TEST(an_add_that_returned_is_off_the_allow_list)
{
    bool grows = _i == EVB_GROWING || _i == EVB_DYNAMIC;
    create_the_filter(_i, grows ? 100 : WRITERS * KEYS_A_LIFE, 1e-6);
    struct writer *writers = shared_memory(WRITERS * sizeof *writers);
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < sweep_size(7, 33); round++) {
        kill_writers(allow_then_add_until_killed, writers, &random);
        require_finished_keys(writers, round);
        /* Adding the batches that were cut short again leaves nothing on the list. */
        for (int i = 0; i < WRITERS; i++)
            add_next_keys(the_filter, &writers[i], i);
        require_finished_keys(writers, round);
        REQUIRE(info_of(the_filter, 0).allowed == 0, "round %d left keys allowed", round);
        OK(evb_clear(the_store, "seen"));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kill");
    TCase *tests = add_store_case(suite, "kill");
    add_test_of_each_kind(tests, every_add_that_returned_is_found);
    add_test_of_each_kind(tests, an_add_that_returned_is_off_the_allow_list);
    tcase_add_loop_test(tests, an_add_that_returned_is_off_the_allow_list, EVB_DYNAMIC,
                        EVB_DYNAMIC + 1);
    return suite;
}

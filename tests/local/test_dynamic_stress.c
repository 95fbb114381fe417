/*
 * As test_stress.c, for dynamic filters: threads of several processes add, remove, check and mirror
 * the same keys, while they are stopped and killed and time passes. Odd seeds narrow the
 * fingerprints, so only "absent" can be wrong. Even seeds judge every answer.
 */
#include <signal.h>

#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    PROCESSES = 3,
    THREADS = 2,
    UPSETS = 60, /* stops and kills for each seed */
    KEYS = 20000,
    BATCH = 32,
    TTL_MS = 3200,
    STEP_MS = TTL_MS / 32,
    FEW_PRINTS = 255
};

enum {
    COUNTS,
    EXPIRES,
    REFRESHES,
    FILTERS
};

static const char *const NAMES[FILTERS] = {"counts", "expires", "refreshes"};

/* All only rise, so a reading from before a call and one from after it bound what it saw. */
struct key_model {
    _Atomic uint64_t adds_begun, adds_ended, removes_begun, removes_ended;
    /* With no TTL. */
    _Atomic uint64_t counted;   /* adds that a remove may undo */
    _Atomic uint64_t uncounted; /* adds that surely changed nothing */
    _Atomic uint64_t wins;
    _Atomic bool lasting; /* it may have two slots or a stuck count */
    /* With a TTL. */
    _Atomic uint64_t promise; /* a time to be present until, above the `removes_begun` of then */
    _Atomic uint64_t gone_at; /* `adds_begun` when a remove was last alone with it */
    _Atomic uint64_t last_add_ms;
};

/* The numbers as of the start of a call. */
struct before {
    uint64_t counted, undone, promise, gone_at, adds_begun, removes_begun, now_ms;
    bool no_adds, no_removes; /* were running */
};

static struct model {
    struct key_model keys[FILTERS][KEYS];
    _Atomic uint64_t frontier[FILTERS];
    _Atomic uint64_t calls, lives;
    uint64_t seed;
} * model;

static evb_filter *filters[FILTERS];
static evb_key *all_keys;
static bool narrowed;
static unsigned count_limit;
static int64_t start_ms;

static uint64_t now_ms(void)
{
    return (uint64_t)(clock_ms() - start_ms);
}

static void raise_to(_Atomic uint64_t *number, uint64_t least)
{
    for (uint64_t was = *number; was < least && !atomic_compare_exchange_weak(number, &was, least);)
        continue;
}

static struct before read_model(const struct key_model *key)
{
    struct before was = {.now_ms = now_ms()};
    uint64_t adds_ended = key->adds_ended;
    uint64_t removes_ended = key->removes_ended;
    was.counted = key->counted;
    was.undone = removes_ended + key->uncounted;
    was.promise = key->promise;
    was.gone_at = key->gone_at;
    was.adds_begun = key->adds_begun;
    was.removes_begun = key->removes_begun;
    was.no_adds = adds_ended == was.adds_begun;
    was.no_removes = removes_ended == was.removes_begun;
    return was;
}

/* The least that a key's count has been since. */
static int64_t fewest(int which, const struct key_model *key, struct before was)
{
    if (which == COUNTS)
        return (int64_t)(was.counted - key->removes_begun);
    return (uint32_t)was.promise == key->removes_begun && now_ms() < was.promise >> 32;
}

/* And the most, leaving out the caller's `own` add. */
static int64_t most(int which, const struct key_model *key, struct before was, unsigned own)
{
    uint64_t adds = key->adds_begun - own;
    if (narrowed || key->lasting)
        return EVB_STUCK;
    if (which == COUNTS)
        return (int64_t)(adds - was.undone);
    bool expired =
        was.no_adds && adds == was.adds_begun && was.now_ms >= key->last_add_ms + TTL_MS + STEP_MS;
    return adds != was.gone_at && !expired;
}

static void judge(int which, size_t index, struct before was, bool present, unsigned own)
{
    const struct key_model *key = &model->keys[which][index];
    REQUIRE(present ? most(which, key, was, own) > 0 : fewest(which, key, was) <= 0,
            "%s: key %zu is wrongly %s", NAMES[which], index, present ? "present" : "absent");
}

/* Mostly near the last ones added, so that actors meet on the same keys. */
static size_t pick_keys(int which, uint64_t *random)
{
    uint64_t reach = random_below(random, 4) ? BATCH : 30 * BATCH;
    return (model->frontier[which] + KEYS - BATCH - random_below(random, reach)) % (KEYS - BATCH);
}

static void note_add(int which, struct key_model *key, struct before was, bool is_new,
                     bool if_absent)
{
    if (which != COUNTS) {
        if ((is_new || which == REFRESHES) && was.no_removes)
            key->promise = (was.now_ms + TTL_MS) << 32 | was.removes_begun;
        raise_to(&key->last_add_ms, now_ms());
    } else if (is_new || !if_absent) {
        uint64_t wins = atomic_fetch_add(&key->wins, is_new) + is_new;
        REQUIRE(wins <= key->removes_begun + 1, "a key was new twice");
        key->counted++;
    } else if (was.no_adds && key->adds_begun == was.adds_begun + 1) {
        key->uncounted++;
    }
    key->adds_ended++;
}

static void add_keys(int which, uint64_t *random)
{
    size_t first = pick_keys(which, random);
    size_t count = random_below(random, 4) ? BATCH : 1;
    bool if_absent = !random_below(random, 3);
    struct key_model *keys = &model->keys[which][first];
    struct before was[BATCH];
    bool is_new[BATCH];
    for (size_t i = 0; i < count; i++) {
        was[i] = read_model(&keys[i]);
        uint64_t adds = ++keys[i].adds_begun;
        if (which == COUNTS &&
            (!was[i].no_adds || adds > was[i].adds_begun + 1 || adds - was[i].undone > count_limit))
            keys[i].lasting = true;
    }
    OK((if_absent ? evb_add_many_if_absent : evb_add_many)(filters[which], all_keys + first, count,
                                                           is_new));
    for (size_t i = 0; i < count; i++) {
        judge(which, first + i, was[i], !is_new[i], 1);
        note_add(which, &keys[i], was[i], is_new[i], if_absent);
    }
    model->frontier[which] += count / 4;
}

/* With no TTL only an add that has ended is undone. With one, a twin would go too. */
static bool begin_remove(int which, struct key_model *key, struct before was)
{
    bool may = which == COUNTS ? was.counted > was.removes_begun : !narrowed;
    return may && atomic_compare_exchange_strong(&key->removes_begun, &was.removes_begun,
                                                 was.removes_begun + 1);
}

static void remove_keys(int which, uint64_t *random)
{
    size_t first = pick_keys(which, random);
    size_t count = 0;
    struct key_model *keys[BATCH];
    struct before was[BATCH];
    evb_key batch[BATCH];
    bool removed[BATCH];
    for (size_t i = first, end = first + 1 + random_below(random, BATCH); i < end; i++) {
        keys[count] = &model->keys[which][i];
        was[count] = read_model(keys[count]);
        batch[count] = all_keys[i];
        if (begin_remove(which, keys[count], was[count]))
            count++;
    }
    OK(evb_remove_many(filters[which], batch, count, removed));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(removed[i] || which != COUNTS, "a key that was added is not there to remove");
        if (was[i].no_adds)
            raise_to(&keys[i]->gone_at, was[i].adds_begun);
        keys[i]->removes_ended++;
    }
}

static void read_models(int which, size_t first, struct before *was)
{
    for (size_t i = 0; i < BATCH; i++)
        was[i] = read_model(&model->keys[which][first + i]);
}

static void check_keys(evb_filter *filter, int which, size_t first)
{
    struct before was[BATCH];
    bool present[BATCH];
    unsigned times[BATCH];
    read_models(which, first, was);
    OK(evb_check_many(filter, all_keys + first, BATCH, present));
    OK(evb_key_counts(filter, all_keys + first, BATCH, times));
    for (size_t i = 0; i < BATCH; i++) {
        const struct key_model *key = &model->keys[which][first + i];
        judge(which, first + i, was[i], present[i], 0);
        REQUIRE(times[i] >= fewest(which, key, was[i]) && times[i] <= most(which, key, was[i], 0),
                "%s: key %zu wrongly counts %u", NAMES[which], first + i, times[i]);
    }
}

static evb_filter *open_in(evb_store *store, int which, unsigned flags)
{
    evb_filter *filter = NULL;
    OK(evb_open(store, NAMES[which], flags, &filter));
    return filter;
}

/* The copy has every key that has stayed since before the pass. */
static void mirror_store(int which, size_t first)
{
    struct before was[BATCH];
    bool present[BATCH];
    read_models(which, first, was);
    int code = evb_mirror(the_store, scratch_path("copy").text, NULL);
    REQUIRE(!code || code == EVB_BUSY, "%s", evb_last_error());
    if (code)
        return;
    evb_store *copy = open_store("copy");
    evb_filter *filter = open_in(copy, which, EVB_OPEN_READ_ONLY);
    OK(evb_check_many(filter, all_keys + first, BATCH, present));
    for (size_t i = 0; i < BATCH; i++)
        REQUIRE(present[i] || fewest(which, &model->keys[which][first + i], was[i]) <= 0,
                "the copy of %s lacks key %zu", NAMES[which], first + i);
    OK(evb_close(filter));
    evb_store_close(copy);
}

static void check_through_new_handle(int which, size_t first)
{
    evb_filter *filter = open_in(the_store, which, first % 2 ? EVB_OPEN_READ_ONLY : 0);
    check_keys(filter, which, first);
    OK(evb_close(filter));
}

static void act(int thread, void *context)
{
    (void)thread, (void)context;
    uint64_t random = model->seed << 32 | ++model->lives;
    for (;; model->calls++) {
        int which = (int)random_below(&random, FILTERS);
        uint64_t choice = random_below(&random, 400);
        if (choice < 140)
            add_keys(which, &random);
        else if (choice < 260)
            remove_keys(which, &random);
        else if (choice < 390)
            check_keys(filters[which], which, pick_keys(which, &random));
        else if (choice < 394)
            check_through_new_handle(which, pick_keys(which, &random));
        else if (choice < 399)
            move_clock((int64_t)random_below(&random, STEP_MS));
        else
            mirror_store(which, pick_keys(which, &random));
    }
}

static void run_process(int index, void *context)
{
    for (int i = 0; i < FILTERS; i++)
        filters[i] = open_in(the_store, i, index ? 0 : EVB_OPEN_PLAIN_C);
    run_threads(THREADS, act, context);
}

static void make_filters(void)
{
    for (int i = 0; i < FILTERS; i++) {
        evb_options options = sized(EVB_DYNAMIC, narrowed ? 100 : 0, narrowed ? 1e-4 : 1e-10);
        options.ttl_ms = i == COUNTS ? 0 : TTL_MS;
        options.flags = i == REFRESHES ? EVB_REFRESH : 0;
        options.seed = model->seed;
        evb_filter *filter = create_filter(the_store, NAMES[i], options);
        count_limit = i == COUNTS ? info_of(filter, 0).count_limit : count_limit;
        OK(evb_close(filter));
    }
}

static void upset_processes(void)
{
    uint64_t random = model->seed;
    pid_t processes[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        processes[i] = start_worker(run_process, i, NULL);
    for (int upset = 0; upset < UPSETS; upset++) {
        int victim = (int)random_below(&random, PROCESSES);
        await_progress(processes[victim], &model->calls, model->calls + random_below(&random, 300));
        if (random_below(&random, 2)) {
            kill_worker(processes[victim]);
            processes[victim] = start_worker(run_process, victim, NULL);
        } else {
            SYS(kill(processes[victim], SIGSTOP));
            move_clock((int64_t)random_below(&random, TTL_MS / 2));
            usleep((unsigned)random_below(&random, 10000));
            SYS(kill(processes[victim], SIGCONT));
        }
    }
    for (int i = 0; i < PROCESSES; i++)
        kill_worker(processes[i]);
}

static void require_model_in(const char *store_name)
{
    evb_store *store = open_store(store_name);
    for (int which = 0; which < FILTERS; which++) {
        evb_filter *filter = open_in(store, which, EVB_OPEN_READ_ONLY);
        for (size_t first = 0; first < KEYS; first += BATCH)
            check_keys(filter, which, first);
        ck_assert(which != COUNTS || info_of(filter, 0).file_count > 1);
        OK(evb_close(filter));
    }
    OK(evb_verify(store, NULL, NULL, NULL));
    evb_store_close(store);
}

START_TEST(the_filters_agree_with_the_model)
{
    model = shared_memory(sizeof *model);
    model->seed = (uint64_t)_i;
    narrowed = _i % 2;
    narrow_slots(narrowed ? FEW_PRINTS : 0, 0);
    all_keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    stop_clock();
    start_ms = clock_ms();
    make_filters();
    upset_processes();
    require_model_in("store");
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    require_model_in("copy");
    OK(evb_repair(the_store, NULL, NULL));
    require_model_in("store");
    free(all_keys);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic stress");
    int first = (int)setting("STRESS_FIRST_SEED", 1);
    tcase_add_loop_test(add_store_case(suite, "stress"), the_filters_agree_with_the_model, first,
                        first + (int)setting("STRESS_SEEDS", sweep_size(2, 6)));
    return suite;
}

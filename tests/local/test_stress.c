/*
 * Threads of several processes use one store in every way, while they are stopped and killed. The
 * model is in shared memory. Each change is noted there before it is tried and after it returns, so
 * only what a kill cut short may go either way. The seed picks the calls, but not how they overlap.
 */
#include <signal.h>

#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    PROCESSES = 3,
    THREADS = 2,
    ACTORS = PROCESSES * THREADS,
    UPSETS = 60, /* stops and kills for each seed */
    KEYS = 40000,
    BATCH = 64,
    FIXED_CAPACITY = 1500,
    OWN_KEYS = 2000, /* that each actor puts on and off the allow-list */
    FIRST_UNEDITED = ACTORS * OWN_KEYS
};

enum {
    GROWING,
    GROWN, /* fixed, and refusing keys when full, until somebody grows it */
    AUTO,
    RACED_FILTERS,
    LISTED = RACED_FILTERS,
    FILTERS
};

static const char *const NAMES[FILTERS] = {"growing", "grown", "auto", "listed"};

struct key_model {
    _Atomic bool tried, added;
    _Atomic uint16_t unfinished, wins;
};

enum place {
    NOWHERE,
    FIRST_NAME,
    SECOND_NAME
};

/* What only one thread changes. After a kill, a new thread takes over. */
struct actor {
    _Atomic uint64_t edits; /* odd during one */
    _Atomic bool listed[OWN_KEYS];
    size_t first, count; /* of the last edit */
    bool adding;
    enum place place, next_place; /* of its own filter */
};

static struct model {
    struct key_model keys[RACED_FILTERS][KEYS];
    _Atomic uint64_t frontier[RACED_FILTERS];
    struct actor actors[ACTORS];
    _Atomic bool grown;
    _Atomic uint64_t calls, lives;
    uint64_t seed, unedited;
} * model;

static evb_filter *filters[FILTERS];
static evb_key *all_keys;

static void open_all(evb_store *store, unsigned flags, evb_filter **handles)
{
    for (int i = 0; i < FILTERS; i++)
        OK(evb_open(store, NAMES[i], flags | (i == GROWN ? EVB_OPEN_FAIL_WHEN_FULL : 0),
                    &handles[i]));
}

static void close_all(evb_filter **handles)
{
    for (int i = 0; i < FILTERS; i++)
        OK(evb_close(handles[i]));
}

/* Near the last ones added, so that actors meet on the same keys. */
static size_t pick_keys(int which, uint64_t *random)
{
    return (model->frontier[which] + random_below(random, BATCH)) % (KEYS - BATCH);
}

static void add_keys(int which, uint64_t *random)
{
    size_t first = pick_keys(which, random);
    size_t count = random_below(random, 4) ? BATCH : 1;
    struct key_model *keys = &model->keys[which][first];
    bool is_new[BATCH];
    bool may_be_full = which == GROWN && !model->grown;
    for (size_t i = 0; i < count; i++) {
        keys[i].unfinished++;
        keys[i].tried = true;
    }
    int code = count == 1
                   ? evb_add(filters[which], all_keys[first].data, all_keys[first].size, is_new)
                   : evb_add_many(filters[which], all_keys + first, count, is_new);
    REQUIRE(!code || (code == EVB_FULL && may_be_full), "%s", evb_last_error());
    for (size_t i = 0; i < count; i++) {
        REQUIRE(!is_new[i] || ++keys[i].wins == 1, "%s: key %zu was new twice", NAMES[which],
                first + i);
        if (!code || is_new[i])
            keys[i].added = true;
        keys[i].unfinished--;
    }
    if (!code) {
        model->frontier[which] += count / 4;
    } else if (!random_below(random, 8)) {
        OK(evb_grow(the_store, NAMES[GROWN]));
        model->grown = true;
    }
}

static void check_keys(evb_filter *filter, int which, size_t first)
{
    const struct key_model *keys = &model->keys[which][first];
    bool added[BATCH];
    bool present[BATCH];
    for (size_t i = 0; i < BATCH; i++)
        added[i] = keys[i].added;
    OK(evb_check_many(filter, all_keys + first, BATCH, present));
    for (size_t i = 0; i < BATCH; i++)
        REQUIRE(present[i] ? keys[i].tried : !added[i], "%s: key %zu is wrongly %s", NAMES[which],
                first + i, present[i] ? "present" : "absent");
}

static void finish_edit(struct actor *actor)
{
    for (size_t i = 0; i < actor->count; i++)
        actor->listed[actor->first + i] = actor->adding;
    actor->edits++;
}

static void edit_list(size_t who, uint64_t *random)
{
    struct actor *actor = &model->actors[who];
    bool by_add = !random_below(random, 4);
    actor->count = 1 + random_below(random, by_add ? 1 : random_below(random, 12) ? 30 : OWN_KEYS);
    actor->first = random_below(random, OWN_KEYS - actor->count + 1);
    actor->adding = !by_add && random_below(random, 2);
    actor->edits++;
    bool changed[OWN_KEYS];
    OK((by_add          ? evb_add_many
        : actor->adding ? evb_allow_add
                        : evb_allow_remove)(
        filters[LISTED], all_keys + who * OWN_KEYS + actor->first, actor->count, changed));
    for (size_t i = 0; i < actor->count; i++)
        REQUIRE(changed[i] == (actor->listed[actor->first + i] != actor->adding),
                "an edit of the allow-list gave wrong news");
    finish_edit(actor);
}

/* Keys in an edit that is under way are left out. */
static void check_list(evb_filter *filter, size_t whose)
{
    const struct actor *actor = &model->actors[whose];
    bool present[OWN_KEYS];
    uint64_t edits = actor->edits;
    OK(evb_check_many(filter, all_keys + whose * OWN_KEYS, OWN_KEYS, present));
    size_t wrong = 0;
    for (size_t i = 0; i < OWN_KEYS; i++)
        wrong += present[i] == actor->listed[i];
    REQUIRE(!wrong || edits % 2 || edits != actor->edits, "%zu keys disagree with the list", wrong);
    REQUIRE(!has_number(filter, FIRST_UNEDITED + edits), "a listed key is present");
}

static struct test_path name_at(size_t who, enum place place)
{
    struct test_path name;
    (void)snprintf(name.text, sizeof name.text, "own-%zu-%d", who, (int)place);
    return name;
}

static enum place find_place(evb_store *store, size_t who)
{
    enum place found = NOWHERE;
    for (enum place place = FIRST_NAME; place <= SECOND_NAME; place++) {
        evb_filter *filter = NULL;
        int code = evb_open(store, name_at(who, place).text, EVB_OPEN_READ_ONLY, &filter);
        REQUIRE(!code || code == EVB_NOT_FOUND, "%s", evb_last_error());
        REQUIRE(code || !found, "a filter has two names");
        found = code ? found : place;
        OK(evb_close(filter));
    }
    return found;
}

static void change_name(size_t who, uint64_t *random)
{
    struct actor *actor = &model->actors[who];
    enum place from = actor->place;
    enum place to = actor->next_place = (enum place)random_below(random, SECOND_NAME + 1);
    evb_options options = sized(EVB_FIXED, 100, 1e-4);
    if (from && to && from != to)
        OK(evb_rename(the_store, name_at(who, from).text, name_at(who, to).text, 0));
    else if (from)
        OK((to ? evb_clear : evb_drop)(the_store, name_at(who, from).text));
    else if (to)
        OK(evb_create(the_store, name_at(who, to).text, &options, 0, NULL));
    actor->place = to;
    REQUIRE(find_place(the_store, who) == to, "a filter is not where it was put");
}

/* What a kill cut short must have happened wholly, or not at all. */
static void take_over(size_t who)
{
    struct actor *actor = &model->actors[who];
    enum place place = find_place(the_store, who);
    REQUIRE(place == actor->place || place == actor->next_place, "a filter has moved by itself");
    actor->place = actor->next_place = place;
    if (actor->edits % 2) {
        uint64_t present = find_range(filters[LISTED], who * OWN_KEYS + actor->first, actor->count);
        if (present == (actor->adding ? 0 : actor->count))
            finish_edit(actor);
        else
            actor->edits++;
    }
    check_list(filters[LISTED], who);
}

static int count_shared(void *count, const char *name, const evb_info *info, const char *problem)
{
    REQUIRE(info, "%s: %s", name, problem);
    *(int *)count += strncmp(name, "own-", 4) != 0;
    return 0;
}

static void list_store(void)
{
    int count = 0;
    OK(evb_list(the_store, count_shared, &count));
    REQUIRE(count == FILTERS, "the list has %d of the shared filters", count);
}

static void mirror_store(int which, size_t key)
{
    bool added = model->keys[which][key].added;
    int code = evb_mirror(the_store, scratch_path("copy").text, NULL);
    REQUIRE(!code || code == EVB_BUSY, "%s", evb_last_error());
    if (code || !added)
        return;
    evb_store *copy = open_store("copy");
    evb_filter *filter = NULL;
    OK(evb_open(copy, NAMES[which], EVB_OPEN_READ_ONLY, &filter));
    REQUIRE(has_number(filter, key), "the copy of %s lacks key %zu", NAMES[which], key);
    OK(evb_close(filter));
    evb_store_close(copy);
}

static void check_through_new_handles(int which, uint64_t *random)
{
    evb_filter *handles[FILTERS];
    open_all(the_store, random_below(random, 2) ? EVB_OPEN_READ_ONLY : 0, handles);
    check_keys(handles[which], which, pick_keys(which, random));
    check_list(handles[LISTED], random_below(random, ACTORS));
    close_all(handles);
}

static void act(int thread, void *process)
{
    size_t who = (size_t) * (int *)process * THREADS + (size_t)thread;
    uint64_t random = model->seed << 32 | ++model->lives;
    take_over(who);
    for (;; model->calls++) {
        int which = (int)random_below(&random, RACED_FILTERS);
        uint64_t choice = random_below(&random, 200);
        if (choice < 90)
            add_keys(which, &random);
        else if (choice < 130)
            check_keys(filters[which], which, pick_keys(which, &random));
        else if (choice < 150)
            check_list(filters[LISTED], random_below(&random, ACTORS));
        else if (choice < 168)
            edit_list(who, &random);
        else if (choice < 182)
            change_name(who, &random);
        else if (choice < 192)
            check_through_new_handles(which, &random);
        else if (choice < 199)
            list_store();
        else
            mirror_store(which, random_below(&random, model->frontier[which] % KEYS + 1));
    }
}

static void run_process(int index, void *context)
{
    (void)context;
    open_all(the_store, 0, filters);
    run_threads(THREADS, act, &index);
}

/* The list starts just short of needing a file, or already in one. */
static void make_filters(void)
{
    evb_options automatic = sized(EVB_EXPIRING, 1000, 1e-12);
    automatic.flags |= EVB_AUTO_CAPACITY;
    const evb_options options[FILTERS] = {sized(EVB_GROWING, 100, 1e-12),
                                          sized(EVB_FIXED, FIXED_CAPACITY, 1e-12), automatic,
                                          sized(EVB_FIXED, KEYS, 1e-12)};
    for (int i = 0; i < FILTERS; i++)
        filters[i] = create_filter(the_store, NAMES[i], options[i]);
    add_range(filters[LISTED], 0, KEYS);
    model->unedited = model->seed % 2 ? 51000 : 49900;
    evb_key *keys = make_keys(DECIMAL_KEYS, FIRST_UNEDITED, model->unedited);
    OK(evb_allow_add(filters[LISTED], keys, model->unedited, NULL));
    free(keys);
    close_all(filters);
}

/* The clock passes several steps, but less than the TTL. */
static void upset_processes(void)
{
    uint64_t random = model->seed;
    pid_t processes[PROCESSES];
    for (int i = 0; i < PROCESSES; i++)
        processes[i] = start_worker(run_process, i, NULL);
    for (int upset = 0; upset < UPSETS; upset++) {
        int victim = (int)random_below(&random, PROCESSES);
        await_progress(processes[victim], &model->calls, model->calls + random_below(&random, 100));
        move_clock(DAY_MS / (UPSETS + 1));
        if (random_below(&random, 2)) {
            kill_worker(processes[victim]);
            processes[victim] = start_worker(run_process, victim, NULL);
        } else {
            SYS(kill(processes[victim], SIGSTOP));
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
    evb_filter *handles[FILTERS];
    open_all(store, EVB_OPEN_READ_ONLY, handles);
    for (int which = 0; which < RACED_FILTERS; which++)
        for (size_t first = 0; first < KEYS; first += BATCH)
            check_keys(handles[which], which, first);
    uint64_t listed = model->unedited;
    for (size_t who = 0; who < ACTORS; who++) {
        check_list(handles[LISTED], who);
        for (size_t i = 0; i < OWN_KEYS; i++)
            listed += model->actors[who].listed[i];
        ck_assert_int_eq(find_place(store, who), model->actors[who].place);
    }
    ck_assert_uint_eq(info_of(handles[LISTED], 0).allowed, listed);
    evb_info grown = info_of(handles[GROWN], 0);
    ck_assert(grown.grown || !model->grown);
    ck_assert_uint_le(grown.grown ? grown.old_part_count : grown.count, FIXED_CAPACITY + ACTORS);
    close_all(handles);
    OK(evb_verify(store, NULL, NULL, NULL));
    evb_store_close(store);
}

START_TEST(the_store_agrees_with_the_model)
{
    model = shared_memory(sizeof *model);
    model->seed = (uint64_t)_i;
    all_keys = make_keys(DECIMAL_KEYS, 0, KEYS);
    stop_clock();
    make_filters();
    upset_processes();

    open_all(the_store, 0, filters);
    for (size_t who = 0; who < ACTORS; who++)
        take_over(who);
    close_all(filters);
    for (int which = 0; which < RACED_FILTERS; which++) {
        ck_assert_uint_gt(model->frontier[which], 0);
        for (size_t i = 0; i < KEYS; i++) {
            const struct key_model *key = &model->keys[which][i];
            REQUIRE(!key->added || key->wins || key->unfinished, "%s: key %zu was new for nobody",
                    NAMES[which], i);
        }
    }
    require_model_in("store");
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    require_model_in("copy");
    OK(evb_repair(the_store, NULL, NULL));
    require_model_in("store");
    ck_assert_uint_le(count_files(evb_store_location(the_store), ".allow", NULL), 1);
    free(all_keys);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stress");
    int first = (int)setting("STRESS_FIRST_SEED", 1);
    tcase_add_loop_test(add_store_case(suite, "stress"), the_store_agrees_with_the_model, first,
                        first + (int)setting("STRESS_SEEDS", sweep_size(1, 3)));
    return suite;
}

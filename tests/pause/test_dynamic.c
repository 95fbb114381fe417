/*
 * As test_pause.c, for dynamic filters. Every key has the same two buckets, so a few dozen fill a
 * segment. Each type of filter runs with twins among its keys, and with whole fingerprints.
 */
#include "caller.h"
#include "dynamic_model.h"
#include "history.h"
#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"
#include "twins.h"

enum {
    TTL_MS = 1000,
    STEP_MS = TTL_MS / 32 + 1,
    SHORT_DEADLINES_MS = 127 * TTL_MS, /* the life of a segment with 32-bit slots */
    PAIR_SLOTS = 32,                   /* in a key's two buckets, but for the narrowest slots */
    COUNTER_LIMIT = 7,
    CALLERS = 2
};

static const struct filter_type {
    const char *name;
    evb_options options;
} types[] = {
    {"counts", {.kind = EVB_DYNAMIC}},
    {"TTL", {.kind = EVB_DYNAMIC, .ttl_ms = TTL_MS}},
    {"refreshing", {.kind = EVB_DYNAMIC, .ttl_ms = TTL_MS, .flags = EVB_REFRESH}},
    /* These are only swapped with the others. */
    {"growing", {.kind = EVB_GROWING}},
    {"counting", {.kind = EVB_COUNTING}},
    {"expiring", {.kind = EVB_EXPIRING, .ttl_ms = TTL_MS}},
};

enum {
    TIMED = 1,
    REFRESHING,
    DYNAMIC_TYPES,
    GROWING = DYNAMIC_TYPES
};

/* With twins, these choose among the widths of slots. The first gives no false positives. */
static const double rates[] = {1e-10, 1e-6, 1e-3, 1e-2};
static struct cast casts[LENGTH(rates)];

/* One user of the filter, with a handle of its own. */
struct user {
    const char *name;
    evb_filter *filter;
    const struct function *function;
    struct call call;
    struct caller *caller; /* NULL for the one that is never held */
    struct point point;
};

static struct user held[CALLERS] = {{.name = "first"}, {.name = "second"}};
static struct user other = {.name = "other"};
static const struct filter_type *type;
static bool narrowed;
static unsigned open_flags;
static uint64_t seed;
static const struct cast *cast; /* goes with a rate, on which the hash depends */
static evb_store *store;
static uint64_t random_state;

/* Of the present files. */
static evb_options options;
static size_t filled;
static bool taken_out[FILLERS];

static unsigned pick(unsigned bound)
{
    return (unsigned)random_below(&random_state, bound);
}

/* Most concern key 0, so that calls meet. */
static unsigned pick_keys(void)
{
    return pick(2) ? pick(ALL_KEYS + 1) | 1 : pick(2) ? 1U << pick(KEYS) : 1;
}

/* ---- The calls ---- */

struct function {
    const char *name;
    enum verb verb;
    bool one_key;
    int (*single)(evb_filter *filter, const void *key, size_t size, bool *answer);
    int (*batch)(evb_filter *filter, const evb_key *keys, size_t count, bool *answers);
};

enum {
    CHECK_MANY,
    COUNT_MANY,
    ADD_MANY,
    ADD_ONE,
    ADD_ABSENT,
    REMOVE_MANY
};

static const struct function functions[] = {
    [CHECK_MANY] = {"evb_check_many", CHECK, .batch = evb_check_many},
    [COUNT_MANY] = {"evb_key_counts", KEY_COUNT},
    [ADD_MANY] = {"evb_add_many", ADD, .batch = evb_add_many},
    [ADD_ONE] = {"evb_add", ADD, true, evb_add},
    [ADD_ABSENT] = {"evb_add_many_if_absent", ADD_IF_ABSENT, .batch = evb_add_many_if_absent},
    [REMOVE_MANY] = {"evb_remove_many", REMOVE, .batch = evb_remove_many},
    {"evb_check", CHECK, true, evb_check},
    {"evb_key_count", KEY_COUNT, true},
    {"evb_add_if_absent", ADD_IF_ABSENT, true, evb_add_if_absent},
    {"evb_remove", REMOVE, true, evb_remove},
};

static size_t list_keys(unsigned set, evb_key *keys)
{
    size_t count = 0;
    for (unsigned key = 0; key < KEYS; key++)
        if (set >> key & 1)
            keys[count++] = cast->keys[key];
    return count;
}

static void make_call(void *argument)
{
    struct user *user = argument;
    const struct function *function = user->function;
    struct call *call = &user->call;
    evb_key keys[KEYS] = {{0}};
    bool answers[KEYS] = {false};
    unsigned times[KEYS] = {0};
    size_t count = list_keys(call->keys, keys);
    int code = 0;
    if (function->batch)
        code = function->batch(user->filter, keys, count, answers);
    else if (!function->one_key)
        code = evb_key_counts(user->filter, keys, count, times);
    else if (count && function->single)
        code = function->single(user->filter, keys[0].data, keys[0].size, answers);
    else if (count)
        code = evb_key_count(user->filter, keys[0].data, keys[0].size, times);
    call->refused = code == EVB_UNSUPPORTED;
    EXPECT(!code || call->refused, "%s: %s", function->name, evb_last_error());
    for (unsigned key = 0, i = 0; key < KEYS; key++)
        if (call->keys >> key & 1) {
            call->answers |= (unsigned)(answers[i] || times[i]) << key;
            call->times[key] = times[i++];
        }
}

static void begin(struct user *user, const struct function *function, unsigned keys)
{
    if (function->verb == REMOVE)
        keys &= model_removable();
    if (function->one_key)
        keys &= -keys;
    user->function = function;
    user->call.verb = function->verb;
    user->call.keys = keys;
    model_begin(&user->call);
    if (user->caller)
        caller_prepare(user->caller, make_call, user);
}

static void end(struct user *user)
{
    note("%s: %s of keys %#x gives %#x%s", user->name, user->function->name, user->call.keys,
         user->call.answers, user->call.refused ? " and is refused" : "");
    model_end(&user->call);
}

/* A whole call, never held. */
static unsigned run(struct user *user, int function, unsigned keys)
{
    if (!model_supports(functions[function].verb))
        return 0;
    begin(user, &functions[function], keys);
    make_call(user);
    end(user);
    return user->call.answers;
}

/* ---- What happens meanwhile ---- */

static void pass_time(int64_t milliseconds)
{
    if (!options.ttl_ms)
        return;
    note("%" PRId64 " ms pass", milliseconds);
    move_clock(milliseconds);
    model_time_passed();
}

static void wait_a_while(void)
{
    static const int64_t waits[] = {1,          STEP_MS,          STEP_MS,    TTL_MS / 2,
                                    TTL_MS - 1, TTL_MS + STEP_MS, 3 * TTL_MS, SHORT_DEADLINES_MS};
    pass_time(waits[pick(LENGTH(waits))]);
}

static void add_keys(void)
{
    run(&other, pick(3) ? ADD_MANY : ADD_ABSENT, pick_keys());
}

static void remove_keys(void)
{
    run(&other, REMOVE_MANY, pick_keys());
}

static bool add_fillers(size_t count)
{
    if (options.kind != EVB_DYNAMIC || filled + count > FILLERS)
        return false;
    OK(evb_add_many(other.filter, cast->fillers + filled, count, NULL));
    filled += count;
    return true;
}

static uint64_t generation(void)
{
    uint64_t now = 0;
    OK(evb_generation(other.filter, &now));
    return now;
}

static void grow(void)
{
    for (uint64_t before = generation(); generation() == before && add_fillers(4);)
        continue;
    note("other keys are added until the segments change");
}

/* This and the next make callers who race on a key want different slots. */
static void add_others(void)
{
    unsigned count = 1 + pick(pick(3) ? 3 : PAIR_SLOTS);
    add_fillers(count);
    note("%u other keys are added", count);
}

static void remove_others(void)
{
    for (unsigned left = 1 + pick(4); filled && left; left--) {
        size_t which = pick((unsigned)filled);
        if (!taken_out[which])
            OK(evb_remove_many(other.filter, &cast->fillers[which], 1, NULL));
        taken_out[which] = true;
    }
    note("other keys are removed");
}

/* The first add in a step deletes old segments, or starts a smaller one. */
static void tidy(void)
{
    for (int i = 0; options.ttl_ms && i < 2; i++) {
        pass_time(STEP_MS);
        add_fillers(1);
    }
}

/* With refresh the keys stay live, while every segment that a held caller knows is deleted. */
static void keep_adding(void)
{
    grow();
    for (int i = 0; i < 3; i++) {
        run(&other, ADD_MANY, ALL_KEYS);
        pass_time(TTL_MS / 2);
        tidy();
    }
}

static void edit_allow_list(bool listing, unsigned set)
{
    evb_key keys[KEYS];
    size_t count = list_keys(set, keys);
    OK((listing ? evb_allow_add : evb_allow_remove)(other.filter, keys, count, NULL));
    note("keys %#x go %s the allow-list", set, listing ? "on" : "off");
    (listing ? model_listed : model_unlisted)(set);
}

static void allow_or_not(void)
{
    edit_allow_list(pick(3), pick_keys());
}

static evb_filter *make_filter(const char *name, const struct filter_type *wanted)
{
    options = wanted->options;
    options.size = sizeof options;
    options.capacity = 16;
    options.error_rate = rates[options.kind == EVB_DYNAMIC ? cast - casts : 0];
    options.seed = narrowed ? seed : pick(2); /* so that hashes from before a swap are of no use */
    note("a filter is made: %s, at %g", wanted->name, options.error_rate);
    filled = 0;
    memset(taken_out, 0, sizeof taken_out);
    return create_filter(store, name, options);
}

static unsigned count_limit(void)
{
    return options.kind == EVB_DYNAMIC ? info_of(other.filter, 0).count_limit : COUNTER_LIMIT;
}

static void put_keys(evb_filter *filter, unsigned set)
{
    evb_key keys[KEYS];
    OK(evb_add_many(filter, keys, list_keys(set, keys), NULL));
}

static void swap_in(const struct filter_type *wanted, unsigned keys)
{
    unsigned old_keys = run(&other, CHECK_MANY, ALL_KEYS);
    evb_filter *next = make_filter("next", wanted);
    put_keys(next, keys);
    for (int i = 0; i < CALLERS; i++)
        if (held[i].point.access && held[i].call.verb == REMOVE)
            put_keys(next, held[i].call.keys);
    OK(evb_close(next));
    OK(evb_rename(store, "next", "seen", EVB_REPLACE));
    note("it is swapped in, with keys %#x", keys);
    model_swapped(&options, count_limit(), keys, old_keys);
}

static void swap_for(const struct filter_type *wanted)
{
    swap_in(wanted, pick(2) ? pick(ALL_KEYS + 1) : 0);
}

static void swap(void)
{
    swap_for(pick(2) ? type : &types[pick(LENGTH(types))]);
}

static void random_events(unsigned count)
{
    static void (*const events[])(void) = {add_keys,     add_keys,     add_keys,   remove_keys,
                                           remove_keys,  grow,         add_others, remove_others,
                                           wait_a_while, wait_a_while, tidy,       keep_adding,
                                           allow_or_not, swap};
    for (; count; count--)
        events[pick(LENGTH(events))]();
}

static void look(struct user *user)
{
    bool present[FILLERS];
    unsigned keys = run(user, CHECK_MANY, ALL_KEYS);
    run(user, COUNT_MANY, ALL_KEYS);
    if (options.kind != EVB_DYNAMIC)
        return;
    OK(evb_check_many(user->filter, cast->fillers, filled, present));
    for (size_t i = 0; !options.ttl_ms && i < filled; i++)
        EXPECT(present[i] || taken_out[i], "other key %zu is absent", i);
    if (!narrowed)
        model_counted(count_of(user->filter),
                      count_true(present, filled) + (unsigned)__builtin_popcount(keys));
}

/* ---- Trials ---- */

/* Others would wait for a caller that has a lock, so there only time passes. */
static void advance(struct user *user, unsigned points)
{
    user->point = caller_advance(user->caller, points);
    if (user->point.locked) {
        note("%s: %s is held under a lock", user->name, user->function->name);
        wait_a_while();
    }
    while (user->point.locked)
        user->point = caller_advance(user->caller, 0);
    if (user->point.access)
        note("%s: %s of keys %#x is held at %s", user->name, user->function->name, user->call.keys,
             user->point.access);
    else
        end(user);
}

static void finish(struct user *user)
{
    if (user->point.access)
        advance(user, UINT_MAX);
}

/* Plain C reads a word at a time, so it has many more points. */
static unsigned pick_points(void)
{
    return pick(1U << (pick(4) + (open_flags & EVB_OPEN_PLAIN_C ? 5 : 3)));
}

static void second_caller(void)
{
    const struct function *function = &functions[pick(2) ? ADD_ONE : pick(LENGTH(functions))];
    if (!model_supports(function->verb))
        return;
    run(&held[1], ADD_ABSENT, 1U << (KEYS - 1) & pick_keys());
    begin(&held[1], function, pick_keys());
    advance(&held[1], pick_points());
}

/* Each of these follows a held call. All but the first leave to no chance what one rule is for. */
static void anything(void)
{
    random_events(pick(3));
    if (pick(2))
        second_caller();
    random_events(pick(3));
    look(&other);
    for (unsigned turn = 0, turns = pick(4); turn < turns; turn++)
        if (held[turn % CALLERS].point.access) {
            advance(&held[turn % CALLERS], pick_points());
            random_events(pick(3));
        }
}

static void rival_takes_another_slot(void)
{
    remove_others();
    run(&other, ADD_MANY, ALL_KEYS);
}

static void rival_takes_a_later_segment(void)
{
    grow();
    run(&other, ADD_MANY, ALL_KEYS);
    for (int i = 0; i < 8; i++) /* so that a slot which the held caller chose may be free again */
        remove_others();
    if (pick(2))
        run(&other, REMOVE_MANY, pick_keys());
}

static void another_kind_comes(void)
{
    swap_for(options.kind == EVB_DYNAMIC ? &types[pick(LENGTH(types))] : type);
    random_events(pick(2));
}

static void (*const plots[])(void) = {anything,    anything,           rival_takes_another_slot,
                                      keep_adding, another_kind_comes, rival_takes_a_later_segment};

static evb_filter *open_handle(void)
{
    evb_filter *filter = NULL;
    OK(evb_open(store, "seen", EVB_OPEN_NO_SYNC | open_flags, &filter));
    return filter;
}

/* The keys may lie in several segments, and the first caller's handle may be behind. */
static void set_up(void (*plot)(void), const struct function *function)
{
    cast = &casts[narrowed ? pick(LENGTH(casts)) : 0];
    bool from_other_kind = plot == another_kind_comes && pick(2);
    other.filter = make_filter("seen", from_other_kind ? &types[pick(LENGTH(types))] : type);
    model_reset(&options, count_limit(), cast->twins);
    if (!model_supports(function->verb))
        swap_for(type);
    for (int i = 0; i < CALLERS; i++)
        held[i].filter = open_handle();
    bool adds = function->verb == ADD || function->verb == ADD_IF_ABSENT;
    for (unsigned rounds = 1 + pick(3); rounds; rounds--) {
        add_fillers(pick(2) ? pick(PAIR_SLOTS) : PAIR_SLOTS - pick(3));
        if (!adds || plot == anything)
            run(&other, ADD_MANY, pick_keys());
        if (pick(2))
            remove_others();
        pass_time(pick(TTL_MS / 3));
    }
    if (plot == anything) {
        if (!pick(3))
            edit_allow_list(true, pick_keys());
        if (!pick(3))
            wait_a_while();
    } else if (plot == keep_adding) {
        run(&other, ADD_MANY, ALL_KEYS);
    }
    if (plot != anything || pick(2))
        run(&held[0], ADD_MANY, 1U << (KEYS - 1) & pick_keys());
}

static void look_at_each_deadline(void)
{
    look(&other);
    for (int64_t deadline; (deadline = model_next_deadline());) {
        pass_time(deadline - clock_ms());
        look(&other);
    }
}

/* Removes must harm no other key, so the keys go one by one. */
static void tear_down(void)
{
    look(&held[0]);
    if (pick(2))
        edit_allow_list(false, ALL_KEYS);
    for (unsigned i = 0, key = pick(KEYS); i < (options.ttl_ms ? 1 : 2 * KEYS); i++, key++) {
        run(&other, REMOVE_MANY, 1U << key % KEYS);
        run(&other, COUNT_MANY, ALL_KEYS);
    }
    look_at_each_deadline();
    run(&held[0], ADD_MANY, ALL_KEYS);
    for (int i = 0; i < CALLERS; i++)
        OK(evb_close(held[i].filter));
    OK(evb_close(other.filter));
    OK(evb_drop(store, "seen"));
}

/* Returns whether the call has such a point. */
static bool trial(uint64_t start, int plot, const struct function *function, unsigned point)
{
    forget_history();
    note("%s%s%s, seed %" PRIu64 ", plot %d: %s at point %u", type->name,
         narrowed ? " with twins" : "", open_flags ? " in plain C" : "", seed, plot, function->name,
         point);
    random_state = start;
    move_clock(TTL_MS - clock_ms() % TTL_MS);
    set_up(plots[plot], function);
    begin(&held[0], function, pick_keys());
    random_state += point; /* the same call in the same state, with other things to follow */
    advance(&held[0], point);
    bool reached = held[0].point.access;
    plots[plot]();
    unsigned sooner = pick(CALLERS);
    finish(&held[sooner]);
    look(&other);
    finish(&held[!sooner]);
    tear_down();
    return reached;
}

enum {
    RUNS_A_SEED = 4 * DYNAMIC_TYPES,
    SHARES = 3 /* seeds in a row that put every function through every plot */
};

/* A seed tries a share of the points, and a smaller one of a long call's. */
static unsigned next_point(unsigned point)
{
    return point + 1 + pick(open_flags & EVB_OPEN_PLAIN_C ? 12 : 3) + pick(1 + point / 4);
}

static void choose_casts(void)
{
    for (int i = 0; i < LENGTH(casts); i++) {
        cast = &casts[i];
        evb_filter *sample = make_filter("sample", type);
        choose_cast(&casts[i], narrowed ? sample : NULL);
        OK(evb_close(sample));
        OK(evb_drop(store, "sample"));
    }
}

static void prepare(void)
{
    narrow_slots(narrowed ? FEW_PRINTS : 0, 1);
    stop_clock();
    store = open_store("store");
    choose_casts();
    for (int i = 0; i < CALLERS; i++)
        held[i].caller = caller_new();
}

START_TEST(a_held_call_answers_as_the_model_allows)
{
    seed = setting("PAUSE_FIRST_SEED", 0) + (uint64_t)(_i / RUNS_A_SEED);
    type = &types[_i / 4 % DYNAMIC_TYPES];
    narrowed = _i % 2;
    open_flags = _i / 2 % 2 ? EVB_OPEN_PLAIN_C : 0;
    prepare();
    uint64_t starts = seed * RUNS_A_SEED + (uint64_t)(_i % RUNS_A_SEED);
    for (int plot = 0; plot < LENGTH(plots); plot++)
        for (int i = 0; i < LENGTH(functions); i++) {
            uint64_t start = random_below(&starts, UINT64_MAX);
            if ((seed + (uint64_t)(_i / 2 + plot + i)) % SHARES)
                continue;
            for (unsigned point = 0; trial(start, plot, &functions[i], point);)
                point = next_point(point);
        }
    evb_store_close(store);
}
END_TEST

/* ---- What chance would seldom bring about ---- */

static void start_scene(const struct function *function, unsigned point)
{
    forget_history();
    note("%s: %s at point %u", type->name, function->name, point);
    move_clock(TTL_MS - clock_ms() % TTL_MS);
    cast = casts;
    other.filter = make_filter("seen", type);
    model_reset(&options, count_limit(), cast->twins);
    for (int i = 0; i < CALLERS; i++) {
        held[i].filter = open_handle();
        run(&held[i], ADD_ONE, 1U << (KEYS - 1));
    }
}

/* A late racer gives the key a slot that the check has passed, and the one ahead of it is reused.
 */
static bool change_slots(const struct function *function, unsigned point)
{
    start_scene(function, point);
    add_fillers(1); /* evens out the buckets, so the racer chooses the left, where renewals go */
    begin(&held[1], &functions[ADD_ONE], 1);
    do
        advance(&held[1], 0);
    while (strcmp(held[1].point.access, "after_vector_loads") != 0);
    add_fillers(5);
    run(&other, ADD_ONE, 1);
    OK(evb_remove_many(other.filter, cast->fillers + 1, 1, NULL));
    begin(&held[0], function, ALL_KEYS); /* a batch of one would go the way of a single key */
    advance(&held[0], point);
    bool reached = held[0].point.access;
    finish(&held[1]);
    for (int i = 0; i < 3; i++) {
        pass_time(TTL_MS / 2);
        run(&other, ADD_ONE, 1);
    }
    grow();
    finish(&held[0]);
    tear_down();
    return reached;
}

/* The next segment begins with no add to the last, which is deleted unless it knows of this one. */
static bool end_segment(const struct function *function, unsigned point)
{
    const int64_t last_step = (1 << 20) - 1 - 33; /* whose deadline fits in a 64-bit slot */
    start_scene(function, point);
    struct test_path first_file = file_of(other.filter, 0);
    pass_time(last_step * TTL_MS / 32 + 1);
    begin(&held[0], function, ALL_KEYS);
    advance(&held[0], point);
    bool reached = held[0].point.access;
    tidy();
    tidy();
    EXPECT(point || !exists(first_file.text), "the first segment is not deleted");
    finish(&held[0]);
    tear_down();
    return reached;
}

/* The slot that the call has found gets a later deadline, or goes to another key. */
static bool change_found_slot(const struct function *function, unsigned point, bool reused)
{
    start_scene(function, point);
    run(&other, ADD_ONE, 1);
    pass_time(TTL_MS / 4);
    begin(&held[0], function, 1);
    advance(&held[0], point);
    bool reached = held[0].point.access;
    pass_time(TTL_MS / 4);
    run(&other, reused ? REMOVE_MANY : ADD_ONE, 1);
    if (reused)
        grow();
    finish(&held[0]);
    look_at_each_deadline();
    tear_down();
    return reached;
}

/* The handle expects a Bloom filter, finds a dynamic one, and ends in a Bloom filter again. */
static bool change_kind_twice(const struct function *function, unsigned point, unsigned keys)
{
    start_scene(function, point);
    swap_in(&types[GROWING], 0);
    look(&held[0]);
    swap_in(type, 0);
    begin(&held[0], function, ALL_KEYS);
    advance(&held[0], point);
    bool reached = held[0].point.access;
    swap_in(&types[GROWING], keys);
    finish(&held[0]);
    tear_down();
    return reached;
}

START_TEST(a_batch_goes_on_where_it_was_through_two_swaps)
{
    type = &types[_i / 4];
    prepare();
    const struct function *function = &functions[_i % 2 ? ADD_MANY : ADD_ABSENT];
    for (unsigned point = 0; change_kind_twice(function, point, _i / 2 % 2 ? 2 : 0);)
        point++;
    evb_store_close(store);
}
END_TEST

START_TEST(a_call_notices_that_its_slot_has_changed)
{
    type = &types[_i / 2];
    prepare();
    for (int function = ADD_ONE; function <= REMOVE_MANY; function++)
        for (unsigned point = 0; change_found_slot(&functions[function], point, _i % 2);)
            point++;
    evb_store_close(store);
}
END_TEST

START_TEST(a_check_finds_a_key_that_changes_slots)
{
    type = &types[REFRESHING];
    open_flags = EVB_OPEN_PLAIN_C;
    prepare();
    for (int i = 0; i < LENGTH(functions); i++)
        for (unsigned point = 0; functions[i].verb == CHECK && change_slots(&functions[i], point);)
            point++;
    evb_store_close(store);
}
END_TEST

START_TEST(an_add_outlasts_the_segment_that_it_began_in)
{
    type = &types[_i];
    prepare();
    for (unsigned point = 0; end_segment(&functions[ADD_MANY], point);)
        point++;
    evb_store_close(store);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic pause");
    tcase_add_loop_test(add_case(suite, "pause"), a_held_call_answers_as_the_model_allows, 0,
                        (int)setting("PAUSE_SEEDS", 1) * RUNS_A_SEED);
    TCase *tests = add_case(suite, "scenes");
    tcase_add_loop_test(tests, a_call_notices_that_its_slot_has_changed, 0, 2 * DYNAMIC_TYPES);
    tcase_add_loop_test(tests, a_batch_goes_on_where_it_was_through_two_swaps, 0,
                        4 * DYNAMIC_TYPES);
    tcase_add_test(tests, a_check_finds_a_key_that_changes_slots);
    tcase_add_loop_test(tests, an_add_outlasts_the_segment_that_it_began_in, TIMED, DYNAMIC_TYPES);
    return suite;
}

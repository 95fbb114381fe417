/*
 * Holds a call at each of its points in turn. Meanwhile time passes and others use and change the
 * filter; the model judges every answer. PAUSE_SEEDS=N runs N seeds, from PAUSE_FIRST_SEED on.
 */
#include <sys/mman.h>

#include "caller.h"
#include "history.h"
#include "model.h"
#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    TTL_MS = 1000,
    STEP_MS = TTL_MS / 2,
    CAPACITY = 16,
    FAST_CAPACITY = 1300,
    FILL_KEYS = 64,
    BURST_KEYS = 1300, /* more than the smallest file of an automatic filter takes */
    DENSE_COPIES = 16,
    LOADER_BYTES = 1 << 20,
    CALLERS = 2
};

/* So low that no seed meets a false positive. */
#define ERROR_RATE 1e-12

static const struct filter_type {
    const char *name;
    evb_options options;
    bool grows;        /* more keys give it another file */
    bool made_to_grow; /* by evb_grow(), at some moment */
    bool imported;
    bool variant; /* a seed runs it with an allow-list or without, and the other types both ways */
} types[] = {
    {"fixed", .options = {.kind = EVB_FIXED}},
    {"growing", .options = {.kind = EVB_GROWING}, .grows = true},
    {"counting", .options = {.kind = EVB_COUNTING}},
    {"expiring", .options = {.kind = EVB_EXPIRING, .ttl_ms = TTL_MS}},
    {"refreshing", .options = {.kind = EVB_EXPIRING, .ttl_ms = TTL_MS, .flags = EVB_REFRESH}},
    /* Sized so that the first file is one page of the one-line layout. */
    {"fast", .options = {.kind = EVB_FIXED, .flags = EVB_FAST, .error_rate = 1e-4},
     .variant = true},
    {"fast growing", .options = {.kind = EVB_GROWING, .flags = EVB_FAST, .error_rate = 5e-4},
     .grows = true, .variant = true},
    {"fast expiring",
     .options = {.kind = EVB_EXPIRING, .ttl_ms = TTL_MS, .flags = EVB_FAST, .error_rate = 2e-4},
     .variant = true},
    {"static", .options = {.kind = EVB_STATIC}},
    {"grown", .options = {.kind = EVB_FIXED}, .made_to_grow = true, .variant = true},
    {"automatic", .options = {.kind = EVB_EXPIRING, .ttl_ms = TTL_MS, .flags = EVB_AUTO_CAPACITY},
     .variant = true},
    {"imported", .options = {.kind = EVB_GROWING}, .imported = true, .variant = true},
};

static const char *const key_names[KEYS] = {"zero", "one", "two", "three"};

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
static evb_options options;
static bool with_allow_list;
static unsigned open_flags;
static evb_store *store;
static uint64_t random_state;
static uint64_t filled;

static unsigned pick(unsigned bound)
{
    return (unsigned)random_below(&random_state, bound);
}

/* Most concern key 0, so that calls meet. */
static unsigned pick_keys(void)
{
    return pick(4) ? pick(ALL_KEYS + 1) | 1 : 1 + pick(ALL_KEYS);
}

/* ---- The calls ---- */

typedef int single_fn(evb_filter *filter, const void *key, size_t size, bool *answer);
typedef int batch_fn(evb_filter *filter, const evb_key *keys, size_t count, bool *answers);

struct function {
    const char *name;
    enum verb verb;
    evb_kind only_for; /* EVB_AUTO for every kind */
    single_fn *single;
    batch_fn *batch;
    uint64_t (*count)(evb_filter *filter);
};

static int load(evb_filter *filter, const evb_key *keys, size_t count, bool *answers)
{
    (void)answers;
    evb_loader *loader = NULL;
    OK(evb_loader_open(filter, LOADER_BYTES, &loader));
    int code = evb_loader_add(loader, keys, count);
    if (!code)
        code = evb_loader_flush(loader, NULL);
    int closing = evb_loader_close(loader);
    return code ? code : closing;
}

/* So many keys to a page that the loader works on a copy of it. */
static int load_densely(evb_filter *filter, const evb_key *keys, size_t count, bool *answers)
{
    evb_key copies[DENSE_COPIES * KEYS];
    for (size_t i = 0; i < DENSE_COPIES * count; i++)
        copies[i] = keys[i % count];
    return load(filter, copies, DENSE_COPIES * count, answers);
}

static uint64_t described_count(evb_filter *filter)
{
    return info_of(filter, 0).count;
}

enum {
    CHECK_ONE,
    CHECK_MANY,
    ADD_ONE,
    ADD_MANY,
    REMOVE_MANY,
    COUNT_KEYS
};

static const struct function functions[] = {
    [CHECK_ONE] = {"evb_check", CHECK, .single = evb_check},
    [CHECK_MANY] = {"evb_check_many", CHECK, .batch = evb_check_many},
    [ADD_ONE] = {"evb_add", ADD, .single = evb_add},
    [ADD_MANY] = {"evb_add_many", ADD, .batch = evb_add_many},
    [REMOVE_MANY] = {"evb_remove_many", REMOVE, .batch = evb_remove_many, .only_for = EVB_COUNTING},
    [COUNT_KEYS] = {"evb_count", COUNT, .count = count_of},
    {"evb_describe", COUNT, .count = described_count},
    {"evb_loader_flush", LOAD, .batch = load},
    {"a dense evb_loader_flush", LOAD, .batch = load_densely, .only_for = EVB_FIXED},
};

static bool supported(const struct function *function)
{
    return function->only_for == EVB_AUTO || function->only_for == options.kind;
}

static size_t list_keys(unsigned set, evb_key *keys)
{
    size_t count = 0;
    for (unsigned key = 0; key < KEYS; key++)
        if (set >> key & 1)
            keys[count++] = text_key(key_names[key]);
    return count;
}

static void make_call(void *argument)
{
    struct user *user = argument;
    const struct function *function = user->function;
    struct call *call = &user->call;
    evb_key keys[KEYS] = {{0}};
    bool answers[KEYS] = {false};
    size_t count = list_keys(call->keys, keys);
    int code = 0;
    if (function->count)
        call->count = function->count(user->filter);
    else if (function->single)
        code = function->single(user->filter, keys[0].data, keys[0].size, answers);
    else
        code = function->batch(user->filter, keys, count, answers);
    call->dropped = call->verb == LOAD && code == EVB_DROPPED;
    if (!call->dropped)
        OK(code);
    for (unsigned key = 0, i = 0; key < KEYS; key++)
        if (call->keys >> key & 1)
            call->answers |= (unsigned)answers[i++] << key;
}

static void begin(struct user *user, const struct function *function, unsigned keys)
{
    if (function->single)
        keys &= -keys;
    if (function->verb == REMOVE)
        keys &= model_removable();
    user->function = function;
    user->call.verb = function->verb;
    user->call.keys = keys;
    model_begin(&user->call);
    if (user->caller)
        caller_prepare(user->caller, make_call, user);
}

static void end(struct user *user)
{
    const struct call *call = &user->call;
    if (call->verb == COUNT)
        note("%s: %s gives %" PRIu64, user->name, user->function->name, call->count);
    else
        note("%s: %s of keys %#x gives %#x", user->name, user->function->name, call->keys,
             call->answers);
    model_end(&user->call);
}

/* A whole call, never held. */
static unsigned run(struct user *user, int function, unsigned keys)
{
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
    static const int64_t waits[] = {1,          STEP_MS - 1,     STEP_MS,    STEP_MS + 1,
                                    TTL_MS - 1, 3 * STEP_MS + 1, 10 * TTL_MS};
    pass_time(waits[pick(LENGTH(waits))]);
}

static void add_keys(void)
{
    run(&other, pick(2) ? ADD_ONE : ADD_MANY, pick_keys());
}

static void remove_keys(void)
{
    run(&other, REMOVE_MANY, pick_keys());
}

/* Adds other keys: until there is another file, if that makes one. */
static void fill(void)
{
    size_t files = type->grows ? info_of(other.filter, 0).file_count : 0;
    uint64_t first = filled;
    uint64_t won = 0;
    do {
        uint64_t batch = type->grows ? FILL_KEYS + filled / 4 : 1; /* describing it is slow */
        won += add_range(other.filter, filled, batch);
        filled += batch;
    } while (type->grows && info_of(other.filter, 0).file_count == files);
    note("%" PRIu64 " other keys are added", filled - first);
    model_filled(filled - first, won,
                 type->grows && (held[0].point.at_word || held[1].point.at_word));
}

/* Once in a trial, as each would need ten times the keys of the last. */
static void burst(void)
{
    if (filled >= BURST_KEYS)
        return;
    uint64_t won = add_range(other.filter, filled, BURST_KEYS);
    filled += BURST_KEYS;
    note("a burst of other keys is added");
    model_filled(BURST_KEYS, won, held[0].point.at_word || held[1].point.at_word);
}

static void grow(void)
{
    OK(evb_grow(store, "seen"));
    note("it is made to grow");
}

static void next_step(void)
{
    pass_time(STEP_MS);
    fill();
}

/* Some keys are always live, while every segment that a held caller knows expires. */
static void keep_adding(void)
{
    for (int i = 0; i < 2; i++) {
        run(&other, ADD_MANY, ALL_KEYS);
        fill();
        pass_time(TTL_MS - 1 - pick(STEP_MS / 2));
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

static bool is_sealed(void)
{
    return options.kind == EVB_STATIC || (type && type->imported);
}

static evb_filter *make_filter(const char *name, evb_options wanted, unsigned set)
{
    evb_key keys[KEYS];
    size_t count = list_keys(set, keys);
    if (is_sealed()) {
        OK(type->imported ? import_keys(store, name, wanted.error_rate, keys, count)
                          : build_from(store, name, wanted, keys, count));
        return open_filter(store, name);
    }
    evb_filter *filter = create_filter(store, name, wanted);
    OK(evb_add_many(filter, keys, count, NULL));
    return filter;
}

static void replace(unsigned set, bool by_import)
{
    evb_options next = options;
    next.seed += pick(2); /* so that hashes from before the swap are of no use */
    evb_filter *filter = make_filter("next", next, set);
    if (by_import) {
        int fd = memfd_create("export", 0);
        SYS(fd);
        OK(evb_export(filter, fd));
        SYS(lseek(fd, 0, SEEK_SET));
        OK(evb_import(store, "seen", fd, EVB_REPLACE));
        SYS(close(fd));
        OK(evb_drop(store, "next"));
    } else {
        OK(evb_rename(store, "next", "seen", EVB_REPLACE));
    }
    OK(evb_close(filter));
}

static void swap(void)
{
    static const char *const ways[] = {"clear", "rename", "import"};
    unsigned old_keys = run(&other, CHECK_MANY, ALL_KEYS);
    unsigned way = pick(LENGTH(ways));
    unsigned keys = way ? pick(ALL_KEYS + 1) : 0;
    if (way)
        replace(keys, way == 2);
    else
        OK(evb_clear(store, "seen"));
    note("%s swaps in keys %#x", ways[way], keys);
    model_swapped(keys, old_keys);
}

typedef void event_fn(void);

static event_fn *events[16];
static unsigned event_count;

static void choose_events(void)
{
    const struct {
        event_fn *event;
        bool applies;
    } all[] = {
        {add_keys, true},
        {swap, true},
        {fill, type->grows},
        {grow, type->made_to_grow},
        {burst, options.flags & EVB_AUTO_CAPACITY},
        {remove_keys, supported(&functions[REMOVE_MANY])},
        {allow_or_not, with_allow_list},
        {wait_a_while, options.ttl_ms},
        {next_step, options.ttl_ms},
        {keep_adding, options.ttl_ms},
    };
    event_count = 0;
    for (int i = 0; i < LENGTH(all); i++)
        if (all[i].applies)
            events[event_count++] = all[i].event;
}

static void random_events(unsigned count)
{
    for (; count; count--)
        events[pick(event_count)]();
}

static void look(struct user *user)
{
    run(user, CHECK_MANY, ALL_KEYS);
    run(user, COUNT_KEYS, 0);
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
        note("%s: %s is held at %s", user->name, user->function->name, user->point.access);
    else
        end(user);
}

static void finish(struct user *user)
{
    if (user->point.access)
        advance(user, UINT_MAX);
}

static evb_filter *open_handle(void)
{
    evb_filter *filter = NULL;
    OK(evb_open(store, "seen", EVB_OPEN_NO_SYNC | open_flags, &filter));
    return filter;
}

/* The first caller's handle may be new, up to date, or behind. */
static void set_up(void)
{
    filled = 0;
    unsigned built = is_sealed() ? pick(ALL_KEYS + 1) : 0;
    other.filter = make_filter("seen", options, built);
    if (built)
        model_swapped(built, 0);
    held[0].filter = open_handle();
    if (with_allow_list)
        edit_allow_list(true, 1U << pick(KEYS));
    run(&other, ADD_MANY, pick(ALL_KEYS + 1));
    if (pick(2))
        next_step();
    if (pick(4))
        run(&held[0], ADD_ONE, 1U << (KEYS - 1));
    random_events(pick(3) == 0);
}

static void second_caller(void)
{
    const struct function *function = &functions[pick(LENGTH(functions))];
    held[1].filter = open_handle();
    run(&held[1], ADD_MANY, 0);
    begin(&held[1], supported(function) && pick(2) ? function : &functions[ADD_ONE], pick_keys());
    advance(&held[1], pick(1U << pick(7)));
}

static void tear_down(void)
{
    look(&held[0]);
    for (int64_t deadline; (deadline = model_next_deadline());) {
        pass_time(deadline - clock_ms());
        look(&other);
    }
    for (int i = 0; i < CALLERS; i++) {
        OK(evb_close(held[i].filter));
        held[i].filter = NULL;
    }
    OK(evb_close(other.filter));
    OK(evb_drop(store, "seen"));
}

/*
 * Returns whether the call has such a point. A `steady` trial leaves to no chance what tests the
 * order of clock and revision: the handle is up to date, the keys are live, and adds go on.
 */
static bool trial(uint64_t seed, const struct function *function, unsigned point, bool steady)
{
    model_reset(&options);
    note("%s%s, seed %" PRIu64 ": %s at point %u", type->name,
         with_allow_list ? " with an allow-list" : "", seed, function->name, point);
    random_state = ((seed * LENGTH(types) + (uint64_t)(type - types)) * 2 + with_allow_list) *
                       LENGTH(functions) +
                   (uint64_t)(function - functions);
    set_up();
    if (steady)
        run(&held[0], ADD_MANY, ALL_KEYS);
    begin(&held[0], function, pick_keys());
    random_state += point; /* the same call in the same state, with other things to follow */
    advance(&held[0], point);
    bool reached = held[0].point.access;
    if (steady) {
        keep_adding();
    } else {
        random_events(pick(3));
        if (pick(2))
            second_caller();
        random_events(pick(2));
        look(&other);
        if (held[0].point.access && pick(2)) {
            advance(&held[0], pick(1U << pick(6)));
            random_events(1 + pick(2));
        }
    }
    unsigned sooner = pick(CALLERS);
    finish(&held[sooner]);
    look(&other);
    finish(&held[!sooner]);
    tear_down();
    return reached;
}

static void try_every_point(uint64_t seed, const struct function *function, bool steady)
{
    unsigned point = 0;
    while (trial(seed, function, point, steady))
        point++;
    REQUIRE(point > 0, "%s has no pause points", function->name);
}

static uint64_t seed_of(int run)
{
    return setting("PAUSE_FIRST_SEED", 0) + (uint64_t)(run / (2 * LENGTH(types)));
}

static int type_of(int run)
{
    return run / 2 % LENGTH(types);
}

START_TEST(a_held_call_answers_as_the_model_allows)
{
    uint64_t seed = seed_of(_i);
    type = &types[type_of(_i)];
    with_allow_list = _i % 2;
    open_flags = (seed + with_allow_list) % 2 ? 0 : EVB_OPEN_PLAIN_C; /* held between its words */
    options = type->options;
    options.size = sizeof options;
    options.capacity = options.flags & EVB_FAST ? FAST_CAPACITY : CAPACITY;
    if (!options.error_rate)
        options.error_rate = ERROR_RATE;
    choose_events();
    stop_clock();
    store = open_store("store");
    if (options.flags & EVB_FAST) {
        evb_filter *sample = create_filter(store, "sample", options);
        ck_assert_uint_eq(field_of(file_of(sample, 0).text, LAYOUT_AT), 2);
        OK(evb_close(sample));
        OK(evb_drop(store, "sample"));
    }
    for (int i = 0; i < CALLERS; i++)
        held[i].caller = caller_new();
    for (int i = 0; i < LENGTH(functions); i++) {
        if (!supported(&functions[i]))
            continue;
        try_every_point(seed, &functions[i], false);
        if (options.ttl_ms && !with_allow_list)
            try_every_point(seed, &functions[i], true);
    }
    evb_store_close(store);
}
END_TEST

/* The model lets a load count any of its keys, so here the count must be exact as well. */
static bool overtake_by_growth(const struct function *function, unsigned point)
{
    model_reset(&options);
    note("%s is overtaken at point %u", function->name, point);
    other.filter = make_filter("seen", options, 0);
    held[0].filter = open_handle();
    run(&held[0], ADD_ONE, 1U << (KEYS - 1));
    begin(&held[0], function, ALL_KEYS);
    advance(&held[0], point);
    bool reached = held[0].point.access;
    grow();
    run(&other, ADD_MANY, ALL_KEYS);
    finish(&held[0]);
    uint64_t count = count_of(other.filter);
    REQUIRE(count == KEYS, "%s, overtaken at point %u, leaves a count of %" PRIu64, function->name,
            point, count);
    tear_down();
    return reached;
}

START_TEST(a_call_that_growth_overtakes_competes_again)
{
    const struct function *function = &functions[_i / 2];
    open_flags = _i % 2 ? 0 : EVB_OPEN_PLAIN_C;
    options = sized(EVB_FIXED, CAPACITY, ERROR_RATE);
    stop_clock();
    store = open_store("store");
    held[0].caller = caller_new();
    unsigned point = 0;
    while (overtake_by_growth(function, point))
        point++;
    REQUIRE(point > 0, "%s has no pause points", function->name);
    evb_store_close(store);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pause");
    int runs = (int)setting("PAUSE_SEEDS", 1) * 2 * LENGTH(types);
    TCase *tests = add_case(suite, "pause");
    for (int i = 0; i < runs; i++)
        if (!types[type_of(i)].variant || (seed_of(i) + (uint64_t)(type_of(i) + i)) % 2 == 0)
            tcase_add_loop_test(tests, a_held_call_answers_as_the_model_allows, i, i + 1);
    tests = add_case(suite, "overtaken");
    for (int i = 0; i < LENGTH(functions); i++)
        if (functions[i].verb == ADD || functions[i].verb == LOAD)
            tcase_add_loop_test(tests, a_call_that_growth_overtakes_competes_again, 2 * i,
                                2 * i + 2);
    return suite;
}

/*
 * Random sequences of every operation on every kind, against an exact set. The error rate is so
 * low that any false positive is a fault. A failure names its run, which is also its seed.
 */
#include <sys/mman.h>

#include "support/clock.h"
#include "support/support.h"

enum {
    UNIVERSE = 3000,
    LONGEST_RUN = 400,
    STEPS = 400,
    RUNS = 32,
    HANDLES = 2,
    MOST_COPIES = 3
};

struct fate {
    int64_t added_ms;
    int copies; /* adds less removes; at most 1 unless every add counts */
    bool allowed;
};

static struct fate fates[UNIVERSE];
static evb_options options;
static char mark[32];
static uint64_t deadline_ms;
static const char *name;
static evb_filter *handles[HANDLES];
static evb_key *universe;
static uint64_t random_state;
static int step;

/* What one operation works on: a handle and a run of keys. */
struct operands {
    evb_filter *filter;
    const evb_key *keys;
    struct fate *fates;
    size_t count;
};

static uint64_t pick(uint64_t bound)
{
    return random_below(&random_state, bound);
}

static bool is_dynamic(void)
{
    return options.kind == EVB_DYNAMIC;
}

static bool every_add_counts(void)
{
    return options.kind == EVB_COUNTING || (is_dynamic() && !options.ttl_ms);
}

static int64_t age_of(const struct fate *fate)
{
    return options.ttl_ms ? clock_ms() - fate->added_ms : 0;
}

static int64_t longest_life(void)
{
    return is_dynamic() ? DAY_MS / 32 * 33 : DAY_MS / 2 * 3;
}

/* Between one TTL and the longest life either answer is right. */
static void require_answer(const struct fate *fate, bool present)
{
    int64_t age = age_of(fate);
    bool held = fate->copies && !fate->allowed;
    REQUIRE(present ? held && age < longest_life() : !held || age >= DAY_MS,
            "step %d: key %td is %s (copies %d, allowed %d, age %" PRId64 ")", step, fate - fates,
            present ? "present" : "absent", fate->copies, fate->allowed, age);
}

static void note_add(struct fate *fate, bool is_new)
{
    require_answer(fate, !is_new);
    fate->copies = every_add_counts() ? fate->copies + 1 : 1;
    fate->allowed = false;
    if (is_new || options.flags & EVB_REFRESH)
        fate->added_ms = clock_ms();
}

/* Shortens the run so that no counter comes near sticking. */
static size_t addable(struct operands on)
{
    size_t count = 0;
    while (count < on.count && on.fates[count].copies < MOST_COPIES)
        count++;
    return count;
}

static void add(struct operands on)
{
    bool is_new[LONGEST_RUN];
    size_t count = addable(on);
    OK(count == 1 ? evb_add(on.filter, on.keys->data, on.keys->size, is_new)
                  : evb_add_many(on.filter, on.keys, count, is_new));
    for (size_t i = 0; i < count; i++)
        note_add(&on.fates[i], is_new[i]);
}

static void add_if_absent(struct operands on)
{
    bool is_new[LONGEST_RUN];
    size_t count = addable(on);
    int code = count == 1 ? evb_add_if_absent(on.filter, on.keys->data, on.keys->size, is_new)
                          : evb_add_many_if_absent(on.filter, on.keys, count, is_new);
    if (count)
        FAILS(code, options.kind == EVB_COUNTING ? EVB_UNSUPPORTED : 0, NULL);
    for (size_t i = 0; !code && i < count; i++) {
        note_add(&on.fates[i], is_new[i]);
        on.fates[i].copies -= every_add_counts() && !is_new[i];
    }
}

static void count_keys(struct operands on)
{
    unsigned times[LONGEST_RUN];
    int code = on.count == 1 ? evb_key_count(on.filter, on.keys->data, on.keys->size, times)
                             : evb_key_counts(on.filter, on.keys, on.count, times);
    FAILS(code, is_dynamic() || every_add_counts() ? 0 : EVB_UNSUPPORTED, NULL);
    for (size_t i = 0; !code && i < on.count; i++) {
        require_answer(&on.fates[i], times[i]);
        REQUIRE(!times[i] || times[i] == (unsigned)on.fates[i].copies,
                "step %d: a key counts %u times, not %d", step, times[i], on.fates[i].copies);
    }
}

static void check(struct operands on)
{
    bool present[UNIVERSE];
    OK(on.count == 1 ? evb_check(on.filter, on.keys->data, on.keys->size, present)
                     : evb_check_many(on.filter, on.keys, on.count, present));
    for (size_t i = 0; i < on.count; i++)
        require_answer(&on.fates[i], present[i]);
}

static void load(struct operands on)
{
    bool present[LONGEST_RUN];
    size_t count = addable(on);
    evb_loader *loader = NULL;
    OK(evb_check_many(on.filter, on.keys, count, present));
    OK(evb_loader_open(on.filter, 1 << 20, &loader));
    OK(evb_loader_add(loader, on.keys, count));
    OK(evb_loader_close(loader));
    for (size_t i = 0; i < count; i++)
        note_add(&on.fates[i], !present[i]);
}

static void remove_keys(struct operands on)
{
    bool removed[LONGEST_RUN];
    int code = evb_remove_many(on.filter, on.keys, on.count, removed);
    FAILS(code, options.kind == EVB_COUNTING || is_dynamic() ? 0 : EVB_UNSUPPORTED, NULL);
    for (size_t i = 0; !code && i < on.count; i++) {
        require_answer(&on.fates[i], removed[i]);
        on.fates[i].copies -= removed[i];
    }
}

static void change_allow_list(struct operands on)
{
    bool changed[LONGEST_RUN];
    bool allow = pick(2);
    OK((allow ? evb_allow_add : evb_allow_remove)(on.filter, on.keys, on.count, changed));
    for (size_t i = 0; i < on.count; i++) {
        REQUIRE(changed[i] == (on.fates[i].allowed != allow), "step %d: wrong `changed`", step);
        on.fates[i].allowed = allow;
    }
}

static int count_allowed(void *count, const void *key, size_t size)
{
    char digits[16] = "";
    memcpy(digits, key, size < sizeof digits ? size : sizeof digits - 1);
    REQUIRE(fates[strtoul(digits, NULL, 10) % UNIVERSE].allowed, "%s is listed", digits);
    ++*(uint64_t *)count;
    return 0;
}

/* Listed keys keep their slots, so they count too. */
static void require_different_keys(uint64_t count)
{
    uint64_t least = 0;
    uint64_t most = 0;
    for (int key = 0; key < UNIVERSE; key++) {
        least += fates[key].copies && age_of(&fates[key]) < DAY_MS;
        most += fates[key].copies && age_of(&fates[key]) < longest_life();
    }
    REQUIRE(count >= least && count <= most,
            "step %d: the count is %" PRIu64 ", not from %" PRIu64 " to %" PRIu64, step, count,
            least, most);
}

static void inspect(struct operands on)
{
    uint64_t listed = 0;
    uint64_t allowed = 0;
    uint64_t copies = 0;
    for (int key = 0; key < UNIVERSE; key++) {
        allowed += fates[key].allowed;
        copies += (uint64_t)fates[key].copies;
    }
    evb_info *info = NULL;
    OK(evb_allow_list(on.filter, count_allowed, &listed));
    OK(evb_describe(on.filter, 0, &info));
    REQUIRE(listed == allowed && info->allowed == allowed, "step %d: wrong allow-list", step);
    REQUIRE(options.kind != EVB_COUNTING || info->count == copies, "step %d: wrong count", step);
    if (is_dynamic())
        require_different_keys(info->count);
    REQUIRE(strcmp(info->mark ? info->mark : "", mark) == 0, "step %d: wrong mark", step);
    REQUIRE(strcmp(info->name, name) == 0 && !info->unclean, "step %d: wrong state", step);
    REQUIRE(info->deadline_ms == deadline_ms, "step %d: wrong deadline", step);
    evb_info_free(info);
    check((struct operands){on.filter, universe, fates, UNIVERSE});
    OK(evb_verify(the_store, NULL, NULL, NULL));
}

static void merge(struct operands on)
{
    evb_filter *source = create_filter(the_store, "source", options);
    OK(evb_add_many(source, on.keys, on.count, NULL));
    int code = evb_merge(on.filter, &source, 1);
    REQUIRE((code == 0) == (options.kind == EVB_FIXED), "step %d: merge gave %d", step, code);
    for (size_t i = 0; !code && i < on.count; i++)
        on.fates[i] = (struct fate){.copies = 1};
    OK(evb_close(source));
    OK(evb_drop(the_store, "source"));
}

static void export_and_import(struct operands on)
{
    int fd = memfd_create("export", MFD_CLOEXEC);
    OK(evb_export(on.filter, fd));
    SYS(lseek(fd, 0, SEEK_SET));
    OK(evb_import(the_store, name, fd, EVB_REPLACE));
    close(fd);
    deadline_ms = 0;
}

static void mirror(struct operands on)
{
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    evb_store *copy = open_store("copy");
    OK(evb_open(copy, name, EVB_OPEN_READ_ONLY, &on.filter));
    check((struct operands){on.filter, universe, fates, UNIVERSE});
    REQUIRE(info_of(on.filter, 0).deadline_ms == deadline_ms, "step %d: wrong in the copy", step);
    OK(evb_close(on.filter));
    evb_store_close(copy);
}

static void sync_with_mark(struct operands on)
{
    (void)snprintf(mark, sizeof mark, "step %d", step);
    OK(evb_sync_mark(on.filter, mark, 0));
}

static void reopen(struct operands on)
{
    evb_filter **handle = &handles[on.filter == handles[1]];
    OK(evb_close(*handle));
    OK(evb_open(the_store, name, pick(2) ? EVB_OPEN_PLAIN_C : 0, handle));
}

static void change_deadline(struct operands on)
{
    (void)on;
    deadline_ms = pick(4) ? (uint64_t)clock_ms() + 1 + pick(UINT64_C(3) * DAY_MS) : 0;
    OK(deadline_ms ? evb_set_deadline(the_store, name, 0, deadline_ms, 0, NULL)
                   : evb_clear_deadline(the_store, name, NULL));
}

static void forget_all(void)
{
    memset(fates, 0, sizeof fates);
    mark[0] = '\0';
    deadline_ms = 0;
}

/* A filter that is due makes way for a new one, whether or not it was dropped first. */
static void pass_time(void)
{
    move_clock((int64_t)pick(DAY_MS / 2));
    if (pick(2))
        OK(evb_drop_due(the_store, NULL, NULL, NULL));
    bool due = deadline_ms && deadline_ms <= (uint64_t)clock_ms();
    FAILS(evb_create(the_store, name, &options, 0, NULL), due ? 0 : EVB_EXISTS, NULL);
    for (int i = 0; due && i < HANDLES; i++) {
        FAILS(evb_count(handles[i], NULL, NULL), EVB_DROPPED, NULL);
        OK(evb_close(handles[i]));
        handles[i] = open_filter(the_store, name);
    }
    if (due)
        forget_all();
}

static void change_store(void)
{
    uint64_t choice = pick(4);
    if (choice == 0) {
        OK(evb_clear(the_store, name));
        forget_all();
    } else if (choice == 1) {
        OK(evb_repair(the_store, NULL, NULL));
    } else {
        const char *old_name = name;
        name = strcmp(name, "seen") == 0 ? "moved" : "seen";
        OK(evb_rename(the_store, old_name, name, choice == 2 ? EVB_KEEP_DEADLINE : 0));
        deadline_ms = choice == 2 ? deadline_ms : 0;
    }
}

static void take_step(void)
{
    static void (*const common[])(struct operands) = {
        add,           add,       add, check, check, remove_keys, load, change_allow_list,
        add_if_absent, count_keys};
    static void (*const rare[])(struct operands) = {
        inspect, merge, export_and_import, mirror, sync_with_mark, reopen, change_deadline};
    /* Single keys come from a small corner, so that they meet each other's effects. */
    size_t count = pick(2) ? 1 : pick(LONGEST_RUN);
    size_t first = pick(count == 1 ? 10 : UNIVERSE - count);
    struct operands on = {handles[pick(HANDLES)], universe + first, fates + first, count};
    if (pick(4) == 0)
        OK(evb_rest(handles[pick(HANDLES)]));
    uint64_t choice = pick(100);
    if (choice < 75)
        common[pick(LENGTH(common))](on);
    else if (choice < 87)
        rare[pick(LENGTH(rare))](on);
    else if (choice < 97)
        pass_time();
    else
        change_store();
}

static const evb_options types[] = {
    {.kind = EVB_FIXED},
    {.kind = EVB_GROWING},
    {.kind = EVB_COUNTING},
    {.kind = EVB_EXPIRING, .ttl_ms = DAY_MS},
    {.kind = EVB_EXPIRING, .ttl_ms = DAY_MS, .flags = EVB_REFRESH},
    /* These cannot be fast. */
    {.kind = EVB_DYNAMIC},
    {.kind = EVB_DYNAMIC, .ttl_ms = DAY_MS},
    {.kind = EVB_DYNAMIC, .ttl_ms = DAY_MS, .flags = EVB_REFRESH},
};

START_TEST(a_filter_behaves_as_an_exact_set)
{
    evb_options type = types[_i % LENGTH(types)];
    evb_kind kind = type.kind;
    options = sized(kind, kind == EVB_GROWING ? 10 : 4 * UNIVERSE, 1e-12);
    if (options.flags & EVB_FAST) /* a rate that one line can give, and room to spare */
        options = sized(kind, 50 * UNIVERSE, 1e-4);
    if (kind == EVB_DYNAMIC) /* with no capacity, or one that it will outgrow */
        options = sized(kind, _i / LENGTH(types) % 2 ? UNIVERSE / 4 : 0, 1e-10);
    options.flags |= type.flags;
    options.ttl_ms = type.ttl_ms;
    options.seed = random_state = (uint64_t)_i;
    stop_clock();
    universe = make_keys(DECIMAL_KEYS, 0, UNIVERSE);
    name = "seen";
    handles[0] = create_filter(the_store, name, options);
    handles[1] = open_filter(the_store, name);
    for (step = 0; step < STEPS; step++)
        take_step();
    for (int i = 0; i < HANDLES; i++) {
        inspect((struct operands){.filter = handles[i]});
        OK(evb_close(handles[i]));
    }
    free(universe);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model");
    tcase_add_loop_test(add_store_case(suite, "model"), a_filter_behaves_as_an_exact_set, 0, RUNS);
    tcase_add_loop_test(add_fast_case(suite), a_filter_behaves_as_an_exact_set, 0, 5);
    return suite;
}

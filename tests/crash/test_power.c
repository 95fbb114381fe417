/*
 * Power cuts, on the simulated disk of disk.h. POWER_STATES=N makes the case "random" check N
 * states, in scripts that are numbered from POWER_FIRST_SEED on.
 */
#include "calls.h"
#include "disk.h"
#include "picture.h"
#include "support/clock.h"

enum {
    CUTS_PER_MOMENT = 2,
    CUTS_AT_THE_END = 6,
    CUTS_PER_SCRIPT = 50
};

static const char LIVE[] = "live";
static const char CUT[] = "cut";

static struct script script;
static struct {
    struct passage passage;
    unsigned end; /* the moment at which it had returned */
    int64_t clock_ms;
} played[MAX_STEPS];

static void note_risks(struct passage *passage, bool succeeded)
{
    const struct step *step = passage->step;
    struct portrait *filters = passage->after.of[STORE];
    for (int i = 0; i < FILTERS; i++) {
        filters[i].safe = passage->before.of[STORE][i].safe;
        filters[i].written = passage->before.of[STORE][i].written;
        /* A synced key that expired and is added again needs another sync. */
        if (strcmp(step->verb, "wait") == 0)
            filters[i].safe &= filters[i].whole;
    }
    if (!succeeded || !step->name[0])
        return;
    struct portrait *named = &filters[step->name[0] - 'a'];
    if (step->effects & MOVES) {
        filters[step->other[0] - 'a'].safe = named->safe;
        filters[step->other[0] - 'a'].written = named->written;
    }
    if (step->effects & EMPTIES)
        named->safe = 0;
    if (step->effects & MAKES_SAFE)
        named->safe |= named->whole;
    if (step->effects & (ADDS | EMPTIES | SETTLES))
        named->written = step->effects & ADDS;
}

static void begin_script(const char *text, enum variety variety)
{
    script = prepare_script(text, variety);
    set_scene("%s", text);
    remove_tree(scratch_path(LIVE).text);
    disk_attach(scratch_path(LIVE).text);
}

static bool was_refused(int code)
{
    return code == EVB_NOT_FOUND || code == EVB_EXISTS || code == EVB_MISMATCH;
}

/* In a random script a step may name a filter that is not there, or one that is. */
static void play_step(int index, bool may_be_refused)
{
    struct passage *passage = &played[index].passage;
    passage->step = &script.steps[index];
    passage->before = index ? played[index - 1].passage.after : take_picture(LIVE);
    if (!(passage->step->effects & HARMS))
        disk_record();
    int code = perform(LIVE, passage->step);
    if (passage->step->effects & HARMS && strcmp(passage->step->verb, "wait") != 0)
        disk_flush();
    played[index].end = disk_pause();
    played[index].clock_ms = clock_ms();
    if (!may_be_refused || !was_refused(code))
        OK_IN_SCENE(code);
    passage->after = take_picture(LIVE);
    note_risks(passage, code == 0);
}

static void play(const char *text, enum variety variety, bool may_be_refused)
{
    begin_script(text, variety);
    for (int i = 0; i < script.length; i++)
        play_step(i, may_be_refused);
    reboot_machine();
}

/* A copy of slots is unclean while a pass changes it. */
static bool is_being_copied(enum place place, const struct step *step, unsigned leniency)
{
    return place == COPY && leniency & UNFINISHED && strcmp(step->verb, "mirror") == 0 &&
           (step->variety == DYNAMIC || step->variety == DYNAMIC_TTL);
}

static bool flagged_as(const struct portrait *found, const struct portrait *live)
{
    return !live->code && found->unclean == (live->unclean || live->written);
}

/* A false alarm is a fault too: it costs a replay. */
static void require_right_flags(const struct picture *found, const struct passage *passage,
                                unsigned leniency)
{
    for (enum place place = STORE; place < PLACES; place++) {
        for (int i = 0; i < FILTERS; i++) {
            const struct portrait *filter = &found->of[place][i];
            REQUIRE(
                filter->code ||
                    (filter->unclean && is_being_copied(place, passage->step, leniency)) ||
                    flagged_as(filter, &passage->after.of[place][i]) ||
                    (leniency & UNFINISHED && flagged_as(filter, &passage->before.of[place][i])),
                "%s: filter %c is wrongly called %s", scene(), 'a' + i,
                filter->unclean ? "unclean" : "clean");
        }
    }
}

/* The labels must be as safe as the catalog. An unfinished step's file may have none yet. */
static void lose_the_catalog_too(const struct passage *passage, unsigned leniency)
{
    evb_store *store = open_place(CUT, STORE);
    if (unlink(catalog_of(store).text) == 0) {
        int code = evb_repair(store, NULL, NULL);
        if (!(leniency & UNFINISHED) || code != EVB_DAMAGED)
            OK_IN_SCENE(code);
        require_old_or_new(CUT, passage, leniency | REBUILT);
    }
    evb_store_close(store);
}

static void carry_on(const struct picture *found)
{
    evb_store *store = open_place(CUT, STORE);
    bool has_filters = false;
    for (int i = 0; i < FILTERS; i++) {
        if (found->of[STORE][i].code || found->of[STORE][i].deadline_ms == LONG_AGO_MS)
            continue;
        evb_filter *filter = open_filter(store, (char[]){(char)('a' + i), '\0'});
        REQUIRE(add_text(filter, "later") && has_text(filter, "later"), "an add was lost");
        REQUIRE(info_of(filter, 0).unclean == found->of[STORE][i].unclean, "unclean changed");
        OK(evb_close(filter));
        has_filters = true;
    }
    if (has_filters)
        OK_IN_SCENE(evb_mirror(store, path_under(scratch_path(CUT).text, "copy").text, NULL));
    evb_store_close(store);
}

static void cut_power(unsigned moment, uint64_t seed)
{
    int index = 0;
    while (played[index].end < moment)
        index++;
    const struct passage *passage = &played[index].passage;
    unsigned leniency = POWER_CUT | (moment < played[index].end ? UNFINISHED : 0);
    set_scene("%s (%s): step %d, moment %u, seed %" PRIu64, script.text,
              variety_name(passage->step->variety), index, moment, seed);
    move_clock(played[index].clock_ms - clock_ms());
    disk_cut_power(moment, seed, scratch_path(CUT).text);
    struct picture found = require_old_or_new(CUT, passage, leniency);
    require_right_flags(&found, passage, leniency);
    if (leniency & UNFINISHED && strcmp(passage->step->verb, "repair") == 0) {
        OK_IN_SCENE(perform(CUT, passage->step));
        found = require_old_or_new(CUT, passage, POWER_CUT);
    }
    if (seed % 3 == 0)
        require_sound(CUT, &found);
    else if (seed % 3 == 1)
        lose_the_catalog_too(passage, leniency);
    else
        carry_on(&found);
}

static void report(unsigned states)
{
    printf("%u crash states: %s (%s)\n", states, script.text, variety_name(script.steps->variety));
    (void)fflush(stdout);
}

static void cut_every_moment(int variety, void *change)
{
    seed_randomness((uint64_t)variety + 1);
    play(((const struct change *)change)->text, (enum variety)variety, false);
    unsigned end = played[script.length - 1].end;
    unsigned states = 0;
    for (unsigned moment = script.length > 1 ? played[script.length - 2].end + 1 : 1; moment <= end;
         moment++)
        for (int i = 0; i < (moment < end ? CUTS_PER_MOMENT : CUTS_AT_THE_END); i++)
            cut_power(moment, 1000 * (uint64_t)(variety + 1) + states++);
    report(states);
}

START_TEST(a_cut_at_any_moment_of_a_change_leaves_the_old_or_the_new)
{
    for (enum variety variety = FIXED; variety < VARIETIES; variety++)
        if (is_swept(&changes[_i], variety, 3))
            await_worker(start_worker(cut_every_moment, (int)variety, (void *)&changes[_i]));
}
END_TEST

struct retry {
    const struct change *change;
    bool killed;
};

static void attempt(int index, void *step)
{
    (void)index;
    seed_randomness(UINT32_MAX); /* or the second try would draw the same ids */
    OK_IN_SCENE(perform(LIVE, step));
}

static void kill_retry_and_cut(int skipped, void *context)
{
    struct retry *retry = context;
    seed_randomness(0);
    begin_script(retry->change->text,
                 is_for(retry->change, GROWING) ? GROWING : retry->change->variety);
    int last = script.length - 1;
    for (int i = 0; i < last; i++)
        play_step(i, false);
    retry->killed = disk_record_until_killed(attempt, &script.steps[last], (unsigned)skipped);
    play_step(last, true);
    note_risks(&played[last].passage, true);
    reboot_machine();
    for (uint64_t seed = 0; seed < CUTS_AT_THE_END; seed++) {
        set_scene("%s: killed at sync %d, seed %" PRIu64, script.text, skipped, seed);
        disk_cut_power(played[last].end, seed + 100 * (uint64_t)skipped, scratch_path(CUT).text);
        struct picture found = require_old_or_new(CUT, &played[last].passage, POWER_CUT);
        require_right_flags(&found, &played[last].passage, 0);
    }
}

/* What the first try left may look finished without being on disk. */
START_TEST(a_change_that_was_killed_and_done_again_is_safe)
{
    struct retry *retry = shared_memory(sizeof *retry);
    retry->change = &changes[_i];
    int stride = sweep_size(4, 1), kills = 0;
    do
        await_worker(start_worker(kill_retry_and_cut, _i % stride + stride * kills++, retry));
    while (retry->killed);
    printf("%d crash states after a kill: %s\n", kills * CUTS_AT_THE_END, retry->change->text);
    (void)fflush(stdout);
}
END_TEST

static void write_random_script(char *text, size_t size, enum variety variety, uint64_t *random)
{
    const char *make = variety == STATIC ? "build ?" : "create ?";
    const char *grow = variety == GROWN ? "grow ?" : "add ?";
    const char *const steps[] = {
        "add ?",    "add ?",     grow,        "fill ?",  "fill ?",     "sync ?",      "mark ?",
        "close ?",  "allow ?",   "readd ?",   make,      "import ?",   "clear ?",     "drop ?",
        "mirror",   "mirror",    "wait",      "wait",    "rename ? c", "replace ? a", "replace c ?",
        "expire ?", "persist ?", "carry ? a", "lapse ?", "drop-due ?"};
    const char *const first[] = {make, make, "add ?", grow};
    size_t length = 0;
    for (int i = 0; i < MAX_STEPS; i++) {
        bool fixed = i < LENGTH(first);
        length += (size_t)snprintf(text + length, size - length, "%s%s", i ? ", " : "",
                                   fixed ? first[i] : steps[random_below(random, LENGTH(steps))]);
        char *name = strchr(text, '?');
        if (name)
            *name = (char)('a' + (fixed ? i == 1 : random_below(random, 2)));
    }
}

static uint64_t *states_passed; /* for each variety, by all the tests' processes */

START_TEST(cuts_in_random_work_lose_no_synced_key)
{
    uint64_t random = (uint64_t)_i;
    enum variety variety = (enum variety)(_i % VARIETIES);
    char text[MAX_STEPS * 16];
    write_random_script(text, sizeof text, variety, &random);
    seed_randomness(random);
    play(text, variety, true);
    for (uint64_t cut = 0; cut < CUTS_PER_SCRIPT; cut++) {
        cut_power(1 + (unsigned)random_below(&random, played[MAX_STEPS - 1].end),
                  (uint64_t)_i * CUTS_PER_SCRIPT + cut);
        states_passed[variety]++;
    }
}
END_TEST

static void begin_tally(void)
{
    states_passed = shared_memory(VARIETIES * sizeof *states_passed);
}

static void print_tally(void)
{
    uint64_t total = 0;
    for (enum variety variety = FIXED; variety < VARIETIES; variety++) {
        printf("%" PRIu64 " %s, ", states_passed[variety], variety_name(variety));
        total += states_passed[variety];
    }
    printf("in all %" PRIu64 " crash states of random work passed\n", total);
    (void)fflush(stdout);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("power");
    tcase_add_loop_test(add_case(suite, "changes"),
                        a_cut_at_any_moment_of_a_change_leaves_the_old_or_the_new, 0, CHANGE_COUNT);
    tcase_add_loop_test(add_case(suite, "retries"), a_change_that_was_killed_and_done_again_is_safe,
                        0, CHANGE_COUNT);
    TCase *tests = add_case(suite, "random");
    int first = (int)setting("POWER_FIRST_SEED", 0);
    int scripts = (int)((setting("POWER_STATES", sweep_size(VARIETIES * CUTS_PER_SCRIPT, 1200)) +
                         CUTS_PER_SCRIPT - 1) /
                        CUTS_PER_SCRIPT);
    tcase_add_unchecked_fixture(tests, begin_tally, print_tally);
    tcase_add_loop_test(tests, cuts_in_random_work_lose_no_synced_key, first, first + scripts);
    return suite;
}

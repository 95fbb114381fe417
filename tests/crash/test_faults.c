/*
 * Each multi-step change, with the process killed at each call, and with each call failing.
 * A short sweep takes every third or seventh call.
 */
#include <errno.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "calls.h"
#include "picture.h"

static const char SITE[] = "site";

struct trial {
    struct script script;
    struct passage passage;
    int fault;
    unsigned skipped;
};

static void restore_site(void)
{
    for (enum place place = STORE; place < PLACES; place++) {
        const char *name = place == STORE ? "store" : "copy";
        struct test_path saved = path_under(scratch_path("saved").text, name);
        struct test_path used = path_under(scratch_path(SITE).text, name);
        if (access(saved.text, F_OK) == 0)
            copy_directory(saved.text, used.text);
        else
            remove_tree(used.text);
    }
}

static void rehearse(struct trial *trial)
{
    const struct step *last = &trial->script.steps[trial->script.length - 1];
    remove_tree(scratch_path("saved").text);
    remove_tree(scratch_path(SITE).text);
    SYS(mkdir(scratch_path(SITE).text, 0777));
    set_scene("%s", trial->script.text);
    for (const struct step *step = trial->script.steps; step < last; step++)
        OK_IN_SCENE(perform("saved", step));
    restore_site();
    trial->passage = (struct passage){.step = last, .before = take_picture(SITE)};
    OK_IN_SCENE(perform(SITE, last));
    trial->passage.after = take_picture(SITE);
}

/* Returns whether the fault came before the step was over. */
static bool run_until_killed(const struct trial *trial, int *code)
{
    pid_t worker = fork();
    SYS(worker);
    if (!worker) {
        seed_randomness(UINT32_MAX); /* or the parent would draw the same ids again */
        plan_fault(CHANGES, trial->skipped, KILL);
        _exit(perform(SITE, trial->passage.step));
    }
    int status = 0;
    SYS(waitpid(worker, &status, 0));
    REQUIRE(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL), "status %#x", status);
    set_scene("%s (%s): killed at call %u", trial->script.text,
              variety_name(trial->passage.step->variety), trial->skipped);
    *code = status ? KILL : 0;
    return status != 0;
}

static bool run_with_failure(const struct trial *trial, int *code)
{
    plan_fault(trial->fault == ENOSPC ? CHANGES : ANY_CALL, trial->skipped, trial->fault);
    *code = perform(SITE, trial->passage.step);
    const char *victim = end_fault();
    set_scene("%s (%s): call %u, %s, gave errno %d", trial->script.text,
              variety_name(trial->passage.step->variety), trial->skipped, victim ? victim : "none",
              trial->fault);
    if (*code != (trial->fault == ENOSPC ? EVB_NO_SPACE : EVB_IO))
        OK_IN_SCENE(*code);
    return victim != NULL;
}

/* A handle that was open all along must answer as a new one does. */
static void require_agreement(evb_filter *bystander, const struct portrait *filters, bool was_due)
{
    char name = 'a';
    uint64_t deadline_ms = 0;
    (void)evb_deadline(bystander, &deadline_ms);
    struct portrait seen = portray(bystander, &name);
    const struct portrait *fresh = &filters[name - 'a'];
    bool gone = fresh->code == EVB_NOT_FOUND || (was_due && fresh->deadline_ms != LONG_AGO_MS);
    if (seen.code != EVB_DROPPED || !gone) {
        OK_IN_SCENE(seen.code);
        REQUIRE(seen.touched == fresh->touched && deadline_ms == fresh->deadline_ms,
                "an open handle missed the change");
    }
}

/* All that a user should have to do is to try again, after a failed sync with `recovered`. */
static void try_again(const struct trial *trial, const struct picture *found)
{
    const struct step *step = trial->passage.step;
    if (step->effects & MAKES_SAFE && found->of[STORE][0].unclean) {
        evb_store *store = open_place(SITE, STORE);
        evb_filter *filter = open_filter(store, "a");
        OK_IN_SCENE(evb_sync_mark(filter, NULL, EVB_RECOVERED));
        OK(evb_close(filter));
        evb_store_close(store);
    }
    int code = perform(SITE, step);
    if (code != EVB_EXISTS && code != EVB_NOT_FOUND) /* as when it was made after all */
        OK_IN_SCENE(code);
}

static bool run_trial(const struct trial *trial)
{
    restore_site();
    evb_filter *bystanders[PLACES] = {NULL};
    for (enum place place = STORE; place < PLACES; place++) {
        evb_store *store = open_place(SITE, place);
        if (!trial->passage.before.of[place][0].code)
            OK(open_even_if_due(store, "a", &bystanders[place]));
        evb_store_close(store);
    }
    int code = 0;
    bool met = (trial->fault == KILL ? run_until_killed : run_with_failure)(trial, &code);
    struct picture found = require_old_or_new(SITE, &trial->passage, code ? UNFINISHED : 0);
    for (enum place place = STORE; place < PLACES; place++) {
        if (bystanders[place])
            require_agreement(bystanders[place], found.of[place],
                              trial->passage.before.of[place][0].deadline_ms == LONG_AGO_MS);
        OK(evb_close(bystanders[place]));
    }
    /* In turns: repair what was left, or carry on over it. */
    if (code && (trial->skipped % 2 || strcmp(trial->passage.step->verb, "repair") == 0)) {
        try_again(trial, &found);
        found = require_old_or_new(SITE, &trial->passage, 0);
    }
    require_sound(SITE, &found);
    return met;
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < FD_SETSIZE; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void meet_every_call(const struct change *change, int fault)
{
    for (enum variety variety = FIXED; variety < VARIETIES; variety++) {
        if (!is_swept(change, variety, fault == KILL ? 0 : 1 + (fault == EIO)))
            continue;
        seed_randomness(variety + 1);
        struct trial trial = {prepare_script(change->text, variety), .fault = fault};
        rehearse(&trial);
        size_t descriptors = count_descriptors();
        unsigned stride = (unsigned)sweep_size(fault == EIO ? 7 : 3, 1), faults = 0;
        for (trial.skipped = (unsigned)(change - changes) % stride; run_trial(&trial); faults++)
            trial.skipped += stride;
        REQUIRE(trial.skipped >= 2, "%s made only %u calls", change->text, trial.skipped);
        REQUIRE(count_descriptors() == descriptors, "%s leaks descriptors", change->text);
        printf("%u faults: %s (%s)\n", faults, change->text, variety_name(variety));
        (void)fflush(stdout);
    }
}

START_TEST(a_kill_at_any_call_leaves_the_old_or_the_new)
{
    meet_every_call(&changes[_i], KILL);
}
END_TEST

START_TEST(no_space_at_any_call_leaves_the_old_or_the_new)
{
    meet_every_call(&changes[_i], ENOSPC);
}
END_TEST

START_TEST(an_io_error_at_any_call_leaves_the_old_or_the_new)
{
    meet_every_call(&changes[_i], EIO);
}
END_TEST

static int note_call(const struct call *call)
{
    static const char *const wanted[] = {"fdatasync", SYNC_OF_WRITE};
    static int seen;
    seen += seen < LENGTH(wanted) && strcmp(call->name, wanted[seen]) == 0;
    return seen == LENGTH(wanted) ? EIO : 0;
}

/* Only LMDB calls fdatasync(), and then it writes its meta page. */
START_TEST(faults_reach_lmdb)
{
    evb_options options = EVB_OPTIONS_INIT;
    watch_calls(note_call);
    int code = evb_create(the_store, "seen", &options, 0, NULL);
    watch_calls(NULL);
    FAILS(code, EVB_IO, "catalog.mdb");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("faults");
    tcase_add_test(add_store_case(suite, "reach"), faults_reach_lmdb);
    tcase_add_loop_test(add_case(suite, "kill"), a_kill_at_any_call_leaves_the_old_or_the_new, 0,
                        CHANGE_COUNT);
    tcase_add_loop_test(add_case(suite, "ENOSPC"), no_space_at_any_call_leaves_the_old_or_the_new,
                        0, CHANGE_COUNT);
    tcase_add_loop_test(add_case(suite, "EIO"), an_io_error_at_any_call_leaves_the_old_or_the_new,
                        0, CHANGE_COUNT);
    return suite;
}

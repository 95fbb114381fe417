/*
 * Random work on a dynamic filter whose keys mostly collide, met by power cuts, kills and failed
 * calls. DYNAMIC_SCRIPTS=N runs N scripts of each.
 */
#include <errno.h>
#include <sys/wait.h>

#include "calls.h"
#include "disk.h"
#include "ledger.h"
#include "picture.h"
#include "support/clock.h"

enum {
    TASKS = 36,
    CUTS_PER_SCRIPT = 16,
    FAULTY_TASKS = 150
};

static const char LIVE[] = "live";
static const char CUT[] = "cut";

static evb_options options;

static struct record {
    struct task task;
    unsigned end; /* the moment at which it had returned */
    int64_t clock_ms;
    struct ledger ledger;
    struct ledger safe[PLACES]; /* what has stayed since the last sync, and the last mirror pass */
} played[TASKS + 1];

static evb_filter *open_at(const char *site, enum place place)
{
    evb_store *store = open_place(site, place);
    evb_filter *filter = NULL;
    int code = evb_open(store, "a", EVB_OPEN_NO_SYNC, &filter);
    evb_store_close(store);
    if (place == STORE || code != EVB_NOT_FOUND)
        OK_IN_SCENE(code);
    return filter;
}

static evb_filter *create_at(const char *site)
{
    evb_store *store = open_place(site, STORE);
    evb_filter *filter = create_filter(store, "a", options);
    evb_store_close(store);
    return filter;
}

static int mirror_at(const char *site)
{
    evb_store *store = open_place(site, STORE);
    int code = evb_mirror(store, path_under(scratch_path(site).text, "copy").text, NULL);
    evb_store_close(store);
    return code;
}

static void require_no_damage(const char *site, enum place place, const char *when)
{
    evb_store *store = open_place(site, place);
    int code = evb_verify(store, "a", NULL, NULL);
    REQUIRE(!code, "%s: %s, verify says: %s", scene(), when, evb_last_error());
    evb_store_close(store);
}

static int carry_out(evb_filter *filter, struct task task, struct ledger *ledger)
{
    if (task.verb == LET_TIME_PASS)
        move_clock((int64_t)task.count * STEP_MS);
    return task.verb == ADD_KEYS       ? add_and_note(filter, task, ledger)
           : task.verb == REMOVE_KEYS  ? remove_and_note(filter, task, ledger)
           : task.verb == SYNC_FILTER  ? evb_sync(filter)
           : task.verb == MIRROR_STORE ? mirror_at(LIVE)
                                       : 0;
}

/* The last third is quiet, so that a filter with a TTL deletes segments and shrinks. */
static void play(uint64_t *random)
{
    disk_attach(scratch_path(LIVE).text);
    disk_record();
    evb_filter *filter = create_at(LIVE);
    played[0].end = disk_pause();
    for (int i = 1; i <= TASKS; i++) {
        struct record *now = &played[i];
        *now = played[i - 1];
        now->task = draw_task(random, options.ttl_ms && i > TASKS * 2 / 3);
        disk_record();
        OK_IN_SCENE(carry_out(filter, now->task, &now->ledger));
        now->end = disk_pause();
        now->clock_ms = clock_ms();
        require_promises(filter, &now->ledger);
        for (enum place place = STORE; place < PLACES; place++)
            keep_least(&now->safe[place], &now->ledger);
        if (now->task.verb == SYNC_FILTER || now->task.verb == MIRROR_STORE)
            now->safe[now->task.verb == SYNC_FILTER ? STORE : COPY] = now->ledger;
    }
    OK(evb_close(filter));
    reboot_machine();
}

static void require_removes_refused(evb_filter *filter)
{
    int code = options.ttl_ms ? EVB_UNCLEAN : evb_remove(filter, "0", 1, NULL);
    REQUIRE(code == EVB_UNCLEAN, "%s: a remove from an unclean filter gave %d", scene(), code);
}

/* The adds since the last sync that returned, and no removes. Time passes before it is done. */
static void replay(evb_filter *filter, int last, unsigned moment, struct ledger *ledger)
{
    int first = last;
    while (first > 0 && (played[first].task.verb != SYNC_FILTER || played[first].end > moment))
        first--;
    for (int i = first + 1; i <= last; i++)
        if (played[i].task.verb == ADD_KEYS)
            OK_IN_SCENE(add_and_note(filter, played[i].task, ledger));
    if (!options.ttl_ms)
        *ledger = played[last].ledger;
    for (int i = 0; options.ttl_ms && i < 2; i++) {
        move_clock(STEP_MS);
        OK_IN_SCENE(evb_add(filter, "tidy", 4, NULL));
    }
    require_promises(filter, ledger);
}

static void require_sound_copy(const char *site, const struct ledger *ledger, const char *when)
{
    static const struct ledger nothing;
    evb_filter *copy = open_at(site, COPY);
    REQUIRE(copy || memcmp(ledger, &nothing, sizeof nothing) == 0, "%s: no copy", scene());
    if (!copy)
        return;
    require_promises(copy, ledger);
    require_no_damage(site, COPY, when);
    OK(evb_close(copy));
}

/* An export, or the labels, stand in for the store that the cut left. */
static void rebuild(bool from_export)
{
    evb_store *store = open_place(CUT, STORE);
    if (from_export) {
        evb_filter *filter = open_at(CUT, STORE);
        int fd = open(scratch_path("export").text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        OK_IN_SCENE(evb_export(filter, fd));
        OK(evb_close(filter));
        SYS(lseek(fd, 0, SEEK_SET));
        OK_IN_SCENE(evb_import(store, "a", fd, EVB_REPLACE));
        SYS(close(fd));
    } else {
        SYS(unlink(catalog_of(store).text));
        remove_tree(path_under(scratch_path(CUT).text, "copy").text); /* of the lost catalog */
        int code = evb_repair(store, NULL, NULL);
        if (code != EVB_DAMAGED) /* the file of an unfinished change may have no label yet */
            OK_IN_SCENE(code);
    }
    evb_store_close(store);
}

static void cut_power(unsigned moment, uint64_t seed)
{
    int last = 1;
    while (played[last].end < moment)
        last++;
    static struct ledger safe[PLACES];
    for (enum place place = STORE; place < PLACES; place++) {
        safe[place] = played[last].safe[place];
        if (moment < played[last].end)
            keep_least(&safe[place], &played[last - 1].safe[place]);
    }
    set_scene("script %" PRIu64 ", task %d, moment %u, seed %" PRIu64, options.seed, last, moment,
              seed);
    move_clock(played[last].clock_ms - clock_ms());
    disk_cut_power(moment, seed, scratch_path(CUT).text);
    require_sound_copy(CUT, &safe[COPY], "in the copy");
    if (seed % 5 < 2)
        rebuild(seed % 5);

    evb_filter *early = open_at(CUT, STORE);
    evb_filter *filter = open_at(CUT, STORE);
    require_promises(early, &safe[STORE]);
    require_no_damage(CUT, STORE, "after the cut");
    bool unclean = info_of(filter, 0).unclean;
    if (unclean)
        require_removes_refused(early);
    if (seed % 4 == 0) {
        OK_IN_SCENE(mirror_at(CUT));
        require_sound_copy(CUT, &safe[STORE], "in a copy made after the cut");
    }
    if (seed % 4 != 1) /* its owner may also do without the lost keys */
        replay(filter, last, moment, &safe[STORE]);
    OK_IN_SCENE(evb_sync(filter));
    if (unclean)
        require_removes_refused(early);
    require_no_damage(CUT, STORE, "before recovery");
    OK_IN_SCENE(evb_sync_mark(filter, NULL, EVB_RECOVERED));
    require_no_damage(CUT, STORE, seed % 4 != 1 ? "after recovery" : "recovered with no replay");
    if (!options.ttl_ms)
        require_true_counts(filter);
    wind_down(early, &safe[STORE]);
    require_no_damage(CUT, STORE, "in the end");
    OK(evb_close(filter));
    OK(evb_close(early));
}

START_TEST(a_power_cut_loses_no_synced_key_that_stays)
{
    uint64_t random = (uint64_t)_i;
    options = begin_ledgers((unsigned)_i);
    set_scene("script %d", _i);
    play(&random);
    for (uint64_t cut = 0; cut < CUTS_PER_SCRIPT; cut++) {
        /* By task, as most moments fall in mirror passes. */
        const struct record *record = &played[1 + random_below(&random, TASKS)];
        cut_power(record->end - (unsigned)random_below(&random, record->end - record[-1].end),
                  (uint64_t)_i * CUTS_PER_SCRIPT + cut);
    }
}
END_TEST

/* Returns whether the fault came. The ledger is shared. */
static bool meet_fault(evb_filter *filter, struct task task, struct ledger *ledger, int fault,
                       unsigned skipped, int *code)
{
    if (fault != KILL) {
        plan_fault(fault == EIO && task.verb != REMOVE_KEYS ? ANY_CALL : CHANGES, skipped, fault);
        *code = carry_out(filter, task, ledger);
        if (*code != EVB_NO_SPACE && *code != EVB_IO)
            OK_IN_SCENE(*code);
        return end_fault() != NULL;
    }
    pid_t worker = fork();
    SYS(worker);
    if (!worker) {
        seed_randomness(skipped + (uint64_t)getpid()); /* or each would draw the same ids */
        plan_fault(CHANGES, skipped, KILL);
        _exit(carry_out(filter, task, ledger) != 0);
    }
    int status = 0;
    SYS(waitpid(worker, &status, 0));
    REQUIRE(!status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL), "%s: status %#x",
            scene(), status);
    *code = status;
    return status != 0;
}

START_TEST(a_kill_or_a_failed_call_loses_no_key)
{
    static const int FAULTS[] = {KILL, ENOSPC, EIO};
    static struct ledger copied;
    uint64_t random = (uint64_t)_i;
    options = begin_ledgers((unsigned)_i);
    struct ledger *ledger = shared_memory(sizeof *ledger);
    evb_filter *bystander = create_at(LIVE);
    evb_filter *filter = open_at(LIVE, STORE);
    OK(add_and_note(bystander, (struct task){ADD_KEYS, 0, 1}, ledger));
    unsigned met = 0;
    for (int i = 0; i < FAULTY_TASKS; i++) {
        struct task task = draw_task(&random, options.ttl_ms && i / 25 % 2);
        int fault = FAULTS[random_below(&random, LENGTH(FAULTS))];
        unsigned skipped = (unsigned)random_below(&random, fault == EIO ? 60 : 20);
        skipped /= task.verb == SYNC_FILTER ? 8 : 1;
        set_scene("script %d, task %d, fault %d at call %u", _i, i, fault, skipped);
        int code = 0;
        met += meet_fault(filter, task, ledger, fault, skipped, &code);
        require_promises(bystander, ledger);
        keep_least(&copied, ledger);
        if (task.verb == MIRROR_STORE && !code)
            copied = *ledger;
        if (task.verb == MIRROR_STORE)
            require_sound_copy(LIVE, &copied, "in the copy");
        if (code)
            require_no_damage(LIVE, STORE, "after the fault");
        if (code && info_of(filter, 0).unclean) {
            require_removes_refused(filter);
            require_removes_refused(bystander);
            OK_IN_SCENE(evb_sync_mark(filter, NULL, EVB_RECOVERED));
        }
    }
    ck_assert_uint_gt(met, 3);
    wind_down(bystander, ledger);
    OK(evb_close(filter));
    OK(evb_close(bystander));
}
END_TEST

/* Keys that leave and come back between passes take other slots, often in a new segment. */
START_TEST(a_copy_that_was_cut_short_is_whole_or_unclean)
{
    static const int FAULTS[] = {KILL, EIO, ENOSPC};
    static struct ledger ledger;
    struct task moving = {ADD_KEYS, 0, 400};
    options = begin_ledgers(3 + 4 * (unsigned)_i); /* no twins */
    options.capacity = 0;
    unsigned unclean = 0;
    bool met = true;
    for (unsigned skipped = 0; met; skipped += (unsigned)sweep_size(2, 1)) {
        set_scene("script %d, fault at call %u", _i, skipped);
        remove_tree(scratch_path(LIVE).text);
        ledger = (struct ledger){0};
        evb_filter *filter = create_at(LIVE);
        OK(add_and_note(filter, moving, &ledger));
        OK(evb_close(filter));
        OK(mirror_at(LIVE));
        struct ledger both = ledger;
        filter = open_at(LIVE, STORE);
        OK(remove_and_note(filter, moving, &ledger));
        OK(add_and_note(filter, (struct task){ADD_KEYS, moving.count, 2000}, &ledger));
        OK(add_and_note(filter, moving, &ledger));
        OK(evb_close(filter));

        int code = 0;
        met = meet_fault(NULL, (struct task){MIRROR_STORE, 0, 0}, &ledger, FAULTS[_i], skipped,
                         &code);
        evb_filter *copy = open_at(LIVE, COPY);
        if (info_of(copy, 0).unclean) {
            REQUIRE(code, "%s: a whole pass left the copy unclean", scene());
            require_removes_refused(copy);
            unclean++;
        } else {
            require_promises(copy, &both);
        }
        OK(evb_close(copy));
        OK_IN_SCENE(mirror_at(LIVE));
        require_sound_copy(LIVE, &ledger, "after the next pass");
        copy = open_at(LIVE, COPY);
        REQUIRE(!info_of(copy, 0).unclean, "%s: the next pass left the copy unclean", scene());
        OK(evb_close(copy));
    }
    ck_assert_uint_gt(unclean, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dynamic crashes");
    int scripts = (int)setting("DYNAMIC_SCRIPTS", sweep_size(12, 48));
    tcase_add_loop_test(add_case(suite, "power"), a_power_cut_loses_no_synced_key_that_stays, 0,
                        scripts);
    tcase_add_loop_test(add_case(suite, "faults"), a_kill_or_a_failed_call_loses_no_key, 0,
                        scripts);
    tcase_add_loop_test(add_case(suite, "mirror"), a_copy_that_was_cut_short_is_whole_or_unclean, 0,
                        3);
    return suite;
}

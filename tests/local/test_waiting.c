/* Who may hold up whom. A call that waits where it should not fails here with EVB_TIMEOUT. */
#include <signal.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "local/handle/view.h"
#include "support/clock.h"
#include "support/in_memory.h"
#include "support/support.h"

enum {
    KEYS = 100,
    THREADS = 200
};

static _Atomic int loads;
static void (*before_load)(void);

/* The names are the linker's. NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(view_load) __real_view_load, __wrap_view_load;
/* NOLINTEND(bugprone-reserved-identifier) */

int __wrap_view_load(const struct catalog *catalog, const struct entry *entry, unsigned flags,
                     const struct view *old, struct view **view)
{
    loads++;
    if (before_load)
        before_load();
    return __real_view_load(catalog, entry, flags, old, view);
}

static void make_filter(const char *name, evb_kind kind)
{
    evb_filter *filter = create_filter(the_store, name, sized(kind, KEYS, 1e-9));
    add_range(filter, 0, KEYS / 2);
    OK(evb_close(filter));
}

/* In a store that release 1.0 may share, a reader must try the lock to see if that is writing. */
static void make_version_2_store(void)
{
    SYS(setenv("EVERBLOOM_LOCK_TIMEOUT", "1", 1));
    make_filter("other", EVB_FIXED);
    OK(evb_grow(the_store, "other"));
    create_the_filter(EVB_GROWING, KEYS, 1e-9);
    add_range(the_filter, 0, KEYS);
}

struct traced {
    worker_fn *work;
};

static void run_traced(int index, void *traced)
{
    SYS(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
    SYS(raise(SIGSTOP));
    ((struct traced *)traced)->work(index, NULL);
}

static pid_t start_stopped(worker_fn *work)
{
    pid_t worker = start_worker(run_traced, 0, &(struct traced){work});
    int status = 0;
    SYS(waitpid(worker, &status, 0));
    REQUIRE(WIFSTOPPED(status), "the worker did not stop");
    return worker;
}

/* Lets it make so many system calls. False if it finished first. */
static bool advance(pid_t worker, int calls)
{
    for (int stops = 0; stops < 2 * calls; stops++) {
        int status = 0;
        SYS(ptrace(PTRACE_SYSCALL, worker, NULL, NULL));
        SYS(waitpid(worker, &status, 0));
        if (status == 0)
            return false;
        REQUIRE(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP, "wait status %#x", status);
    }
    return true;
}

static void finish(pid_t worker)
{
    SYS(ptrace(PTRACE_DETACH, worker, NULL, NULL));
    await_worker(worker);
}

static bool is_locked(const char *store)
{
    int fd = open(scratch_path(store).text, O_RDONLY | O_CLOEXEC);
    bool locked = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0;
    close(fd);
    return locked;
}

static int count_filter(void *count, const char *name, const evb_info *info, const char *problem)
{
    REQUIRE(info, "%s: %s", name, problem);
    ++*(int *)count;
    return 0;
}

static int filters_in(evb_store *store)
{
    int count = 0;
    OK(evb_list(store, count_filter, &count));
    return count;
}

static void read_store(int index, void *context)
{
    (void)index, (void)context;
    evb_filter *filter = NULL;
    OK(evb_open(the_store, "seen", EVB_OPEN_READ_ONLY, &filter));
    REQUIRE(find_range(filter, 0, KEYS) == KEYS, "a reader missed a key");
    REQUIRE(info_of(filter, EVB_READ_BITS).count >= KEYS, "a reader got too low a count");
    int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    OK(evb_export(filter, sink));
    close(sink);
    OK(evb_close(filter));
    REQUIRE(filters_in(the_store) >= 2, "a reader missed a filter");
}

static void read_for_ever(int index, void *reads)
{
    for (;; ++*(_Atomic uint64_t *)reads)
        read_store(index, NULL);
}

START_TEST(looping_readers_do_not_starve_a_writer)
{
    SYS(setenv("EVERBLOOM_LOCK_TIMEOUT", "10", 1));
    stop_clock();
    make_filter("seen", EVB_GROWING);
    the_filter = open_filter(the_store, "seen");
    add_range(the_filter, 0, KEYS);
    evb_filter *expiring = create_filter(the_store, "expiring", sized(EVB_EXPIRING, KEYS, 1e-9));
    _Atomic uint64_t *reads = shared_memory(sizeof *reads);
    pid_t readers[4];
    for (int i = 0; i < LENGTH(readers); i++)
        readers[i] = start_worker(read_for_ever, i, reads);
    for (uint64_t step = 0; step < 30; step++) {
        await_progress(readers[0], reads, *reads + 4);
        move_clock(DAY_MS / 2);
        ck_assert(add_number(expiring, step));
    }
    for (int i = 0; i < LENGTH(readers); i++)
        kill_worker(readers[i]);
    OK(evb_close(expiring));
}
END_TEST

START_TEST(a_reader_stopped_after_any_system_call_holds_up_nobody)
{
    make_version_2_store();
    int calls = 0;
    for (pid_t reader = 0; advance(reader = start_stopped(read_store), calls); calls++) {
        /* Enough commits to reuse the pages that it was reading. */
        ck_assert(allow_text(the_filter, "key") && add_text(the_filter, "key"));
        make_filter("passing", EVB_FIXED);
        OK(evb_drop(the_store, "passing"));
        finish(reader);
    }
    ck_assert_int_gt(calls, 20);
}
END_TEST

static void change_store(int index, void *context)
{
    (void)index, (void)context;
    add_range(the_filter, KEYS, KEYS);
    allow_text(the_filter, "key");
    OK(evb_sync_mark(the_filter, "mark", 0));
    make_filter("fresh", EVB_FIXED);
    OK(evb_grow(the_store, "fresh"));
    OK(evb_rename(the_store, "fresh", "seen", EVB_REPLACE));
    OK(evb_clear(the_store, "seen"));
    OK(evb_drop(the_store, "seen"));
}

START_TEST(a_writer_stopped_after_any_system_call_holds_up_no_other_filter)
{
    make_version_2_store();
    int stops_with_lock = 0;
    for (pid_t writer = start_stopped(change_store); advance(writer, 1);) {
        stops_with_lock += is_locked("store");
        evb_filter *other = open_filter(the_store, "other");
        REQUIRE(find_range(other, 0, KEYS / 2) == KEYS / 2, "a key is absent");
        add_text(other, "key");
        OK(evb_sync(other));
        OK(evb_close(other));
    }
    ck_assert_int_gt(stops_with_lock, 20);
}
END_TEST

static void edit_list(int index, void *context)
{
    (void)index, (void)context;
    allow_text(the_filter, "key");
}

static void wait_in_vain(int index, void *holder)
{
    evb_options options = sized(EVB_FIXED, KEYS, 1e-4);
    evb_key key = text_key("another");
    evb_key *keys = make_keys(DECIMAL_KEYS, KEYS, KEYS);
    bool is_new[KEYS];
    int code = index == 0   ? evb_create(the_store, "fresh", &options, 0, NULL)
               : index == 1 ? evb_drop(the_store, "other")
               : index == 2 ? evb_allow_add(the_filter, &key, 1, NULL)
               : index == 3 ? evb_sync_mark(the_filter, "mark", 0)
               : index == 4 ? evb_repair(the_store, NULL, NULL)
                            : evb_add_many(the_filter, keys, KEYS, is_new);
    FAILS(code, EVB_TIMEOUT, holder);
    FAILS(code, EVB_TIMEOUT, "which is stopped");
    free(keys);
}

START_TEST(a_wait_ends_in_an_error_that_names_the_holder)
{
    make_version_2_store();
    pid_t writer = start_stopped(edit_list);
    while (!is_locked("store"))
        ck_assert(advance(writer, 1));
    char holder[32];
    (void)snprintf(holder, sizeof holder, "process %d (", (int)writer);
    run_workers(6, wait_in_vain, holder);
    SYS(setenv("EVERBLOOM_LOCK_TIMEOUT", "soon", 1));
    FAILS(evb_drop(the_store, "other"), EVB_INVALID, "EVERBLOOM_LOCK_TIMEOUT");
    finish(writer);
    ck_assert_int_eq(filters_in(the_store), 2);
    ck_assert_uint_eq(info_of(the_filter, 0).allowed, 1);
    add_range(the_filter, 0, KEYS + KEYS);
    ck_assert_uint_eq(count_of(the_filter), KEYS + KEYS);
    OK(evb_verify(the_store, NULL, NULL, NULL));
}
END_TEST

static void mirror_or_give_way(int index, void *context)
{
    (void)index, (void)context;
    int code = evb_mirror(the_store, scratch_path("copy").text, NULL);
    REQUIRE(code == 0 || code == EVB_BUSY, "%s", evb_last_error());
}

START_TEST(a_mirror_pass_that_is_overtaken_does_not_call_the_copy_newer)
{
    make_version_2_store();
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    int calls = 0;
    for (pid_t pass = 0; advance(pass = start_stopped(mirror_or_give_way), calls); calls++) {
        ck_assert(allow_text(the_filter, "key") && add_text(the_filter, "key"));
        if (!is_locked("copy"))
            mirror_or_give_way(0, NULL);
        finish(pass);
    }
    ck_assert_int_gt(calls, 20);
}
END_TEST

static size_t most_mapped;

static void note_most_mapped(void)
{
    if (loads % 50)
        return;
    size_t count = count_maps(".seg");
    most_mapped = count > most_mapped ? count : most_mapped;
}

START_TEST(a_mirror_does_not_map_a_large_store_at_once)
{
    for (int i = 0; i < 600; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", i);
        make_filter(name, EVB_FIXED);
    }
    before_load = note_most_mapped;
    OK(evb_mirror(the_store, scratch_path("copy").text, NULL));
    before_load = NULL;
    ck_assert(loads >= 600 && most_mapped <= 256);
    evb_store *copy = open_store("copy");
    ck_assert_int_eq(filters_in(copy), 600);
    the_filter = open_filter(copy, "599");
    ck_assert_uint_eq(find_range(the_filter, 0, KEYS), KEYS / 2);
    evb_store_close(copy);
}
END_TEST

static pthread_barrier_t barrier;
static _Atomic uint64_t next_key;

static atomic_int loading_threads;

/* So that the other threads all find the view out of date. */
static void dawdle(void)
{
    static _Thread_local bool counted;
    loading_threads += !counted;
    counted = true;
    usleep(50000);
}

static void *use_filter(void *adding)
{
    pthread_barrier_wait(&barrier);
    REQUIRE(adding ? add_number(the_filter, next_key++) : !has_text(the_filter, "key"),
            "a thread got the wrong answer");
    return NULL;
}

static int loads_by_many_threads(bool adding)
{
    pthread_t threads[THREADS];
    loads = 0;
    loading_threads = 0;
    before_load = dawdle;
    for (int i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], NULL, use_filter, adding ? &barrier : NULL),
                "no thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    before_load = NULL;
    return adding ? loading_threads : loads; /* a load that meets the step's commit tries again */
}

START_TEST(one_of_many_threads_reloads_the_handle)
{
    SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}));
    SYS(setenv("EVERBLOOM_LOCK_TIMEOUT", "60", 1)); /* after which each would load for itself */
    stop_clock();
    init_barrier(&barrier, THREADS);
    create_the_filter(EVB_EXPIRING, 1000, 1e-9);
    add_text(the_filter, "key");
    allow_text(the_filter, "key");
    ck_assert_int_eq(loads_by_many_threads(false), 1);
    add_text(the_filter, "first");
    for (int step = 0; step < 3; step++) {
        move_clock(DAY_MS / 2);
        ck_assert_int_eq(loads_by_many_threads(true), 1);
    }
}
END_TEST

static bool may_trace(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0);
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("waiting");
    TCase *tests = add_store_case(suite, "waiting");
    tcase_add_test(tests, looping_readers_do_not_starve_a_writer);
    tcase_add_test(tests, a_mirror_does_not_map_a_large_store_at_once);
    tcase_add_test(add_store_case(suite, "threads"), one_of_many_threads_reloads_the_handle);
    if (!may_trace()) {
        skip_case("stopped", "ptrace is denied");
        return suite;
    }
    tests = add_store_case(suite, "stopped");
    tcase_add_test(tests, a_reader_stopped_after_any_system_call_holds_up_nobody);
    tcase_add_test(tests, a_writer_stopped_after_any_system_call_holds_up_no_other_filter);
    tcase_add_test(tests, a_wait_ends_in_an_error_that_names_the_holder);
    tcase_add_test(tests, a_mirror_pass_that_is_overtaken_does_not_call_the_copy_newer);
    return suite;
}
